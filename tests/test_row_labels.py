"""A pandas series goes with the rows that have its labels."""

import pickle

import eluder
import numpy as np
import pandas as pd
import pytest

FEATURES = [[3.0], [2.0], [1.0]]


@pytest.fixture
def policy():
    policy = eluder.LinUCB(1)
    policy.update([1.0], 1.0)
    return policy


def prepared(frame):
    return pickle.loads(pickle.dumps(eluder.ActionSet(frame)))


@pytest.mark.parametrize("form", [lambda frame: frame, prepared])
@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2], [2, 0, 1], [10, 20, 30]])
@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_a_mask_is_matched_to_a_frame_by_label(policy, form, labels, dtype):
    items = form(pd.DataFrame(FEATURES, labels, ["x"]))
    in_stock = pd.Series([False, False, True], labels, dtype).iloc[::-1]
    assert policy.select(items, available=in_stock) == 2
    assert policy.decide(items, available=in_stock, explore=1) == (2, 1)
    assert policy.top_k(items, 1, available=in_stock).tolist() == [2]
    assert policy.probabilities(items, available=in_stock).tolist() == [0, 0, 1]


def test_a_mask_may_cover_more_than_is_on_offer_but_not_less(policy):
    items = pd.DataFrame(FEATURES, [*"abc"], ["x"])
    in_stock = pd.Series({"z": True, "c": True, "b": True, "a": False})
    assert policy.select(items, available=in_stock) == 1
    sets = [items, items.iloc[::-1]]
    assert policy.select_batch(sets, available=in_stock).tolist() == [1, 1]
    assert policy.select_batch(sets, available=[in_stock, ~in_stock]).tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"each row label of actions once, .* for \['b'\]"):
        policy.select(items, available=in_stock.drop("b"))


def test_a_mask_goes_by_position_where_either_side_has_no_labels(policy):
    named, mask = pd.DataFrame(FEATURES, [*"abc"], ["x"]), [False, True, False]
    assert policy.select(named, available=pd.Series(mask)) == 1
    assert policy.select(named.reset_index(drop=True), available=pd.Series(mask, [*"xyz"])) == 1
    assert policy.select(FEATURES, available=pd.Series(mask, [1, 2, 0])) == 1


def test_numbered_actions_and_arms_are_labels_too():
    assert eluder.UCB(3).select(available=pd.Series([True, False, False], [2, 0, 1])) == 2
    bandit = eluder.PerArm(eluder.LinUCB(1), [3, 1, 2])
    assert bandit.select([1], available=pd.Series([True, False, False], range(1, 4))) == 1


def test_the_columns_of_a_batch_are_matched_by_label():
    log = pd.DataFrame({"x": [1.0, 2, 4], "arm": [0, 1, 1], "y": [1, 0, 0.5], "w": [3, 1, 2]})
    log.index = [*"abc"]

    def fits(other):
        shared, numbered = eluder.LinUCB(1), eluder.UCB(2)
        bandit = eluder.PerArm(shared, [0, 1])
        shared.update_batch(log[["x"]], other.y, weights=other.w)
        bandit.update_batch(other.arm, log[["x"]], other.y, weights=other.w)
        numbered.update_batch(log.arm, other.y)
        return np.concatenate([shared.theta, bandit.theta.ravel(), numbered.predict()]).tolist()

    assert fits(log.iloc[::-1]) == fits(log) == fits(log.reset_index())
    log = log.reset_index()
    with pytest.raises(ValueError, match=r"^rewards must be in the order of the other columns"):
        fits(log.iloc[::-1])
