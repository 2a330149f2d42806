"""Contracts 1 to 4 in the form that they take for policies that see no features."""

import copy
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from subjects import INDEX_RULES

COUNT = 6


@pytest.fixture(params=INDEX_RULES)
def make(request):
    return lambda seed=0: INDEX_RULES[request.param](COUNT, seed=seed)


def play(policy, rounds=80, available=None):
    rng, actions = np.random.default_rng(0), []
    for _ in range(rounds):
        actions.append(policy.select(available=available))
        policy.update(actions[-1], rng.random() < (1 + actions[-1]) / (COUNT + 1))
    return actions


def behaviour(policy):
    return policy.count, policy.predict().tolist(), play(copy.deepcopy(policy))


def test_only_available_actions_are_played(make):
    mask = np.arange(COUNT) % 2 == 1
    plays = [play(make(), available=form) for form in (mask, mask.tolist(), [5, 1, 3], {1, 3, 5})]
    assert set(plays[0]) <= {1, 3, 5}
    assert all(other == plays[0] for other in plays)


def test_a_seed_fixes_every_decision_and_a_copy_continues_identically(make):
    policy = make(seed=3)
    assert play(policy) == play(make(seed=3))
    assert play(copy.deepcopy(policy)) == play(policy)
    assert policy.count == 160


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, pd.Series, pl.Series, lambda a: a.astype(np.uint8)]
)
def test_a_batch_in_any_form_equals_its_rows_in_order(make, form, rng):
    actions, rewards = rng.integers(COUNT, size=200), rng.integers(2, size=200)
    batched, streamed = make(), make()
    batched.update_batch(form(actions), form(rewards))
    for action, reward in zip(actions, rewards, strict=True):
        streamed.update(action, reward)
    assert behaviour(batched) == behaviour(streamed)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("update", (COUNT, 1.0), "action must be from 0 to 5, got 6"),
        ("update", (-1, 1.0), "action must be"),
        ("update", (1.0, 1.0), "action must be an integer"),
        ("update", (0, np.nan), "reward must be finite"),
        ("update", (0, "1"), "reward must be a real number"),
        ("update_batch", ([0, 1, 9], [1, 1, 1]), "actions[2] must be from 0 to 5, got 9"),
        ("update_batch", ([0, 1], [1, np.inf]), "rewards[1] must be finite"),
        ("update_batch", ([0, 1], [1]), "length of rewards must be 2"),
        ("update_batch", ([0.5], [1]), "actions must hold integers"),
        ("select", [], "available must leave something"),
        ("select", [0, 0], "available must be distinct"),
        ("select", [True], "shape of available must be (6,)"),
        ("select", [6], "available[0] must be"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(make, method, arguments, message):
    policy = make()
    play(policy, 7)
    before, keywords = behaviour(policy), {}
    if method == "select":
        arguments, keywords = (), {"available": arguments}
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        getattr(policy, method)(*arguments, **keywords)
    assert behaviour(policy) == before
