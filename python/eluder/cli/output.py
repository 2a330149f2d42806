"""Text and JSON for standard output."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any


def plain(text: str) -> str:
    """Return one line in which users' names cannot act as a terminal's control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table, its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    ]


def as_json(findings: Any) -> str:
    """Return strict JSON, in which what is not finite is null."""
    loose = json.dumps(findings, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)
