"""Text for a terminal."""

from __future__ import annotations

import math
from collections.abc import Sequence


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table, its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    ]


def rounded(value: float) -> str:
    """Return a number as tables show it."""
    if math.isnan(value):
        return "-"
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"


def printable(text: str) -> str:
    """Return one line in which users' names cannot act as a terminal's control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
