"""The value of a policy that learns, from a log."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eluder import _native
from eluder._data import inputs
from eluder._support.overrides import ROUND, overridden
from eluder._support.progress import ProgressBar
from eluder.evaluate import _checks
from eluder.evaluate._bounds import Floats
from eluder.evaluate.estimate import Estimate
from eluder.protocols import Policy
from eluder.tabular import Tabular

_LEAST_ROUNDS = 30


class Replay(Estimate):
    """The mean reward that a learning policy can expect over its first `rounds` rounds, live.

    Attributes:
        rounds: The rows that a replay learnt from: about N times the least propensity in the log.
    """

    def __init__(
        self,
        rewards: Floats,
        weights: Floats,
        base: Floats,
        values: Floats,
        rounds: int,
        least: float,
    ) -> None:
        # The replays learn from one log, so their luck in learning does not average out.
        super().__init__(rewards, weights, base, luck=float(values.var(ddof=1)))
        self.rounds = rounds
        if rounds < _LEAST_ROUNDS:
            reason = f"the log is too short for its least propensity, {least:.2g}"
            self.supported = False
            self.warnings += (f"it could learn from only {rounds} rows, as {reason}",)

    def __repr__(self) -> str:
        return f"Over {self.rounds:,} rounds: {super().__repr__()}"


def replay(
    policy: Policy,
    contexts: ArrayLike | None,
    arms: Iterable[Hashable],
    rewards: ArrayLike,
    *,
    logged: ArrayLike | None = None,
    runs: int = 4,
    seed: int = 0,
    progress: bool | None = None,
) -> Replay:
    """Run a copy of a policy through a log, letting it learn only as it would have live.

    It learns a row if it chooses what was logged, and then with the chance (least propensity) /
    (that row's), which makes up for uneven logging. Every row on which it agrees counts towards the
    value, weighted by its inverse propensity. The loop runs in Rust, with the runs side by side.

    Args:
        policy: One of eluder's. It stays untouched, and its own seed is ignored.
        contexts: What each decision saw: shape (N, d) for a `PerArm`, (N, K, d) for a feature
            policy, and None for an index policy.
        arms: What each chose: an arm, or else a row number.
        rewards: What each was paid.
        logged: The chance with which each was made. None means that all choices were equally
            likely, and a log that plainly was not is refused.
        runs: The replays to average, from 3. Their spread shows how much of the value is luck in
            learning, and goes into the interval. Each follows the log's order in ten stretches, but
            enters each stretch at a place of its own.
        seed: Fixes the result.
        progress: Whether to show a progress bar. By default one appears in a terminal or a
            notebook after a second.
    """
    paid, seed = _checks.values(rewards, "rewards"), inputs.as_count(seed, "seed", 0, 2**64 - 1)
    native, contexts, choices = _for_replay_loop(policy, contexts)
    played = _checks.positions(arms, choices, len(paid))
    if logged is None:
        is_per_arm = isinstance(policy, _native.ArmBase)
        features = inputs.as_floats(contexts, "contexts")[0] if is_per_arm else None
        is_matrix = features is not None and features.ndim == 2 and len(features) == len(paid)
        with np.errstate(all="ignore"):  # Features that are not finite are named below.
            if not _checks.looks_uniform(played, len(choices), features if is_matrix else None):
                raise ValueError("logged must be given: the log's arms were not chosen uniformly")
        logged = 1 / len(choices)
    chances = _checks.values(logged, "logged", paid.shape)
    _checks.check_order(played, paid, chances)
    runs, log = inputs.as_count(runs, "runs", 3, 1000), (played, paid, chances)
    with ProgressBar("Replaying", runs * len(paid), progress) as bar:
        weights, base, values, rounds = _native.replay(
            native, contexts, log, runs, seed, bar.update
        )
        bar.update(runs * len(paid))
    return Replay(paid, weights, base, values, round(rounds.mean()), float(chances.min()))


def _for_replay_loop(policy: Any, contexts: Any) -> tuple[Any, Any, list[Hashable]]:
    """Return the policy and the contexts as the native loop takes them, and the choices."""
    if not isinstance(policy, _native.PolicyBase):
        raise TypeError(f"policy must be one of eluder's, got {type(policy).__name__}")
    if names := " or ".join(overridden(policy, ROUND)):
        raise TypeError(f"policy must not override {names}, which the loop would not call")
    if isinstance(policy, _native.ArmBase):
        arms = policy.arms
        contexts = policy.encode(contexts) if isinstance(policy, Tabular) else contexts
        return (policy, [*range(len(arms))]), contexts, arms
    if isinstance(policy, _native.IndexBase):
        return policy, None, [*range(policy.n_actions)]
    if not inputs.is_stack(contexts):
        raise ValueError("contexts must have shape (N, K, d) for a feature policy: or use a PerArm")
    return policy, contexts, [*range(len(contexts[0]))]
