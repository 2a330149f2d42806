"""Copies of a policy: each draws afresh unless seeded, and a merge counts each row once."""

import copy
import os
import pickle
from itertools import product

import eluder
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from subjects import EVERYONE

MERGING = [name for name, make in EVERYONE.items() if make().rule.merges and name != "ThreePhase"]


def draws(subject, policy):
    shown = subject.shown(subject.offer(np.random.default_rng(0)))
    return [policy.decide(*shown, explore=1.0, samples=1).choice for _ in range(30)]


def test_copies_of_an_unseeded_policy_draw_afresh(make_any, duplicate):
    subject = make_any(seed=None).trained()
    policies = [duplicate(subject.policy), duplicate(subject.policy), subject.policy]
    policies += [duplicate(policies[0])]
    assert len({tuple(draws(subject, policy)) for policy in policies}) == 4


def test_reseeding_decides_whether_copies_repeat(make_any, duplicate):
    for first, second in [(None, 3), (3, None)]:
        subject = make_any(seed=first)
        subject.policy.reseed(second)
        twin = duplicate(subject.policy)
        assert (draws(subject, twin) == draws(subject, subject.policy)) == (second is not None)


def test_a_policy_loaded_for_each_request_plays_as_it_logs(tmp_path):
    eluder.PerArm(eluder.LinGreedy(1, epsilon=1), range(4)).save(tmp_path / "policy")
    decisions = [eluder.load(tmp_path / "policy").decide([1.0]) for _ in range(2000)]
    assert {decision.probability for decision in decisions} == {0.25}
    # Seven standard deviations.
    assert np.abs(np.bincount([decision.choice for decision in decisions]) - 500).max() < 136


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_is_a_copy_like_any_other(python):
    printed = python("""
        import os, pickle, eluder
        def make(seed):
            shared = eluder.LinTS(1, seed=seed)
            return [shared, eluder.PerArm(shared, range(9)), eluder.BetaTS(9, seed=seed)]
        def draws(policies):
            shown = [([[1.0]] * 9,), ([1.0],), ()]
            return [[p.decide(*s, explore=1).choice for _ in range(30)]
                    for p, s in zip(policies, shown)]
        unseeded, seeded, (read, write) = make(None), make(0), os.pipe()
        seeded[2].update(0, 1)
        base, child = pickle.dumps(seeded[2]), os.fork()
        results = draws(unseeded), draws(seeded), seeded[2]
        seeded[2].update(1, 1)
        if child == 0:
            os.write(write, pickle.dumps(results))
            os._exit(0)
        theirs = pickle.loads(os.read(read, 1 << 16))
        seeded[2].merge(theirs[2], base=pickle.loads(base))
        repeated = [a == b for a, b in zip(results[0], theirs[0])]
        print(repeated, results[1] == theirs[1], seeded[2].count)
    """)
    assert printed == "[False, False, False] True 3"


@pytest.mark.parametrize("name", MERGING)
def test_a_merge_that_would_miscount_is_refused(name, duplicate, rng):
    subject = EVERYONE[name]().trained(30)
    model, base, stranger = subject.policy, duplicate(subject.policy), EVERYONE[name]().trained(30)
    shards = [duplicate(model) for _ in range(2)]
    for shard in shards:
        shard.update_batch(*subject.batch(rng, 20))

    def refused(message, other, **base):
        before = subject.behaviour()
        with pytest.raises(ValueError, match=message):
            model.merge(duplicate(other), **base)
        assert subject.behaviour() == before

    refused("^base must be given, as this policy and other share 30 rows", shards[0])
    refused(
        "^base must be a state that both policies started from", shards[0], base=stranger.policy
    )
    refused("^other must have rows that this policy lacks", model)
    with pytest.raises(ValueError, match=r"^other must have rows that this policy lacks"):
        model.merge(model)
    model.merge(duplicate(shards[0]), base=base)
    subject.policy = model = duplicate(model)
    refused("merged already", shards[0], base=base)
    shards[0].update_batch(*subject.batch(rng, 5))
    refused("^base must be the last state .* share 20 rows more", shards[0], base=base)
    model.merge(shards[1], base=base)
    model.merge(stranger.policy)
    assert model.count == 100


def test_workers_that_see_equal_rows_both_count():
    base = eluder.UCB(2, seed=0)
    base.update(0, 1)
    first, second = copy.copy(base), copy.copy(base)
    for worker in (first, second):
        worker.update(1, 1)
    first.merge(second, base=base)
    assert first.count == 3


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("lccm"), *[st.integers(0, 99)] * 2), max_size=16))
def test_a_merge_succeeds_exactly_if_the_base_holds_the_shared_rows(steps):
    """Row i is the only play of action i, so a policy's means show which rows it holds."""
    policies, rows = [eluder.UCB(16)], [frozenset()]
    for row, (step, a, b) in enumerate(steps):
        a, b = a % len(rows), b % len(rows)
        if step == "c":
            policies.append(pickle.loads(pickle.dumps(policies[a])))
            rows.append(rows[a])
            a = len(rows) - 1
        if step != "m":
            policies[a].update(row, 1)
            rows[a] |= {row}
        elif rows[a] & rows[b] in [*rows, frozenset()]:
            shared = rows[a] & rows[b]
            policies[a].merge(policies[b], base=policies[rows.index(shared)] if shared else None)
            rows[a] |= rows[b]
    last = range(len(rows))[-4:]
    for a, b, base in product(last, last, [None, *last]):
        merged, known = copy.copy(policies[a]), set() if base is None else rows[base]
        keywords = {"base": None if base is None else policies[base]}
        if known != rows[a] & rows[b]:
            with pytest.raises(ValueError, match=r"^(base|other) must"):
                merged.merge(policies[b], **keywords)
            continue
        merged.merge(policies[b], **keywords)
        assert set(np.flatnonzero(merged.predict())) == rows[a] | rows[b]
        assert merged.count == len(rows[a] | rows[b])


class Slotted(eluder.LinTS):
    __slots__ = ("notes",)


@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_copy_keeps_the_slots_of_a_subclass(way):
    policy = Slotted(2)
    policy.notes, policy.name = [1], "mine"
    twin = way(policy)
    assert (twin.notes, twin.name) == ([1], "mine")
    assert (twin.notes is policy.notes) == (way is copy.copy)
