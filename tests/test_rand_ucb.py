"""Randomised optimism: its scores, its exact propensities and its ties."""

import collections
import itertools

import eluder
import numpy as np
import pytest
from scipy import stats


def trained(rng, arms=6):
    policy = eluder.PerArm(eluder.RandUCB(3, seed=0), range(arms))
    plays = rng.choice(arms, 60, p=np.arange(1, arms + 1) / (arms * (arms + 1) / 2))
    policy.update_batch(plays, rng.standard_normal((60, 3)), rng.standard_normal(60))
    return policy, np.bincount(plays, minlength=arms)


def test_a_shared_score_is_the_mean_plus_a_half_normal_number_of_deviations(rng):
    rows, policy = rng.standard_normal((20_000, 3)), eluder.RandUCB(3, seed=0)
    policy.update_batch(rows, rows.sum(axis=1) + 7 * rng.standard_normal(20_000))
    means, widths = policy.predict(rows[:4]), policy.width(rows[:4])
    draws = np.array([(policy.scores(rows[:4]) - means) / widths for _ in range(2000)])
    assert np.ptp(draws, axis=1).max() < 1e-9
    assert stats.kstest(draws[:, 0], stats.halfnorm(scale=7).cdf).pvalue > 1e-3


def test_an_arm_with_few_plays_gets_more_optimism(rng):
    (policy, plays), context = trained(rng), rng.standard_normal(3)
    multipliers = (policy.scores(context) - policy.predict(context)) / policy.width(context)
    fixed = np.sqrt(0.3 * np.log(62 / (plays + 1)))
    noise_sd, drawn = np.polyfit(fixed, multipliers, 1)
    np.testing.assert_allclose(noise_sd * fixed + drawn, multipliers)
    assert 0.7 < noise_sd < 1.3
    assert drawn > 0


@pytest.mark.parametrize("is_shared", [False, True])
def test_propensities_are_the_shares_of_many_decisions(is_shared, rng):
    policy, _ = trained(rng)
    offers = rng.standard_normal((30, 3))
    if is_shared:
        policy, offers = eluder.RandUCB(3, seed=0), rng.standard_normal((30, 6, 3))
        policy.update_batch(offers[0], rng.standard_normal(6))
    available, contested = np.arange(6) != 4, 0
    for offer in offers:
        chances = policy.probabilities(offer, available=available, samples=1)
        assert chances.sum() == pytest.approx(1, abs=1e-14)
        assert chances[4] == 0
        chosen = policy.select_batch(np.array([offer] * 4000), available=available)
        errors = np.bincount(chosen, minlength=6) - 4000 * chances
        assert (np.abs(errors) <= 5 * np.sqrt(4000 * chances * (1 - chances)) + 1).all()
        contested += chances.max() < 0.95
    assert contested > 0


def test_two_actions_have_the_chances_of_the_closed_form(rng):
    policy, rows = eluder.RandUCB(1, seed=0), rng.uniform(-1, 1, (8, 1))
    policy.update_batch(rows, 0.3 * rows[:, 0] + rng.standard_normal(8))
    centre = rows.mean(axis=0, keepdims=True)
    draws = [policy.scores(centre) - policy.predict(centre) for _ in range(20_000)]
    noise_sd, chances = np.sqrt(np.mean(np.square(draws))) / policy.width(centre)[0], []
    for distance in (1, 2, 4, 100):
        # The second action is worse, and less certain.
        actions = np.vstack([centre, centre - distance * np.sign(policy.theta)])
        (gap,), (extra,) = -np.diff(policy.predict(actions)), np.diff(policy.width(actions))
        chances.append(2 * stats.norm.sf(gap / (noise_sd * extra)))
        assert policy.probabilities(actions)[1] == pytest.approx(chances[-1], abs=0.01)
    assert np.ptp(chances) > 0.1


@pytest.mark.parametrize("count", [4, 300])
def test_a_cold_batch_spreads_over_all_arms(count):
    policy = eluder.PerArm(eluder.RandUCB(2, seed=0), range(count))
    assert policy.probabilities([1.0, 2.0]) == pytest.approx(np.full(count, 1 / count))
    counts = np.bincount(policy.select_batch(np.ones((40 * count, 2))), minlength=count)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_tied_rows_come_in_every_order_and_never_pass_a_better_one(rng):
    policy, actions = eluder.RandUCB(1, seed=0), np.array([[0.0], [1], [0], [-1], [0], [0]])
    rows = rng.uniform(-1, 1, (500, 1))
    policy.update_batch(rows, rows[:, 0])
    orders = collections.Counter(tuple(policy.top_k(actions, 3)) for _ in range(2400))
    assert set(orders) == {(1, *pair) for pair in itertools.permutations([0, 2, 4, 5], 2)}
    assert stats.chisquare(list(orders.values())).pvalue > 1e-3
    chances = policy.probabilities(actions, available=[0, 2, 3, 5])
    assert chances == pytest.approx([1 / 3, 0, 1 / 3, 0, 0, 1 / 3])


@pytest.mark.parametrize("count", [40, 3000, 60_000])
@pytest.mark.parametrize("prepare", [np.array, eluder.ActionSet])
def test_every_search_finds_each_copy_of_the_best_row(count, prepare, rng):
    actions, copies = rng.uniform(-1, 1, (count, 6)), [1, count // 2, count - 1]
    actions[copies] = 1.5
    policy, rows = eluder.RandUCB(6, seed=0), rng.uniform(-1, 1, (500, 6))
    policy.update_batch(rows, rows.sum(axis=1))
    offer = prepare(actions)
    for _ in range(2):  # a catalogue is indexed only once it has been used a few times
        assert {policy.select(offer) for _ in range(60)} == set(copies)
