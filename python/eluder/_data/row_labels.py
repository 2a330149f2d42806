"""Matches a pandas series to the rows that it speaks of, by their labels."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np


def of(value: Any) -> Any:
    """Return the labels of the rows of a pandas object or an `ActionSet`, or None."""
    return value.index if hasattr(value, "iloc") else getattr(value, "_row_labels", None)


def aligned(column: Any, name: str, beside: Any) -> Any:
    """Return a column of a batch, in the order of the rows beside it if it has their labels."""
    own, wanted = of(column), of(beside)
    if own is None or wanted is None or len(own) != len(wanted) or own.equals(wanted):
        return column
    if not (own.isin(wanted).all() and wanted.isin(own).all()):
        return column
    if is_default(own) or is_default(wanted) or not own.is_unique:
        # One side may have been shuffled and then numbered anew, or may just have been shuffled.
        raise ValueError(
            f"{name} must be in the order of the other columns, but has their row labels in "
            "another order: reindex it to go by label, or pass its to_numpy() to go by position"
        )
    return column.reindex(wanted)


def aligned_mask(available: Any, actions: Any) -> Any:
    """Return a boolean series in the order of the rows of `actions`, as pandas would index them.

    For `actions` of None, the labels are the actions' numbers. Anything else is left as it is.
    """
    if not is_mask(available):
        return available
    own, wanted = available.index, of(actions)
    if actions is None and own.dtype.kind in "iu" and is_default(own.sort_values()):
        return available.sort_index()
    if wanted is None or own.equals(wanted) or (len(own) != len(wanted) and is_default(wanted)):
        return available
    if own.is_unique and (places := own.get_indexer(wanted)).min(initial=0) >= 0:
        return available.iloc[places]
    if len(own) == len(wanted) and (is_default(own) or is_default(wanted)):
        return available  # One of the two has no labels of its own.
    unmatched = wanted[~wanted.isin(own)] if own.is_unique else own[own.duplicated()]
    raise ValueError(
        "available must have each row label of actions once, which it has not for "
        f"{reprlib.repr(unmatched[:7].tolist())}: pass its to_numpy() to go by position"
    )


def aligned_masks(available: Any, action_sets: Any) -> Any:
    """Return the same for a batch, whose sets of actions may be a list of frames."""
    if not isinstance(action_sets, list | tuple) or all(of(each) is None for each in action_sets):
        return available
    masks = [available] * len(action_sets) if is_mask(available) else available
    if not isinstance(masks, list | tuple) or len(masks) != len(action_sets):
        return available
    return [*map(aligned_mask, masks, action_sets)]


def is_mask(value: Any) -> bool:
    """Return whether this is a pandas series of bools."""
    return hasattr(value, "iloc") and value.ndim == 1 and value.dtype.kind == "b"


def is_default(labels: Any) -> bool:
    """Return whether these are the 0, 1, … that pandas gives rows which have no labels."""
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))
