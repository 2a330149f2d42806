"""The columns of a log, checked."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder._data import inputs
from eluder._native import MAX_MAGNITUDE
from eluder.evaluate._bounds import Floats, Moments

_RANGES = {
    "rewards": (-MAX_MAGNITUDE, MAX_MAGNITUDE, "finite and at most 1e50 in magnitude"),
    "logged": (1e-30, 1.0, "a probability above 0"),
    "target": (0.0, 1.0, "a probability"),
}


def values(value: Any, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """Return a float64 copy of this shape, or else a vector. A number stands for every row."""
    if shape is not None and len(shape) == 1 and isinstance(value, numbers.Real):
        value = np.full(shape, float(value))
    array = np.array(inputs.as_floats(value, name)[0], np.float64)
    if array.shape != shape and (shape is not None or array.ndim != 1 or not len(array)):
        wanted = shape or "(rows,), with some rows"
        raise ValueError(f"the shape of {name} must be {wanted}, got {array.shape}")
    least, most, wording = _RANGES.get(name, _RANGES["rewards"])
    if not (least <= array.min() and array.max() <= most):
        place = np.argwhere(~((array >= least) & (array <= most)))[0].tolist()
        raise ValueError(f"{name}{place} must be {wording}, got {array[tuple(place)]}")
    return array


def positions(arms: Any, choices: Sequence[Hashable], rows: int) -> NDArray[np.int64]:
    """Return the position of each logged arm among the choices."""
    is_whole = isinstance(arms, np.ndarray) and arms.dtype.kind in "iu" and arms.shape == (rows,)
    is_numbered = is_whole and list(choices) == [*range(len(choices))]
    if is_numbered and 0 <= arms.min() <= arms.max() < len(choices):
        return np.asarray(arms, np.int64)
    labels = inputs.as_labels(arms, "arms")
    if len(labels) != rows:
        raise ValueError(f"the length of arms must be {rows}, got {len(labels)}")
    places = {choice: at for at, choice in enumerate(choices)}
    try:
        return np.fromiter(map(places.__getitem__, labels), np.int64, rows)
    except (KeyError, TypeError):
        is_known = (isinstance(label, Hashable) and label in places for label in labels)
        row = next(row for row, known in enumerate(is_known) if not known)
        got = reprlib.repr(labels[row])
        raise ValueError(f"arms[{row}] must be one of {reprlib.repr(choices)}, got {got}") from None


def looks_uniform(arms: NDArray[np.int64], choices: int, contexts: Any = None) -> bool:
    """Return whether each arm was about equally likely, overall and whatever each feature was.

    This is Bernstein's inequality, which wrongly refuses under one uniform log in a million.
    """
    columns = [np.ones(len(arms)), *(() if contexts is None else contexts.T)]
    level = np.log(2e6 * choices * len(columns))
    for at, column in enumerate(columns):
        centred = column - column.mean() if at else column
        excess = np.bincount(arms, centred, choices) - centred.sum() / choices
        variance, largest = np.square(centred).sum() / choices, np.abs(centred).max()
        if np.abs(excess).max() > np.sqrt(2 * variance * level) + largest * level * 2 / 3:
            return False
    return True


def check_order(arms: NDArray[np.int64], rewards: Floats, logged: Floats) -> None:
    """Refuse a log that has plainly been sorted, as a learner would be led along by the order."""
    if len(arms) < 30:
        return
    # In the order of time, an arm repeats with its propensity, so these terms average 1 at most.
    if Moments.of((arms[1:] == arms[:-1]) / logged[1:]).bound(0.0, -5.0) > 1.5:
        raise ValueError(
            "arms repeat far more often than their propensities allow: the rows must be in the "
            "order of time, and each must be a random choice of its own"
        )
    steps, typical = np.diff(rewards), rewards[len(rewards) // 2]
    if (steps.min() >= 0 or steps.max() <= 0) and np.count_nonzero(rewards != typical) > 3:
        raise ValueError("the rows must be in the order of time, but are sorted by reward")
