"""Contract 4: a seed fixes every decision, and only choosing advances the generator."""

import copy

import numpy as np
import pytest


def play(subject, between=lambda offer: None):
    rng, choices = np.random.default_rng(3), []
    offers = [subject.offer(rng) for _ in range(2)]
    for offer in offers * 500:
        between(offer)
        choices.append(subject.policy.select(offer))
        subject.learn(offer, choices[-1], subject.row(offer, choices[-1]).sum() + rng.normal())
    return choices


def test_a_seed_fixes_every_decision(make):
    assert play(make(seed=5)) == play(make(seed=5))


def test_other_seeds_differ_exactly_where_the_rule_is_random(make):
    is_random = make().rule.alpha is None
    assert (play(make(seed=5)) != play(make(seed=6))) == is_random
    assert (play(make(seed=None)) != play(make(seed=None))) == is_random


def test_reads_and_failures_do_not_advance_the_generator(make):
    subject = make()

    def meddle(offer):
        subject.policy.predict(offer)
        subject.policy.width(offer)
        with pytest.raises(ValueError, match="finite"):
            subject.policy.select(offer * np.nan)
        with pytest.raises(ValueError, match="finite"):
            subject.policy.select_batch(offer[None] * np.nan)

    assert play(subject, meddle) == play(make())


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_continues_identically_and_independently(subject, duplicate):
    twin = duplicate(subject.policy)
    first = play(subject)
    assert type(twin) is type(subject.policy)
    assert twin.count == 30
    subject.policy = twin
    assert play(subject) == first


@pytest.mark.parametrize("seed", [-1, 2**64, 0.5, "0"])
def test_a_bad_seed_is_refused(make, seed):
    with pytest.raises((ValueError, TypeError), match="seed must be"):
        make(seed=seed)
