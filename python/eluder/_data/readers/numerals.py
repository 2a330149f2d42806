"""The ways in which files spell numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_NUMBER = re.compile(
    r"[-+−($€£ ]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%)$€£\s-]*"
    r"|true|false|-?inf|nan",
    re.I,
)
"""All that is meant as a number, so that one which cannot be read is an error and no category."""

_TRUTHS = {"true": 1, "false": 0}
_ANSWERS = _TRUTHS | {"yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}

THOUSANDS = r"[-+]?[1-9]\d{0,2}\.\d{3}"
"""A number such as 1.650, which is 1650 in much of the world."""


def count_numbers(cells: Iterable[str]) -> int:
    """Return how many cells are meant as numbers."""
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def as_number(cell: str, sample: Sequence[str], decimal_comma: bool | None) -> str:
    """Return SQL for the number in a cell, or NaN. `sample` has the column's first cells.

    Digits may be grouped only once the user has said which mark is the decimal one.
    """
    text = f"trim({cell}::VARCHAR)"
    readings = [cell, f"replace({text}, '−', '-')"]
    if decimal_comma:
        readings = [f"translate({cell}, ',−.', '.-?')"]
    if decimal_comma is not None:
        point, group = ",." if decimal_comma else ".,"
        marks = f"[{group} \u00a0\u202f’'']"
        pattern = rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{point}]\d*)?"
        ungrouped = f"replace(regexp_replace({text}, '{marks}', '', 'g'), ',', '.')"
        readings.append(f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN {ungrouped} END")
    # Among quantities, a "no" or an "n" more likely stands for a missing value than for 0.
    is_binary = {own.lower() for own in sample} <= {*_ANSWERS, "0", "1", ""}
    words = (_ANSWERS if is_binary else _TRUTHS).items()
    cases = " ".join(f"WHEN '{word}' THEN {value}" for word, value in words)
    readings.append(f"CASE lower({text}) {cases} END")
    return f"coalesce({', '.join(f'TRY_CAST({own} AS DOUBLE)' for own in readings)}, 'nan'::DOUBLE)"


def may_be_grouped(cells: Iterable[str]) -> bool:
    """Return whether every point in these cells could mark thousands."""
    return all("." not in cell or re.fullmatch(THOUSANDS, cell) for cell in cells)


def advice_on(cell: str, decimal_comma: bool | None) -> str:
    """Return what to add to the error for a cell that the other decimal mark might explain."""
    if not re.fullmatch(r"[-+−]?[0-9]*([.,'’\s][0-9]+)+([eE][-+]?\d+)?", cell):
        return ""
    if decimal_comma is None:
        return ". For numbers like 1.234,5, pass --decimal-comma, and for 1,234.5, --decimal-point"
    return f". It does not fit --decimal-{'comma' if decimal_comma else 'point'}"
