import copy

import eluder
import numpy as np
import pytest
import reference
from eluder.environments import Linear, end_of_optimism
from scipy.stats import norm

EXAMPLE = np.array([[1, 0], [0, 1], [0.99, 0.02]])
SPACE = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.9, 0.3, 0], [0.9, 0, 0.3], [0.5, 0.5, 0.5]])
DENSE = [[0.01, -0.005, 0], [-0.005, 0.08, 0.01], [0, 0.01, 0.2]]


@pytest.mark.parametrize(
    ("actions", "mean", "covariance", "noise", "expected", "information"),
    [
        (EXAMPLE, [1, 0], np.diag([0.001, 0.1]), 1, (0, 1, 7.518527518e-4, 8.976314699e-4), [1.068736e-8, 1.466351e-4, 2.544438e-8]),
        (EXAMPLE, [1, 0.6], np.diag([0.001, 0.1]), 1, (2, 1, 0.1341741225, 0.05403113538), [5.512664e-7, 5.080245e-3, 5.884450e-7]),
        (EXAMPLE, [0, 0], np.eye(2), 1, (0, 1, 1, 0.5641895835), [0.1419395, 0.1446156, 0.1348312]),
        (SPACE, [0.9, 0.2, -0.1], DENSE, 0.25, (0, 5, 0.06752363908, 0.04151074974), [3.487702e-4, 1.390524e-2, 3.591504e-2, 6.044254e-4, 4.091236e-3, 1.958955e-2]),
        (SPACE, [0.9, 0.2, -0.1], np.diag([0.001, 0.02, 0.05]), 0.25, (0, 3, 0.4324675468, 0.01323657385), [3.726914e-7, 9.873387e-4, 9.723477e-4, 8.554390e-5, 9.842398e-5, 5.241286e-4]),
    ],
)  # fmt: skip
def test_worked_steps(actions, mean, covariance, noise, expected, information):
    policy = eluder.IDS(len(mean), noise_sd=np.sqrt(noise), ridge=noise)
    variances, axes = np.linalg.eigh(covariance)
    for variance, axis in zip(variances, axes.T, strict=True):
        if variance < 1:
            policy.update(axis, axis @ mean / (1 - variance), weight=noise * (1 / variance - 1))
    mix = policy.trade_off(actions)
    assert mix[:4] == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(mix.information, information, rtol=1e-6)


def best_mix(leader, gaps, regret, information):
    best = regret**2 / information[leader] if information[leader] else np.inf, leader, 0.0
    for row in np.flatnonzero(information > information[leader]):
        gain = information[row] - information[leader]
        chance = (
            np.clip(regret / gaps[row] - 2 * information[leader] / gain, 0, 1) if gaps[row] else 1
        )
        ratio = (regret + chance * gaps[row]) ** 2 / (information[leader] + chance * gain)
        if chance > 0 and ratio < best[0]:
            best = ratio, row, chance
    return leader, *best[1:], regret


def contrasts(model, actions, noise_sd):
    covariance, means = noise_sd**2 * np.linalg.inv(model.gram), model.predict(actions)
    leader = means.argmax()
    pulls = (actions - actions[leader]) @ covariance
    deviations = np.sqrt((pulls * (actions - actions[leader])).sum(axis=1))
    return leader, means[leader] - means, pulls, deviations, noise_sd * model.width(actions)


def plain_ids(model, actions, noise_sd):
    leader, gaps, pulls, deviations, own = contrasts(model, actions, noise_sd)
    live = deviations > 0
    density = norm.pdf(np.minimum(gaps[live] / deviations[live], 25))
    information = (
        (actions @ pulls[live].T) ** 2 @ (density / deviations[live]) / (noise_sd**2 + own**2)
    )
    return best_mix(leader, gaps, (density * deviations[live]).max(), information), information


@pytest.mark.parametrize(("count", "dim"), [(3, 2), (20, 5), (70, 11), (900, 9), (300, 33)])
def test_ids_equals_its_definition_and_select_plays_that_mix(count, dim, rng):
    policy, model = eluder.IDS(dim, noise_sd=0.5, seed=0), reference.Ridge(dim)
    theta = reference.unit(rng.standard_normal(dim))
    for more in (1, 5, 30, 300, 3000):
        rows = reference.unit(rng.standard_normal((more, dim)))
        for row, reward in zip(rows, rows @ theta + 0.5 * rng.standard_normal(more), strict=True):
            policy.update(row, reward)
            model.update(row, reward)
        actions, mask = reference.unit(rng.standard_normal((count, dim))), np.arange(count) != 1
        mix, (expected, information) = policy.trade_off(actions), plain_ids(model, actions, 0.5)
        assert mix[:4] == pytest.approx(expected, rel=1e-6)
        np.testing.assert_allclose(mix.information, information, atol=1e-7 * information.max())
        masked = policy.trade_off(actions, available=mask)
        assert masked[2:4] == pytest.approx(plain_ids(model, actions[mask], 0.5)[0][2:], rel=1e-6)

        played = np.array([policy.select(actions) for _ in range(1000)])
        assert np.isin(played, mix[:2]).all()
        error = np.sqrt(mix.probability * (1 - mix.probability) / 1000)
        assert abs((played != mix.leader).mean() - mix.probability) <= 4.5 * error + 1e-3


def plain_asymptotic(model, actions, noise_sd, seen, rate):
    """Return the mix, or the leader alone if the round exploits, and the new learning rate."""
    leader, gaps, pulls, deviations, own = contrasts(model, actions, noise_sd)
    live, gain, time = deviations > 0, np.linalg.slogdet(model.gram)[1], max(seen + 1, 3)
    evidence = (gaps[live] / deviations[live]) ** 2
    if evidence.min() >= (np.sqrt(2 * np.log(time * np.log(time)) + gain) + 1) ** 2:
        return leader, rate
    rate = min(rate, np.log(len(actions)) / np.sqrt(max(evidence.min() / 2, 1e-12)))
    bonus = (np.sqrt(4 * np.log(model.count + 1) + gain) + 1) * own
    terms = np.abs(actions @ pulls[live].T) * gaps[live] / deviations[live] ** 2
    terms[(bonus - gaps).argmax()] += bonus[(bonus - gaps).argmax()]
    information = terms**2 @ np.exp(-rate * (evidence - evidence.min()) / 2)
    return best_mix(leader, gaps, (bonus - gaps).max(), information), rate


@pytest.mark.parametrize(("count", "dim"), [(4, 2), (70, 9)])
def test_asymptotic_ids_equals_its_definition(count, dim, rng):
    policy, model = eluder.AsymptoticIDS(dim, noise_sd=0.3, seed=0), reference.Ridge(dim)
    actions, rate = reference.unit(rng.standard_normal((count, dim))), np.inf
    means = actions @ actions[2] * 3
    for seen in range(600):
        expected, rate = plain_asymptotic(model, actions, 0.3, seen, rate)
        mix, row = policy.trade_off(actions), policy.select(actions)
        reward = means[row] + 0.3 * rng.normal()
        policy.update(actions[row], reward)
        if isinstance(expected, tuple):
            assert mix[:4] == pytest.approx(expected, rel=1e-6)
            model.update(actions[row], reward)
        else:
            assert row == expected
    assert 0 < model.count < policy.count == 600
    np.testing.assert_allclose(policy.theta, model.theta)


def test_asymptotic_ids_ignores_only_the_reward_of_its_last_exploiting_play():
    sure = eluder.AsymptoticIDS(2)
    sure.update_batch(np.eye(2), [1, 0], weights=[1e4, 1e4])
    assert sure.select(np.eye(2)) == 0
    for rows, learnt in [([0], False), ([0, 0], True), ([1], True)]:
        policy = copy.copy(sure)
        for row in rows:
            policy.update(np.eye(2)[row], 50.0)
        assert np.array_equal(policy.theta, sure.theta) != learnt


@pytest.mark.parametrize("rule", [eluder.IDS, eluder.AsymptoticIDS])
def test_a_mix_has_no_scores(rule):
    policy = rule(2)
    assert policy.select([[1.0, 2.0]] * 70) == 0
    for call in (
        lambda: policy.scores(EXAMPLE),
        lambda: policy.top_k(EXAMPLE, 2),
        lambda: policy.sample(1),
    ):
        with pytest.raises(TypeError, match="mixes two actions"):
            call()
    with pytest.raises(TypeError, match="template must rank"):
        eluder.PerArm(policy, [0, 1])


@pytest.mark.parametrize(
    ("eps", "variance", "means", "most"),
    [
        (0.01, 0.1, {"OFUL": (51.6, 2.6), "LinTS": (13.2, 1.3), "IDS": (4.3, 0.2), "AsymptoticIDS": (23.0, 0.5)}, (0.55, 0.13)),
        (0.05, 1.0, {"OFUL": (253, 6), "LinTS": (80.8, 3.4), "IDS": (35.4, 1.1), "AsymptoticIDS": (241, 6)}, (0.60, 0.20)),
    ],
)  # fmt: skip
def test_regret_on_the_example_matches_an_independent_prototype(eps, variance, means, most):
    settings = {"noise_sd": np.sqrt(variance), "ridge": variance}
    policies = {name: getattr(eluder, name)(2, **settings) for name in means}
    result = eluder.simulate(
        end_of_optimism(eps, settings["noise_sd"]), policies, horizon=10**5, runs=256
    )
    summary = result.summary()
    for name, (mean, error) in means.items():
        assert abs(summary[name].mean - mean) <= 4 * np.hypot(error, summary[name].half_width / 2)
    assert summary["IDS"].mean <= most[0] * summary["LinTS"].mean
    assert summary["IDS"].mean <= most[1] * summary["OFUL"].mean


def test_with_learnt_noise_it_diversifies_while_feedback_is_late(rng):
    actions = reference.unit(rng.standard_normal((50, 5)))

    def variety(policy, batch):
        """Return the distinct actions in 200 decisions, after 100 with feedback in batches."""
        for _ in range(100 // batch):
            rows = actions[[policy.select(actions) for _ in range(batch)]]
            policy.update_batch(rows, rows[:, 0] + rng.standard_normal(batch))
        return len({policy.select(actions) for _ in range(200)})

    assert variety(eluder.IDS(5, seed=0), 1) <= 2
    assert variety(eluder.IDS(5, seed=0), 100) > 2
    assert variety(eluder.IDS(5, seed=0, noise_sd=1), 100) <= 2


@pytest.mark.parametrize(
    "environment",
    [
        Linear(np.vander(np.linspace(0, 1, 21), 3), [-5, 8, 1], 0.05),
        Linear(0.5 * np.eye(10), np.linspace(0.2, 2, 10), 0.1),
        Linear(0.3 * np.eye(10), np.linspace(0.1, 1, 10) / 0.3, 0.1),
    ],
)
def test_the_default_recovers_when_theta_is_far_larger_than_the_rewards(environment):
    policies = {rule.__name__: rule(environment.dim) for rule in (eluder.LinTS, eluder.IDS)}
    summary = eluder.simulate(environment, policies, horizon=20_000, runs=40).summary()
    assert summary["IDS"].mean <= 1.5 * summary["LinTS"].mean
