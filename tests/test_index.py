"""What is particular to each index policy."""

import eluder
import numpy as np
import pytest
from eluder.environments import Bernoulli, Contextual, end_of_optimism
from scipy import integrate, optimize, stats
from scipy.special import rel_entr


def ucb_index(mean, plays, time):
    return mean + 0.5 * np.sqrt(2 * np.log(time) / plays)


def kl_index(mean, plays, time):
    def excess(q):
        return plays * (rel_entr(mean, q) + rel_entr(1 - mean, 1 - q)) - np.log(time)

    return 1.0 if excess(1 - 1e-15) < 0 else optimize.brentq(excess, mean, 1 - 1e-15, xtol=1e-15)


@pytest.mark.parametrize("means", [[0.5, 0.45, 0.6, 0.3], [0.01, 0.0, 0.02], [1.0, 0.99, 0.9]])
@pytest.mark.parametrize(
    ("make", "index"),
    [(lambda count: eluder.UCB(count, noise_sd=0.5), ucb_index), (eluder.KLUCB, kl_index)],
)
def test_optimists_play_each_action_once_and_then_the_highest_index(make, index, means, rng):
    policy, plays, sums = make(len(means)), np.zeros(len(means)), np.zeros(len(means))
    for time in range(1, 500):
        action = policy.select()
        if time <= len(means):
            assert action == time - 1
        else:
            indices = [
                index(total / count, count, time) for total, count in zip(sums, plays, strict=True)
            ]
            assert indices[action] >= max(indices) - 1e-10
        reward = float(rng.random() < means[action])
        policy.update(action, reward)
        plays[action] += 1
        sums[action] += reward
    np.testing.assert_allclose(policy.predict(), sums / plays)


def test_beta_ts_plays_each_action_with_its_chance_of_being_best():
    policy, posteriors = (
        eluder.BetaTS(3, seed=0),
        [stats.beta(3.5, 2.5), stats.beta(1, 1), stats.beta(1, 3)],
    )
    policy.update_batch([0, 0, 0, 0, 2, 2], [1, 1, 0.5, 0, 0, 0])
    shares = np.bincount([policy.select() for _ in range(100_000)]) / 100_000
    for share, own in zip(shares, posteriors, strict=True):

        def density(x, own=own):
            return own.pdf(x) * np.prod([other.cdf(x) for other in posteriors if other is not own])

        assert share == pytest.approx(integrate.quad(density, 0, 1)[0], abs=0.007)
    np.testing.assert_allclose(policy.predict(), [posterior.mean() for posterior in posteriors])


@pytest.mark.parametrize("reward", [-0.01, 1.01])
@pytest.mark.parametrize("rule", [eluder.KLUCB, eluder.BetaTS])
def test_rules_for_clicks_refuse_other_rewards(rule, reward):
    with pytest.raises(ValueError, match=f"reward must be from 0 to 1, got {reward}"):
        rule(2).update(0, reward)


ACTIONS = end_of_optimism().actions


def warmed_up(theta):
    policy = eluder.ThreePhase(ACTIONS, 10**6)
    for expected in [0, 1] * 4:
        assert (policy.phase, policy.plan, policy.select()) == ("warm-up", None, expected)
        policy.update(expected, theta[expected])
    return policy


@pytest.mark.parametrize(
    ("theta", "plan"),
    [
        ([1, 0], [np.inf, 145.0756, 0]),
        ([1, 0.25], [np.inf, 580.3024, 0]),
        ([1, 0.6], [0, 3700.5305, np.inf]),
    ],
)
def test_three_phase_follows_its_plan(theta, plan):
    policy, plays = warmed_up(theta), np.array([4, 4, 0])
    np.testing.assert_allclose(policy.plan, plan, rtol=1e-6)
    for _ in range(9000):
        action = policy.select()
        policy.update(action, ACTIONS[action] @ theta)
        plays[action] += 1
    assert policy.phase == "success"
    assert plays[1] == np.ceil(plan[1])
    assert plays[np.argmin(plan)] == [4, 4, 0][np.argmin(plan)]


@pytest.mark.parametrize(("shift", "phase"), [(3.49, "success"), (3.52, "recovery")])
def test_three_phase_recovers_when_a_mean_moves_by_twice_eps(shift, phase):
    """The threshold is 2·sqrt(12.269584 / 4) = 3.5028, and the estimate averages five plays."""
    policy = warmed_up([1, 0])
    policy.update(1, 5 * shift)
    assert policy.phase == phase


def test_recovery_forgets_everything_and_runs_ucb(rng):
    policy, plays, sums = warmed_up([1, 0]), np.zeros(3), np.zeros(3)
    while policy.phase == "success":
        action = policy.select()
        policy.update(action, ACTIONS[action] @ [1, 9])
    for time in range(300):
        action = policy.select()
        assert action == (
            time if time < 3 else np.argmax(sums / plays + np.sqrt(2 * np.log(1e6) / plays))
        )
        reward = ACTIONS[action] @ [1, 9] + rng.normal()
        policy.update(action, reward)
        plays[action] += 1
        sums[action] += reward
    assert plays.argmax() == 1


def test_three_phase_often_commits_to_the_wrong_action():
    policies = {"paper": eluder.ThreePhase(ACTIONS, 10**4)}
    result = eluder.simulate(end_of_optimism(), policies, horizon=10**4, runs=1000)
    standing = result.summary()["paper"]
    assert abs(standing.mean - 1314) <= 4 * np.hypot(80, standing.half_width / 2)


def test_bernoulli_serves_index_policies_and_with_features_the_others():
    means = [0.1, 0.5, 0.3]
    policies = {"UCB": eluder.UCB(3, noise_sd=0.5), "KL": eluder.KLUCB(3), "TS": eluder.BetaTS(3)}
    result = eluder.simulate(Bernoulli(means), policies, horizon=5000, runs=50)
    assert list(result.summary()) == ["TS", "KL", "UCB"]
    np.testing.assert_allclose(result.regret["KL"][:, -1], result.plays["KL"] @ [0.4, 0, 0.2])
    policies["linear"] = eluder.LinTS(3)
    shown = eluder.simulate(Bernoulli(means, np.eye(3)), policies, horizon=5000, runs=50)
    assert np.array_equal(shown.regret["TS"], result.regret["TS"])
    with pytest.raises(TypeError, match="of kind 'feature'"):
        eluder.simulate(Bernoulli(means), policies, horizon=1)
    with pytest.raises(ValueError, match="must have 2 actions, got 3"):
        eluder.simulate(Bernoulli(means[:2]), policies, horizon=1)

    episode = Bernoulli(means).start(0)
    rewards = [episode.observe() or episode.play(2)[0] for _ in range(20_000)]
    assert set(rewards) == {0, 1}
    assert np.mean(rewards) == pytest.approx(0.3, abs=0.015)


def test_contextual_draws_its_sets_and_measures_regret_within_each():
    episode = Contextual([ACTIONS, -ACTIONS[:2]], [1, 0], 0, probabilities=[0.2, 0.8]).start(0)
    rounds = [(len(episode.observe()), *episode.play(0)) for _ in range(5000)]
    assert set(rounds) == {(3, 1, 0), (2, -1, 1)}
    assert rounds.count((3, 1, 0)) / 5000 == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Bernoulli([0.5, 1.5]), r"means\[1\] must be from 0 to 1"),
        (lambda: Bernoulli([]), "length of means"),
        (lambda: Bernoulli([0.5], ACTIONS), "length of means must be 3"),
        (lambda: Contextual(ACTIONS, [1, 0]), "action_sets must list arrays"),
        (
            lambda: Contextual([ACTIONS] * 2, [1, 0], probabilities=[0.5, 0.6]),
            "sum of probabilities",
        ),
        (lambda: end_of_optimism(0), "eps must be"),
        (lambda: eluder.UCB(0), "n_actions must be from 1"),
        (lambda: eluder.BetaTS(10**12), "n_actions must be from 1"),
        (lambda: eluder.ThreePhase(ACTIONS, 2), "horizon must be at least 3"),
        (lambda: eluder.ThreePhase(0 * ACTIONS, 100), "rank of actions"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
