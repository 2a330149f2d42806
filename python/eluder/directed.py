"""Information-directed sampling: play a known-bad action if it teaches enough."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._policy import OnFeatures


class TradeOff(NamedTuple):
    """A decision plays `alternative` with this `probability`, and otherwise `leader`."""

    leader: int
    """The row with the highest estimated mean."""
    alternative: int
    probability: float
    regret: float
    """The regret that is expected of the leader."""
    information: NDArray[np.float64]
    """What each row would teach. NaN if it is not available, or if nothing is in doubt."""


class _Directed(OnFeatures):
    """Mixes two actions, and so has no `scores`, `top_k` or `sample`."""

    def trade_off(
        self, actions: ArrayLike | _native.ActionSet, *, available: ArrayLike | None = None
    ) -> TradeOff:
        """Return the mix that `select` would play from. It changes nothing."""
        return TradeOff(*self._trade_off(actions, available))


class IDS(_Directed):
    """Minimise (expected regret)² / information, under the Gaussian posterior.

    The rule is Russo and Van Roy's (2014), but these two terms are this project's own
    construction, and it has no regret proof. It needs no horizon, and the actions may change from
    round to round. A decision costs O(K·d²), on an `ActionSet` too.

    A mix of two actions repeats itself until it learns. So with learnt noise, a decision is made by
    Thompson sampling instead until there are 8 observations for each feature, and whenever the
    feedback has been so late that the plays under way would halve the variance of the mix's
    choice. `trade_off` shows only the mix.

    Args:
        dim: The number of features.
        noise_sd: The standard deviation of the noise, or None to learn it. Decisions then do not
            depend on the reward's units.
        ridge: The prior precision, in units of the noise variance.
        discount: Each update multiplies the weight of all earlier data by this, so that the policy
            remembers about 1 / (1 − discount) updates. The prior is kept.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float | None = None,
        ridge: float = 1.0,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("IDS", locals())


class AsymptoticIDS(_Directed):
    """The IDS of Kirschner, Lattimore, Vernade and Szepesvári (2021), which has a theorem.

    For a fixed set of actions and |theta| ≤ noise_sd / sqrt(ridge), it is asymptotically optimal
    and nearly minimax. This is the variant with an optimistic term for the UCB action alone. At
    practical horizons it has several times the regret of `IDS`. A decision costs O(K·d²).

    When it is sure of the leader, it plays that and ignores the reward. So an `update` is ignored
    if the last `select` was of that kind, chose these very features, and has had no `update`
    since. All other feedback is learnt, batches included; the theorem does not cover that.

    Args:
        dim: The number of features.
        noise_sd: The sub-Gaussian constant of the noise.
        ridge: The prior precision, in units of the noise variance.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self, dim: int, *, noise_sd: float = 1.0, ridge: float = 1.0, seed: int | None = None
    ) -> None:
        self._init_policy("AsymptoticIDS", locals())
