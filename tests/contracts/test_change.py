"""Merging shards and adding features give the policy that saw everything from the start."""

import copy

import numpy as np
import pandas as pd
import pytest
from subjects import refit


def assert_alike(subject, other):
    (count, _, values), (expected_count, _, expected) = subject.behaviour(), other.behaviour()
    assert count == expected_count
    for value, near in zip(values, expected, strict=True):
        np.testing.assert_allclose(value, near, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    "sizes", [(0, 40, 300, 2), (0, 0, 2, 90), (25, 7, 0, 200), (2, 1, 1, 1), (2, 9, 9, 9)]
)
def test_merged_shards_equal_one_policy_trained_on_everything(make_any, sizes, rng):
    merged, whole = make_any(), make_any()
    common, *batches = [whole.batch(rng, rows) for rows in sizes]
    merged.policy.update_batch(*common)
    base = copy.copy(merged.policy) if sizes[0] else None
    shards = [merged.policy, *(copy.copy(merged.policy) for _ in batches[1:])]
    for shard, batch in zip(shards, batches, strict=True):
        shard.update_batch(*batch)
    is_low_rank = whole.rule.name == "EllipsoidUCB" and any(0 < s.count < 5 for s in shards)
    if is_low_rank:
        with pytest.raises(ValueError, match="EllipsoidUCB cannot be merged exactly until"):
            [merged.policy.merge(shard, base=base) for shard in shards[1:]]
        return
    if not whole.rule.merges or whole.rule.name == "ThreePhase":
        before = merged.behaviour()
        with pytest.raises((TypeError, ValueError), match=r"^(GLMUCB|discount|ThreePhase) .*merge"):
            merged.policy.merge(shards[1], base=base)
        assert merged.behaviour() == before
        return
    for shard in shards[1:]:
        merged.policy.merge(shard, base=base)
    for batch in (common, *batches):
        whole.policy.update_batch(*batch)
    refit(whole)
    assert_alike(merged, whole)


def test_a_base_that_knows_more_is_refused(make_any):
    subject, base = make_any().trained(20), make_any().trained(50)
    before = subject.behaviour()
    with pytest.raises((TypeError, ValueError), match=r"^base must be|merge"):
        subject.policy.merge(make_any().trained(60).policy, base=base.policy)
    with pytest.raises(TypeError, match=r"^other must be"):
        subject.policy.merge("another")
    assert subject.behaviour() == before


@pytest.mark.parametrize(("dim", "more", "rows"), [(5, 1, 2), (6, 13, 40), (1, 8, 0)])
def test_added_features_are_as_if_they_had_been_zero(make, dim, more, rows, rng):
    grown, whole = make(dim=dim), make(dim=dim + more)
    *keys, features, rewards = grown.batch(rng, rows)
    grown.policy.update_batch(*keys, features, rewards)
    grown.policy.probabilities(grown.offer(rng))
    grown.policy.add_features(more)
    grown.dim += more
    whole.policy.update_batch(*keys, np.pad(features, [(0, 0), (0, more)]), rewards)
    later, offer = whole.batch(rng, 50), whole.offer(rng)
    for subject in (grown, whole):
        subject.policy.update_batch(*later)
    assert grown.policy.dim == dim + more
    if grown.rule.discount == 1:
        assert_alike(grown, whole)
    else:  # each coordinate's ridge is topped up at other times
        np.testing.assert_allclose(grown.policy.width(offer), whole.policy.width(offer), rtol=0.05)


def test_added_features_take_their_names_from_the_next_frame(make, rng):
    named, plain = make(dim=2), make(dim=5)
    *keys, rows, rewards = plain.batch(rng, 30)
    frame = pd.DataFrame(rows, columns=[*"abcde"])
    named.policy.update_batch(*keys, frame[["a", "b"]], 0 * rewards, weights=0 * rewards)
    named.policy.add_features(["c"])
    named.policy.add_features(2)
    with pytest.raises(ValueError, match=r'and 2 more .*: missing \["c"\]'):
        named.policy.predict(frame[[*"abde"]])
    named.policy.update_batch(*keys, frame[[*"dcbea"]], rewards)
    plain.policy.update_batch(*keys, rows, rewards)
    assert named.policy.columns == tuple("abcde")
    np.testing.assert_allclose(named.policy.predict(frame[[*"edcba"]]), plain.policy.predict(rows))


@pytest.mark.parametrize("n", [-1, 4092, 2**64 - 1, 1.5, "a", ["a", "a"], [1], range(10**9)])
def test_a_bad_number_of_features_is_refused(subject, n):
    before = subject.behaviour()
    with pytest.raises((TypeError, ValueError), match=r"n must be"):
        subject.policy.add_features(n)
    assert subject.behaviour() == before
