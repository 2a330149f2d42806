import pickle

import eluder
import numpy as np
import pytest
from eluder.environments import GeneralizedLinear
from reference import Glm, unit
from scipy.special import expit


@pytest.mark.parametrize(
    ("family", "rewards", "expected"),
    [
        ("logistic", [1, 0, 1], [0.6116182824, -0.1227741061]),
        ("poisson", [3, 0, 1], [0.7893992023, -0.5744082866]),
    ],
)
def test_a_worked_example(family, rewards, expected):
    policy = eluder.GLMUCB(2, family=family)
    policy.update_batch([[1, 0], [0, 1], [0.6, 0.8]], rewards)
    np.testing.assert_allclose(policy.theta, expected, atol=1e-9)


def pay(rng, family, levels):
    return (
        1.0 * (rng.random(np.shape(levels)) < expit(levels))
        if family == "logistic"
        else rng.poisson(np.exp(levels))
    )


@pytest.mark.parametrize(
    ("family", "dim", "norm", "intercept", "ridge"),
    [
        ("logistic", 5, 1, 0, 1),
        ("logistic", 5, 5, 0, 0.2),
        ("logistic", 10, 1, -4, 0.1),
        ("poisson", 5, 3, 0, 1),
    ],
)
def test_the_estimate_tracks_an_exact_fit_while_playing(family, dim, norm, intercept, ridge, rng):
    errors = []
    for seed in range(8):
        policy, model = (
            eluder.GLMTS(dim, family=family, ridge=ridge, seed=seed),
            Glm(dim, ridge, family),
        )
        theta, pool = (
            norm * unit(rng.standard_normal(dim)),
            unit(rng.standard_normal((4000, 20, dim))),
        )
        if intercept:
            theta[0], pool[..., 0] = intercept, 1
        for time, actions in enumerate(pool):
            x = actions[policy.select(actions)]
            reward = pay(rng, family, x @ theta)
            policy.update(x, reward)
            model.update(x, reward)
            if time % 333 == 50:
                errors.append(model.distance(policy.theta))
    print(f"median {np.median(errors):.3f}, worst {max(errors):.2f} posterior deviations")
    assert np.median(errors) < 0.1


@pytest.mark.parametrize(
    ("family", "intercept"), [("logistic", -6.9), ("logistic", 0), ("poisson", 1)]
)
def test_it_stays_near_an_exact_fit_far_beyond_the_history_that_it_keeps(family, intercept, rng):
    rows = np.column_stack([np.ones(3_000_000), rng.standard_normal((3_000_000, 7)) / 3])
    rewards = pay(rng, family, rows @ np.append(intercept, rng.standard_normal(7)))
    policy, model = eluder.GLMUCB(8, family=family), Glm(8, 1.0, family)
    policy.update_batch(rows, rewards)
    model.data = rows, rewards, np.ones(len(rows))
    print(
        f"{model.distance(policy.theta):.3f} posterior deviations at a mean of {rewards.mean():.4f}"
    )
    assert model.distance(policy.theta) < 0.1
    np.testing.assert_allclose(policy.width(rows[:9]), model.width(rows[:9]), rtol=0.03)


@pytest.mark.parametrize(("family", "intercept"), [("logistic", -6.3), ("poisson", -6.3)])
def test_an_arm_with_rare_clicks_predicts_their_rate_beyond_its_history(family, intercept, rng):
    rows = np.column_stack([rng.standard_normal((90_000, 127)), np.ones(90_000)])
    rewards = pay(rng, family, rows @ np.append(rng.standard_normal(127) / 22, intercept))
    # With this many arms, each keeps 8,192 rows.
    policy = eluder.PerArm(eluder.GLMUCB(127, family=family), range(16))
    contexts, model = np.ascontiguousarray(rows[:, :-1]), Glm(128, 1.0, family)
    policy.update_batch([0] * 70_000, contexts[:70_000], rewards[:70_000])
    policy = pickle.loads(pickle.dumps(policy))
    for context, reward in zip(contexts[70_000:], rewards[70_000:], strict=True):
        policy.update(0, context, reward)
    model.data = rows, rewards, np.ones(len(rows))
    rates = [model.mean(rows @ theta).mean() for theta in (policy.theta[0], model.fit()[0])]
    assert rates[0] == pytest.approx(rates[1], rel=0.04)
    policy.add_features(40)  # which leaves room for fewer rows
    rate = model.mean(rows @ np.delete(policy.theta[0], np.s_[127:167])).mean()
    assert rate == pytest.approx(rates[0])
    assert pickle.loads(pickle.dumps(policy)).count == 90_000


@pytest.mark.parametrize(("scale", "ridge"), [(1, 1), (1, 1e-6), (1000, 1)])
def test_separable_data_give_the_finite_penalised_estimate(scale, ridge, rng):
    rows = scale * rng.standard_normal((5000, 3))
    policy, model, errors = eluder.GLMUCB(3, ridge=ridge), Glm(3, ridge), []
    for time, row in enumerate(rows):
        for learner in (policy, model):
            learner.update(row, float(row[0] > 0))
        if time % 250 == 99:
            errors.append(model.distance(policy.theta))
    print(f"median {np.median(errors):.3f}, worst {max(errors):.2f} posterior deviations")
    assert np.median(errors) < 0.1
    assert np.mean((policy.predict(rows) > 0.5) == (rows[:, 0] > 0)) > 0.99


def test_huge_counts_do_not_derail_it(rng):
    rows = np.column_stack([np.ones(2000), rng.standard_normal(2000)])
    policy = eluder.GLMTS(2, family="poisson")
    policy.update_batch(rows, rng.poisson(np.exp(rows @ [14, 2])))
    np.testing.assert_allclose(policy.theta, [14, 2], atol=1e-3)


def test_draws_have_the_covariance_of_the_widths(rng):
    policy, rows = eluder.GLMTS(3, seed=0), rng.standard_normal((100, 3))
    policy.update_batch(rows, rows[:, 0] + rng.standard_normal(100) > 0)
    draws = policy.sample(100_000) @ rows.T
    np.testing.assert_allclose(draws.std(axis=0), policy.width(rows), rtol=0.02)
    np.testing.assert_allclose(expit(draws.mean(axis=0)), policy.predict(rows), atol=0.005)


def test_each_arm_is_its_own_model_with_a_constant_feature(rng):
    bandit, alone = (
        eluder.PerArm(eluder.GLMUCB(2, family="poisson"), ["a", "b"]),
        eluder.GLMUCB(3, family="poisson"),
    )
    arms, rows, rewards = (
        rng.choice(["a", "b"], 500),
        rng.standard_normal((500, 3)),
        rng.poisson(2, 500),
    )
    rows[:, 2] = 1
    bandit.update_batch(arms, rows[:, :2], rewards)
    alone.update_batch(rows[arms == "b"], rewards[arms == "b"])
    for method in ("predict", "width", "scores"):
        np.testing.assert_allclose(
            getattr(bandit, method)(rows[:, :2])[:, 1], getattr(alone, method)(rows)
        )


@pytest.mark.parametrize(
    ("family", "reward"), [("logistic", 1.5), ("logistic", -1.0), ("poisson", -1.0)]
)
def test_a_reward_outside_the_family_is_refused(family, reward):
    policy = eluder.GLMTS(1, family=family)
    bandit = eluder.PerArm(policy, [0])
    with pytest.raises(ValueError, match=f"reward must be from 0 to 1.*got {reward}"):
        policy.update([1.0], reward)
    with pytest.raises(ValueError, match=r"rewards\[1\] must be from 0 to 1"):
        bandit.update_batch([0, 0], [[1.0]] * 2, [1, reward])
    assert policy.count == bandit.count == 0
    with pytest.raises(ValueError, match="family must be"):
        eluder.GLMUCB(1, family="gamma")


@pytest.mark.parametrize(("family", "link"), [("logistic", expit), ("poisson", np.exp)])
def test_the_environment_pays_its_family(family, link):
    episode, mean = GeneralizedLinear([[1.0], [-0.5]], [1.0], family).start(0), link(-0.5)
    rewards, regrets = np.array([(episode.observe(), episode.play(1))[1] for _ in range(40_000)]).T
    assert rewards.mean() == pytest.approx(mean, abs=0.016)
    assert rewards.var() == pytest.approx(
        mean * (1 - mean) if family == "logistic" else mean, rel=0.05
    )
    assert regrets == pytest.approx(link(1.0) - mean)
