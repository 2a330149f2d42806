"""Calls on many rows at once."""

import baselines
import eluder
import numpy as np
import pytest
from problems import features, noise

both = pytest.mark.parametrize("implementation", ["eluder", "NumPy"])


@both
@pytest.mark.parametrize(("count", "dim"), [(100_000, 64), (70_001, 27)])
def test_width(measure, count, dim, implementation):
    actions, policy, rival = (
        features("sphere", (count, dim)),
        eluder.LinUCB(dim),
        baselines.Ridge(dim),
    )
    for action in actions[:500]:
        policy.update(action, 0.0)
        rival.update(action, 0.0)
    run = {
        "eluder": lambda: policy.width(actions),
        "NumPy": lambda: np.sqrt(np.einsum("ij,ij->i", actions @ rival.inverse, actions)),
    }
    measure(
        f"batch: width, {count:,} x {dim}",
        implementation,
        run[implementation],
        units=count,
        repeats=15,
    )


@both
@pytest.mark.parametrize(("arms", "dim"), [(1000, 32), (100, 32), (10, 10), (303, 21)])
def test_select_batch(measure, arms, dim, implementation):
    contexts, thetas = (
        features("sphere", (20 * arms + 2000, dim)),
        features("sphere", (arms, dim), 2),
    )
    policy = baselines.PerArmUCB(arms, dim)
    if implementation == "eluder":
        policy = eluder.PerArm(eluder.LinUCB(dim), range(arms))
    for row, (context, error) in enumerate(zip(contexts, noise(20 * arms), strict=False)):
        policy.update(row % arms, context, thetas[row % arms] @ context + error)
    job = f"batch: PerArm.select_batch, {arms:,} x {dim}"
    measure(
        job,
        implementation,
        policy.select_batch,
        setup=lambda: [contexts[-2000:]],
        units=2000,
        repeats=9,
    )


@both
@pytest.mark.parametrize(("count", "dim"), [(1_000_000, 64), (300_001, 19), (50_000, 200)])
def test_update_batch(measure, count, dim, implementation):
    actions, rewards = features("sphere", (count, dim)), np.array(noise(count))
    run = {
        "eluder": lambda: eluder.LinUCB(dim).update_batch(actions, rewards),
        "NumPy": lambda: baselines.fit(actions, rewards),
    }
    measure(
        f"batch: update_batch, {count:,} x {dim}", implementation, run[implementation], units=count
    )
