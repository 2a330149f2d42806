"""Turns whatever callers pass into what the native code reads in place.

Contiguous float arrays never come here.
"""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder import _native
from eluder._data import row_labels

_NUMERIC = "biuf"
_UNNAMED = frozenset([float, int, list, tuple, np.ndarray])


def as_floats(value: Any, name: str, is_row: bool = False) -> tuple[NDArray[Any], list[Any] | None]:
    """Return a C-contiguous float array, and the names of its columns if it has them.

    A row of a frame is a named tuple, or a series whose index holds those names, so `is_row` must
    say whether either would be one. Categories are refused as features. Any other vector of them,
    such as ratings given as rewards, can only mean its values.
    """
    if isinstance(value, _native.ActionSet):
        return value.features, None if value.columns is None else list(value.columns)
    if hasattr(value, "columns"):
        return _from_frame(value, name)
    if isinstance(value, list | tuple) and any(map(_may_have_names, [*value[:1], *value[-1:]])):
        return _from_named_parts(value, name)
    if is_row:
        refuse_categories(value, name)
    array = _as_array(value, name)
    if array.dtype.kind not in _NUMERIC:
        array = _from_objects(array if array.dtype.kind in "Mm" else np.array(value, object), name)
    if not is_row:
        return _contiguous(array), None
    labels = value.index.tolist() if hasattr(value, "iloc") else getattr(value, "_fields", ())
    return _contiguous(array), _names([*labels], name)


def as_available(value: Any, name: str = "available") -> NDArray[Any]:
    """Return a contiguous mask, or a vector of int64 row numbers."""
    array = _as_array(list(value) if isinstance(value, set | frozenset) else value, name)
    if array.dtype.kind == "b":
        return np.asarray(array, order="C")
    return as_integers(array, name)


def as_row_lists(value: Any) -> list[list[int]] | None:
    """Return the rows that each decision may choose, unless `value` is flat or holds masks."""
    if isinstance(value, np.ndarray):
        is_lists = value.ndim == 2 and value.dtype.kind in "iu"
        _check_size(value.shape, "available")
        return value.tolist() if is_lists else None
    if not (isinstance(value, list | tuple) and value and isinstance(value[0], Sized)):
        return None
    lists = [as_available(rows, f"available[{at}]") for at, rows in enumerate(value)]
    if any(rows.dtype.kind == "b" for rows in lists):
        if any(rows.dtype.kind != "b" for rows in lists):
            raise TypeError("available must hold either masks or lists of rows, got both")
        return None
    return [rows.tolist() for rows in lists]


def as_integers(value: Any, name: str) -> NDArray[np.int64]:
    """Return a vector of int64."""
    array = _as_array(value, name)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must hold integers, got {reprlib.repr(value)}")
    if array.ndim != 1:
        raise ValueError(f"the shape of {name} must be (rows,), got {array.shape}")
    return array.astype(np.int64)


def is_stack(value: Any) -> bool:
    """Return whether this is several matrices, which may differ in height."""
    return len(_claimed_shape(value)) == 3


def as_sets(value: Any, name: str) -> list[Any]:
    """Return the matrices of a stack."""
    if not is_stack(value):
        raise ValueError(f"{name} must list arrays of shape (K, d), got {reprlib.repr(value)}")
    as_count(len(value), f"the length of {name}", 1, _native.MAX_ARMS)
    return list(value)


def as_labels(value: Any, name: str, most: int = _native.MAX_ROWS) -> list[Hashable]:
    """Return the items of a collection of labels."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list, got {reprlib.repr(value)}")
    if hasattr(value, "columns") or getattr(value, "ndim", 1) == 0:
        raise ValueError(f"the shape of {name} must be (rows,), got {_claimed_shape(value)}")
    if isinstance(value, Sized) and len(value) > most:
        raise ValueError(f"the length of {name} must be at most {most}, got {len(value)}")
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "M") not in "Mm":
        return list(value.tolist())
    if hasattr(value, "to_pylist"):  # iterating would give Arrow's own scalars
        return list(value.to_pylist())
    items = list(islice(value, most + 1))
    if len(items) > most:
        raise ValueError(f"the length of {name} must be at most {most}, got more")
    return items


def as_available_arms(value: Any, name: str) -> Any:
    """Return a list of arms, or what stands for a mask over them."""
    if isinstance(value, Mapping):
        raise TypeError(f"{name} must list arms or be a mask, got {reprlib.repr(value)}")
    if row_labels.is_mask(value):
        index = value.index
        is_positional = type(index).__name__ == "RangeIndex" and row_labels.is_default(index)
        return value.tolist() if is_positional else value.index[value.to_numpy()].tolist()
    return as_labels(value, name)


def as_count(value: Any, name: str, least: int, most: int) -> int:
    """Return an integer argument that lies in a range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {reprlib.repr(value)}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, got {reprlib.repr(value)}")
    return int(value)


def as_real(value: Any, name: str) -> float:
    """Return a real argument as a float."""
    try:
        return math.ldexp(value, 0)  # Unlike `float`, this parses no text.
    except TypeError:
        raise TypeError(f"{name} must be a real number, got {reprlib.repr(value)}") from None
    except OverflowError:
        raise ValueError(f"{name} must be finite, got {reprlib.repr(value)}") from None


def as_fraction(value: Any, name: str) -> float:
    """Return an argument that lies between 0 and 1, and is neither."""
    if not 0 < (number := as_real(value, name)) < 1:
        raise ValueError(f"{name} must be strictly between 0 and 1, got {number}")
    return number


def as_flag(value: Any, name: str) -> bool:
    """Return a bool argument."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {reprlib.repr(value)}")
    return bool(value)


def unwrapped(value: object) -> object:
    """Return the value of an enum's member or an Arrow scalar, bytes as text, or else `value`."""
    if isinstance(value, Enum):
        return unwrapped(value.value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return unwrapped(value.as_py()) if hasattr(value, "as_py") else value


def is_categorical(vector: Any) -> bool:
    """Return whether pandas or Arrow marks these values as categories. polars' are always text."""
    dtype = getattr(vector, "dtype", None)
    if isinstance(dtype, np.dtype):
        return False
    return _is_category(getattr(vector, "type", None) if dtype is None else dtype)


def refuse_categories(vector: Any, name: str) -> None:
    """Raise if these features are categories, whose numbers are no quantities."""
    if is_categorical(vector):
        raise _categories_error(name)


def _is_category(dtype: Any) -> bool:
    kind = type(getattr(dtype, "pyarrow_dtype", dtype))
    return kind.__name__ in ("CategoricalDtype", "DictionaryType")


def _categories_error(place: str) -> TypeError:
    return TypeError(
        f"{place} must be numeric, got categories: one-hot encode them, as pandas.get_dummies "
        "does, or cast them to float if they are quantities"
    )


def _may_have_names(value: Any) -> bool:
    if type(value) in _UNNAMED:
        return False
    has_names = hasattr(value, "columns") or hasattr(value, "iloc") or hasattr(value, "_fields")
    return has_names or is_categorical(value)


def _from_named_parts(parts: Sequence[Any], name: str) -> tuple[NDArray[Any], list[str] | None]:
    """Stack frames, or rows of them, with the columns of each in the order of the first."""
    _check_size(_claimed_shape(parts), name)
    arrays, known = [], None
    for at, part in enumerate(parts):
        array, names = as_floats(part, f"{name}[{at}]", is_row=True)
        known = known or names
        if names and known and names != known:
            if sorted(names) != sorted(known):
                got = f"{reprlib.repr(known)}, got {reprlib.repr(names)}"
                raise ValueError(f"the columns of {name}[{at}] must be {got}")
            array = array[..., [names.index(column) for column in known]]
        arrays.append(array)
    return _contiguous(_as_array(arrays, name)), known


def _contiguous(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.itemsize > 8:
        with np.errstate(over="ignore"):  # what overflows is refused later, as infinite
            array = array.astype(np.float64)
    floats = np.asarray(array, np.float32 if array.dtype.char == "f" else np.float64, order="C")
    return floats if floats.flags.aligned else floats.copy()


def _as_array(value: Any, name: str) -> NDArray[Any]:
    if isinstance(value, Mapping | str | bytes) or value is None:
        raise TypeError(f"{name} must be an array of numbers, got {reprlib.repr(value)}")
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} must be dense, got a sparse matrix: call its toarray method")
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
        place = np.argwhere(np.ma.getmaskarray(value))[0].tolist()
        raise ValueError(f"{name}{place} must be a number, got a masked value")
    _check_size(_claimed_shape(value), name)
    try:
        return np.asarray(value.to_numpy() if hasattr(value, "iloc") else value)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None


def _claimed_shape(value: Any, depth: int = 4) -> tuple[int, ...]:
    """Return the shape that an array, or nested lists, would have, without building it."""
    if isinstance(value, list | tuple | range) and value and depth:
        return (len(value), *_claimed_shape(value[0], depth - 1))
    return tuple(getattr(value, "shape", ()))


def _check_size(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > _native.MAX_VALUES:
        raise ValueError(
            f"{name} must be at most 2**30 values unless it is C-contiguous float64 or float32, "
            f"got shape {shape}"
        )


def _from_objects(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Convert items one by one, as NumPy would parse text and take None for NaN."""
    floats = np.empty(array.shape)
    for place, item in np.ndenumerate(array):
        where = f"{name}{list(place)}" if place else name
        is_real = isinstance(item, numbers.Real) or not isinstance(item, numbers.Complex)
        is_number = isinstance(item, numbers.Number | np.bool_)
        if not (is_number and is_real) or isinstance(item, np.timedelta64):
            raise TypeError(f"{where} must be a real number, got {reprlib.repr(item)}")
        floats[place] = as_real(item, where)
    return floats


def _from_frame(value: Any, name: str) -> tuple[NDArray[Any], list[str] | None]:
    # Checking each column's type takes far longer than a decision. pandas gives a numeric array
    # only if all columns hold numbers, so its usual frames need no such check.
    array = value.to_numpy() if hasattr(value, "iloc") else None
    if array is None or array.dtype.kind not in _NUMERIC or _has_categories(value):
        array, labels = _from_any_frame(value, name)
    else:
        labels = value.columns.tolist()
    floats = _contiguous(array)
    if not np.isfinite(floats).all():
        row, position = np.argwhere(~np.isfinite(floats))[0]
        place = f"row {row} of column {labels[position]!r} of {name}"
        raise ValueError(f"{place} must be finite, got {floats[row, position]}")
    return floats, _names(labels, name)


def _has_categories(frame: Any) -> bool:
    """Return whether a pandas frame has a categorical column."""
    # `dtypes` takes longer than a decision, so pandas' private blocks are asked while it has them.
    try:
        dtypes = [block.dtype for block in frame._mgr.blocks if block.is_extension]
    except AttributeError:
        dtypes = frame.dtypes
    return any(map(_is_category, dtypes))


def _from_any_frame(value: Any, name: str) -> tuple[NDArray[Any], list[Any]]:
    import narwhals.stable.v2 as nw

    frame = nw.from_native(value, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"{name} must be an array or an eager frame, got {type(value).__name__}")
    _check_size(frame.shape, name)
    if not len(frame):  # its columns have no values, so their types mean nothing
        return np.empty(frame.shape), frame.columns
    for column, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
            if dtype in (nw.Categorical, nw.Enum):
                raise _categories_error(f"column {column!r} of {name}")
            raise TypeError(f"column {column!r} of {name} must be numeric, got {dtype}")
    array = frame.to_numpy()
    if array.dtype.kind not in _NUMERIC:
        array = np.column_stack([_from_column(column, name) for column in frame.iter_columns()])
    return array, frame.columns


def _from_column(column: Any, name: str) -> NDArray[Any]:
    missing = column.is_null()
    if missing.any():
        place = f"row {missing.arg_true()[0]} of column {column.name!r} of {name}"
        raise ValueError(f"{place} must be finite, got a missing value")
    array: NDArray[Any] = column.to_numpy()
    if array.dtype.kind in _NUMERIC:
        return array
    return _from_objects(array, f"{name}[{column.name!r}]")


def _names(labels: list[Any], name: str) -> list[str] | None:
    """Return column labels as names, unless none of them is text."""
    if {*map(type, labels)} == {str}:
        names = labels
    elif any(isinstance(label, str) for label in labels):
        names = [str(label) for label in labels]
    else:
        return None
    if len(set(names)) < len(names):
        raise ValueError(f"the columns of {name} must be distinct, got {reprlib.repr(names)}")
    return names
