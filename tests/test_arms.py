"""Arms that come and go, and shards that have different ones."""

import copy

import eluder
import numpy as np
import pandas as pd
import polars as pl
import pytest


def bandit(arms, **settings):
    return eluder.PerArm(eluder.LinTS(2, **settings), arms, seed=0)


def teach(policy, arm, level, seed=0):
    rng = np.random.default_rng(seed)
    policy.update_batch([arm] * 30, rng.standard_normal((30, 2)), level + rng.standard_normal(30))
    return policy


@pytest.mark.parametrize("template", [eluder.LinUCB, eluder.GLMUCB])
def test_a_new_arm_starts_at_the_prior_or_as_an_independent_copy(template):
    policy, context = eluder.PerArm(template(1), ["a", "unused"]), [1.0]
    policy.update_batch(["a"] * 9, [context] * 9, [1] * 9)
    policy.add_arm("new")
    policy.add_arm("copy", like="a")
    for read in (policy.predict, policy.width):
        assert list(read(context)[2:]) == list(read(context)[1::-1])
    width = policy.width(context)[0]
    policy.update("copy", context, 1)
    assert policy.width(context)[3] < policy.width(context)[0] == width
    policy.remove_arm("a")
    assert (policy.arms, policy.count) == (["unused", "new", "copy"], 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda policy: policy.add_arm("a"), "arm must be new, got 'a'"),
        (lambda policy: policy.add_arm([]), "arm must be hashable"),
        (lambda policy: policy.add_arm(np.nan), "arm must be equal to itself"),
        (lambda policy: policy.add_arm("b", like="c"), "like must be one of the arms"),
        (lambda policy: policy.remove_arm("b"), "arm must be one of the arms"),
        (lambda policy: policy.remove_arm("a"), "arm must not be the only one left"),
    ],
)
def test_a_bad_change_is_refused(call, message):
    policy = bandit(["a"])
    with pytest.raises((TypeError, ValueError), match=message):
        call(policy)
    assert policy.arms == ["a"]
    assert policy.predict([1, 1]).shape == (1,)


def test_tuples_that_are_arms_are_not_taken_for_lists_of_arms():
    policy = eluder.PerArm(eluder.LinUCB(1), [0, 1, (0, 1), (1, 2)])
    assert policy.select_batch([[1], [1]], available=[(1, 2), (0, 1)]) == [(0, 1), (0, 1)]
    assert policy.select_batch([[1], [1]], available=[[(1, 2)], [1]]) == [(1, 2), 1]


def test_probabilities_for_many_contexts_are_those_for_each(rng):
    policy, contexts = teach(teach(bandit([*"abc"]), "a", 0), "b", 1), rng.standard_normal((20, 2))
    many = policy.probabilities(contexts, available=[["a", "c"], [*"abc"]] * 10, samples=20_000)
    for row, context in enumerate(contexts):
        one = policy.probabilities(context, available=[*"acb"][: 2 + row % 2], samples=20_000)
        np.testing.assert_allclose(many[row], one, atol=5 * np.sqrt(0.5 / 20_000))


def test_shards_are_matched_by_label_whatever_their_rewards_start_at():
    merged, other = teach(bandit([*"ab"]), "a", 1e6), teach(bandit([*"ca"]), "c", 1e6 - 40, 1)
    merged.merge(teach(other, "a", 1e6 + 9, 2))
    whole = teach(teach(teach(bandit([*"abc"]), "a", 1e6), "c", 1e6 - 40, 1), "a", 1e6 + 9, 2)
    assert merged.arms == [*"abc"]
    np.testing.assert_allclose(merged.sample(3), whole.sample(3), rtol=0, atol=1e-8)


def test_an_arm_removed_since_the_base_stays_removed():
    base = teach(bandit([*"ab"]), "a", 1)
    merged, other = copy.copy(base), teach(copy.copy(base), "a", 2)
    merged.remove_arm("a")
    other.add_arm("c", like="a")
    merged.merge(other, base=base)
    assert merged.arms == ["b", "c"]
    assert merged.width([1, 1])[1] == other.width([1, 1])[2]


def test_an_arm_whose_data_would_be_miscounted_is_refused_by_name():
    base = teach(bandit([*"ab"]), "a", 1)
    first, second, third = (copy.copy(base) for _ in range(3))
    for shard in (first, second):
        shard.add_arm("c", like="a")
    with pytest.raises(ValueError, match="the arm 'c' was copied"):
        first.merge(second, base=base)
    third.remove_arm("a")
    third.add_arm("a")
    teach(teach(third, "a", 1, 1), "a", 1, 2)
    with pytest.raises(ValueError, match=r"the arm 'a' .* has started afresh"):
        first.merge(third, base=base)


def named(columns):
    policy = bandit(["a"])
    policy.update("a", pd.Series(1.0, [*columns]), 1)
    return policy


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (bandit(["a"], ridge=2), "the ridge of other must be 1.0, got 2.0"),
        (bandit(["a"], prior_mean=[1, 1]), "the prior_mean of other must be None"),
        (eluder.PerArm(eluder.LinTS(3), ["a"]), "the dim of other must be 2, got 3"),
        (eluder.PerArm(eluder.LinUCB(2), ["a"]), "other must be a LinTS, got a LinUCB"),
        (eluder.PerArm(eluder.LinTS(2), ["a"], intercept=False), "the intercept of other"),
        (eluder.LinTS(2), "other must be a PerArm"),
        (named("yx"), "the columns of other must be this policy's, in order"),
    ],
)
def test_a_different_policy_is_refused_by_what_differs(other, message):
    with pytest.raises((TypeError, ValueError), match=message):
        named("xy").merge(other)


def test_a_refusal_from_a_merge_on_several_threads_names_the_arm():
    base = eluder.PerArm(eluder.LinUCB(20), range(150))
    base.update_batch(range(150), np.ones((150, 20)), np.ones(150))
    merged, other = copy.copy(base), copy.copy(base)
    other.update_batch(range(150), np.ones((150, 20)), np.ones(150))
    for shard in (merged, other):
        shard.add_arm("new", like=0)
    for _ in range(50):
        with pytest.raises(ValueError, match="the arm 'new' was copied"):
            merged.merge(other, base=base)


def test_a_worker_can_send_what_it_has_learnt_again_and_again():
    server = teach(bandit(["a"]), "a", 1)
    worker, sent = copy.copy(server), copy.copy(server)
    server.add_arm("c")
    teach(server, "c", 0)
    worker.add_arm("c", like="a")
    for seed in (1, 2):
        server.merge(teach(worker, "c", 2, seed), base=sent)
        sent = copy.copy(worker)
    whole = teach(teach(teach(teach(bandit(["c"]), "c", 1), "c", 0), "c", 2, 1), "c", 2, 2)
    assert server.width([1, 2])[1] == pytest.approx(whole.width([1, 2])[0])


@pytest.mark.parametrize(
    "form", [list, tuple, pd.Series, pl.Series, lambda row: np.repeat(row, 2)[::2]]
)
def test_a_mask_for_each_row_is_never_taken_for_the_arms_0_and_1(form):
    policy, masks = eluder.PerArm(eluder.LinUCB(1), [0, 1]), [[False, True], [True, False]]
    assert policy.select_batch([[1], [1]], available=[*map(form, masks)]) == [1, 0]


def test_named_tuples_are_matched_by_name():
    policy, frame = named("xy"), pd.DataFrame({"y": [5.0, 1.0], "x": [0.0, 2.0]})
    policy.update("a", [1, 0], 9)
    rows = [*frame.itertuples(index=False)]
    assert policy.predict(rows[0]) == policy.predict([0, 5])
    assert np.array_equal(policy.predict(rows), policy.predict(frame))
