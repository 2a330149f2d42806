"""A file with named columns, as roles and features."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eluder._data.readers.cells import UNNAMED_INDEX, CellReader
from eluder._data.readers.dialect import Dialect
from eluder._data.readers.numerals import count_numbers
from eluder.tabular import Input, encode, label_of

MOST_LEVELS = 100
"""A text column with more categories is taken for an identifier, unless it is asked for by name."""

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
"""The name of a column whose numbers are codes, and no quantities."""


def _holds_numbers(rows: Sequence[Sequence[str]], column: int) -> bool:
    distinct = [*{row[column] for row in rows} - {""}]
    return 2 * count_numbers(distinct) >= max(len(distinct), 1)


class Dataset:
    """A file with a header. Some columns have roles, and the others are features.

    Args:
        path: The file.
        dialect: How it was written.
        numbers: The names of the columns that have a role and hold numbers, in any letter case.
        labels: The same for those that hold labels.
        features: The only columns to use as features, if any are listed.
        ignore: Columns that are no features.
        categorical: Columns that are categories, though they look like numbers or identifiers.
        optional: One more of `numbers`, if the file has it.
        advice: What to add to the error for a feature's bad cell.

    Attributes:
        optional: That name, or None if the file has no such column.
        inputs: How each column that is used becomes features.
        left_out: Why each column that could have been a feature is not.
    """

    def __init__(
        self,
        path: Path,
        dialect: Dialect,
        numbers: Sequence[str],
        labels: Sequence[str],
        *,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        optional: str | None = None,
        advice: str = "",
    ) -> None:
        self._advice = advice
        self._reader = reader = CellReader(path, dialect)
        self.names, first = _header(reader, [*numbers, *labels])
        is_there = optional in {*map(_key, self.names)} - {*map(_key, [*ignore, *features])}
        self.optional = optional if is_there else None
        numbers = [*numbers, self.optional] if self.optional else numbers
        roles = [self._column(name) for name in (*numbers, *labels)]
        wanted, ignored, forced = (
            {*map(self._column, names)} for names in (features, ignore, categorical)
        )
        asked = wanted | forced
        if len({*roles}) < len(roles) or {*roles} & asked:
            raise ValueError(f"each of the columns {[*numbers, *labels]} must have just one role")
        named = [at for at, name in enumerate(self.names) if name]
        used = [at for at in named if at not in {*roles, *ignored} and (at in asked or not wanted)]
        hidden = {at for at in named if UNNAMED_INDEX.fullmatch(self.names[at])} - asked
        index = [at for at in used if at in reader.index and at not in asked | hidden]
        used = [at for at in used if at not in index and at not in hidden]
        coded = forced | {at for at in used if _IDENTIFIER.search(self.names[at])}
        texts = [at for at in used if at in coded or not _holds_numbers(reader.sample[first:], at)]
        # A first column with no name is the index that pandas writes.
        unnamed = [at for at in range(named[0], len(self.names)) if at not in named]
        numeric = [*roles[: len(numbers)], *(at for at in used if at not in texts)]
        self.rows = reader.load(first, numeric, [*roles[len(numbers) :], *texts, *unnamed])
        reader.check_empty(unnamed)

        self.left_out = {self.names[at]: "the index" for at in index}
        self.inputs: list[Input] = []
        for at in used:
            describe = self._text if at in texts else self._numeric
            if isinstance(input_or_reason := describe(at, at in asked), Input):
                self.inputs.append(input_or_reason)
            else:
                self.left_out[self.names[at]] = input_or_reason

    def _column(self, name: str) -> int:
        """Return a column's position. Letter case matters only between two that differ in it."""
        exact = [at for at, own in enumerate(self.names) if own == name.strip()]
        found = exact or [at for at, own in enumerate(self.names) if _key(own) == _key(name)]
        if len(found) != 1:
            fault = "more than one column" if found else "no column"
            raise ValueError(
                f"{self._reader.path} has {fault} {name!r}: its columns are {_listed(self.names)}"
            )
        return found[0]

    def _numeric(self, column: int, is_wanted: bool) -> Input | str:
        name = self.names[column]
        values = self.numbers(name, self._advice)
        if values.min() == values.max():
            return "constant"
        # A policy that has learnt a trend in the time would follow it for ever.
        some = values[:: 1 + len(values) // 10_000]
        may_trend = not is_wanted and len(some) >= 20 and np.ptp(some) > 0
        if may_trend and abs(np.corrcoef(some, range(len(some)))[0, 1]) > 0.95:
            return "a time or a row number"
        return Input(name, float(values.mean()), max(float(values.std()), 1e-300))

    def _text(self, column: int, is_wanted: bool) -> Input | str:
        name, count = self.names[column], self._reader.count_levels(column)
        if is_wanted and count > 4096:
            raise ValueError(f"column {name!r} must have at most 4096 categories, got {count:,}")
        if not is_wanted and count > min(MOST_LEVELS, max(self.rows // 2, 2)):
            return f"{count:,} different values"
        levels = self._reader.levels(self._column(name))[0]
        if len(levels) == 1:
            return "constant"
        return Input(name, levels=levels)

    def features(self) -> NDArray[np.float64]:
        """Return the inputs of every row, with numbers standardised and text one-hot."""

        def read(column: Input) -> NDArray[np.generic]:
            at = self._column(column.name)
            return (
                self.numbers(column.name) if column.levels is None else self._reader.levels(at)[1]
            )

        return encode(self.inputs, self.rows, read)

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        """Return a column of numbers."""
        return self._reader.numbers(self._column(name), f"column {name!r}", advice)

    def labels(self, name: str) -> tuple[list[Hashable], NDArray[np.intp]]:
        """Return the sorted labels in a column, as integers if all are, and each row's position."""
        levels, found = self._reader.levels(self._column(name), label_of)
        self._reader.check_no_totals(self._column(name))
        if "" in levels:
            raise ValueError(f"{self.place(int(np.argmin(found)), name)} must not be empty")
        if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in levels):
            return [*levels], found
        whole, places = np.unique([*map(int, levels)], return_inverse=True)
        return whole.tolist(), places[found]

    def place(self, row: int, name: str) -> str:
        """Describe a cell for an error."""
        return self._reader.place(row, f"column {name!r}")


def _header(reader: CellReader, required: Sequence[str]) -> tuple[list[str], int]:
    """Return the columns' names, and the first row of data. Rows above the names are titles."""
    if reader.names is not None:
        return reader.header(0), 0
    top, keys = [*map(reader.header, range(len(reader.sample[:50])))], {*map(_key, required)}
    matches = [len(keys & {*map(_key, row)}) for row in top]
    at = max(range(len(top)), key=lambda at: (matches[at], -top[at][1:].count("")))
    names, below = top[at], [row for row in reader.sample[at:] if row != top[at]]
    if not matches[at]:
        wanted = f"it must have a row of names, such as {required[0]!r}, above its data"
        recurs = any(name and name == row[at] for row in below for at, name in enumerate(names))
        if recurs or 2 * count_numbers(names) >= len(names) - names.count(""):
            raise ValueError(f"{reader.path} has no header: {wanted}, got {_listed(names)}")
        if len(names) == 1:
            raise ValueError(
                f"{reader.path} reads as one column, {_listed(names)}: "
                "name the character between its cells with --separator"
            )
    return names, at + 1


def _key(name: str) -> str:
    return name.strip().casefold()


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12] if name)
    return shown + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def read_labelled(
    path: Path, dialect: Dialect, label: str
) -> tuple[NDArray[np.float64], list[Hashable]]:
    """Return the features and the labels of a file of labelled rows."""
    dataset = Dataset(path, dialect, [], [label])
    labels, found = dataset.labels(label)
    return dataset.features(), [labels[at] for at in found.tolist()]
