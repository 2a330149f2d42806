"""The cost of IDS and of the lower bound."""

from copy import deepcopy
from itertools import cycle

import eluder
import pytest
from problems import features, noise, play_features


class Unpruned(eluder.LinUCB):
    """The plain scan, which works out every width. LinUCB itself rules most of them out."""

    def select(self, actions):
        return self.scores(actions).argmax()


@pytest.mark.parametrize("implementation", ["eluder", "LinUCB", "unpruned LinUCB"])
@pytest.mark.parametrize("start", [0, 10_000])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
@pytest.mark.parametrize(
    ("count", "dim"),
    [(3, 2), (10, 5), (100, 16), (300, 3), (1003, 31), (5000, 4), (15_000, 2), (10_000, 64)],
)
def test_ids_round(measure, count, dim, kind, start, implementation):
    pool, theta = features(kind, (16, count, dim)), features("sphere", (dim,), seed=2)
    sets = [(actions, actions, (actions @ theta).tolist()) for actions in pool]
    errors = noise(start + 2000)
    rounds = [(*offer, error) for offer, error in zip(cycle(sets), errors, strict=False)]
    rule = {"eluder": eluder.IDS, "LinUCB": eluder.LinUCB, "unpruned LinUCB": Unpruned}[
        implementation
    ]
    policy = rule(dim, seed=0)
    play_features(policy, rounds[:start])
    measure(
        f"directed: IDS from round {start:,}, {count:,} x {dim}, {kind}",
        implementation,
        play_features,
        setup=lambda: (deepcopy(policy), rounds[start:]),
        units=2000,
        repeats=3,
    )


@pytest.mark.parametrize("kind", ["sphere", "clustered"])
def test_lower_bound(measure, kind):
    actions, thetas = features(kind, (10_000, 20)), features("sphere", (20, 20), seed=2)

    def run():
        assert all(eluder.theory.lower_bound(actions, theta).converged for theta in thetas)

    measure(f"directed: lower_bound, 10,000 x 20, {kind}", "eluder", run, units=20, repeats=1)
