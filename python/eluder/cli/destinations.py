"""Checks that a command replaces only the kind of file that it writes itself."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

_POLICY_MAGIC = b"\x89ELUDER\n"

FIGURE_MARK = "eluder demo"
"""What the metadata of a demo's figure names as its creator."""


def check_policy_path(path: Path) -> None:
    """Refuse a `--save` that cannot be written, or that would replace anything but a policy."""
    _check(path, "--save", "a saved policy", lambda start: start.startswith(_POLICY_MAGIC))


def check_figure_path(path: Path) -> None:
    """Refuse a `--plot` that cannot be written, or would replace anything but a demo's figure."""
    # The mark is a text chunk in PNG, an entry in PDF, a title in SVG and a comment in PostScript.
    marks = [form.format(FIGURE_MARK).encode() for form in ("\0{}", "({})", ">{}<", "Creator: {}")]
    _check(path, "--plot", "a demo's figure", lambda start: any(mark in start for mark in marks))


def _check(path: Path, option: str, kind: str, is_ours: Callable[[bytes], bool]) -> None:
    folder = path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"{option} must be in a folder that exists and is writable, got {path}")
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            # An empty file, such as mktemp leaves, has nothing to lose.
            if not (start := file.read(2**23)) or is_ours(start):
                return
    raise FileExistsError(
        f"{option} must name another file: {path} exists and is not {kind}, so it is not replaced"
    )
