"""Finite classes against incremental NumPy, and generalised linear rounds against linear ones."""

from itertools import cycle

import eluder
import numpy as np
import pytest
from problems import NOISE_SD, features, noise


class NumPyFinite:
    """Losses kept current in place, with each function's best action and value worked out once."""

    def __init__(self, table, rule):
        self.columns, self.losses, self.scratch = (
            table.T.copy(),
            np.zeros(len(table)),
            np.empty(len(table)),
        )
        order = np.argsort(-table.max(axis=1), kind="stable")
        self.columns, self.best = (
            np.ascontiguousarray(self.columns[:, order]),
            table.argmax(axis=1)[order],
        )
        self.slack, self.rng = 2 * NOISE_SD**2 * np.log(len(table) / 0.05), np.random.default_rng(0)
        self.select = self.optimistic if rule == "FiniteUCB" else self.sampled

    def optimistic(self):
        return self.best[(self.losses <= self.losses.min() + self.slack).argmax()]

    def sampled(self):
        masses = np.subtract(self.losses.min(), self.losses, out=self.scratch)
        masses *= 0.5 / NOISE_SD**2
        np.maximum(masses, -50, out=masses)
        totals = np.exp(masses, out=masses).cumsum(out=masses)
        return self.best[totals.searchsorted(self.rng.random() * totals[-1])]

    def update(self, action, reward):
        errors = np.subtract(self.columns[action], reward, out=self.scratch)
        errors *= errors
        self.losses += errors


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize("rule", ["FiniteUCB", "FiniteTS"])
@pytest.mark.parametrize("shape", [(10_000, 100), (301, 17)])
def test_finite_round(measure, shape, rule, implementation):
    table, errors = np.random.default_rng(0).random(shape), noise(2000)
    means = table[7].tolist()

    def start():
        if implementation == "NumPy":
            return [NumPyFinite(table, rule)]
        return [getattr(eluder, rule)(table, noise_sd=NOISE_SD, seed=0)]

    def play(policy):
        for error in errors:
            action = policy.select()
            policy.update(action, means[action] + error)

    measure(
        f"classes: {rule}, {shape[0]:,} x {shape[1]}", implementation, play, setup=start, units=2000
    )


def clicks(count, dim, rounds):
    pool = features("sphere", (16, count, dim))
    chances = 1 / (1 + np.exp(-2 * pool @ features("sphere", (dim,), seed=2)))
    draws = np.random.default_rng(1).random(rounds).tolist()
    return list(zip(cycle(pool), cycle(chances.tolist()), draws, strict=False))


def play_clicks(policy, rounds):
    select, update = policy.select, policy.update
    for actions, chances, draw in rounds:
        row = select(actions)
        update(actions[row], 1.0 if draw < chances[row] else 0.0)


@pytest.mark.parametrize("implementation", ["eluder", "linear"])
@pytest.mark.parametrize("rule", ["UCB", "TS"])
@pytest.mark.parametrize(("count", "dim"), [(10, 5), (100, 16), (20, 50), (1003, 31)])
def test_glm_round(measure, count, dim, rule, implementation):
    make, rounds = (
        getattr(eluder, ("GLM" if implementation == "eluder" else "Lin") + rule),
        clicks(count, dim, 20_000),
    )
    job = f"classes: GLM{rule} round, {count:,} x {dim}"
    measure(
        job,
        implementation,
        play_clicks,
        setup=lambda: (make(dim, seed=0), rounds),
        units=len(rounds),
    )
