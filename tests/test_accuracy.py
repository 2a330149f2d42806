"""Variances and predictions against mpmath, from the first row to the ten millionth.

Every row is an exact linear image of small integers, so its Gram matrix is known without rounding.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import eluder
import mpmath
import numpy as np
import pytest

CHECKPOINTS = [1, 2, 3, 5, 9, 20, 100, 1000, 10**4, 10**5, 10**6, 10**7]
BITS = 2.0**-17


def noise(rng, shape):
    return np.round(np.clip(rng.standard_normal(shape, np.float32), -6, 6) / BITS).astype(float)


def one_hot(rng, rows, levels):
    return np.eye(levels)[rng.integers(levels, size=rows)]


def timed(rng, start, rows):
    return np.column_stack([np.ones(rows), (start + np.arange(rows)) // 10, one_hot(rng, rows, 5)])


def unix_time():
    basis = np.eye(7)[:, 1:]
    basis[:2, 0] = 1_700_000_000, 10
    return basis


@dataclass
class Case:
    integers: Callable
    basis: np.ndarray
    variance_error: float
    prediction_error: float
    ridge: float = 1.0


CASES = {
    "well conditioned": Case(lambda rng, _, n: noise(rng, (n, 8)), BITS * np.eye(8), 1e-10, 1e-11),
    "one action every time": Case(
        lambda rng, _, n: np.ones((n, 1)), np.array([[0.3, -0.7, 0.1, 0.9, 0.55]]), 1e-10, 1e-11
    ),
    "columns from 1e-3 to 1e9": Case(
        lambda rng, _, n: noise(rng, (n, 9)),
        BITS * np.diag(2.0 ** np.array([10, -10, 30, 0, 20, -5, 25, 5, 15])),
        1e-10,
        1e-11,
    ),
    "Unix time beside one-hot": Case(timed, unix_time(), 1e-9, 1e-10),
    "intercept and full one-hot": Case(
        lambda rng, _, n: np.column_stack([np.ones(n), one_hot(rng, n, 6)]),
        np.eye(7),
        1e-8,
        1e-9,
        ridge=1e-6,
    ),
}


def exact_gram(integers):
    """Return the Gram matrix in Python integers. Partial sums stay below 2**53."""
    parts = (integers[at : at + 1024] for at in range(0, len(integers), 1024))
    return sum((part.T @ part).astype(np.int64).astype(object) for part in parts)


def exact_moments(case, gram, probes):
    basis = mpmath.matrix(case.basis.tolist())
    sums = mpmath.matrix(gram.tolist())
    size = basis.rows
    inverse = (basis.T * sums[:size, :size] * basis + case.ridge * mpmath.eye(basis.cols)) ** -1
    theta = inverse * basis.T * sums[:size, size] * BITS
    rows = [mpmath.matrix([probe.tolist()]) for probe in probes]
    return np.array([[(x * theta)[0], (x * inverse * x.T)[0]] for x in rows], float).T


def worst_errors(case):
    """Return the worst relative errors of the variance and the prediction, by way of learning."""
    rng, dim = np.random.default_rng(0), case.basis.shape[1]
    policies = {way: eluder.LinUCB(dim, ridge=case.ridge) for way in ("streamed", "batched")}
    worst, gram, seen = dict.fromkeys(policies, (0.0, 0.0)), 0, 0
    for checkpoint in CHECKPOINTS:
        while seen < checkpoint:
            integers = case.integers(rng, seen, min(checkpoint - seen, 500_000))
            signal = integers[:, -1] / np.abs(integers[:, -1]).max(initial=1.0)
            targets = np.round((1 + signal) / BITS + noise(rng, len(integers)) / 2)
            gram += exact_gram(np.column_stack([integers, targets]))
            rows, rewards = integers @ case.basis, targets * BITS
            policies["batched"].update_batch(rows, rewards)
            # This drains the calls with no Python loop.
            deque(map(policies["streamed"].update, rows, rewards.tolist()), maxlen=0)
            seen += len(rows)
        # With a tiny ridge nothing is promised along directions that no data have touched.
        untouched = case.ridge < 1 and seen < 100
        probes = rows if untouched else case.integers(rng, seen, 12) @ case.basis
        with mpmath.workprec(256):
            means, variances = exact_moments(case, gram, probes)
        for way, policy in policies.items():
            variance = np.abs(policy.width(probes) ** 2 / variances - 1).max()
            prediction = np.abs(policy.predict(probes) - means).max() / np.abs(means).max()
            worst[way] = tuple(np.maximum(worst[way], (variance, prediction)))
    return worst


@pytest.mark.parametrize("name", CASES)
def test_the_accuracy_table_holds_streamed_and_batched(name):
    for way, (variance, prediction) in worst_errors(CASES[name]).items():
        print(f"{name}, {way}: variance {variance:.0e}, prediction {prediction:.0e}")
        assert variance <= CASES[name].variance_error
        assert prediction <= CASES[name].prediction_error


def exact_under_learnt_prior(policy, case, gram, probes):
    """Return the means and variances of a self-tuning model, where `gram` starts with a 1."""
    centres, baseline, variances, _ = policy._learnt_prior()
    size, dim = case.basis.shape
    to_scaled = mpmath.zeros(size + 2, dim + 2)
    to_scaled[0, :] = mpmath.matrix([[*np.negative(centres), 1, -baseline]])
    to_scaled[1 : size + 1, :dim] = mpmath.matrix(case.basis.tolist())
    to_scaled[size + 1, dim + 1] = BITS
    to_scaled *= mpmath.diag([*map(mpmath.sqrt, variances), 1])
    sums = to_scaled.T * mpmath.matrix(gram.tolist()) * to_scaled
    inverse = (sums[: dim + 1, : dim + 1] + mpmath.eye(dim + 1)) ** -1
    theta = inverse * sums[: dim + 1, dim + 1]
    rows = [(mpmath.matrix([[1, *probe, 0]]) * to_scaled)[:, : dim + 1] for probe in probes]
    return np.array([[baseline + (z * theta)[0], (z * inverse * z.T)[0]] for z in rows], float).T


@pytest.mark.parametrize("name", CASES)
def test_a_self_tuning_model_meets_the_table_under_its_learnt_prior(name, rng):
    case, gram, seen = CASES[name], 0, 0
    streamed, batched = (eluder.RandUCB(case.basis.shape[1]) for _ in range(2))
    worst = np.zeros((2, 2))
    for checkpoint in CHECKPOINTS[:-1]:
        integers = case.integers(rng, seen, checkpoint - seen)
        signal = integers[:, -1] / np.abs(integers[:, -1]).max(initial=1.0)
        targets = np.round((1 + signal) / BITS + noise(rng, len(integers)) / 2)
        gram += exact_gram(np.column_stack([np.ones(len(integers)), integers, targets]))
        rows, rewards, seen = integers @ case.basis, targets * BITS, checkpoint
        batched.update_batch(rows, rewards)
        deque(map(streamed.update, rows, rewards.tolist()), maxlen=0)
        for errors, policy in zip(worst, (streamed, batched), strict=True):
            with mpmath.workprec(256):
                means, variances = exact_under_learnt_prior(policy, case, gram, integers[-12:])
            variance = np.abs(policy.width(rows[-12:]) ** 2 / variances - 1).max()
            prediction = np.abs(policy.predict(rows[-12:]) - means).max() / np.abs(means).max()
            errors[:] = np.maximum(errors, (variance, prediction))
    print(f"{name}, self-tuning: variance {worst[:, 0]}, prediction {worst[:, 1]}")
    assert (worst <= (case.variance_error, case.prediction_error)).all()


@pytest.mark.parametrize("name", CASES)
def test_one_large_batch_from_cold_is_as_accurate(name, rng):
    case = CASES[name]
    integers, targets = case.integers(rng, 0, 300_000), noise(rng, 300_000) + 1 / BITS
    policy = eluder.LinUCB(case.basis.shape[1], ridge=case.ridge)
    policy.update_batch(integers @ case.basis, targets * BITS)
    probes = case.integers(rng, 300_000, 12) @ case.basis
    with mpmath.workprec(256):
        gram = exact_gram(np.column_stack([integers, targets]))
        means, variances = exact_moments(case, gram, probes)
    np.testing.assert_allclose(policy.width(probes) ** 2, variances, rtol=case.variance_error)
    assert np.abs(policy.predict(probes) - means).max() <= case.prediction_error * abs(means).max()


@pytest.mark.parametrize("huge", [1e9, 2.0**63, 3.4e38])
@pytest.mark.parametrize(("dim", "column"), [(2, 0), (3, 2), (6, 1), (19, 3), (19, 11)])
def test_a_sentinel_that_recurs_in_one_column_spoils_no_other(dim, column, huge, rng):
    rows, probes = rng.standard_normal((90, dim)), rng.standard_normal((5, dim))
    rewards = rows.sum(axis=1) + rng.standard_normal(90)
    rows[[1, 30, 31, 70], column] = huge, huge, -huge, 3 * huge
    with mpmath.workprec(512):
        data, points = mpmath.matrix(rows.tolist()), mpmath.matrix(probes.tolist())
        pulled = points * (data.T * data + mpmath.eye(dim)) ** -1
        means = np.array((pulled * data.T * mpmath.matrix(rewards.tolist())).tolist(), float)[:, 0]
        variances = np.array((pulled * points.T).tolist(), float).diagonal()
    streamed, batched = eluder.LinUCB(dim), eluder.LinUCB(dim)
    batched.update_batch(rows, rewards)
    for row, reward in zip(rows, rewards, strict=True):
        streamed.update(row, reward)
    for policy in (streamed, batched):
        np.testing.assert_allclose(policy.predict(probes), means, rtol=0, atol=1e-11)
        np.testing.assert_allclose(policy.width(probes) ** 2, variances, rtol=1e-10)
