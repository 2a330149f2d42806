"""What learning the prior costs: `RandUCB` against `LinUCB`, refits included."""

from copy import deepcopy
from itertools import cycle

import eluder
import numpy as np
import pytest
from problems import features, noise, play_arms, play_features

RULES = {"eluder": eluder.RandUCB, "LinUCB": eluder.LinUCB}
each_rule = pytest.mark.parametrize("implementation", RULES)


@each_rule
@pytest.mark.parametrize(
    ("count", "dim", "offered_as"),
    [
        *((count, dim, "array") for count, dim in [(10, 5), (100, 16), (1003, 31)]),
        *((count, dim, "ActionSet") for count, dim in [(50, 8), (3000, 12), (100_000, 32)]),
    ],
)
def test_shared_round(measure, count, dim, offered_as, implementation):
    is_array, start = offered_as == "array", 100 * dim
    pool = features("clustered", (8 if is_array else 1, count, dim))
    theta = features("sphere", (dim,), seed=2)
    sets = [(x if is_array else eluder.ActionSet(x), x, (x @ theta).tolist()) for x in pool]
    rounds = [(*offer, error) for offer, error in zip(cycle(sets), noise(3 * start), strict=False)]
    policy = RULES[implementation](dim, seed=0)
    play_features(policy, rounds[:start])
    measure(
        f"self-tuning: {offered_as} of {count:,} x {dim}",
        implementation,
        play_features,
        setup=lambda: (deepcopy(policy), rounds[start:]),
        units=2 * start,
    )


@each_rule
@pytest.mark.parametrize(("arms", "dim"), [(3, 2), (10, 16), (107, 30), (10, 128)])
def test_per_arm_round(measure, arms, dim, implementation):
    start = 100 * dim
    contexts, thetas = features("sphere", (3 * start, dim)), features("sphere", (arms, dim), seed=2)
    rounds = list(zip(contexts, (contexts @ thetas.T).tolist(), noise(3 * start), strict=True))
    policy = eluder.PerArm(RULES[implementation](dim, seed=0), range(arms))
    play_arms(policy, rounds[:start])
    measure(
        f"self-tuning: {arms} arms x {dim}",
        implementation,
        play_arms,
        setup=lambda: (deepcopy(policy), rounds[start:]),
        units=2 * start,
    )


@each_rule
def test_update_batch(measure, implementation):
    rows, rewards = features("sphere", (200_000, 32)), np.array(noise(200_000))
    measure(
        "self-tuning: update_batch, 200,000 x 32",
        implementation,
        lambda policy: policy.update_batch(rows, rewards),
        setup=lambda: (RULES[implementation](32),),
        units=200_000,
    )


@pytest.mark.parametrize("dim", [256, 1024])
def test_refit(measure, dim):
    rows, rewards = features("sphere", (2000, dim)), np.array(noise(2000))
    policy = eluder.RandUCB(dim)
    policy.update_batch(rows, rewards)
    # A merge always refits, even one that adds nothing.
    measure(
        f"self-tuning: a refit at d = {dim:,}", "eluder", lambda: policy.merge(eluder.RandUCB(dim))
    )
