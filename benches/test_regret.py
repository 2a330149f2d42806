"""Regret of IDS against an independent prototype's figures, and in conditions it does not assume.

These measure decisions and not time, so they are seeded and they assert. Run with `make regret`.
"""

from collections import deque

import eluder
import numpy as np
import pytest
from eluder.environments import (
    Bernoulli,
    Contextual,
    GeneralizedLinear,
    Linear,
    RandomLinear,
    end_of_optimism,
)
from problems import unit

E1, E2, NEAR = [1, 0], [0, 1], [0.99, 0.02]
TWO = Contextual(
    [[[1, 0, 0], [0, 1, 0], [0.99, 0.02, 0]], [[0, 0, 1], [0, 1, 0], [0, 0.02, 0.99]]], [1, 0, 1]
)
SPLIT = Contextual([[E1, E2], [E1, NEAR]], E1)
QUIET = np.sqrt(0.1)


def orthogonal(seed):
    return Linear(np.eye(10), np.random.default_rng(seed).random(10))


# Environment, noise, horizon, runs; the prototype's means and standard errors for OFUL, LinTS and
# IDS; the most that IDS may have of the regret of LinTS and of OFUL.
ACCEPTANCE = {
    "example, eps 0.01, variance 0.1": (end_of_optimism(0.01, QUIET), QUIET, 10**5, 256, [(51.6, 2.6), (13.2, 1.3), (4.3, 0.2)], 0.55, 0.13),
    "example, eps 0.05": (end_of_optimism(0.05), 1, 10**5, 256, [(253, 6), (80.8, 3.4), (35.4, 1.1)], 0.60, 0.20),
    "example, eps 0.05, long": (end_of_optimism(0.05), 1, 10**6, 128, [(498, 12), (157, 6), (50.1, 1.5)], 0.50, 0.15),
    "example, eps 0.01": (end_of_optimism(0.01), 1, 10**6, 128, [(616, 18), (164, 12), (41.3, 1.4)], 0.45, 0.10),
    "example, eps 0.005": (end_of_optimism(0.005), 1, 10**6, 128, [(151, 8), (112, 7), (37.2, 1.2)], 0.55, 0.40),
    "sphere 50 x 5": (RandomLinear(50, 5), 1, 10**4, 256, [(508, 6), (203, 4), (175, 6)], 1.05, 0.45),
    "sphere 50 x 5, long": (RandomLinear(50, 5), 1, 10**5, 256, [(1159, 21), (345, 12), (305, 12)], 1.15, 0.35),
    "sphere 200 x 10": (RandomLinear(200, 10), 1, 10**4, 128, [(1226, 17), (458, 13), (339, 15)], 1.00, 0.40),
    "sphere 200 x 10, long": (RandomLinear(200, 10), 1, 10**5, 128, [(3495, 65), (745, 27), (627, 43)], 1.20, 0.28),
    "orthogonal 10": (orthogonal, 1, 10**4, 512, [(978, 7), (235, 4), (184, 6)], 1.00, 0.25),
    "two sets": (TWO, 1, 10**6, 128, [(366, 18), (181, 15), (41.0, 1.7)], 0.45, 0.18),
    "fresh 20 x 5": (RandomLinear(20, 5, fresh=True), 1, 10**4, 256, [(101, 2), (145, 2), (84.7, 1.9)], 0.70, 1.00),
    "split sets": (SPLIT, 1, 10**6, 128, [(625, 26), (114, 10), (123, 13)], np.inf, 0.40),
}  # fmt: skip


@pytest.mark.parametrize("name", ACCEPTANCE)
def test_acceptance(name, report):
    environment, noise_sd, horizon, runs, prototype, of_ts, of_oful = ACCEPTANCE[name]
    worlds = [environment(seed) for seed in range(runs)] if callable(environment) else [environment]
    rules = eluder.OFUL, eluder.LinTS, eluder.IDS
    policies = {
        rule.__name__: rule(worlds[0].dim, noise_sd=noise_sd, ridge=noise_sd**2) for rule in rules
    }
    settings = {"horizon": horizon, "runs": runs // len(worlds), "steps": [horizon // 10]}
    results = [
        eluder.simulate(world, policies, seed=seed, **settings) for seed, world in enumerate(worlds)
    ]
    regret = np.array([np.vstack([result.regret[rule] for result in results]) for rule in policies])
    means, errors = regret[..., 1].mean(axis=1), regret[..., 1].std(axis=1, ddof=1) / np.sqrt(runs)
    oful, ts, ids = means
    cells = " | ".join(
        f"{mean:,.1f} ± {error:.1f}" for mean, error in zip(means, errors, strict=True)
    )
    report(f"| {name} | {horizon:,} | {cells} | {ids / ts:.2f} | {ids / oful:.3f} |")

    for mean, error, (expected, other_error) in zip(means, errors, prototype, strict=True):
        assert abs(mean - expected) <= 4 * np.hypot(error, other_error)
    assert ids <= of_ts * ts
    assert ids <= of_oful * oful
    if name == "example, eps 0.01":
        slopes = np.diff(regret).mean(axis=(1, 2)) / np.log(10)
        report(f"  slopes over the last decade: {slopes.round(1)}")
        assert (slopes > [150, 25, 4]).all()
        assert slopes[2] <= 10


def trial(
    policy,
    seed,
    *,
    shape=(50, 5),
    noise_sd=1.0,
    norm=1.0,
    delay=0,
    batch=1,
    clicks=None,
    horizon=10_000,
):
    """Return the regret of one run, in all and over its last tenth."""
    rng = np.random.default_rng(seed)
    if len(shape) == 1:
        actions, means = np.eye(*shape), norm * rng.random(shape)
    else:
        actions = unit(rng.standard_normal(shape))
        means = norm * actions @ unit(rng.standard_normal(shape[1]))
    if clicks:
        means = clicks * (means if len(shape) == 1 else (1 + means) / 2)
        actions = actions if len(shape) == 1 else np.column_stack([actions, np.ones(len(actions))])
    draws = rng.random(horizon) if clicks else noise_sd * rng.standard_normal(horizon)
    policy, offer, paid = policy(actions.shape[1], seed), eluder.ActionSet(actions), means.tolist()
    played, pending = [], deque()
    for chance in draws.tolist():
        played.append(row := policy.select(offer))
        pending.append((offer[row], chance < paid[row] if clicks else paid[row] + chance))
        while len(pending) > delay and len(played) % batch == 0:
            policy.update(*pending.popleft())
    gaps = means.max() - means[played]
    return gaps.sum(), gaps[-horizon // 10 :].mean() / np.ptp(means)


# The settings of the trial, and the noise level that both policies are given.
STRESS = {
    "learnt noise 1": ({}, None),
    "learnt noise 0.1": ({"noise_sd": 0.1}, None),
    "learnt noise 0.01": ({"noise_sd": 0.01}, None),
    "learnt noise 0": ({"noise_sd": 0.0}, None),
    "orthogonal, learnt noise 1": ({"shape": (10,)}, None),
    "orthogonal, learnt noise 0.1": ({"shape": (10,), "noise_sd": 0.1}, None),
    "orthogonal, learnt noise 0.01": ({"shape": (10,), "noise_sd": 0.01}, None),
    "clicks near 50%": ({"clicks": 1.0}, None),
    "clicks near 2%": ({"clicks": 0.04, "horizon": 30_000}, None),
    "orthogonal, clicks near 50%": ({"shape": (10,), "clicks": 1.0}, None),
    "orthogonal, clicks near 5%": ({"shape": (10,), "clicks": 0.1, "horizon": 30_000}, None),
    "theta of norm 10": ({"norm": 10.0}, None),
    "feedback 10 rounds late": ({"delay": 10}, None),
    "feedback 100 rounds late": ({"delay": 100}, None),
    "feedback 500 rounds late": ({"delay": 500}, None),
    "feedback in batches of 100": ({"batch": 100}, None),
    "feedback in batches of 1,000": ({"batch": 1000}, None),
    "orthogonal, batches of 300": ({"shape": (10,), "batch": 300}, None),
    "200 x 32": ({"shape": (200, 32), "noise_sd": 0.5, "horizon": 5000}, None),
    "200 x 64": ({"shape": (200, 64), "noise_sd": 0.5, "horizon": 5000}, None),
    "200 x 32, noise 0.05": ({"shape": (200, 32), "noise_sd": 0.05, "horizon": 5000}, None),
    "told a third of the noise": ({}, 1 / 3),
    "told three times the noise": ({}, 3.0),
    "told the noise, theta of norm 10": ({"norm": 10.0}, 1.0),
}


@pytest.mark.parametrize("name", STRESS)
def test_stress(name, report):
    """A run is stuck if its last tenth still loses a twentieth of the range of the means."""
    settings, told = STRESS[name]
    runs, figures = 40 if settings.get("shape", [0])[0] > 100 else 200, []
    for rule in (eluder.LinTS, eluder.IDS):

        def make(dim, seed, rule=rule):
            return rule(dim, noise_sd=told, seed=seed)

        regret, late = np.array([trial(make, seed, **settings) for seed in range(runs)]).T
        figures.append((regret.mean(), regret.max(), (late > 0.05).sum()))
    cells = " | ".join(f"{mean:,.1f} | {worst:,.0f} | {stuck}" for mean, worst, stuck in figures)
    report(f"| {name} | {runs} | {cells} | {figures[1][0] / figures[0][0]:.2f} |")
    if told is None:
        assert figures[1][0] <= 1.5 * figures[0][0]


LONG = {
    "example": end_of_optimism(),
    "orthogonal": Linear(np.eye(10), np.linspace(0.1, 1, 10)),
    "orthogonal, clicks": Bernoulli(np.linspace(0.01, 0.1, 10), np.eye(10)),
    "sphere": RandomLinear(50, 5),
    "a parabola in raw powers": Linear(np.vander(np.linspace(0, 1, 21), 3), [-5, 8, 1], 0.05),
    "orthogonal, of length 0.3": Linear(0.3 * np.eye(10), np.linspace(0.1, 1, 10) / 0.3, 0.1),
}


@pytest.mark.parametrize("name", LONG)
def test_defaults_over_a_million_rounds(name, report):
    """Runs that look stuck after 10,000 rounds must recover."""
    policies = {rule.__name__: rule(LONG[name].dim) for rule in (eluder.LinTS, eluder.IDS)}
    result = eluder.simulate(LONG[name], policies, horizon=10**6, runs=128, steps=[900_000])
    cells = [
        f"{regret[:, 1].mean():,.0f} | {regret[:, 1].max():,.0f} | {np.diff(regret).max() / 1e5:.4f}"
        for regret in result.regret.values()
    ]
    report(f"| {name} | {' | '.join(cells)} |")
    assert result.summary()["IDS"].mean <= 1.5 * result.summary()["LinTS"].mean


@pytest.mark.parametrize(
    ("horizon", "runs", "expected", "error"),
    [(10**4, 1000, 1314, 80), (10**6, 200, 94_700, 19_500)],
)
def test_three_phase(horizon, runs, expected, error, report):
    example = end_of_optimism()
    result = eluder.simulate(
        example, {"": eluder.ThreePhase(example.actions, horizon)}, horizon=horizon, runs=runs
    )
    standing, wrong = result.summary()[""], (result.plays[""].argmax(axis=1) != 0).mean()
    report(
        f"| {horizon:,} | {runs:,} | {standing.mean:,.0f} | {standing.median:,.0f} | {wrong:.0%} |"
    )
    assert abs(standing.mean - expected) <= 4 * np.hypot(error, standing.half_width / 2)


@pytest.mark.parametrize(("rate", "horizon"), [(0.5, 10**4), (0.05, 10**5), (0.001, 10**6)])
def test_clicks(rate, horizon, report):
    """Logistic rewards on 50 actions with 5 features and a constant, a new problem for each of 24 runs."""
    policies, regret = (
        {rule.__name__: rule(6) for rule in (eluder.LinTS, eluder.GLMTS, eluder.GLMUCB)},
        [],
    )
    for seed in range(24):
        theta, *actions = unit(np.random.default_rng(seed).standard_normal((51, 5)))
        world = GeneralizedLinear(
            np.column_stack([actions, np.ones(50)]), [*2 * theta, np.log(rate / (1 - rate))]
        )
        result = eluder.simulate(world, policies, horizon=horizon, seed=seed)
        regret.append([result.regret[name][0, -1] for name in policies])
    means, errors = np.mean(regret, axis=0), np.std(regret, axis=0, ddof=1) / np.sqrt(24)
    cells = " | ".join(
        f"{mean:.0f} ± {error:.0f}" for mean, error in zip(means, errors, strict=True)
    )
    report(f"| {rate:.1%} | {horizon:,} | {cells} |")
    assert means[1] <= 1.5 * means[0]
