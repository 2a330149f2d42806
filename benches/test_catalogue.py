"""Rounds on a fixed catalogue: the first 10,000 from cold, building the ActionSet included.

NumPy's rounds all cost the same, so it plays only enough of them to be timed.
"""

import functools

import baselines
import eluder
import numpy as np
import pytest
from problems import NOISE_SD, features, noise, play_features

ROUNDS = 10_000
RULES = {
    "LinUCB": eluder.LinUCB,
    "OFUL": lambda dim: eluder.OFUL(dim, noise_sd=NOISE_SD),
    "LinTS": lambda dim: eluder.LinTS(dim, seed=0),
}


@functools.lru_cache(1)
def problem(kind, count, dim):
    actions = features(kind, (count, dim))
    return actions, actions @ features("sphere", (dim,), seed=2)


def play(policy, actions, means, errors):
    play_features(policy, [(actions, actions, means, error) for error in errors])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
@pytest.mark.parametrize(("count", "dim"), [(100_000, 32), (300_007, 45), (1_000_000, 64)])
def test_from_cold(measure, count, dim, kind, implementation, rule):
    actions, means = problem(kind, count, dim)
    job, errors = f"catalogue: {rule}, {count:,} x {dim}, {kind}", noise(ROUNDS)
    if implementation == "eluder":
        policy = RULES[rule](dim)
        run = lambda: play(policy, eluder.ActionSet(actions), means, errors)  # noqa: E731
        measure(job, implementation, run, units=ROUNDS, repeats=1)
    else:
        policy = (
            baselines.Thompson(dim, NOISE_SD) if rule == "LinTS" else baselines.FixedUCB(actions)
        )
        measure(job, implementation, lambda: play(policy, actions, means, errors[:20]), units=20)


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
def test_once_warm(measure, kind, implementation):
    actions, means = problem(kind, 1_000_000, 64)
    job, errors = f"catalogue: LinUCB from round 5,000, 1,000,000 x 64, {kind}", noise(ROUNDS)
    if implementation == "eluder":
        policy, actions = eluder.LinUCB(64), eluder.ActionSet(actions)
        play(policy, actions, means, errors[:5000])
        measure(
            job,
            implementation,
            lambda: play(policy, actions, means, errors[5000:]),
            units=5000,
            repeats=1,
        )
    else:
        policy = baselines.FixedUCB(actions)
        measure(job, implementation, lambda: play(policy, actions, means, errors[:20]), units=20)


def hostile(name, count, dim):
    """Return actions and rewards that are meant to defeat pruning."""
    rng, actions, rewards = np.random.default_rng(3), features("sphere", (count, dim)), noise(500)
    if name == "duplicates":
        actions[:] = actions[0]
    elif name == "near duplicates":
        actions = actions[0] + 1e-13 * actions
    elif name == "many tight clumps":
        actions = actions[rng.integers(3, size=count)] + 1e-9 * actions
    elif name == "wild norms":
        actions *= 10 ** rng.uniform(-6, 6, (count, 1))
    elif name == "wild entries":
        actions *= 10 ** rng.uniform(-6, 6, (count, dim))
    elif name == "one-hot":
        actions = np.eye(dim)[rng.integers(dim, size=count)]
    elif name == "jumping rewards":
        rewards = rng.choice([-1, 1], 500) * 1.2 ** np.arange(500)
    elif name == "zero rewards":
        rewards = np.zeros(500)
    return actions, rewards


@pytest.mark.parametrize("implementation", ["eluder", "plain scan"])
@pytest.mark.parametrize("rule", ["LinUCB", "LinTS"])
@pytest.mark.parametrize(("count", "dim"), [(100, 40), (700, 10), (50_000, 32)])
@pytest.mark.parametrize(
    "name",
    [
        "duplicates",
        "near duplicates",
        "many tight clumps",
        "wild norms",
        "wild entries",
        "one-hot",
        "jumping rewards",
        "zero rewards",
    ],
)
def test_hostile_input(measure, name, count, dim, rule, implementation):
    actions, rewards = hostile(name, count, dim)
    offer, means = (
        eluder.ActionSet(actions) if implementation == "eluder" else actions,
        np.zeros(count),
    )
    rounds = [(offer, actions, means, reward) for reward in rewards]
    job = f"hostile: {rule}, {count:,} x {dim}, {name}"
    measure(
        job,
        implementation,
        play_features,
        setup=lambda: (RULES[rule](dim), rounds),
        units=500,
        repeats=3,
    )


@pytest.mark.parametrize("implementation", ["eluder", "plain select"])
@pytest.mark.parametrize("option", ["top 10", "half masked"])
@pytest.mark.parametrize("rule", ["LinUCB", "LinTS"])
@pytest.mark.parametrize(("count", "dim"), [(100_000, 32), (1_000_000, 64)])
def test_options(measure, count, dim, rule, option, implementation):
    """Rounds 3,000 to 5,000. With a mask, the rival also has NumPy count it."""
    (actions, means), policy = problem("sphere", count, dim), RULES[rule](dim)
    actions, errors = eluder.ActionSet(actions), noise(5000)
    masks = np.random.default_rng(4).random((8, count)) < 0.5
    choose = {
        ("eluder", "top 10"): lambda mask: policy.top_k(actions, 10)[0],
        ("eluder", "half masked"): lambda mask: policy.select(actions, available=mask),
        ("plain select", "top 10"): lambda mask: policy.select(actions),
        ("plain select", "half masked"): lambda mask: (
            np.count_nonzero(mask) and policy.select(actions)
        ),
    }[implementation, option]

    def run(rounds):
        for at in rounds:
            row = choose(masks[at % 8])
            policy.update(actions[row], means[row] + errors[at])

    run(range(3000))
    job = f"option: {rule}, {count:,} x {dim}, {option}"
    measure(job, implementation, run, setup=lambda: [range(3000, 5000)], units=2000, repeats=1)
