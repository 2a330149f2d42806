"""Contract 3: any ordinary array gives the answer of its float64 copy."""

import copy
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

NAMES = list("abcde")


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": lambda array: tuple(array.tolist()),
    "bool": lambda array: array > 0,
    "int8": lambda array: np.round(array).astype(np.int8),
    "int list": lambda array: np.round(array).astype(int).tolist(),
    "float16": lambda array: array.astype(np.float16),
    "float32": lambda array: array.astype(np.float32),
    "big-endian": lambda array: array.astype(">f8"),
    "object": lambda array: array.astype(object),
    "Fortran": np.asfortranarray,
    "strided": strided,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "unmasked": np.ma.array,
    "pandas": lambda array: pd.DataFrame(array) if array.ndim == 2 else pd.Series(array),
    "polars": lambda array: pl.DataFrame(array) if array.ndim == 2 else pl.Series(array),
}


def exercise(subject, form, rng):
    """Call everything with arguments in one form, and return all the results."""
    policy, offer = subject.policy, form(subject.offer(rng))
    rows, rewards = (
        form(rng.standard_normal((200, subject.dim))),
        form(subject.rule.legal(rng.standard_normal(200))),
    )
    policy.update_batch(*subject.keys(200), rows, rewards, weights=form(rng.random(200)))
    policy.update(*subject.key(subject.choices[1]), form(rng.standard_normal(subject.dim)), 1)
    values = [
        policy.predict(offer),
        policy.width(offer),
        subject.preferences(policy, offer),
        policy.theta,
    ]
    return policy.select(offer), [v.tolist() for v in values]


@pytest.mark.parametrize("form", FORMS)
def test_any_array_gives_the_answer_of_its_float64_copy(make, form):
    given, plain = FORMS[form], lambda array: np.array(FORMS[form](array), np.float64, order="C")
    sizes = {"count": 70, "dim": 11}
    results = [exercise(make(**sizes), way, np.random.default_rng(1)) for way in (given, plain)]
    assert results[0] == results[1]


def test_inputs_are_neither_kept_nor_modified(make, rng):
    subject, handed = make(), []

    def hand(array):
        handed.append((array, array.copy()))
        return array

    exercise(subject, hand, rng)
    before = subject.behaviour()
    for array, original in handed:
        assert np.array_equal(array, original)
        array[...] = np.nan
    assert subject.behaviour() == before
    fresh = np.ones(subject.dim)
    references = sys.getrefcount(fresh)
    subject.policy.update(*subject.key(subject.choices[0]), fresh, 1.0)
    assert sys.getrefcount(fresh) == references


def test_theta_is_a_copy(subject):
    before = subject.behaviour()
    subject.policy.theta[...] = 0
    assert subject.behaviour() == before


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_named_columns_are_matched_by_name(subject, frame, rng):
    policy, rows, rewards = subject.policy, rng.standard_normal((20, 5)), rng.random(20)
    table, keys, twin = (
        frame(dict(zip(NAMES, rows.T, strict=True))),
        subject.keys(20),
        copy.copy(policy),
    )
    policy.predict(table[NAMES[::-1]])
    assert policy.columns is None, "only learning fixes the names"

    policy.update_batch(*keys, table, rewards)
    policy.update_batch(*keys, table[NAMES[::-1]], rewards)
    key, row = subject.key(subject.choices[0]), pd.Series(rows[0], NAMES)
    policy.update(*key, row[::-1], 1.0)
    for _ in range(2):
        twin.update_batch(*keys, rows, rewards)
    twin.update(*key, rows[0], 1.0)
    assert policy.columns == tuple(NAMES)
    assert np.array_equal(policy.predict(table[list("cdeab")]), twin.predict(rows))
    assert np.array_equal(policy.predict(rows), twin.predict(rows))

    with pytest.raises(ValueError, match=r'missing \["e"\], unexpected \["f"\]'):
        policy.predict(frame(dict(zip("abcdf", rows.T, strict=True))))
    with pytest.raises(ValueError, match=r'missing \["e"\]'):
        policy.predict(table[NAMES[:4]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_bad_column_is_named(subject, frame):
    good = {"a": [1.0, 2.0], "b": [True, False], "c": [3, 4], "d": [0.5, 0.0]}
    mixed = subject.policy.predict(frame(good | {"e": [1, 0]}))
    assert np.array_equal(mixed, subject.policy.predict([[1, 1, 3, 0.5, 1], [2, 0, 4, 0, 0]]))
    with pytest.raises(TypeError, match=r"column 'e' of \w+ must be numeric"):
        subject.policy.predict(frame(good | {"e": ["1", "2"]}))
    for column in ([1.0, None], [True, None], [1.0, np.nan]):
        with pytest.raises(ValueError, match=r"row 1 of column 'e' of \w+ must be finite"):
            subject.policy.predict(frame(good | {"e": column}))


def test_lists_of_frames_and_of_rows_are_matched_by_name_too(make, rng):
    named, plain = make(), make()
    rows, rewards, keys = rng.standard_normal((20, 5)), rng.random(20), named.keys(20)
    table = pd.DataFrame(rows, columns=NAMES)
    named.policy.update_batch(*keys, table, rewards)
    named.policy.update_batch(
        *keys, [table.iloc[at][:: -((-1) ** at)] for at in range(20)], rewards
    )
    for _ in range(2):
        plain.policy.update_batch(*keys, rows, rewards)
    assert np.array_equal(named.policy.theta, plain.policy.theta)

    offers = np.array([named.offer(rng) for _ in range(9)])
    frames = [
        pd.DataFrame(np.atleast_2d(offer), columns=NAMES)[NAMES[::-1]].squeeze() for offer in offers
    ]
    assert list(named.policy.select_batch(frames)) == list(plain.policy.select_batch(offers))


def test_an_empty_batch_may_be_empty_lists(subject):
    before = subject.behaviour()
    subject.policy.update_batch(*subject.keys(0), [], [])
    assert subject.behaviour() == before
