import itertools

import cvxpy
import numpy as np
import pytest
from eluder import theory
from reference import unit
from scipy.linalg import null_space, orth

INF = np.inf
F2 = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.9, 0.3, 0], [0.9, 0, 0.3], [0.5, 0.5, 0.5]]
PAIRS = [np.isin(range(4), pair) for pair in itertools.combinations(range(4), 2)]
FIXED = {
    "orthogonal": (np.eye(4), [1, 0.8, 0.5, 0], 16),
    "plane": ([[1, 0], [0, 1], [0.6, 0.8], [-0.6, 0.8], [0.8, -0.6]], [1, 0.3], 12.5),
    "space": (F2, [1, 0.1, -0.2], 37.00892857),
    "two near rivals": ([*np.eye(3), [0.99, 0.02, 0], [0.99, 0, 0.02]], [1, 0, 0], 16),
    "degenerate": (PAIRS, [0.5, 0.4, 0.2, 0.1], 22.5),
    "nothing informative": ([[1, 0], [0.99, 0.02]], [1, 0], 200),
    "tie": ([*np.eye(3), [0.5, 0.4, 0.3]], [1, 1, 0], 18),
    "exact tie": (np.eye(3), [1, 1, 0], 2),
    "near tie": (np.eye(3), [1, 1 - 1e-6, 0], 2_000_002),
    "duplicates": ([[1, 0], [1, 0], [0, 1], [0, 1], [0.9, 0.2]], [1, 0], 8),
    "collinear": ([[1, 0], [0.5, 0], [-1, 0]], [1, 1], 0),
    "zero is best": ([[0, 0], [1, 0], [0, 1]], [-0.5, -0.25], 12),
    "all zero": (np.zeros((2, 2)), [1, 1], 0),
}


def reduced(sets, theta):
    """Return the gaps, which actions have a constraint, and those less the optimal span."""
    actions = np.vstack(sets).astype(float)
    gaps = np.concatenate(
        [(rows @ np.array(theta)).max() - rows @ np.array(theta) for rows in sets]
    )
    scale = np.linalg.norm(actions, axis=1).max()
    left = actions @ null_space(actions[gaps <= 1e-12 * scale * np.linalg.norm(theta)])
    kept = np.linalg.norm(left, axis=1) > 1e-9 * scale
    return gaps, kept, left[kept] @ orth(left[kept].T, 1e-11) if kept.any() else None


def check_certificate(bound, sets, theta, tol=1e-6):
    """Recompute both bounds from the allocation and the multipliers alone, at noise 1."""
    allocation, multipliers = (
        np.hstack(list(part)) for part in (bound.allocation, bound.multipliers)
    )
    gaps, kept, z = reduced([np.array(rows, float) for rows in sets], theta)
    assert bound.converged
    assert bound.upper * (1 - tol) <= bound.lower <= bound.constant <= bound.upper
    assert np.isinf(allocation[gaps == 0]).all()
    assert min(allocation.min(), multipliers.min()) >= 0
    if z is None:
        assert bound.upper == 0
        return
    gaps, allocation, multipliers = gaps[kept], allocation[kept], multipliers[kept]
    white = np.linalg.solve(np.linalg.qr(z * np.sqrt(allocation)[:, None], "r").T, z.T).T
    variances = (white**2).sum(axis=1)
    assert (variances <= gaps**2 / 2 * (1 + 1e-7)).all()
    assert allocation @ gaps == pytest.approx(bound.upper, rel=1e-7)
    # Each alternative theta closes one gap. Telling it apart takes a divergence of at least 1.
    used = multipliers > 0
    alternatives = white[used] * (gaps / variances)[used, None]
    assert ((white @ alternatives.T) ** 2 @ multipliers[used] / 2 <= gaps * (1 + 1e-7)).all()
    assert multipliers.sum() == pytest.approx(bound.lower, rel=1e-7)


@pytest.mark.parametrize("name", FIXED)
def test_fixed_instances(name):
    actions, theta, constant = FIXED[name]
    bound = theory.lower_bound(actions, theta)
    assert bound.constant == pytest.approx(constant, rel=1e-6)
    assert bound.tied == (name in {"tie", "exact tie"})
    check_certificate(bound, [actions], theta)


@pytest.mark.parametrize(
    ("a", "eps", "constant", "allocation"),
    [
        (2, 0.5, 4, [0, 8]),
        (2, 0.25, 8, None),
        *((2, eps, 8, [8, 0]) for eps in (0.1, 0.05, 0.01, 0.005, 1e-4)),
        (0.5, 0.01, 2, [2, 0]),
        (1, 0.01, 2, [2, 0]),
        (4, 0.01, 32, [32, 0]),
        (4, 0.1, 20, [0, 200]),
        (8, 0.01, 128, [128, 0]),
        (8, 0.05, 40, [0, 800]),
    ],
)
def test_the_three_action_family(a, eps, constant, allocation):
    bound = theory.lower_bound([[1, 0], [0, 1], [1 - eps, a * eps]], [1, 0], tol=1e-8)
    assert bound.constant == pytest.approx(constant, rel=1e-8)
    if allocation:
        np.testing.assert_allclose(bound.allocation, [INF, *allocation], atol=1e-3)


def lehmer_sphere(count, dim):
    states = itertools.accumulate(
        range((count + 1) * dim), lambda s, _: 48271 * s % (2**31 - 1), initial=1
    )
    return unit(2 * np.array(list(states)[1:]).reshape(-1, dim) / (2**31 - 1) - 1)


@pytest.mark.parametrize(
    ("count", "dim", "first", "best", "constant"),
    [(30, 4, -0.6532404625, 29, 47.131587), (10_000, 20, -0.3565471692, 8804, 484.46703)],
)
def test_large_instances(count, dim, first, best, constant):
    theta, *actions = lehmer_sphere(count, dim)
    bound = theory.lower_bound(np.array(actions), theta)
    assert theta[0] == pytest.approx(first)
    assert np.flatnonzero(np.isinf(bound.allocation)) == [best]
    assert bound.constant == pytest.approx(constant, rel=1e-6)
    check_certificate(bound, [actions], theta)


@pytest.mark.parametrize("seed", range(20))
def test_agreement_with_cvxpy(seed):
    rng = np.random.default_rng(seed)
    dim = rng.integers(2, 7)
    actions, theta = (
        unit(rng.standard_normal((rng.integers(dim + 1, 30), dim))),
        rng.normal(size=dim),
    )
    gaps, kept, z = reduced([actions], theta)
    u, v = z / np.sqrt(gaps[kept, None]), z / gaps[kept, None]
    scale, weights = np.linalg.norm(v, axis=1).max(), cvxpy.Variable(len(z), nonneg=True)
    design = u.T @ cvxpy.diag(weights) @ u
    constraints = [design - np.outer(row, row) >> 0 for row in v / scale]
    value = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(weights)), constraints).solve(solver="CLARABEL")
    assert theory.lower_bound(actions, theta).constant == pytest.approx(
        2 * scale**2 * value, rel=1e-5
    )


def stressful(rng, kind):
    dim = rng.integers(2, 9)
    actions, theta = rng.standard_normal((rng.integers(2, 60), dim)), rng.standard_normal(dim)
    if kind == "tiny gap":
        actions[-1] = actions[(actions[:-1] @ theta).argmax()]
        step = rng.standard_normal(dim)
        actions[-1] += step - (step @ theta + 10 ** rng.uniform(-6, -2)) * theta / (theta @ theta)
    elif kind == "norms":
        actions *= 10 ** rng.uniform(-3, 0, (len(actions), 1))
    elif kind == "columns":
        scales = 10 ** rng.uniform(-3, 3, dim)
        actions, theta = actions * scales, theta / scales
    elif kind == "ties":
        actions, theta = 1.0 * (actions > 0), np.round(theta)
    elif kind == "subspace":
        actions = actions[:, : dim // 2 + 1] @ rng.standard_normal((dim // 2 + 1, dim))
    return actions, theta


@pytest.mark.parametrize("kind", ["tiny gap", "norms", "columns", "ties", "subspace"])
def test_hard_instances_get_valid_certificates(kind, rng):
    for _ in range(60):
        actions, theta = stressful(rng, kind)
        check_certificate(theory.lower_bound(actions, theta, tol=1e-8), [actions], theta, 1e-8)


def test_noise_scale_and_coordinates(rng):
    actions, theta, change = rng.normal(size=(20, 4)), rng.normal(size=4), rng.normal(size=(4, 4))
    base = theory.lower_bound(actions, theta).constant
    assert theory.lower_bound(actions, theta, noise_sd=3).constant == pytest.approx(9 * base)
    assert theory.lower_bound(actions * 1e-30, theta * 1e10).constant == pytest.approx(1e20 * base)
    moved = theory.lower_bound(actions @ change.T, np.linalg.solve(change.T, theta))
    assert moved.constant == pytest.approx(base, rel=2e-6)


E1, E2, NEAR = [1, 0], [0, 1], [0.99, 0.02]


@pytest.mark.parametrize(
    ("sets", "theta", "constant"),
    [
        (
            [[[1, 0, 0], [0, 1, 0], [0.99, 0.02, 0]], [[0, 0, 1], [0, 1, 0], [0, 0.02, 0.99]]],
            [1, 0, 1],
            8,
        ),
        ([[E1, E2, NEAR], [E1, NEAR]], E1, 8),
        ([[E1, E2], [E1, NEAR]], E1, 8),
        ([[E1, E2, NEAR], [[-1, 0], E2]], E1, 0),
    ],
)
def test_several_sets(sets, theta, constant):
    bound = theory.lower_bound(sets, theta)
    assert bound.constant == pytest.approx(constant, rel=1e-6)
    assert [len(part) for part in bound.allocation] == [len(rows) for rows in sets]
    assert not bound.tied
    check_certificate(bound, sets, theta)


@pytest.mark.parametrize(
    ("actions", "theta", "settings", "message"),
    [
        ([[1, np.nan]], E1, {}, r"actions\[0, 1\] must be finite"),
        ([E1], [1], {}, "length of theta must be 2"),
        (np.zeros((0, 2)), E1, {}, "rows in actions"),
        (np.ones((2, 257)), np.ones(257), {}, "features must be from 1 to 256"),
        ([[E1], [[1, 2, 3]]], E1, {}, "features in actions must be 2"),
        ([E1], E1, {"noise_sd": 0}, "noise_sd must be positive"),
        ([E1], E1, {"tol": 0}, "tol must be"),
    ],
)
def test_bad_input_is_refused(actions, theta, settings, message):
    with pytest.raises(ValueError, match=message):
        theory.lower_bound(actions, theta, **settings)


@pytest.mark.parametrize("kind", ["norms", "columns", "ties", "subspace"])
def test_a_spanner_spans_with_small_coefficients(kind, rng):
    for _ in range(30):
        actions, _ = stressful(rng, kind)
        basis = actions[theory.barycentric_spanner(actions)]
        coefficients = actions @ np.linalg.pinv(basis)
        assert len(basis) == np.linalg.matrix_rank(actions)
        np.testing.assert_allclose(coefficients @ basis, actions, atol=1e-6)
        assert np.abs(coefficients).max() <= 1 + 1e-6
    assert len(theory.barycentric_spanner(np.zeros((3, 2)))) == 0


@pytest.mark.parametrize("time", [1, 1.7e9, 1.7e18])
def test_the_units_of_a_column_do_not_matter(time):
    actions = np.column_stack([np.full(4, time), np.eye(4)[:, 1:]])
    assert theory.lower_bound(actions, [1 / time, 0.5, 0.4, 0.1]).constant == pytest.approx(29)
    assert len(theory.barycentric_spanner(actions)) == 4
