"""From Lattimore and Szepesvári, "The End of Optimism?" (2017)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._data import inputs


@dataclass(frozen=True, eq=False)
class LowerBound:
    """The constant c, with a certificate that can be checked without trusting the solver.

    Attributes:
        lower: c is at least this.
        upper: c is at most this, which is the cost of `allocation`.
        allocation: Plays of each action for each unit of ln n; infinite for an optimal action.
            Unused actions may get tiny positive values. For several sets, a list of arrays.
        multipliers: The dual value of each action's constraint, in the same shape. They sum to
            `lower`.
        tied: Whether distinct actions tie for best. The theorem does not cover that: c is still a
            lower bound, but may not be attainable.
        converged: Whether `lower` and `upper` are within the tolerance of each other.
    """

    lower: float
    upper: float
    allocation: Any
    multipliers: Any
    tied: bool
    converged: bool

    @property
    def constant(self) -> float:
        """The middle of the bracket on c."""
        return (self.lower + self.upper) / 2


def lower_bound(
    actions: ArrayLike | Sequence[ArrayLike],
    theta: ArrayLike,
    *,
    noise_sd: float = 1.0,
    tol: float = 1e-6,
) -> LowerBound:
    """Return c(theta, A): no consistent policy has liminf regret / ln n below it.

    c·ln n is a limiting slope, and not a floor at any finite n. With Δ(x) the gap of x and
    H = Σ allocation(x)·xxᵀ, c is the least Σ allocation(x)·Δ(x) for which every suboptimal x has

        (x − x*)ᵀ H⁻¹ (x − x*) ≤ Δ(x)² / (2·noise_sd²)

    Actions may repeat, and need not span. There may be up to 256 features.

    Args:
        actions: The features, of shape (K, d). Or several such sets, of which each round offers
            one at random; the chances do not matter as long as they are positive.
        theta: The true coefficients, of shape (d,).
        noise_sd: The standard deviation of the Gaussian noise.
        tol: The relative width of the bracket to aim for, from 1e-10.
    """
    several = inputs.is_stack(actions)
    sets: list[Any] = inputs.as_sets(actions, "actions") if several else [actions]
    (lower, upper), vectors, (tied, converged) = _native.lower_bound(sets, theta, noise_sd, tol)
    ends = list(accumulate(len(rows) for rows in sets[:-1]))
    allocation, multipliers = (np.split(vector, ends) if several else vector for vector in vectors)
    return LowerBound(lower, upper, allocation, multipliers, tied, converged)


def barycentric_spanner(actions: ArrayLike) -> NDArray[np.int64]:
    """Return rows of which every action is a combination with coefficients from −1 to 1.

    There are as many as the rank of the actions, in rising order. There may be up to 256 features.
    """
    return np.array(_native.barycentric_spanner(actions), np.int64)
