"""Forgetting keeps the prior, and stays right however long it runs."""

import eluder
import forgery
import numpy as np
import pytest


def constant_ridge(rows, rewards, discount, ridge=1.0):
    """Return the inverse Gram matrix, the estimate and the weights, by a direct solve."""
    weights = discount ** np.arange(len(rows))[::-1]
    inverse = np.linalg.inv(ridge * np.eye(rows.shape[1]) + rows.T @ (rows * weights[:, None]))
    return inverse, inverse @ (rows.T @ (weights * rewards)), weights


def collinear(rng, count):
    """An intercept, a full one-hot set, two equal columns, and one that is always 0."""
    twins = rng.standard_normal((count, 1)).repeat(2, axis=1)
    return np.hstack(
        [np.ones((count, 1)), np.eye(3)[rng.integers(3, size=count)], twins, 0 * twins[:, :1]]
    )


@pytest.mark.parametrize("discount", [1e-6, 0.5, 0.9, 0.99, 0.9999])
@pytest.mark.parametrize("per_arm", [False, True])
def test_variances_are_at_most_a_tenth_above_those_of_a_constant_ridge(discount, per_arm, rng):
    policy, rows = eluder.LinUCB(7, ridge=2, discount=discount), collinear(rng, 300)
    bandit, probes = eluder.PerArm(policy, range(50), intercept=False), rng.standard_normal((9, 7))
    for seen, row in enumerate(rows, 1):
        bandit.update(0, row, 1.0)
        policy.update(row, 1.0)
        widths = bandit.width(probes)[:, 0] if per_arm else policy.width(probes)
        inverse = constant_ridge(rows[:seen], np.ones(seen), discount, 2)[0]
        ratios = widths**2 / (probes @ inverse * probes).sum(axis=1)
        assert 1 - 1e-9 < ratios.min() <= ratios.max() < 1.1


def test_an_arm_that_is_never_played_regains_its_uncertainty_and_its_prior_mean(rng):
    template = eluder.LinTS(2, prior_mean=[3, -1], discount=0.99)
    bandit = eluder.PerArm(template, ["idle", "busy"], intercept=False)
    bandit.update_batch(["idle"] * 500, rng.standard_normal((500, 2)), np.zeros(500))
    assert bandit.width([1, 0])[0] < 0.2
    for _ in range(3000):
        bandit.update("busy", [1.0, 1.0], 0.0)
    assert bandit.width([1, 0])[0] == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(bandit.theta[0], [3, -1], atol=1e-9)


@pytest.mark.parametrize("per_arm", [False, True])
def test_the_learnt_noise_is_discounted_too(per_arm, rng):
    rows, rewards = rng.standard_normal((400, 3)), rng.normal(2, 5, 400)
    policy = eluder.LinTS(3, discount=0.8)  # so low that the ridge is whole at every step
    policy = eluder.PerArm(policy, [0], intercept=False) if per_arm else policy
    for row, reward in zip(rows, rewards, strict=True):
        policy.update(*[0] * per_arm, row, reward)
    (learnt,) = forgery.unpack(policy.__reduce__()[1][1])["learnt"].values()
    tally = learnt.get("model", learnt)["tally"]
    _, theta, weights = constant_ridge(rows, rewards, 0.8)
    assert tally["remembered"] == pytest.approx(weights.sum())
    assert tally["mean"] == pytest.approx(np.average(rewards, weights=weights))
    assert tally["misfit"][0] == pytest.approx(
        weights @ (rewards - rows @ theta) ** 2 + theta @ theta
    )


@pytest.mark.parametrize("discount", [0.5, 0.999])
@pytest.mark.parametrize("scales", [np.ones(7), np.logspace(-3, 9, 7)])
def test_a_long_batch_equals_its_rows_on_hard_data(discount, scales, rng):
    rows = (collinear(rng, 30_000) + [0, 0, 0, 0, 0, 1, 1] * rng.random((30_000, 7))) * scales
    rewards = rng.normal(5, 1, 30_000)
    batched, streamed = (eluder.LinUCB(7, discount=discount) for _ in range(2))
    for part in np.split(np.arange(30_000), [100, 20_000]):
        batched.update_batch(rows[part], rewards[part])
    for row, reward in zip(rows, rewards, strict=True):
        streamed.update(row, reward)
    np.testing.assert_allclose(batched.width(rows[-9:]), streamed.width(rows[-9:]), rtol=1e-8)
    np.testing.assert_allclose(batched.predict(rows[-9:]), streamed.predict(rows[-9:]), rtol=1e-8)


@pytest.mark.parametrize("kind", [eluder.LinTS, eluder.IDS])
@pytest.mark.parametrize("reward", [0.0, 19.99])
def test_rewards_that_stop_varying_leave_it_sane(kind, reward, rng):
    policy, actions = kind(3, discount=0.9, seed=0), rng.standard_normal((5, 3))
    bandit = eluder.PerArm(eluder.LinTS(3, discount=0.9, seed=0), range(3))
    for round_ in range(20_000):
        paid = reward + (round_ < 20) * rng.normal()
        policy.update(actions[policy.select(actions)], paid)
        bandit.update(bandit.select(actions[0]), actions[0], paid)
        if round_ % 100 == 0:
            assert policy.probabilities(actions, samples=9).sum() == pytest.approx(1)
            assert np.isfinite(bandit.scores(actions[0])).all()
    np.testing.assert_allclose(bandit.predict(actions[0]), reward, atol=1e-9)


def test_it_follows_a_change_that_a_policy_with_no_discount_misses(rng):
    actions, late_regret = np.eye(4), {}
    for discount in (1.0, 0.99):
        policy, regrets = eluder.LinTS(4, discount=discount, seed=0), []
        for means in [[1, 0, 0, 0]] * 5000 + [[0.5, 0, 0, 1]] * 2000:
            row = policy.select(actions)
            policy.update(actions[row], means[row] + 0.3 * rng.normal())
            regrets.append(1 - means[row])
        late_regret[discount] = sum(regrets[5000:])
    assert late_regret[0.99] < late_regret[1.0] / 2


@pytest.mark.parametrize("per_arm", [False, True])
def test_ten_million_collinear_rounds_stay_right_and_flat_in_memory(per_arm, metered_python):
    code = f"""
    import numpy as np, eluder
    rng = np.random.default_rng(0)
    twins = rng.standard_normal((5000, 1)).repeat(2, axis=1)
    rows = np.hstack([np.ones((5000, 1)), np.eye(3)[rng.integers(3, size=5000)], twins, 0 * twins])
    rewards = (rows @ np.arange(8) + rng.standard_normal(5000)).tolist()
    policy = eluder.LinTS(8, discount=0.99, seed=0)
    if {per_arm}:
        policy = eluder.PerArm(policy, [0, 1], intercept=False)
    select, update, peaks = policy.select, policy.update, []
    rounds, offer = list(zip(rows, rewards)), rows[0] if {per_arm} else eluder.ActionSet(rows[:9])
    for _ in range(2000):
        for row, reward in rounds:
            select(offer)
            update({"0, " * per_arm}row, reward)
        peaks.append(peak_kilobytes())
    weights = 0.99 ** np.arange(5000)[::-1]
    inverse = np.linalg.inv(np.eye(8) + rows.T @ (rows * weights[:, None]))
    theta = inverse @ (rows.T @ (weights * rewards))
    probes = np.vstack([rows[:50], np.eye(8)])
    widths, means = (f(probes).reshape(58, -1)[:, 0] for f in (policy.width, policy.predict))
    ratios = widths**2 / (probes @ inverse * probes).sum(axis=1)
    errors = abs(means - probes @ theta)[:50]
    print(policy.count, peaks[-1] / peaks[20], ratios.min(), ratios.max(), errors.max())
    """
    count, growth, least, most, error = map(float, metered_python(code).split())
    print(
        f"memory grew {growth:.4f}-fold, variances {least:.4f} to {most:.4f}, means {error:.4f} off"
    )
    assert count == 10**7
    assert growth < 1.01
    assert 1 - 1e-9 < least <= most < 1.1
    assert error < 0.05  # a tenth of the ridge's own pull, which is about |theta| / 30


@pytest.mark.parametrize("discount", [0, 1.01, 1e-7])
def test_a_bad_discount_is_refused(discount):
    with pytest.raises(ValueError, match="discount must be from 1e-6 to 1"):
        eluder.LinUCB(2, discount=discount)


def test_a_prior_covariance_cannot_be_kept():
    with pytest.raises(ValueError, match="discount must be 1 with prior_cov"):
        eluder.LinTS(2, noise_sd=1, prior_cov=np.eye(2), discount=0.9)


@pytest.mark.parametrize("outlier", [1e9, 3e38])
@pytest.mark.parametrize("per_arm", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_a_huge_first_reward_is_forgotten_whole(outlier, per_arm, batched, rng):
    rows = rng.standard_normal((30_000, 3))
    rewards, draws = rows @ [1, 2, 3] + 0.1 * rng.standard_normal(30_000), []
    for first in (0.0, outlier):
        policy, rewards[0] = eluder.LinTS(3, discount=0.99, seed=0), first
        policy = eluder.PerArm(policy, [0, 1]) if per_arm else policy
        columns = *[np.arange(30_000) % 2] * per_arm, rows, rewards
        if batched:
            policy.update_batch(*columns)
        for observation in () if batched else zip(*columns, strict=True):
            policy.update(*observation)
        draws.append(policy.sample(3))
    np.testing.assert_allclose(*draws, atol=1e-8)
