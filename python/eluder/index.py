"""Policies over fixed, numbered actions: `select()` gives a number, and `update` takes one."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._policy import OnIndices


class UCB(OnIndices):
    """Play each action once, then the highest mean + noise_sd·sqrt(2·ln t / plays), in O(K).

    Args:
        n_actions: The number of independent actions.
        noise_sd: The sub-Gaussian constant of the noise: 0.5 for rewards from 0 to 1.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(self, n_actions: int, *, noise_sd: float = 1.0, seed: int | None = None) -> None:
        self._init_policy("UCB", locals())


class KLUCB(OnIndices):
    """Play each action once, then the highest q with plays·kl(mean, q) ≤ ln t, in O(K).

    Rewards must be from 0 to 1.

    Args:
        n_actions: The number of independent actions.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(self, n_actions: int, *, seed: int | None = None) -> None:
        self._init_policy("KLUCB", locals())


class BetaTS(OnIndices):
    """Play the highest of one draw from each Beta(1 + successes, 1 + failures), in O(K).

    Rewards must be from 0 to 1. One in between counts as that share of a success.

    Args:
        n_actions: The number of independent actions.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(self, n_actions: int, *, seed: int | None = None) -> None:
        self._init_policy("BetaTS", locals())


class ThreePhase(OnIndices):
    """The algorithm of Lattimore and Szepesvári (2017). A reference: in practice, use `IDS`.

    It plays each action of a barycentric spanner ceil(sqrt(ln n)) times, plans once from that
    estimate with `theory.lower_bound`, and follows the plan. If an estimated mean then moves too
    far, it discards all data and runs UCB. That attains the lower bound as n grows. At n = 1e6 the
    warm-up is four plays, so it often commits to a wrong action and never notices.

    The paper leaves a constant in its threshold open, which is 1 here, and has `noise_sd` = 1.
    If no action that is due is available, the available one with the highest mean is played.

    Args:
        actions: The features, of shape (K, d), with d up to 256.
        horizon: The number of rounds n.
        noise_sd: The standard deviation of the Gaussian noise.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(
        self, actions: ArrayLike, horizon: int, *, noise_sd: float = 1.0, seed: int | None = None
    ) -> None:
        self._init_policy("ThreePhase", locals())

    @property
    def phase(self) -> str:
        """One of "warm-up", "success" and "recovery"."""
        return _native.three_phase_status(self)[0]

    @property
    def plan(self) -> NDArray[np.float64] | None:
        """The plays planned for each action, infinite for the leader; None during the warm-up."""
        plan = _native.three_phase_status(self)[1]
        return None if plan is None else np.array(plan)
