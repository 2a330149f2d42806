"""Seeded inputs for the benchmarks."""

import numpy as np

NOISE_SD = 0.5


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def features(kind, shape, seed=0):
    """Rows of unit length: uniform on the sphere, or in 20 clusters of radius about 0.3."""
    rng = np.random.default_rng(seed)
    rows = unit(rng.standard_normal(shape))
    if kind == "clustered":
        centres = unit(rng.standard_normal((20, shape[-1])))
        rows = unit(centres[rng.integers(20, size=shape[:-1])] + 0.3 * rows)
    return rows


def noise(rounds):
    return np.random.default_rng(1).normal(0.0, NOISE_SD, rounds).tolist()


def play_features(policy, rounds):
    """Play rounds of (what to offer, its rows, their means, the noise)."""
    select, update = policy.select, policy.update
    for offer, rows, means, noise in rounds:
        row = select(offer)
        update(rows[row], means[row] + noise)


def play_arms(policy, rounds):
    """Play rounds of (context, each arm's mean, the noise)."""
    select, update = policy.select, policy.update
    for context, means, noise in rounds:
        arm = select(context)
        update(arm, context, means[arm] + noise)
