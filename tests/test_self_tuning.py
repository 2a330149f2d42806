"""The model that learns its units and prior, through `RandUCB`."""

import copy
import pickle

import eluder
import numpy as np
import pytest
import reference


def evidence_prior(rows, rewards, arms):
    """Return the prior variances in raw units, by five of MacKay's steps on dense matrices."""
    half_ranges = np.ptp(rows, axis=0) / 2
    z = np.column_stack([(rows - rows.mean(axis=0)) / half_ranges, np.ones(len(rows))])
    y, total = rewards - rewards.mean(), max(1, z.var(axis=0).sum())
    prior = np.append(np.full(rows.shape[1], 2 / total), 2)
    for _ in range(5):
        sizes, freedoms, residual = 0, 0, y @ y
        for own in (arms == arm for arm in np.unique(arms)):
            covariance = np.linalg.inv(z[own].T @ z[own] + np.diag(1 / prior))
            theta = covariance @ z[own].T @ y[own]
            residual -= theta @ z[own].T @ y[own]
            sizes, freedoms = sizes + theta**2, freedoms + 1 - covariance.diagonal() / prior
        sizes /= (2 * y.var() + residual) / (2 + len(y))
        common = (total * sizes[:-1].sum() + sizes[-1] + 4) / (freedoms.sum() + 2)
        prior = np.append((sizes[:-1] + 0.5 * common / total) / (freedoms[:-1] + 0.5), common)
    return prior / np.append(half_ranges, 1) ** 2


def log(rng, count, dim=4, arms=3):
    rows = rng.uniform(-1, 1, (count, dim)) * np.logspace(-2, 3, dim) + 50
    played = rng.integers(arms, size=count)
    return played, rows, 7 + 100 * (rows[:, 0] - 50) * played + rng.standard_normal(count)


@pytest.mark.parametrize(("count", "dim"), [(40, 1), (30, 45), (3000, 6)])
def test_the_prior_is_that_of_a_dense_calculation(count, dim, rng):
    arms, rows, rewards = log(rng, count, dim)
    policy = eluder.PerArm(eluder.RandUCB(dim), range(5))
    policy.update_batch(arms, rows, rewards)
    centres, baseline, variances, _ = policy._learnt_prior()
    np.testing.assert_allclose([*centres, baseline], [*rows.mean(axis=0), rewards.mean()])
    np.testing.assert_allclose(variances, evidence_prior(rows, rewards, arms), rtol=1e-8)


@pytest.mark.parametrize("discount", [1.0, 0.999, 0.9])
def test_any_mix_of_batches_and_single_rows_gives_the_exact_posterior(discount, rng):
    policy = eluder.PerArm(eluder.RandUCB(4, discount=discount), range(4))
    model = reference.GivenPrior(policy, range(4), discount)
    for size in (3, 1, 700, 5, 1, 70, 1, 1, 200):
        arms, rows, rewards = log(rng, size)
        weights = rng.integers(0, 4, size) / 2 if size > 3 else np.ones(size)
        if size == 1:
            policy.update(arms[0], rows[0], rewards[0])
        else:
            policy.update_batch(arms, rows, rewards, weights=weights)
        for row in zip(arms, rows, rewards, weights, strict=True):
            model.update(*row)
        probe = log(rng, 1)[1][0]
        np.testing.assert_allclose(policy.predict(probe), model.predict(probe), rtol=1e-9)
        np.testing.assert_allclose(policy.width(probe), model.width(probe), rtol=1e-9)


def play(policy, contexts, rewards):
    arms = []
    for context, row in zip(contexts, rewards, strict=True):
        arms.append(policy.select(context))
        policy.update(arms[-1], context, row[arms[-1]])
    return arms


@pytest.mark.parametrize("discount", [1.0, 0.99])
@pytest.mark.parametrize(
    ("scales", "shifts", "unit", "offset"),
    [
        ([1e-8, -1e8, 1, -3], 0, 1, 0),
        (1, [1.7e9, -40, 0, 5], 1, 0),
        (1, 0, 0.001, 19.99),
        (1e20, 0, 1e-20, 0),
    ],
)
def test_units_change_no_decision(scales, shifts, unit, offset, discount, rng):
    contexts = rng.standard_normal((1500, 4))
    contexts[:, 3] = np.arange(1500) > 600
    rewards = contexts @ rng.standard_normal((4, 5)) + rng.standard_normal((1500, 5))
    plain, other = (
        eluder.PerArm(eluder.RandUCB(4, discount=discount, seed=0), range(5)) for _ in range(2)
    )
    disguised = play(other, contexts * scales + shifts, unit * rewards + offset)
    assert disguised == play(plain, contexts, rewards)


@pytest.mark.parametrize("sentinel", [-9999, 2**31 - 1, 3.4e38])
@pytest.mark.parametrize("first", [0, 1, 500])
def test_a_sentinel_flattens_no_column_of_another_arm(sentinel, first, rng):
    rows, arms = rng.standard_normal((2000, 3)), np.arange(2000) % 2
    rewards = rows @ [1, -2, 0.5] + 0.1 * rng.standard_normal(2000)
    rows[[first, 700, 1500], 0], arms[[first, 700, 1500]] = sentinel, 0
    policy = eluder.PerArm(eluder.RandUCB(3), range(2))
    for row in zip(arms, rows, rewards, strict=True):
        policy.update(*row)
    np.testing.assert_allclose(policy.theta[1], [1, -2, 0.5, 0], atol=0.03)
    np.testing.assert_allclose(policy.theta[0, 1:3], [-2, 0.5], atol=0.15)


@pytest.mark.parametrize("sentinel", [-9999, 2**31 - 1, 2.0**63, 3.4e38])
@pytest.mark.parametrize("pieces", [1, 40, 3000])
def test_rows_that_are_all_sentinels_spoil_only_their_own_direction(sentinel, pieces, rng):
    rows, theta = rng.standard_normal((3000, 4)), [1, 2, -3, 0]
    rewards = rows @ theta + 0.1 * rng.standard_normal(3000)
    rows[[100, 900, 2999]], rewards[[100, 900, 2999]] = sentinel, 0
    policy = eluder.RandUCB(4)
    for part in np.split(np.arange(3000), pieces):
        if len(part) == 1:
            policy.update(rows[part[0]], rewards[part[0]])
        else:
            policy.update_batch(rows[part], rewards[part])
    np.testing.assert_allclose([*policy.theta, policy.offset], [*theta, 0], atol=0.02)


def test_an_arm_whose_first_row_is_all_sentinels_still_learns(rng):
    rows, theta, arms = rng.standard_normal((2000, 3)), [1, 2, -3], np.arange(2000) > 99
    rewards = rows @ theta + 0.1 * rng.standard_normal(2000)
    rows[100], rewards[100] = 3.4e38, 0
    policy = eluder.PerArm(eluder.RandUCB(3), [False, True])
    for row in zip(arms.tolist(), rows, rewards, strict=True):
        policy.update(*row)
    np.testing.assert_allclose(policy.theta[1], [*theta, 0], atol=0.02)


@pytest.mark.parametrize("intercept", [True, False])
def test_theta_and_offset_are_in_the_units_of_the_features(intercept, rng):
    arms, rows, rewards = log(rng, 300)
    shared = eluder.RandUCB(4)
    per_arm = eluder.PerArm(shared, range(4), intercept=intercept)
    shared.update_batch(rows, rewards)
    per_arm.update_batch(arms, rows, rewards)
    np.testing.assert_allclose(rows @ shared.theta + shared.offset, shared.predict(rows))
    assert per_arm.theta.shape == (4, 4 + intercept)
    assert per_arm.intercept == intercept
    slopes, last = np.split(per_arm.theta, [4], axis=1)
    np.testing.assert_allclose(rows @ slopes.T + per_arm.offset, per_arm.predict(rows))
    assert (last == per_arm.offset[:, None]).all()
    assert eluder.LinTS(4).offset is None


def test_duplicate_columns_with_no_noise_stay_finite_and_exact(rng):
    rows = np.repeat(rng.standard_normal((400_000, 2)), 3, axis=1)
    policy = eluder.RandUCB(6)
    policy.update_batch(rows, rows.sum(axis=1), weights=np.full(400_000, 1e12))
    np.testing.assert_allclose(policy.predict(rows[:50]), rows[:50].sum(axis=1), atol=1e-8)


def test_arms_come_and_go_through_refits_files_and_merges(rng):
    policy = eluder.PerArm(eluder.RandUCB(4), range(3))
    policy.update_batch(*log(rng, 60))
    policy.add_arm("twin", like=1)
    policy.add_arm("new")
    policy.remove_arm(0)
    policy = pickle.loads(pickle.dumps(policy))
    base, shard = copy.copy(policy), copy.copy(policy)
    _, rows, rewards = log(rng, 200)
    shard.update_batch([2] * 200, rows, rewards)
    policy.merge(shard, base=base)
    assert policy.arms == [1, 2, "twin", "new"]
    assert policy.count == 260
    np.testing.assert_allclose(policy.theta, shard.theta, rtol=1e-8)
    assert (policy.theta[0] == policy.theta[2]).all()
    assert not policy.theta[3, :4].any()
    base, shard = copy.copy(policy), copy.copy(policy)
    for replica in (policy, shard):
        replica.add_arm("copy", like=2)
    with pytest.raises(ValueError, match="the arm 'copy' was copied from another in both"):
        policy.merge(shard, base=base)


@pytest.mark.parametrize(("count", "dim"), [(9, 3), (700, 5), (4000, 33)])
def test_a_catalogue_gives_the_decisions_of_its_rows(count, dim, rng):
    actions = rng.standard_normal((count, dim)) * np.logspace(-3, 3, dim) + 1000
    means = (actions - 1000) @ (rng.standard_normal(dim) / np.logspace(-3, 3, dim))
    catalogues = [eluder.ActionSet(actions), eluder.ActionSet(actions[::-1])]
    indexed, plain = eluder.RandUCB(dim, seed=0), eluder.RandUCB(dim, seed=0)
    for step, noise in enumerate(rng.standard_normal(400)):
        is_reversed = step % 3 == 0
        row = plain.select(actions[::-1] if is_reversed else actions)
        assert indexed.select(catalogues[is_reversed]) == row
        row = count - 1 - row if is_reversed else row
        for policy in (indexed, plain):
            policy.update(actions[row], means[row] + noise)


def test_the_constant_takes_the_place_of_one_feature():
    with pytest.raises(ValueError, match="dim must be from 1 to 4095, got 4096"):
        eluder.RandUCB(4096)
