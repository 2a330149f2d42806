"""Dicts, sequences and scalars as rows of numbers, whose columns appear on demand."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from math import hypot
from typing import Any, TypeAlias

import numpy as np

from eluder._data.inputs import is_categorical, unwrapped
from eluder._native import MAX_MAGNITUDE
from eluder.tabular import label_of

REALS = (float, int, np.bool_, Decimal, numbers.Real)
_CATEGORIES = (str, bytes, Enum)
_SCALARS = (*_CATEGORIES, bytearray, np.generic)
"""These have a length or an index, or their classes do, but hold no features."""
_PLAIN = frozenset([float, int, bool, np.float64, np.float32, np.int64])

_Path: TypeAlias = tuple[Hashable, ...]
_Entries: TypeAlias = Iterable[tuple[Hashable, Any]]
_Column: TypeAlias = tuple[_Path, Hashable, str | None]
"""The keys that lead to a container, a key in it, and the string found there, if it is one."""


def number(value: Any, name: str) -> float:
    """Return a feature or a reward as a float that every policy accepts."""
    if not isinstance(value, REALS):
        raise TypeError(f"{name} must be a real number, got {reprlib.repr(value)}")
    converted = value if isinstance(value, int) else float(value)
    if not abs(converted) <= MAX_MAGNITUDE:
        got = reprlib.repr(value)
        raise ValueError(f"{name} must be finite and at most 1e50 in magnitude, got {got}")
    return float(converted)


def is_mapping(value: object) -> bool:
    """Return whether this has named entries. coba's lazy rows are no `Mapping` or `Sequence`."""
    return hasattr(type(value), "items") and not isinstance(value, Enum)


def is_sequence(value: object) -> bool:
    """Return whether this has numbered entries."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    kind = type(value)
    is_other = issubclass(kind, _SCALARS) or is_mapping(value)
    return not is_other and hasattr(kind, "__len__") and hasattr(kind, "__getitem__")


def are_plain(values: Sequence[Any]) -> bool:
    """Return whether these are all valid numbers of the usual types, without a Python loop."""
    try:
        return _PLAIN.issuperset(map(type, values)) and hypot(*values) <= MAX_MAGNITUDE
    except OverflowError:
        return False


@dataclass(frozen=True, slots=True)
class Columns:
    """Which column each key has. It never changes: new keys give a new `Columns`.

    A number goes in its key's column. A string is a category, and puts 1 in a column of its own.
    So are bytes, an enum's member unless it is a number, and the values of a categorical series.
    None and absent keys are 0, nested containers are flattened, and a scalar has the key 0.
    """

    order: tuple[_Column, ...] = ()
    length: int | None = None
    """That of the first sequence. A dict may leave keys out, but a short sequence is a mistake."""
    plain_keys: tuple[Hashable, ...] | None = ()
    """The keys of a dict whose values are the whole row, in order, if there can be one."""
    plain_length: int | None = None
    """The length of a sequence that is the whole row, if there can be one."""

    def encode(self, value: Any, name: str) -> tuple[list[float], Columns]:
        """Return the row for `value`, and the columns that it has: these, if nothing is new."""
        kind = type(value)
        if kind is dict:
            if tuple(value) == self.plain_keys and are_plain(row := [*value.values()]):
                return row, self
        elif kind is list or kind is tuple or (kind is np.ndarray and value.ndim == 1):
            row = value.tolist() if kind is np.ndarray else [*value]
            if len(row) == self.plain_length and are_plain(row):
                return row, self
        elif value is None:
            return [0.0] * len(self.order), self
        return self._encode_any(value, name)

    def _encode_any(self, value: Any, name: str) -> tuple[list[float], Columns]:
        length = self.length
        found: dict[_Column, float] = {}
        if is_mapping(value):
            self._gather(_entries(value), (), found, name)
        elif is_sequence(value):
            if length is not None and len(value) != length:
                raise ValueError(
                    f"{name} must have {length} values as before, got {len(value)}: "
                    "use a dict for features that come and go"
                )
            length = len(value)
            self._gather(_entries(value), (), found, name)
        elif _is_category(value):
            found[self._category((), 0, value)] = 1.0
        else:
            found[(), 0, None] = number(value, name)
        row = [found.pop(column, 0.0) for column in self.order]
        if found or length != self.length:
            return [*row, *found.values()], self._grown(found, length)
        return row, self

    def _grown(self, new: Iterable[_Column], length: int | None) -> Columns:
        order = (*self.order, *new)
        is_flat = all(not path and category is None for path, _, category in order)
        keys = tuple(key for _, key, _ in order) if is_flat else None
        is_dense = length is not None and keys == tuple(range(length))
        return Columns(order, length, keys, length if is_dense else None)

    def _gather(
        self, entries: _Entries, path: _Path, found: dict[_Column, float], name: str
    ) -> None:
        """Put the entries of the container at `path` in `found`."""
        for key, value in entries:
            if (type(value) is float or type(value) is int) and abs(value) <= MAX_MAGNITUDE:
                found[path, key, None] = value
            elif type(value) is str:
                found[path, key, value] = 1.0
            elif value is None:
                continue
            elif _is_category(value):
                found[self._category(path, key, value)] = 1.0
            elif is_mapping(value) or is_sequence(value):
                self._gather(_entries(value), (*path, key), found, f"{name}[{key!r}]")
            else:
                found[path, key, None] = number(value, f"{name}[{key!r}]")

    def _category(self, path: _Path, key: Hashable, value: object) -> _Column:
        """Return a category's column: that of its value, unless it has one as it prints."""
        printed = path, key, str(value)
        if isinstance(value, Enum) and printed in self.order:
            return printed
        return path, key, str(unwrapped(value))


def _is_category(value: object) -> bool:
    return isinstance(value, _CATEGORIES) and not isinstance(value, int | float)


def _entries(container: Any) -> _Entries:
    """Return the keys and values of a mapping or a sequence."""
    if type(container) is dict:
        return container.items()
    entries: _Entries = container.items() if is_mapping(container) else enumerate(container)
    if type(container) is list or not is_categorical(container):
        return entries
    return [(key, label_of(unwrapped(value)) or None) for key, value in entries]
