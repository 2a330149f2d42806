"""The MABWiser adapter against MABWiser, through the same calls."""

import numpy as np
import pytest
from eluder.adapters import mabwiser as adapter
from problems import features, noise

PACKAGES = {"eluder": adapter, "MABWiser": pytest.importorskip("mabwiser.mab")}
ROWS = 10_000

both = pytest.mark.parametrize("implementation", PACKAGES)
shapes = pytest.mark.parametrize(("arms", "dim"), [(10, 10), (100, 32), (13, 7), (87, 29)])
rules = pytest.mark.parametrize("rule", ["LinUCB", "LinTS", "LinGreedy", "LinUCB scaled"])


def problem(implementation, rule, arms, dim):
    """Return an unfitted bandit, a history of uniform play, and each arm's theta."""
    package, (name, *scaled) = PACKAGES[implementation], rule.split()
    policy = getattr(package.LearningPolicy, name)(scale=bool(scaled))
    contexts, thetas = features("sphere", (ROWS, dim)), features("sphere", (arms, dim), 2)
    decisions = np.random.default_rng(3).integers(arms, size=ROWS)
    rewards = (thetas[decisions] * contexts).sum(axis=1) + noise(ROWS)
    return package.MAB(list(range(arms)), policy), (decisions, rewards, contexts), thetas


@both
@pytest.mark.parametrize("form", ["lists", "arrays"])
@rules
@shapes
def test_round(measure, arms, dim, rule, form, implementation):
    mab, history, thetas = problem(implementation, rule, arms, dim)
    count = 2000 if implementation == "eluder" and "scaled" not in rule else 30
    contexts = features("sphere", (count, dim), 4)
    payouts = contexts @ thetas.T + np.array(noise(count))[:, None]
    convert = np.ndarray.tolist if form == "lists" else list
    decisions = convert(np.arange(arms)[:, None])
    rounds = list(zip(convert(contexts[:, None]), convert(payouts), strict=True))

    def setup():
        mab.fit(*history)
        return ()

    def play():
        for context, payout in rounds:
            arm = mab.predict(context)
            mab.partial_fit(decisions[arm], payout[arm : arm + 1], context)

    job = f"MAB: round, {rule}, {arms} x {dim}, {form}"
    measure(job, implementation, play, setup=setup, units=count, repeats=9)


@both
@rules
@shapes
def test_batch_predict(measure, arms, dim, rule, implementation):
    mab, history, _ = problem(implementation, rule, arms, dim)
    mab.fit(*history)
    contexts = features("sphere", (2000, dim), 4)
    job = f"MAB: batch predict, {rule}, {arms} x {dim}"
    measure(job, implementation, lambda: mab.predict(contexts), units=len(contexts), repeats=9)


@both
@rules
@shapes
def test_fit(measure, arms, dim, rule, implementation):
    mab, history, _ = problem(implementation, rule, arms, dim)
    job = f"MAB: fit, {rule}, {arms} x {dim}"
    measure(job, implementation, lambda: mab.fit(*history), units=ROWS, repeats=9)
