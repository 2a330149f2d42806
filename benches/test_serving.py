"""What a service does besides plain rounds: log propensities, forget, merge and save."""

import copy
import pickle
from itertools import cycle

import eluder
import numpy as np
import pytest
from problems import features, noise, play_arms, play_features


def trained(dim, rounds=2000):
    rows, theta = features("sphere", (rounds, dim), seed=3), features("sphere", (dim,), seed=2)
    return rows, rows @ theta + noise(rounds)


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize(
    ("count", "dim"), [(10, 5), (10, 111), (100, 16), (1003, 31), (20_000, 64)]
)
def test_decide(measure, count, dim, implementation):
    actions, policy = features("sphere", (count, dim)), eluder.LinTS(dim, noise_sd=0.5, seed=0)
    rows, rewards = trained(dim)
    policy.update_batch(rows, rewards)
    theta, rng = policy.theta, np.random.default_rng(0)
    root = 0.5 * np.linalg.cholesky(np.linalg.inv(np.eye(dim) + rows.T @ rows)).T.copy()

    def by_numpy(actions):
        winners = ((theta + rng.standard_normal((1000, dim)) @ root) @ actions.T).argmax(axis=1)
        return winners[0], np.count_nonzero(winners == winners[0]) / 1000

    decide = policy.decide if implementation == "eluder" else by_numpy
    job = f"serving: LinTS.decide, {count:,} x {dim}"
    measure(job, implementation, lambda: [decide(actions) for _ in range(5)], units=5)


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize(("arms", "dim"), [(10, 10), (103, 31)])
def test_per_arm_decide(measure, arms, dim, implementation):
    bandit, rng = (
        eluder.PerArm(eluder.LinTS(dim, noise_sd=0.5), range(arms)),
        np.random.default_rng(0),
    )
    rows, rewards = trained(dim, 200 * arms)
    bandit.update_batch(rng.integers(arms, size=len(rows)), rows, rewards)

    def by_numpy(context):  # with eluder's own means and widths
        draws = rng.standard_normal((1000, arms))
        draws *= 0.5 * bandit.width(context)
        draws += bandit.predict(context)
        winners = draws.argmax(axis=1)
        return winners[0], np.count_nonzero(winners == winners[0]) / 1000

    decide = bandit.decide if implementation == "eluder" else by_numpy
    job = f"serving: PerArm LinTS.decide, {arms:,} x {dim}"
    measure(job, implementation, lambda: [decide(row) for row in rows[:50]], units=50)


DISCOUNTS = {"eluder": 0.999, "no discount": 1.0}


@pytest.mark.parametrize("implementation", DISCOUNTS)
@pytest.mark.parametrize(("count", "dim"), [(10, 5), (1003, 31), (100_000, 32)])
def test_forgetting(measure, count, dim, implementation):
    rows = features("sphere", (count, dim))
    offer = eluder.ActionSet(rows) if count > 5000 else rows
    shown = [(offer, rows, (rows @ features("sphere", (dim,), seed=2)).tolist())]
    rounds = [(*offer, error) for offer, error in zip(cycle(shown), noise(5000), strict=False)]

    def start():
        return eluder.LinUCB(dim, discount=DISCOUNTS[implementation]), rounds

    job = f"serving: LinUCB round at discount 0.999, {count:,} x {dim}"
    measure(job, implementation, play_features, setup=start, units=5000, repeats=3)


@pytest.mark.parametrize("implementation", DISCOUNTS)
@pytest.mark.parametrize(("arms", "dim"), [(10, 10), (103, 31)])
def test_per_arm_forgetting(measure, arms, dim, implementation):
    contexts, thetas = features("sphere", (4000, dim)), features("sphere", (arms, dim), seed=2)
    rounds = list(zip(contexts, (contexts @ thetas.T).tolist(), noise(4000), strict=True))

    def start():
        return eluder.PerArm(
            eluder.LinUCB(dim, discount=DISCOUNTS[implementation]), range(arms)
        ), rounds

    job = f"serving: PerArm round at discount 0.999, {arms:,} x {dim}"
    measure(job, implementation, play_arms, setup=start, units=4000)


@pytest.mark.parametrize("job", ["merge", "pickle", "unpickle", "save"])
def test_whole_state(measure, job, tmp_path):
    bandit, (rows, rewards) = eluder.PerArm(eluder.LinTS(32), range(1000)), trained(32, 100_000)
    shard = copy.copy(bandit)
    for policy in (bandit, shard):
        policy.update_batch(np.arange(100_000) % 1000, rows, rewards)
    data = pickle.dumps(bandit)
    jobs = {
        "merge": lambda twin: twin.merge(shard),
        "pickle": pickle.dumps,
        "unpickle": lambda _: pickle.loads(data),
        "save": lambda twin: twin.save(tmp_path / "policy"),
    }
    measure(
        f"serving: {job}, PerArm 1,000 x 32", "eluder", jobs[job], setup=lambda: [copy.copy(bandit)]
    )
