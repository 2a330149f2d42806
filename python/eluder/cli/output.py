"""Text and JSON for standard output."""

from __future__ import annotations

import json
from typing import Any


def plain(text: str) -> str:
    """Return one line in which users' names cannot act as a terminal's control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_json(findings: Any) -> str:
    """Return strict JSON, in which what is not finite is null."""
    loose = json.dumps(findings, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)
