"""Dicts, sequences and scalars as rows of numbers, whose columns appear on demand."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import hypot
from typing import Any, TypeAlias

import numpy as np

from eluder._native import MAX_MAGNITUDE

REALS = (float, int, np.bool_, Decimal, numbers.Real)
_PLAIN = frozenset([float, int, bool, np.float64, np.float32, np.int64])

_Path: TypeAlias = tuple[Hashable, ...]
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
    return hasattr(type(value), "items")


def is_sequence(value: object) -> bool:
    """Return whether this has numbered entries."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    kind = type(value)
    is_other = issubclass(kind, str | bytes | bytearray | np.generic) or is_mapping(value)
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
            _gather(value.items(), (), found, name)
        elif is_sequence(value):
            if length is not None and len(value) != length:
                raise ValueError(
                    f"{name} must have {length} values as before, got {len(value)}: "
                    "use a dict for features that come and go"
                )
            length = len(value)
            _gather(enumerate(value), (), found, name)
        elif isinstance(value, str):
            found[(), 0, str(value)] = 1.0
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
    entries: Iterable[tuple[Hashable, Any]], path: _Path, found: dict[_Column, float], name: str
) -> None:
    """Put the entries of the container at `path` in `found`."""
    for key, value in entries:
        if (type(value) is float or type(value) is int) and abs(value) <= MAX_MAGNITUDE:
            found[path, key, None] = value
        elif isinstance(value, str):
            found[path, key, str(value)] = 1.0
        elif is_mapping(value):
            _gather(value.items(), (*path, key), found, f"{name}[{key!r}]")
        elif is_sequence(value):
            _gather(enumerate(value), (*path, key), found, f"{name}[{key!r}]")
        elif value is not None:
            found[path, key, None] = number(value, f"{name}[{key!r}]")
