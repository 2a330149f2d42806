"""Policies for any class of reward functions, given as a table (Russo and Van Roy, 2013).

A table has a row for each of M functions and a column for each of K actions. For contexts, let an
action be a pair of a context and an arm, and offer the current context's with `available`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._data import inputs
from eluder._policy import OnIndices

_MAX_TABLE = _native.MAX_VALUES // 4


def tabulate(
    function: Callable[[Any, Any], SupportsFloat], parameters: Iterable[Any], actions: Iterable[Any]
) -> NDArray[np.float64]:
    """Return `function(parameter, action)` as a table, with a row for each parameter."""
    rows, columns = (
        list(items)
        if isinstance(items, np.ndarray) and items.size <= _MAX_TABLE
        else inputs.as_labels(items, name, _MAX_TABLE)
        for items, name in ((parameters, "parameters"), (actions, "actions"))
    )
    inputs.as_count(len(rows) * len(columns), "the size of the table", 1, _MAX_TABLE)
    table = np.empty((len(rows), len(columns)))
    for row, parameter in enumerate(rows):
        name = f"function(parameters[{row}], actions)"
        values, _ = inputs.as_floats([function(parameter, action) for action in columns], name)
        if values.ndim != 1:
            raise ValueError(f"function must return one number, got shape {values.shape[1:]}")
        table[row] = values
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        place = f"function(parameters[{row}], actions[{column}])"
        raise ValueError(f"{place} must be finite, got {table[row, column]}")
    return table


class FiniteUCB(OnIndices):
    """Play the highest value that any plausible function gives to an action. A round costs O(M).

    Either set holds the true function in all rounds with probability 1 − delta. With loss the sum
    of squared errors and B = noise_sd²·ln(M / delta):

    - "likelihood" keeps the functions whose loss is within 2·B of the least. It is the tighter one.
    - "least_squares" is the paper's: the functions within a squared distance of 8·B of the best
      fit, over the actions played. `theory.regret_bound` applies to this set only. It costs
      O(M·K) in a round in which the best fit changes.

    `predict` gives the best-fitting function.

    Args:
        table: The functions' values, of shape (M, K). It is copied.
        noise_sd: The sub-Gaussian constant of the noise. At 0, only exact fits are kept.
        delta: The chance that the set ever misses.
        confidence_set: Which set to use.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(
        self,
        table: ArrayLike,
        *,
        noise_sd: float = 1.0,
        delta: float = 0.05,
        confidence_set: Literal["likelihood", "least_squares"] = "likelihood",
        seed: int | None = None,
    ) -> None:
        self._init_policy("FiniteUCB", locals())

    @property
    def plausible(self) -> NDArray[np.bool_]:
        """Whether each function is in the confidence set."""
        return _native.finite_ucb_plausible(self)

    def width(self) -> NDArray[np.float64]:
        """Return, for each action, the highest plausible value less the lowest."""
        return _native.finite_ucb_widths(self)


class FiniteTS(OnIndices):
    """Draw a function from the exact posterior and play its best action. A round costs O(M).

    `predict` gives the posterior mean.

    Args:
        table: The functions' values, of shape (M, K). It is copied.
        noise_sd: The standard deviation of Gaussian noise. At 0, only exact fits are kept.
        prior: The chance of each function. Equal by default.
        family: "gaussian", or "bernoulli" for values and rewards from 0 to 1. A reward that no
            remaining function could have paid is then an error.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        table: ArrayLike,
        *,
        noise_sd: float = 1.0,
        prior: ArrayLike | None = None,
        family: Literal["gaussian", "bernoulli"] = "gaussian",
        seed: int | None = None,
    ) -> None:
        self._init_policy("FiniteTS", locals())

    @property
    def posterior(self) -> NDArray[np.float64]:
        """The chance of each function."""
        return _native.finite_ts_posterior(self)
