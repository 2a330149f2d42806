"""The eluder dimension of Russo and Van Roy (2013), and the VC dimension beside it.

An action is eps-independent of some others if two functions are within eps over those others, in
Euclidean distance, and yet differ by more than eps at the action.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._data import inputs


@dataclass(frozen=True, eq=False)
class Witness:
    """A sequence in which each action is independent of those before it.

    Attributes:
        actions: The sequence.
        pairs: For each action, two functions that show it, the first being the higher there. For a
            table they are rows, with shape (n, 2); for a linear class thetas, with shape (n, 2, d).
        eps: The one scale that serves the whole sequence. It is at least the eps asked for.
    """

    actions: NDArray[np.int64]
    pairs: NDArray[Any]
    eps: float


@dataclass(frozen=True, eq=False)
class Dimension:
    """Proven bounds on a dimension. The witness attains the lower one."""

    lower: int
    upper: int
    witness: Witness

    @property
    def exact(self) -> bool:
        """Whether the bounds meet."""
        return self.lower == self.upper


def eluder_dimension(table: ArrayLike, eps: float, *, time_limit: float = 10.0) -> Dimension:
    """Return the length of the longest sequence of actions that is independent at one scale ≥ eps.

    The search is exponential at worst, and uses all cores. When time runs out it returns the
    bracket that it has proved. A gap within a billionth of a threshold counts as equal to it.

    Args:
        table: A row for each function and a column for each action.
        eps: The least scale, which may be 0.
        time_limit: Seconds, which may be infinite.
    """
    upper, actions, pairs, scale = _native.eluder_dimension(table, eps, time_limit)
    witness = Witness(np.array(actions, np.int64), np.array(pairs, np.int64).reshape(-1, 2), scale)
    return Dimension(len(actions), upper, witness)


def linear_eluder_dimension(
    actions: ArrayLike, eps: float, *, theta_bound: float = 1.0, time_limit: float = 10.0
) -> Dimension:
    """Return bounds on the eluder dimension of the functions x·theta with |theta| ≤ theta_bound.

    For up to 20 actions it is exact, time permitting. For more, the lower bound is greedy and the
    upper one is `dimension_bound`, or the number of actions.

    Args:
        actions: The features, of shape (K, d), with d up to 256.
        eps: The scale.
        theta_bound: The radius of the ball of parameters.
        time_limit: Seconds, which may be infinite.
    """
    upper, rows, thetas, scale = _native.linear_eluder_dimension(
        actions, eps, theta_bound, time_limit
    )
    halves = np.array(thetas, float).reshape(len(rows), np.shape(actions)[1])
    witness = Witness(np.array(rows, np.int64), np.stack([halves, -halves], axis=1), scale)
    return Dimension(len(rows), upper, witness)


def is_independent(table: ArrayLike, action: int, predecessors: Iterable[int], eps: float) -> bool:
    """Return whether a column of the table is eps-independent of these others, in O(M²·n)."""
    before = inputs.as_labels(predecessors, "predecessors", _native.MAX_ARMS)
    return _native.is_independent(table, action, before, eps)


def linear_width(
    action: ArrayLike, predecessors: ArrayLike, eps: float, *, theta_bound: float = 1.0
) -> float:
    """Return the most that two linear functions, within eps on the predecessors, differ at action.

    The action is eps-independent of the predecessors, of shape (n, d), if this is above eps.
    """
    return _native.linear_width(action, predecessors, eps, theta_bound)


def vc_dimension(table: ArrayLike) -> int:
    """Return the most columns on which a table of two values shows every pattern.

    The paper's Definition 2 also counts each action on which all functions agree; this does not.
    The search is exponential at worst, and answers Ctrl-C.
    """
    return _native.vc_dimension(table)
