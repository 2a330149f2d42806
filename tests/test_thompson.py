import eluder
import numpy as np
import pytest
import reference
from eluder.environments import Linear
from scipy import stats

ROWS, REWARDS = np.array([[1, 0], [0, 1], [0.6, 0.8]]), np.array([1, 0, 0.5])
DRAWS = 200_000


def assert_gaussian(draws, mean, covariance):
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    limit = 5 * np.sqrt(2 / len(draws))
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=limit)
    np.testing.assert_allclose(np.cov(white), np.eye(len(mean)), atol=limit)
    assert stats.kstest(white.sum(axis=0) / np.sqrt(len(mean)), "norm").pvalue > 1e-4


@pytest.mark.parametrize("prior", [{"ridge": 0.25}, {"prior_cov": np.eye(2)}])
def test_the_posterior_of_a_worked_example(prior):
    policy = eluder.LinTS(2, noise_sd=0.5, seed=0, **prior)
    policy.update_batch(ROWS, REWARDS)
    mean, covariance = (
        [0.8053333333, 0.0071111111],
        [[0.168, -0.0426666667], [-0.0426666667, 0.1431111111]],
    )
    np.testing.assert_allclose(policy.theta, mean, atol=1e-10)
    assert_gaussian(policy.sample(DRAWS), mean, covariance)


def test_draws_follow_a_full_prior_and_the_inflation(rng):
    root, mean = rng.standard_normal((11, 11)), rng.standard_normal(11)
    prior, rows, rewards = root @ root.T, rng.standard_normal((7, 11)), rng.standard_normal(7)
    policy = eluder.LinTS(11, noise_sd=2, inflation=0.5, prior_mean=mean, prior_cov=prior, seed=0)
    assert_gaussian(policy.sample(DRAWS), mean, prior / 4)
    policy.update_batch(rows, rewards)
    covariance = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows / 4)
    centre = covariance @ (np.linalg.solve(prior, mean) + rows.T @ rewards / 4)
    assert_gaussian(policy.sample(DRAWS), centre, covariance / 4)


def learnt_variances(rng, count, power, residual_squares):
    return (power + residual_squares / 2) / rng.gamma(1 + count / 2, size=DRAWS)


@pytest.mark.parametrize("noise_sd", [0.01, 3.0])
def test_draws_with_learnt_noise_follow_the_stated_mixture(noise_sd, rng):
    ridge, rows = 2.0, rng.standard_normal((15, 3)) * [1, 1, 0.1]
    rewards = rows @ [2, -1, 0] + noise_sd * rng.standard_normal(15)
    policy = eluder.LinTS(3, ridge=ridge, seed=0)
    policy.update_batch(rows, rewards)

    inverse, power = np.linalg.inv(ridge * np.eye(3) + rows.T @ rows), np.mean(rewards**2)
    theta = inverse @ rows.T @ rewards
    variance = learnt_variances(rng, 15, power, rewards @ (rewards - rows @ theta))
    draws = policy.sample(DRAWS)
    for x in (*np.eye(3), np.ones(3)):
        shrinkage = ridge * np.maximum(power - variance, 0) * (x @ inverse @ inverse @ x)
        expected = rng.normal(x @ theta, np.sqrt(variance * (x @ inverse @ x) + shrinkage))
        assert stats.ks_2samp(draws @ x, expected).pvalue > 1e-4


def test_per_arm_scores_are_independent_draws_with_pooled_noise(rng):
    bandit, model = (
        eluder.PerArm(eluder.LinTS(2, seed=0), range(3)),
        reference.Arms(range(3), 2, True),
    )
    arms, contexts = rng.integers(2, size=20), rng.standard_normal((20, 2))
    rewards = 50 + 3 * arms * contexts[:, 0] + 0.1 * rng.standard_normal(20)
    for observation in zip(arms, contexts, rewards, strict=True):
        bandit.update(*observation)
        model.update(*observation)

    fitted = np.array([model.predict(x)[arm] for arm, x in zip(arms, contexts, strict=True)])
    squares = (rewards - rewards.mean()) @ (rewards - fitted)
    variance, context = learnt_variances(rng, 20, rewards.var(), squares), np.array([0.5, -2.0])
    scores, means = bandit.scores(np.tile(context, (DRAWS, 1))), model.predict(context)
    for arm, width in enumerate(model.width(context)):
        shrinkage = np.maximum(rewards.var() - variance, 0) * width**4 / (1 + context @ context)
        expected = rng.normal(means[arm], np.sqrt(variance * width**2 + shrinkage))
        assert stats.ks_2samp(scores[:, arm], expected).pvalue > 1e-4
    np.testing.assert_allclose(np.corrcoef(scores.T), np.eye(3), atol=5 / np.sqrt(DRAWS))


def test_per_arm_sample_draws_each_arms_posterior():
    bandit = eluder.PerArm(eluder.LinTS(2, noise_sd=0.5, seed=0), ["b", "c"])
    bandit.update_batch(["c"] * 3, ROWS, REWARDS)
    rows, draws = np.column_stack([ROWS, np.ones(3)]), bandit.sample(DRAWS)
    assert_gaussian(draws[:, 0], [0, 0, 0.5], np.eye(3) / 4)
    assert_gaussian(draws[:, 1], bandit.theta[1], np.linalg.inv(np.eye(3) + rows.T @ rows) / 4)


@pytest.mark.parametrize("noise_sd", [0.1, 0.01, 0.0])
@pytest.mark.parametrize("means", [np.linspace(0.1, 1, 10), np.linspace(-1, 0, 10), np.eye(10)[9]])
@pytest.mark.parametrize("rule", [eluder.LinTS, eluder.IDS])
def test_the_default_never_sticks_when_the_noise_is_low(rule, means, noise_sd):
    environment, policies = Linear(np.eye(10), means, noise_sd), {"TS": rule(10)}
    result = eluder.simulate(environment, policies, horizon=20_000, runs=200, steps=[10_000])
    late = np.diff(result.regret["TS"])[:, 0] / 10_000
    assert late.max() < 0.05, "a run on the second-best action would lose at least 0.1 a round"


def decisions(policy, convert):
    rng, choices = np.random.default_rng(1), []
    thetas = rng.standard_normal((8, 4))
    for _ in range(1000):
        if isinstance(policy, eluder.PerArm):
            x = rng.standard_normal(4)
            choices.append(policy.select(x))
            policy.update(choices[-1], x, convert(thetas[choices[-1]] @ x + rng.normal()))
        else:
            actions = rng.standard_normal((8, 4))
            choices.append(policy.select(actions))
            x = actions[choices[-1]]
            policy.update(x, convert(thetas[0] @ x + rng.normal()))
    return choices


@pytest.mark.parametrize("scale", [1e-30, 0.001, 100, 1e30])
@pytest.mark.parametrize(
    ("rule", "per_arm"), [(eluder.LinTS, False), (eluder.LinTS, True), (eluder.IDS, False)]
)
def test_decisions_survive_a_change_of_units(scale, rule, per_arm):
    def make():
        return eluder.PerArm(rule(4, seed=0), range(8)) if per_arm else rule(4, seed=0)

    assert decisions(make(), lambda reward: reward * scale) == decisions(make(), float)


@pytest.mark.parametrize("rule", [eluder.LinTS, eluder.LinUCB, eluder.LinGreedy, eluder.OFUL])
def test_per_arm_decisions_survive_a_shift_of_the_rewards(rule):
    shifted, plain = (eluder.PerArm(rule(4, seed=0), range(8)) for _ in range(2))
    assert decisions(shifted, lambda reward: reward + 1e4) == decisions(plain, float)


def test_a_constant_reward_keeps_every_arm_in_play(rng):
    bandit, played = eluder.PerArm(eluder.LinTS(3, seed=0), range(3)), []
    for context in rng.standard_normal((3000, 3)):
        played.append(bandit.select(context))
        bandit.update(played[-1], context, 19.99)
    assert np.bincount(played).min() > 800
    np.testing.assert_allclose(bandit.predict(context), 19.99, rtol=1e-15)


@pytest.mark.parametrize("noise_sd", [None, 0.5])
@pytest.mark.parametrize(("count", "dim"), [(6, 3), (6, 40), (200, 9)])
def test_propensities_are_the_shares_of_draws_of_theta(count, dim, noise_sd, rng):
    policy, draws = eluder.LinTS(dim, noise_sd=noise_sd, seed=0), 40_000
    rows, actions = rng.standard_normal((dim, dim)), rng.standard_normal((count, dim))
    policy.update_batch(rows, rows[:, 0] + 0.1 * rng.standard_normal(dim))
    actions[4], actions[5] = actions[1], (actions[0] + actions[2]) / 2
    chances = policy.probabilities(actions, samples=draws)
    assert chances[4] == chances[5] == 0, "a copy loses its ties, and a mixture never leads"
    wins = (policy.sample(draws) @ np.delete(actions, 4, axis=0).T).argmax(axis=1)
    shares = np.bincount(wins, minlength=count - 1) / draws
    np.testing.assert_allclose(np.delete(chances, 4), shares, atol=4 * np.sqrt(0.5 / draws))
