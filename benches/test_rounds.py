"""One select and one update from Python, from a cold start, with new actions every round."""

from itertools import cycle

import baselines
import eluder
import pytest
from problems import features, noise, play_arms, play_features

POLICIES = {
    "LinUCB": {"eluder": eluder.LinUCB, "NumPy": baselines.FreshUCB},
    "LinTS": {"eluder": lambda dim: eluder.LinTS(dim, seed=0), "NumPy": baselines.Thompson},
}
SHAPES = [(10, 5), (100, 16), (1000, 32), (1003, 31), (10_000, 64), (9999, 67)]


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
@pytest.mark.parametrize(("count", "dim"), SHAPES)
@pytest.mark.parametrize("rule", POLICIES)
def test_fresh_actions(measure, rule, count, dim, kind, implementation):
    pool, theta = features(kind, (16, count, dim)), features("sphere", (dim,), seed=2)
    sets = [(actions, actions, (actions @ theta).tolist()) for actions in pool]
    length = 300 if count > 5000 else 2000
    rounds = [(*offer, error) for offer, error in zip(cycle(sets), noise(length), strict=False)]
    measure(
        f"round: {rule}, {count:,} x {dim}, {kind}",
        implementation,
        play_features,
        setup=lambda: (POLICIES[rule][implementation](dim), rounds),
        units=length,
    )


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
@pytest.mark.parametrize(("arms", "dim"), [(10, 10), (100, 32), (1000, 32), (1003, 31)])
def test_per_arm(measure, arms, dim, kind, implementation):
    contexts, thetas = features(kind, (4000, dim)), features("sphere", (arms, dim), seed=2)
    rounds = list(zip(contexts, (contexts @ thetas.T).tolist(), noise(4000), strict=True))

    def start():
        if implementation == "NumPy":
            return baselines.PerArmUCB(arms, dim), rounds
        return eluder.PerArm(eluder.LinUCB(dim), range(arms)), rounds

    job = f"round: PerArm LinUCB, {arms:,} x {dim}, {kind}"
    measure(job, implementation, play_arms, setup=start, units=len(rounds))
