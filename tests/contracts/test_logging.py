"""`decide` plays a choice with the chance that it reports, and `probabilities` gives all."""

import copy

import numpy as np
import pytest


@pytest.mark.parametrize("explore", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("rounds", [0, 60])
def test_probabilities_are_those_of_the_next_decision(make_any, explore, rounds, rng):
    subject = make_any().trained(rounds)
    for share in (1.0, 0.5, 0.5, 0.0):
        shown, mask = subject.shown(subject.offer(rng)), rng.random(12) < share
        mask[7], before = True, subject.behaviour()
        chances = subject.policy.probabilities(*shown, available=mask, explore=explore)
        assert subject.behaviour() == before
        assert chances.sum() == pytest.approx(1, abs=1e-12)
        assert not chances[~mask].any()
        assert chances[mask].min() >= explore / mask.sum()
        choice, probability = subject.policy.decide(*shown, available=mask, explore=explore)
        assert probability == chances[subject.choices.index(choice)] > 0


@pytest.mark.parametrize(("count", "rounds"), [(5, 9), (5, 70), (150, 200)])
def test_select_plays_by_those_probabilities(make_any, count, rounds, rng):
    subject, draws = make_any(count=count).trained(rounds), 4000
    shown = subject.shown(subject.offer(rng))
    chances = subject.policy.probabilities(*shown, samples=draws)
    played = [subject.choices.index(subject.policy.select(*shown)) for _ in range(draws)]
    shares = np.bincount(played, minlength=count) / draws
    pooled = (shares + chances) / 2
    assert (abs(shares - chances) <= 5 * np.sqrt(2 * pooled * (1 - pooled) / draws) + 1e-12).all()


def test_inverse_propensities_are_unbiased_even_with_three_samples(make_any, rng):
    subject, draws = make_any(count=5).trained(9), 6000
    shown, weights = subject.shown(subject.offer(rng)), np.zeros((draws, 5))
    for row in weights:
        choice, probability = subject.policy.decide(*shown, explore=0.2, samples=3)
        row[subject.choices.index(choice)] = 1 / probability
    assert (abs(weights.mean(axis=0) - 1) < 4.5 * weights.std(axis=0) / np.sqrt(draws)).all()


def test_a_deterministic_rule_decides_as_it_selects(make, rng):
    subject = make().trained()
    offer, twin = subject.offer(rng), copy.copy(subject.policy)
    decision = subject.policy.decide(offer)
    assert decision._fields == ("choice", "probability")
    if subject.rule.alpha:
        assert decision == (twin.select(offer), 1.0)


@pytest.mark.parametrize(
    ("name", "value"),
    [("explore", -0.1), ("explore", 1.1), ("explore", np.nan), ("explore", "1")]
    + [("samples", value) for value in (0, 10**7, 1.5)],
)
def test_bad_settings_are_refused(make_any, name, value, rng):
    subject = make_any()
    before, shown = subject.behaviour(), subject.shown(subject.offer(rng))
    for method in (subject.policy.decide, subject.policy.probabilities):
        with pytest.raises((ValueError, TypeError), match=f"^{name} must be"):
            method(*shown, **{name: value})
    assert subject.behaviour() == before
