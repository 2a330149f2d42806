"""Contract 2: bad input gets an error that says where it is, and changes nothing."""

import contextlib
import pickle
import re

import numpy as np
import pytest

BAD_VALUES = [np.nan, np.inf, -np.inf, 1e51, -1e200]


@contextlib.contextmanager
def refused(subject, message, error=ValueError):
    before = subject.behaviour()
    with pytest.raises(error, match=message):
        yield
    assert subject.behaviour() == before


def naming(name, place, value):
    shown = "NaN" if np.isnan(value) else f"{value:.0e}".replace("+", "")
    return re.escape(f"{name}{list(place)} must be finite") + f".*got {shown}"


@pytest.mark.parametrize("bad", BAD_VALUES)
@pytest.mark.parametrize(("count", "dim"), [(3, 2), (700, 19)])
def test_a_bad_feature_is_named_by_every_read(make, count, dim, bad, rng):
    subject = make(count=count, dim=dim).trained(3 * dim)
    policy, offer = subject.policy, subject.offer(rng)
    policy.select(offer)
    place = (count - 2, dim - 1)[-offer.ndim :]
    offer[place] = bad
    calls = [policy.select, policy.predict, policy.width, policy.decide, policy.probabilities]
    calls += [policy.scores, lambda offer: policy.top_k(offer, 2)] if subject.rule.ranks else []
    calls += [lambda offer: policy.select(offer, available=subject.choices[:1])]
    for call in calls:
        with refused(subject, naming(subject.offer_name, place, bad)):
            call(offer)
    offers = np.array([subject.offer(rng), offer])
    with refused(
        subject, naming("action_sets" if offer.ndim == 2 else "contexts", (1, *place), bad)
    ):
        policy.select_batch(offers)


@pytest.mark.parametrize("bad", BAD_VALUES)
def test_a_bad_observation_is_not_learnt(subject, bad, rng):
    key, row = subject.key(subject.choices[0]), rng.standard_normal(subject.dim)
    with refused(subject, "reward must be finite"):
        subject.policy.update(*key, row, bad)
    with refused(subject, "weight must be from 0"):
        subject.policy.update(*key, row, 1.0, weight=bad)
    row[3] = bad
    with refused(subject, naming(subject.row_name, [3], bad)):
        subject.policy.update(*key, row, 1.0, weight=0.0)


@pytest.mark.parametrize("rows", [4, 5000])
def test_one_bad_row_spoils_a_whole_batch(subject, rows, rng):
    keys, last = subject.keys(rows), rows - 1
    features, good = rng.standard_normal((rows, subject.dim)), np.ones(rows)
    bad = np.append(good[1:], np.nan)
    with refused(subject, naming("rewards", [last], np.nan)):
        subject.policy.update_batch(*keys, features, bad)
    with refused(subject, re.escape("weights[0] must be from 0 to 1e30, got -1")):
        subject.policy.update_batch(*keys, features, good, weights=-good)
    with refused(subject, f"the length of rewards must be {rows}, got {last}"):
        subject.policy.update_batch(*keys, features, good[1:])
    with refused(subject, f"the length of weights must be {rows}, got {last}"):
        subject.policy.update_batch(*keys, features, good, weights=good[1:])
    features[last, 2] = np.inf
    with refused(subject, naming(subject.rows_name, [last, 2], np.inf)):
        subject.policy.update_batch(*keys, features, good)


def test_a_wrong_shape_is_refused(subject, rng):
    offer, name, key = subject.offer(rng), subject.offer_name, subject.key(subject.choices[0])
    for method in ["select", "predict", "width", "decide", "probabilities"] + [
        "scores"
    ] * subject.rule.ranks:
        with refused(subject, f"the number of features in {name} must be 5, got 4"):
            getattr(subject.policy, method)(offer[..., :4])
        with refused(subject, f"the shape of {name} must be"):
            getattr(subject.policy, method)(offer[None, None])
    with refused(
        subject, re.escape(f"shape of {subject.row_name} must be (features,), got (1, 5)")
    ):
        subject.policy.update(*key, np.ones((1, 5)), 1.0)
    with refused(subject, "must be 5, got 6"):
        subject.policy.update(*key, np.ones(6), 1.0)
    with refused(subject, f"{name} must be rectangular"):
        subject.policy.select([[1.0, 2.0], [3.0]])
    with refused(subject, f"the number of (rows|features) in {name} must be"):
        subject.policy.select(offer[:0])


@pytest.mark.parametrize("item", ["1.0", None, 1j, np.datetime64("2020-01-01"), [1.0], 10**400])
def test_what_is_no_number_is_refused(subject, item, rng):
    offer = subject.offer(rng).astype(object)
    offer[(1,) * offer.ndim] = item
    with refused(subject, rf"{subject.offer_name}\[1.*must be", (TypeError, ValueError)):
        subject.policy.select(offer)
    with refused(subject, "reward must be", (TypeError, ValueError)):
        subject.policy.update(*subject.key(subject.choices[0]), np.ones(5), item)


def test_arrays_that_hold_no_real_numbers_are_refused(subject, rng):
    offer = subject.offer(rng)
    for value in (offer.astype(complex), offer.astype(str), offer.astype("M8[ns]"), None, {}, "ab"):
        with refused(subject, f"{subject.offer_name}.* must be", TypeError):
            subject.policy.select(value)
    with refused(subject, "masked"):
        subject.policy.select(np.ma.masked_greater(offer, offer.min()))


def test_bad_availability_is_refused(subject, rng):
    offer, first = subject.offer(rng), subject.choices[0]
    cases = [
        ([], "available must leave something"),
        (np.zeros(12, bool), "available must leave something"),
        (np.ones(11, bool), r"the shape of available must be \(12,\), got \(11,\)"),
        ([first, first], f"available must be distinct, got '?{first}'? twice"),
        ([first, 12], r"available\[1\] must be .*, got 12"),
        ([-1], r"available\[0\] must be .*, got -1"),
        ([0.5], "available"),
    ]
    for available, message in cases:
        with refused(subject, message, (ValueError, TypeError)):
            subject.policy.select(offer, available=available)
    masks = np.arange(3)[:, None] != np.ones(12)
    with refused(subject, r"true entries in available\[1\] must be at least 1, got 0"):
        subject.policy.select_batch(np.array([offer] * 3), available=masks)


@pytest.mark.parametrize("k", [0, -1, 13, 2**70, 1.0, True, "2"])
def test_a_bad_k_is_refused(make_ranker, k, rng):
    subject = make_ranker()
    offer = subject.offer(rng)
    with refused(subject, "k must be", (ValueError, TypeError)):
        subject.policy.top_k(offer, k)
    with refused(subject, "k must be", (ValueError, TypeError)):
        subject.policy.top_k_batch(offer[None], k)


def test_an_absurd_size_is_refused_before_it_is_allocated(subject, rng):
    offer = subject.offer(rng)
    with refused(subject, r"at most 2\*\*30 values"):
        subject.policy.select_batch(np.broadcast_to(offer, (10**12, *offer.shape)))
    with refused(subject, r"at most 2\*\*30 values"):
        subject.policy.select_batch([[[0.0] * 10**4] * 10**4] * 10**4)
    with refused(
        subject, r"at most 2\*\*30 values|draws no theta|mixes two", (ValueError, TypeError)
    ):
        subject.policy.sample(10**15)


def test_the_most_extreme_legal_input_stays_finite(make, rng):
    subject = make(dim=9)
    for _ in range(300):
        offer = np.clip(subject.offer(rng) * 10.0 ** rng.integers(-60, 60, 9), -1e50, 1e50)
        choice = subject.policy.select(offer)
        arguments = (
            *subject.key(choice),
            subject.row(offer, choice),
            subject.rule.legal(rng.choice([-1e50, 1e-50, 1.0])),
        )
        subject.policy.update(*arguments, weight=rng.choice([1e-320, 1.0, 1e30]))
        assert np.isfinite(subject.policy.theta).all()
        assert not np.isnan(subject.preferences(subject.policy, offer)).any()
        assert subject.policy.probabilities(offer, samples=5).sum() == pytest.approx(1)
        subject.policy = pickle.loads(pickle.dumps(subject.policy))
