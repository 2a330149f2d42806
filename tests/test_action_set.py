"""The pruned search against the plain scan. They share the exact routine, so they must be equal."""

import copy
import gc
import pickle

import eluder
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import unit
from subjects import ELLIPSOID, FORGETTERS, GLMS, MIXERS, RULES

every_rule = pytest.mark.parametrize(
    "rule", [*RULES, ELLIPSOID, *GLMS[:2], *FORGETTERS[:2]], ids=lambda rule: rule.name
)


def clustered(rng, rows):
    return rows[rng.integers(min(9, len(rows)), size=len(rows))] + 0.1 * rows


KINDS = {
    "sphere": lambda rng, rows: unit(rows),
    "clustered": clustered,
    "float32": lambda rng, rows: rows.astype(np.float32),
    "duplicates": lambda rng, rows: rows[rng.integers(len(rows) // 4 + 1, size=len(rows))],
    "near duplicates": lambda rng, rows: rows[0] + 1e-14 * rows,
    "wild norms": lambda rng, rows: rows * 10 ** rng.uniform(-8, 8, (len(rows), 1)),
    "wild columns": lambda rng, rows: rows * 10 ** rng.uniform(-5, 9, rows.shape[1]),
    "extreme": lambda rng, rows: rows * 10 ** rng.uniform(-200, 48, rows.shape[1]),
    "constant columns": lambda rng, rows: np.where(rng.random(rows.shape[1]) < 0.4, 1e6, rows),
    "sparse": lambda rng, rows: 1.0 * (rows > 1.5),
    "low rank": lambda rng, rows: (
        rows[:, :2] @ rng.standard_normal(rows[:, :2].shape[1:] + rows.shape[1:])
    ),
}
EVENTS = ["outlier", "outside", "batch", "switch", "top_k", "mask", "few", "hide the best"]


class Pair:
    """A policy that is offered ActionSets, and its twin that is offered their arrays."""

    def __init__(self, rule, arrays, rng):
        self.rule, self.rng, self.dim = rule, rng, arrays[0].shape[1]
        self.pruned, self.plain = (rule.make(self.dim, seed=1) for _ in range(2))
        self.offers = [(eluder.ActionSet(array), array) for array in arrays]
        self.theta = rng.standard_normal(self.dim) / (np.abs(arrays[0]).mean(axis=0) + 1e-9)
        self.theta /= np.sqrt(self.dim) * max(
            1, np.abs(arrays[1 % len(arrays)] @ self.theta).max() / 1e40
        )

    def both(self, method, rows, rewards):
        for policy in (self.pruned, self.plain):
            getattr(policy, method)(rows, self.rule.legal(rewards))

    def play(self, rounds, available=None):
        prepared, array = self.offers[0]
        for _ in range(rounds):
            row = self.pruned.select(prepared, available=available)
            assert row == self.plain.select(array, available=available)
            self.both("update", prepared[row], array[row] @ self.theta + 0.3 * self.rng.normal())

    def undergo(self, event):
        rng, (prepared, array) = self.rng, self.offers[0]
        count, some = len(array), array[rng.integers(len(array), size=400)]
        if event == "outlier":
            self.both("update", some[0], 1e3 * rng.normal())
        elif event == "outside":
            self.both("update", np.clip(5 * rng.normal(size=self.dim) * some[0], -1e50, 1e50), 1.0)
        elif event == "batch":
            self.both("update_batch", some, some @ self.theta)
        elif event == "switch":
            self.offers.reverse()
        elif event == "top_k":
            for k in rng.integers(1, min(count, 30) + 1, size=5):
                assert list(self.pruned.top_k(prepared, k)) == list(self.plain.top_k(array, k))
        else:
            mask = rng.random(count) < (0.01 if event == "few" else 0.5)
            if event == "hide the best":
                mask = self.plain.predict(array) <= np.median(self.plain.predict(array))
            mask[rng.integers(count)] = True
            self.play(5, mask)
            k, rows = min(mask.sum(), 4), np.flatnonzero(mask)
            best = self.pruned.top_k(prepared, k, available=rows)
            assert list(best) == list(self.plain.top_k(array, k, available=mask))


@every_rule
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(2003, 13), (5000, 3), (1500, 33), (700, 8), (67, 40), (99, 6), (2, 1)]),
    events=st.lists(st.sampled_from(EVENTS), min_size=4, max_size=10),
)
def test_the_pruned_search_equals_the_plain_scan(rule, kind, seed, shape, events):
    rng = np.random.default_rng(seed)
    pair = Pair(rule, [KINDS[kind](rng, rng.standard_normal(shape)) for _ in range(2)], rng)
    for event in events:
        pair.play(25)
        pair.undergo(event)
    pair.play(5)


@pytest.mark.parametrize("rule", MIXERS, ids=lambda rule: rule.name)
@pytest.mark.parametrize("kind", ["sphere", "duplicates", "sparse", "wild norms"])
@pytest.mark.parametrize("shape", [(3, 2), (19, 5), (150, 11)])
def test_mixes_are_the_same_on_an_action_set(rule, kind, shape, rng):
    pair = Pair(rule, [KINDS[kind](rng, rng.standard_normal(shape))], rng)
    pair.play(3000)
    assert np.array_equal(pair.pruned.theta, pair.plain.theta)


@every_rule
@pytest.mark.parametrize("kind", ["sphere", "clustered"])
def test_a_long_run_on_a_large_catalogue_stays_exact(rule, kind, rng):
    pair = Pair(rule, [KINDS[kind](rng, rng.standard_normal((40_000, 12)))], rng)
    for event in EVENTS:
        pair.play(300)
        pair.undergo(event)
    assert pair.pruned._cache_bytes > 40_000, "shortlists were drawn up, so pruning was at work"


@every_rule
def test_reads_and_fits_take_an_action_set(rule, rng):
    array, rewards = rng.standard_normal((300, 7)), rng.random(300)
    prepared, policies = eluder.ActionSet(array), [rule.make(7, seed=0) for _ in range(2)]
    policies[0].update_batch(prepared, rewards)
    policies[1].update_batch(array, rewards)
    for method in ("predict", "width", "scores"):
        assert np.array_equal(
            getattr(policies[0], method)(prepared), getattr(policies[1], method)(array)
        )


def test_it_is_an_immutable_copy(rng):
    array = rng.standard_normal((100, 3))
    prepared, original = eluder.ActionSet(array), array.copy()
    array[:] = 0
    assert (len(prepared), prepared.shape) == (100, (100, 3))
    row, whole = prepared[-1], np.asarray(prepared)
    for view in (row, whole, prepared.features):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    assert np.array(prepared, np.float32).flags.writeable
    del prepared
    gc.collect()
    assert np.array_equal(whole, original)
    assert np.array_equal(row, original[-1])


def test_it_can_be_pickled_and_copied_with_its_names(rng):
    prepared = eluder.ActionSet(pd.DataFrame(rng.random((9, 2)), columns=["a", "b"]))
    for twin in (
        pickle.loads(pickle.dumps(prepared)),
        copy.deepcopy(prepared),
        eluder.ActionSet(prepared),
    ):
        assert np.array_equal(twin, prepared)
        assert twin.columns == ("a", "b")


def test_columns_in_another_order_than_the_policys_are_refused(rng):
    frame, policy = pd.DataFrame(rng.random((9, 2)), columns=["a", "b"]), eluder.LinUCB(2)
    policy.update(frame.to_numpy()[0], 1.0)
    assert policy.select(eluder.ActionSet(frame)) == policy.select(frame)
    with pytest.raises(ValueError, match=r"frame\[list\(policy.columns\)\]"):
        policy.select(eluder.ActionSet(frame[["b", "a"]]))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ([[1.0, np.nan]], r"features\[0, 1\] must be finite"),
        (np.ones((0, 3)), "rows in features"),
        (np.ones((3, 0)), "number of features"),
        (np.ones((1, 4097)), "number of features"),
        (np.ones(3), "shape of features"),
        (np.broadcast_to(1.0, (10**9, 64)), r"2\*\*30 values"),
    ],
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(ValueError, match=message):
        eluder.ActionSet(features)


@pytest.mark.parametrize("count", [5, 5000])
def test_a_set_of_another_dimension_is_refused(count):
    with pytest.raises(ValueError, match="features in actions must be 3, got 2"):
        eluder.LinTS(3).select(eluder.ActionSet(np.ones((count, 2))))


@pytest.mark.parametrize("shape", [(100, 32), (50_000, 32), (20_000, 33)])
def test_memory_stays_within_its_stated_share(shape, rng):
    array = unit(rng.standard_normal(shape))
    pair = Pair(RULES[0], [array], rng)
    pair.play(500)
    prepared = pair.offers[0][0]
    assert array.nbytes <= prepared.nbytes <= 1.3 * array.nbytes
    assert pair.pruned._cache_bytes <= prepared.nbytes / 4


def test_a_policy_forgets_sets_that_are_gone(rng):
    policy, array = eluder.LinUCB(8), rng.standard_normal((5000, 8))
    policy.select(eluder.ActionSet(array))
    one = policy._cache_bytes
    for _ in range(20):
        policy.select(eluder.ActionSet(array))
    assert policy._cache_bytes == one


@pytest.mark.parametrize("rounds", [0, 3000])
@pytest.mark.parametrize("share", [1, 0.5, 0.02, 0.0004])
def test_propensities_are_those_of_the_plain_array(rounds, share, rng):
    array, policy = unit(rng.standard_normal((9000, 12))), eluder.LinTS(12, seed=0)
    policy.update_batch(array[:rounds], array[:rounds, 0] + rng.standard_normal(rounds))
    prepared, mask = eluder.ActionSet(array), np.arange(9000) < 9000 * share
    for samples in (1, 300):
        both = [policy.probabilities(a, available=mask, samples=samples) for a in (prepared, array)]
        assert np.array_equal(*both)
