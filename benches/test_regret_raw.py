"""Regret on raw features, with default settings. These are seeded, and they assert."""

import os
from pathlib import Path

import eluder
import numpy as np
import pytest

SETS = sorted(Path(os.environ.get("ELUDER_DATA", "no folder")).glob("classes/*.csv*"))
RULES = eluder.LinTS, eluder.RandUCB


def per_arm_regret(rule, seed, contexts, means, rewards):
    policy, earned = eluder.PerArm(rule(contexts.shape[1], seed=seed), range(means.shape[1])), 0.0
    for context, mean, reward in zip(contexts, means, rewards, strict=True):
        arm = policy.select(context)
        policy.update(arm, context, reward[arm])
        earned += mean[arm]
    return means.max(axis=1).sum() - earned


def classification(frame, seed):
    """At most 8,000 shuffled rows, with text made one-hot. The right label pays 1."""
    import pandas as pd

    labels = pd.factorize(frame["label"], sort=True)[0]
    rows, rng = pd.get_dummies(frame.drop(columns="label")), np.random.default_rng(seed)
    order, arms = rng.permutation(len(labels))[:8000], rng.permutation(labels.max() + 1)
    rewards = np.eye(len(arms))[arms[labels[order]]]
    return np.ascontiguousarray(rows.to_numpy(float)[order]), rewards, rewards


@pytest.mark.skipif(not SETS, reason="ELUDER_DATA has no folder of classes")
def test_classification(report):
    import pandas as pd

    table = []
    for path in SETS:
        shuffles = [classification(pd.read_csv(path), seed) for seed in range(5)]
        runs = [
            [per_arm_regret(rule, seed, *run) for seed, run in enumerate(shuffles)]
            for rule in RULES
        ]
        table.append(np.mean(runs, axis=1))
        (rows, dim), arms = shuffles[0][0].shape, shuffles[0][1].shape[1]
        cells = " | ".join(f"{mean:,.0f}" for mean in table[-1])
        report(f"| {path.name.split('.')[0]} | {rows:,} × {dim}, {arms} | {cells} |")
    means = np.exp(np.log(table).mean(axis=0))
    report(f"| geometric mean | | {means[0]:,.0f} | {means[1]:,.0f} |")
    assert means[1] < 0.85 * means[0]


def gaussian(rng, arms, dim, noise_sd=1.0, used=None, sentinels=0.0):
    contexts, theta = rng.standard_normal((5000, dim)), rng.standard_normal((dim, arms))
    used = used or dim
    means = contexts[:, :used] @ theta[:used] / used**0.5 + 0.5 * rng.standard_normal(arms)
    contexts[rng.random(5000) < sentinels, 0] = -9999
    return contexts, means, means + noise_sd * rng.standard_normal(means.shape)


def segments(rng):
    shares = 1 / np.arange(1, 9)
    segment = rng.choice(8, 5000, p=shares / shares.sum())
    means = rng.standard_normal((8, 5))[segment]
    return np.eye(8)[segment], means, means + 1e-3 * rng.standard_normal(means.shape)


def clicks(rng):
    contexts, theta = rng.standard_normal((30_000, 5)), rng.standard_normal((5, 10))
    levels = contexts @ theta * 0.5 / 5**0.5 + 0.4 * rng.standard_normal(10) - 3.1
    means = 1 / (1 + np.exp(-levels))
    return contexts, means, 1.0 * (rng.random((30_000, 1)) < means)


PER_ARM = {
    "5 arms × 5": lambda rng: gaussian(rng, 5, 5),
    "the same, with −9999 in 0.2% of one column": lambda rng: gaussian(rng, 5, 5, sentinels=0.002),
    "5 arms × 30, of which 3 matter": lambda rng: gaussian(rng, 5, 30, used=3),
    "60 arms × 10, noise 0.5": lambda rng: gaussian(rng, 60, 10, 0.5),
    "5 arms, 8 one-hot segments, noise 0.001": segments,
    "10 arms × 5, 5% clicks, 30,000 rounds": clicks,
}
SHARED = {
    "50 shared actions × 10": (1, 0, 0),
    "the same, with features times 0.01": (0.01, 0, 0),
    "the same, with features times 0.05 plus 0.3": (0.05, 0.3, 0),
    "the same, with 100 added to the rewards": (1, 0, 100),
}


def shared_regret(rule, seed, scale, shift, offset):
    rng = np.random.default_rng(seed)
    actions = rng.standard_normal((50, 10))
    means = actions @ rng.standard_normal(10) / 10**0.5 + offset
    actions, policy, regret = scale * actions + shift, rule(10, seed=seed), 0.0
    for noise in rng.standard_normal(5000):
        row = policy.select(actions)
        policy.update(actions[row], means[row] + noise)
        regret += means.max() - means[row]
    return regret


@pytest.mark.parametrize("name", [*PER_ARM, *SHARED])
def test_synthetic(name, report):
    def regret(rule, seed):
        if name in SHARED:
            return shared_regret(rule, seed, *SHARED[name])
        return per_arm_regret(rule, seed, *PER_ARM[name](np.random.default_rng(seed)))

    regrets = np.array([[regret(rule, seed) for seed in range(100)] for rule in RULES])
    cells = " | ".join(f"{runs.mean():,.0f} ({runs.max():,.0f})" for runs in regrets)
    report(f"| {name} | {cells} |")
    assert regrets[1].mean() <= 1.25 * regrets[0].mean()
