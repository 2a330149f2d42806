"""A per-arm policy that takes raw rows of a table, and encodes them itself."""

from __future__ import annotations

import contextlib
import datetime
import functools
import numbers
import re
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from eluder import _native
from eluder._data.inputs import as_count, unwrapped
from eluder.per_arm import Arm, PerArm

_WHOLE = re.compile(r"(-?\d+)\.0+")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?")
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{7,}")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_TRUTHS = (("false", "true"), ("0", "1"), ("no", "yes"), ("f", "t"), ("n", "y"))


class Input(NamedTuple):
    """A raw column. A number gives (x − centre) / scale, and text a 0 or 1 for each of `levels`."""

    name: str
    centre: float = 0.0
    scale: float = 1.0
    levels: Sequence[str] | None = None

    @property
    def width(self) -> int:
        """The number of features that it gives."""
        return 1 if self.levels is None else len(self.levels)


def label_of(value: object) -> str:
    """Return a cell as text, the same however a reader has typed it. A missing one is ""."""
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    text = unicodedata.normalize("NFC", str(value).strip())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def level_of(value: object) -> str:
    """Return the category of a cell, whatever its letter case, width, leading zeros or type."""
    text = unicodedata.normalize("NFKC", label_of(value))
    if text.isdigit():
        return text.lstrip("0") or "0"
    if _MOMENT.fullmatch(text):
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.datetime.fromisoformat(text)
            moment = moment.astimezone(datetime.UTC) if moment.tzinfo else moment
            return str(moment).removesuffix(" 00:00:00")
    if _LONG_DECIMAL.fullmatch(text) and abs(number := float(text)) < 1e30:
        # A frame hands over its float32 0.1 as 0.10000000149011612.
        return str(single) if float(single := np.float32(number)) == number else text
    return "" if text == "NaT" else text.casefold()


def encode(inputs: Sequence[Input], rows: int, read: Callable[[Input], Any]) -> NDArray[np.float64]:
    """Return the features of some rows. With no inputs, there is one, which is always 0.

    `read` gives a column's numbers, or its positions among the levels, with −1 for an unknown one.
    """
    dim = max(sum(column.width for column in inputs), 1)
    as_count(rows * dim, "rows × features", 0, _native.MAX_VALUES)
    features, first = np.zeros((rows, dim)), 0
    for column in inputs:
        values = read(column)
        if column.levels is None:
            features[:, first] = (values - column.centre) / column.scale
        else:
            known = np.flatnonzero(values >= 0)
            features[known, first + values[known]] = 1.0
        first += column.width
    return features


def _on_raw(name: str, position: int) -> Any:
    """Return the inherited method, with the argument at this position encoded first."""
    inherited = getattr(_native.ArmBase, name)
    keyword = "contexts" if name.endswith("_batch") else "context"

    def method(self: Tabular[Any], *arguments: Any, **keywords: Any) -> Any:
        if keyword in keywords:
            keywords[keyword] = self.encode(keywords[keyword])
        elif len(arguments) > position:
            raw = arguments[position]
            arguments = (*arguments[:position], self.encode(raw), *arguments[position + 1 :])
        return inherited(self, *arguments, **keywords)

    method.__name__, method.__doc__ = name, inherited.__doc__
    return method


class Tabular(PerArm[Arm]):
    """A `PerArm` whose contexts are raw rows, as in the log that `eluder replay --save` fits it to.

    A context is a dict, a named tuple or a pandas row, and many are a frame or a list of those.
    Columns are found by name in any letter case, and others are ignored. A plain list holds the
    values in the order of `inputs`. A category that is not among the levels counts as none of them.

    A cell matches a level that means the same: an enum's member matches its value or its name, 1.5
    matches "1.50", and True, "true" and 1 match each other and the "yes" of a yes/no column.

    Args:
        template: As for `PerArm`. Its `dim` is the total width of the inputs.
        arms: As for `PerArm`.
        inputs: How each raw column becomes features.
        seed: As for `PerArm`.
    """

    _raw_inputs: tuple[Input, ...]

    def __init__(
        self,
        template: _native.FeatureBase,
        arms: Iterable[Arm],
        inputs: Iterable[Input],
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(template, arms, seed=seed)
        self._raw_inputs = tuple(inputs)
        if (dim := encode(self.inputs, 0, lambda _: np.zeros(0, int)).shape[1]) != self.dim:
            raise ValueError(f"the dim of template must be {dim} for these inputs, got {self.dim}")

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The raw columns that it reads."""
        return self._raw_inputs

    def encode(self, raw: Any) -> NDArray[np.float64]:
        """Return the features of one raw row, with shape (d,), or of many, with shape (N, d)."""
        if hasattr(raw, "columns"):
            names = self._find(raw.column_names if hasattr(raw, "num_rows") else raw.columns)
            columns = [list(raw[name]) for name in names]
            is_one, count = False, len(raw)
        else:
            is_list = isinstance(raw, list) or (isinstance(raw, np.ndarray) and raw.ndim > 0)
            is_one = not (is_list and (len(raw) == 0 or _is_row(raw[0])))
            rows = [self._values(row) for row in ([raw] if is_one else raw)]
            columns, count = (
                [[row[at] for row in rows] for at in range(len(self.inputs))],
                len(rows),
            )
        given = dict(zip((column.name for column in self.inputs), columns, strict=True))
        features = encode(self.inputs, count, lambda column: _read(column, given[column.name]))
        return features.reshape(-1) if is_one else features

    def _values(self, row: Any) -> Sequence[Any]:
        named = row._asdict() if hasattr(row, "_asdict") else row
        if hasattr(named, "keys"):
            return [named[name] for name in self._find(named.keys())]
        if not _is_row(row) or len(row) != len(self.inputs):
            names = reprlib.repr([column.name for column in self.inputs])
            raise ValueError(f"a context must have the columns {names}, got {reprlib.repr(row)}")
        return list(row)

    def _find(self, given: Iterable[Any]) -> list[Any]:
        """Return the key of each input among these."""
        keys = {key if type(key) is str else str(unwrapped(key)): key for key in given}
        loosely = {name.strip().casefold(): key for name, key in keys.items()}
        try:
            return [
                keys[c.name] if c.name in keys else loosely[c.name.casefold()] for c in self.inputs
            ]
        except KeyError as error:
            raise ValueError(
                f"a context must have the column {error}, got {reprlib.repr([*keys])}"
            ) from None

    def add_features(self, n: int | Sequence[str]) -> NoReturn:
        """Refuse, as no raw column would give the new features."""
        raise TypeError("a Tabular cannot gain features: fit it again on a log that has them")

    def merge(self, other: Self, *, base: Self | None = None) -> None:
        """Add what `other` has learnt, as `PerArm.merge` does. All must have the same inputs."""
        for name, policy in (("other", other), ("base", base or other)):
            if getattr(policy, "inputs", None) != self.inputs:
                raise ValueError(f"the inputs of {name} must be this policy's")
        super().merge(other, base=base)

    select, select_batch = _on_raw("select", 0), _on_raw("select_batch", 0)
    top_k, top_k_batch = _on_raw("top_k", 0), _on_raw("top_k_batch", 0)
    decide, probabilities = _on_raw("decide", 0), _on_raw("probabilities", 0)
    predict, width, scores = _on_raw("predict", 0), _on_raw("width", 0), _on_raw("scores", 0)
    update, update_batch = _on_raw("update", 1), _on_raw("update_batch", 1)


def _is_row(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple | np.ndarray) or hasattr(value, "iloc")


def _read(column: Input, values: list[Any]) -> NDArray[Any]:
    if column.levels is not None:
        places, synonyms = _places(*column.levels)
        found = [places.get(level_of(value), -1) for value in values]
        # Only what matches no level as it prints is tried further, so that "1" and "true" may
        # still be two levels.
        if -1 in found:
            pairs = zip(found, values, strict=True)
            found = [_match(value, synonyms) if at < 0 else at for at, value in pairs]
        return np.array(found, np.intp)
    return np.array([_number(column, value) for value in values], np.float64)


def _number(column: Input, value: Any) -> Any:
    if type(value) is float or type(value) is int:
        is_number = True
    else:
        value = unwrapped(value)
        is_number = isinstance(value, numbers.Real | Decimal | np.bool_) and value == value
    if not (is_number and abs(value) <= _native.MAX_MAGNITUDE):
        got = reprlib.repr(value)
        raise ValueError(f"column {column.name!r} must be a finite number, got {got}")
    return value


def _match(cell: object, synonyms: dict[str | Decimal, int]) -> int:
    """Return the position of the level that a cell stands for, or −1.

    Text never stands for a number, as "1.10" and "1.1" may be two versions.
    """
    value = unwrapped(cell)
    meanings: list[str | Decimal] = [level := level_of(value)]
    if not isinstance(value, str) and _NUMBER.fullmatch(level):
        meanings.append(Decimal(level))
    if isinstance(cell, Enum):
        meanings.append(level_of(cell.name))
    return next((synonyms[meaning] for meaning in meanings if meaning in synonyms), -1)


@functools.lru_cache(maxsize=1024, typed=True)
def _places(*levels: str) -> tuple[dict[str, int], dict[str | Decimal, int]]:
    """Return the position of each level by how it prints, and by all that it stands for."""
    places = {level_of(unwrapped(level)): at for at, level in enumerate(levels)}
    synonyms: dict[str | Decimal, int] = {
        Decimal(level): at for level, at in places.items() if _NUMBER.fullmatch(level)
    }
    for pair in _TRUTHS:
        # One word alone, among others, is no truth value: "f" may be a sex, and "no" a country.
        if places.keys() >= {*pair} or places.keys() <= {*pair, ""}:
            for word, *others in zip(pair, *_TRUTHS[:2], strict=True):
                synonyms |= dict.fromkeys(others, places[word]) if word in places else {}
    return {level_of(level): at for at, level in enumerate(levels)}, synonyms | places
