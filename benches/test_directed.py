"""The cost of IDS and of the lower bound."""

from itertools import cycle

import eluder
import pytest
from problems import features, noise, play_features


class Unpruned(eluder.LinUCB):
    """Works out every width in float64, as IDS must."""

    def select(self, actions):
        return self.scores(actions).argmax()


@pytest.mark.parametrize("contender", ["eluder", "LinUCB", "unpruned LinUCB"])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
@pytest.mark.parametrize(
    ("count", "dim"),
    [(3, 2), (10, 5), (100, 16), (300, 3), (1003, 31), (5000, 4), (15_000, 2), (10_000, 64)],
)
def test_ids_round(race, count, dim, kind, contender):
    pool, theta = features(kind, (16, count, dim)), features("sphere", (dim,), seed=2)
    sets = [(actions, actions, (actions @ theta).tolist()) for actions in pool]
    rounds = [(*offer, error) for offer, error in zip(cycle(sets), noise(2000), strict=False)]
    rule = {"eluder": eluder.IDS, "LinUCB": eluder.LinUCB, "unpruned LinUCB": Unpruned}[contender]
    job = f"directed: IDS round, {count:,} x {dim}, {kind}"
    race(
        job,
        contender,
        play_features,
        setup=lambda: (rule(dim, seed=0), rounds),
        units=2000,
        repeats=3,
    )


def test_lower_bound(race):
    actions, thetas = features("sphere", (10_000, 20)), features("sphere", (20, 20), seed=2)

    def run():
        assert all(eluder.theory.lower_bound(actions, theta).converged for theta in thetas)

    race("directed: lower_bound, 10,000 x 20", "eluder", run, units=20, repeats=1)
