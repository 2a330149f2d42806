"""A file of numbers as a matrix. It may have a title, a header and a column of row names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eluder._data.readers.cells import UNNAMED_INDEX, CellReader
from eluder._data.readers.dialect import Dialect
from eluder._data.readers.numerals import count_numbers

_MISSING = re.compile(r"n/?a|null|none|[-–?.]+|#[A-Z/0]+[!?]?", re.I)


def read_matrix(path: Path, dialect: Dialect) -> NDArray[np.float64]:
    """Return the numbers in a file. No row that could be data is taken for a title."""
    reader = CellReader(path, dialect)
    sample, width = reader.sample, len(reader.sample[0])
    rows = [row for row in sample if not _is_comment(row)]
    # A title may be wider than the header and the data.
    rows = rows[max(next((at for at, row in enumerate(rows) if count_numbers(row)), 0) - 1, 0) :]
    filled = [at for at in range(width) if any(row[at] for row in rows) and at not in reader.index]
    if not any(count_numbers(row[at] for at in filled) for row in rows):
        got = [cell[:40] for cell in sample[-1][:5]]
        advice = ". If its cells are not apart, pass --separator" * (width == 1)
        raise ValueError(f"{path} must hold numbers, got rows such as {got}{advice}")
    first = 0 if reader.names else _first_row(reader, filled, dialect.header)
    is_index = False
    if reader.names or first:
        names = reader.header(first - 1)
        filled = [at for at in filled if not UNNAMED_INDEX.fullmatch(names[at])] or filled
        is_index = not names[filled[0]] and all(names[at] for at in filled[1:])
    data, labels = sample[first:], []
    if len(filled) > 1 and (is_index or _has_row_names(data, filled)):
        labels = [filled.pop(0)]
    elif len(filled) > 1 and _are_names([row[filled[-1]] for row in data]):
        labels = [filled.pop()]
    blank = [at for at in range(filled[0], width) if not any(row[at] for row in rows)]
    reader.load(first, filled, [*labels, *blank])
    reader.check_empty(blank)
    for column in labels:
        reader.check_no_totals(column)
    cells, advice = [sample[first][at] for at in filled], ""
    if reader.names is None and not first and count_numbers(cells) < len(cells):
        is_full = all(cells[1:]) and any(cells)
        remedy = "header, pass --header" if is_full else "title, remove it"
        advice = f". If the first row is a {remedy}"
    return np.column_stack([reader.numbers(at, f"column {at + 1}", advice) for at in filled])


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ")


def _has_row_names(rows: Sequence[Sequence[str]], filled: Sequence[int]) -> bool:
    return len(filled) > 1 and not count_numbers(row[filled[0]] for row in rows)


def _are_names(cells: Sequence[str]) -> bool:
    is_words = all(cell[:1].isalpha() for cell in cells) and not _has_values(cells)
    return is_words and 1 < len(cells) == len({*cells})


def _first_row(reader: CellReader, filled: Sequence[int], header: bool | None) -> int:
    """Return the position of the first row of data."""
    rows = [[row[at] for at in filled] for row in reader.sample]
    top = next(at for at, row in enumerate(reader.sample) if not _is_comment(row))
    # This row is plainly data, unless it is a header of numbers. Those above may be data with gaps.
    plain = next((at for at in range(top, len(rows)) if _is_numeric(rows[at])), top)
    is_named = _has_row_names(rows[plain:], range(len(filled)))
    for at in reversed(range(plain)):
        names = reader.header(at)
        cells = [names[column] for column in filled]
        if all(cells[1:]) and (
            at < top or not _has_values(cells[is_named:] if cells[0] else cells)
        ):
            return max(at + 1, top)

    if header:
        return plain + (plain == top or not all(rows[plain - 1][1:]))

    # Where rows have names, one more such name is no title, but a row with no values.
    words = max(len(row[0].split()) for row in rows[plain:]) if is_named else -1
    first = plain
    while first > top and (_has_values(row := rows[first - 1]) or len(row[0].split()) <= words):
        first -= 1
    if header is not None:
        return first
    cells, labels = rows[first], [row[0] for row in rows[first + 1 :]]
    if len(cells) > 1 and _counts_up(cells):
        raise ValueError(
            f"the first row of {reader.path} counts 0, 1, …, so it could be names or values: "
            "say which with --header or --no-header, or give the columns names"
        )
    # pandas writes numbers for names after an empty corner, which could also be a missing value.
    is_labelled = is_named or _counts_up(labels) or (len(cells) > 2 and _counts_up(cells[1:]))
    return first + (not cells[0] and all(cells[1:]) and is_labelled)


def _is_numeric(row: Sequence[str]) -> bool:
    numbers = count_numbers(row)
    return 2 * numbers >= len(row) or 0 < numbers == len(row) - row.count("")


def _has_values(cells: Sequence[str]) -> bool:
    return count_numbers(cells) > 0 or any(map(_MISSING.fullmatch, cells))


def _counts_up(cells: Sequence[str]) -> bool:
    return list(cells) == [str(at) for at in range(len(cells))]
