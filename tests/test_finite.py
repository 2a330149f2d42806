import eluder
import numpy as np
import pytest
from eluder.environments import Finite
from scipy.special import softmax, xlogy


@pytest.mark.parametrize("confidence_set", ["likelihood", "least_squares"])
@pytest.mark.parametrize(("shape", "levels"), [((1, 1), 9), ((30, 5), 3), ((203, 11), 1000)])
def test_finite_ucb_equals_its_definition(shape, levels, confidence_set, rng):
    table = rng.integers(levels, size=shape) / levels
    policy = eluder.FiniteUCB(table, noise_sd=0.3, delta=0.1, confidence_set=confidence_set)
    losses, plays, slack = np.zeros(len(table)), np.zeros(shape[1]), 0.09 * np.log(len(table) / 0.1)
    for _ in range(300):
        best = table[losses.argmin()]
        kept = (
            losses <= losses.min() + 2 * slack
            if confidence_set == "likelihood"
            else (table - best) ** 2 @ plays <= 8 * slack
        )
        assert np.array_equal(policy.plausible, kept)
        assert np.array_equal(policy.width(), np.ptp(table[kept], axis=0))
        assert np.array_equal(policy.predict(), best)
        mask = (rng.random(shape[1]) < 0.5) | (np.arange(shape[1]) == rng.integers(shape[1]))
        assert policy.select() == table[kept].max(axis=0).argmax()
        action = policy.select(available=mask)
        assert action == np.where(mask, table[kept].max(axis=0), -1).argmax()
        reward = table[0, action] + 0.3 * rng.normal()
        policy.update(action, reward)
        losses += (table[:, action] - reward) ** 2
        plays[action] += 1


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("functions", [5, 200])
def test_finite_ts_samples_the_exact_posterior(family, functions, rng):
    table, prior = rng.integers(9, size=(functions, 6)) / 8, softmax(rng.normal(size=functions))
    table[0] = 0.5
    policy = eluder.FiniteTS(table, noise_sd=0.7, prior=prior, family=family, seed=0)
    actions, rewards = rng.integers(6, size=5), rng.choice([0, 0.25, 1], 5)
    policy.update_batch(actions, rewards)
    means = table[:, actions]
    logs = (
        -((means - rewards) ** 2) / 0.98
        if family == "gaussian"
        else xlogy(rewards, means) + xlogy(1 - rewards, 1 - means)
    )
    posterior = softmax(np.log(prior) + logs.sum(axis=1))
    np.testing.assert_allclose(policy.posterior, posterior, atol=1e-14)
    np.testing.assert_allclose(policy.predict(), posterior @ table)
    for first in (0, 3):
        played = [policy.select(available=np.arange(6) >= first) for _ in range(40_000)]
        expected = np.bincount(first + table[:, first:].argmax(axis=1), posterior, 6)
        np.testing.assert_allclose(np.bincount(played, minlength=6) / 40_000, expected, atol=0.011)


def test_an_impossible_reward_is_refused():
    policy = eluder.FiniteTS(np.eye(3), family="bernoulli", prior=[0.5, 0.5, 0])
    with pytest.raises(ValueError, match="reward must be possible"):
        policy.update(2, 1)
    policy.update(0, 0)
    assert list(policy.posterior) == [0, 1, 0]


@pytest.mark.parametrize("rule", [eluder.FiniteUCB, eluder.FiniteTS])
def test_without_noise_indicators_are_ruled_out_one_by_one(rule):
    result = eluder.simulate(
        Finite(np.eye(10), 0), {"": rule(np.eye(10), noise_sd=0)}, horizon=50, runs=300
    )
    assert set(result.regret[""][:, -1]) == set(range(10))


def test_the_environment_draws_its_truth_from_the_prior():
    environment, paid = Finite([[0.2], [1.0]], prior=[0.25, 0.75], family="bernoulli"), []
    for seed in range(1000):
        episode = environment.start(seed)
        paid.append(np.mean([episode.observe() or episode.play(0)[0] for _ in range(20)]))
    assert np.mean(np.equal(paid, 1)) == pytest.approx(0.75, abs=0.06)
    assert np.mean([mean for mean in paid if mean < 1]) == pytest.approx(0.2, abs=0.03)


def test_tabulate():
    thetas, actions = np.arange(6).reshape(3, 2), np.eye(2)
    assert np.array_equal(eluder.tabulate(lambda theta, x: theta @ x, thetas, actions), thetas)
    assert eluder.tabulate(lambda n, word: len(word) > n, range(2), ["a"]).tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: eluder.tabulate(lambda p, a: np.inf if a else 0, [0], [0, 1]),
            r"actions\[1\]\) must",
        ),
        (lambda: eluder.tabulate(lambda p, a: [p, a], [0], [0]), "must return one number"),
        (lambda: eluder.tabulate(max, range(10**6), range(10**6)), "size of the table"),
        (lambda: eluder.FiniteUCB([[np.nan]]), r"table\[0, 0\] must be finite"),
        (lambda: eluder.FiniteUCB([[1]], confidence_set="paper"), "confidence_set must be"),
        (lambda: eluder.FiniteTS([[1], [2]], prior=[1, 1]), "sum of prior must be 1"),
        (
            lambda: eluder.FiniteTS([[1], [2]], family="bernoulli"),
            r"table\[1, 0\] must be from 0 to 1",
        ),
        (lambda: Finite([[1]], family="poisson"), "family must be"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
