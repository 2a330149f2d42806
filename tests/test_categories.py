"""Categories are never quantities, and a category is the same however it is typed."""

import pickle
from decimal import Decimal
from enum import Enum, IntEnum

import eluder
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from eluder import environments, evaluate
from eluder.adapters import coba, mabwiser, river
from eluder.tabular import Input

PLAIN = pd.DataFrame({"price": [0.5, 1.5, 2.5], "shop": [30, 10, 20]})
CODED = PLAIN.astype({"shop": "category"})
ARROW = pa.Table.from_pandas(CODED)
FRAMES = {
    "pandas": CODED,
    "pandas beside nullable": CODED.astype({"price": "Float64"}),
    "pandas on arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": ARROW,
    "polars": pl.DataFrame({"price": [0.5, 1.5, 2.5], "shop": [*"312"]}).cast(
        {"shop": pl.Categorical}
    ),
}
VECTORS = {
    "series": CODED.shop,
    "categorical": CODED.shop.array,
    "index": pd.CategoricalIndex(CODED.shop),
    "series on arrow": FRAMES["pandas on arrow"].shop,
    "arrow": ARROW["shop"],
}
vectors = pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)

Device = Enum("Device", {"MOBILE": "phone", "DESK": "pc"}, type=str)
Bare = Enum("Bare", {"MOBILE": "phone", "DESK": "pc"})
Named = Enum("Named", ["PHONE", "PC"])
Tier = IntEnum("Tier", ["FREE", "PAID"])


def mab():
    return mabwiser.MAB([0], mabwiser.LearningPolicy.LinUCB())


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize(
    "use",
    [
        eluder.ActionSet,
        lambda frame: eluder.LinUCB(2).select(frame),
        lambda frame: eluder.LinUCB(2).select_batch([PLAIN, frame]),
        lambda frame: eluder.PerArm(eluder.LinTS(2), [0]).update_batch([0] * 3, frame, [1] * 3),
        lambda frame: environments.Linear(frame, [1, 1]),
        lambda frame: environments.Classification(frame, [0, 1, 0]),
        lambda frame: mab().fit([0] * 3, [1] * 3, frame),
        lambda frame: evaluate.doubly_robust(frame, [0] * 3, [1] * 3, logged=1, target=[[1]] * 3),
    ],
)
def test_a_categorical_column_is_refused_by_name(frame, use):
    with pytest.raises(TypeError, match=r"column 'shop' of .* got categories: one-hot"):
        use(frame)


@vectors
def test_a_categorical_row_is_refused(vector):
    with pytest.raises(TypeError, match="action must be numeric, got categories"):
        eluder.LinUCB(3).update(vector, 1.0)
    with pytest.raises(TypeError, match=r"actions\[1\] must be numeric, got categories"):
        eluder.LinUCB(3).select([[1, 2, 3], vector])


def test_a_categorical_series_is_refused_as_a_column_of_contexts():
    with pytest.raises(TypeError, match="contexts must be numeric, got categories"):
        mab().fit([0] * 3, [1] * 3, CODED.shop)


@vectors
def test_categorical_labels_and_rewards_are_their_values(vector):
    by_index, by_arm = eluder.UCB(31), eluder.PerArm(eluder.LinUCB(1), [10, 20, 30])
    by_index.update_batch(vector, vector)
    by_arm.update_batch(vector, [[1.0]] * 3, vector)
    assert by_index.predict()[[10, 20, 30]].tolist() == [10, 20, 30]
    assert by_arm.predict([1.0]).argsort().tolist() == [0, 1, 2]
    assert environments.Classification(PLAIN, vector).arms == [10, 20, 30]
    assert evaluate.ips(vector, logged=1, target=1).value == 20


def tabular(*inputs):
    return eluder.Tabular(eluder.LinUCB(sum(column.width for column in inputs)), ["a"], inputs)


@pytest.mark.parametrize(
    ("levels", "cell", "expected"),
    [
        (["pc", "phone"], Device.MOBILE, 1),
        (["pc", "phone"], Bare.MOBILE, 1),
        (["pc", "phone"], Named.PHONE, 1),
        (["pc", "phone"], b"phone", 1),
        (["pc", "phone"], np.bytes_(b"phone"), 1),
        (["pc", "phone"], pa.scalar("phone"), 1),
        (["pc", ""], pa.scalar(None), 1),
        (list(Device), "pc", 1),
        (["1", "2"], Tier.PAID, 1),
        (["1", "2"], Named.PC, 1),
        (["free", "paid"], Tier.PAID, 1),
        (["0", "1"], True, 1),
        (["0", "1"], np.False_, 0),
        (["0", "1"], "true", 1),
        (["false", "true"], 1, 1),
        (["false", "true"], np.float32(0), 0),
        (["", "true"], 1, 1),
        (["no", "unknown", "yes"], True, 2),
        (["f", "t"], False, 0),
        (["1.5", "2.5"], Decimal("2.50"), 1),
        (["1.50", "2.50"], 2.5, 1),
        (["10", "100"], Decimal("1E+2"), 1),
        (["0.00001", "1"], 1e-5, 0),
        # What a level is spelt as comes first.
        (["1", "true"], True, 1),
        (["1", "true"], 1, 0),
        (["device.mobile", "phone"], Device.MOBILE, 0),
        # These only look alike.
        (["1.1", "1.2"], "1.10", None),
        (["f", "m"], 0, None),
        (["false", "true"], 2, None),
    ],
)
def test_a_cell_matches_the_level_that_means_the_same(levels, cell, expected):
    features = tabular(Input("x", levels=levels)).encode({"x": cell})
    assert features.tolist() == [at == expected for at in range(len(levels))]


def test_enums_serve_as_keys_and_as_numbers():
    policy = tabular(Input("phone", 1.0, 2.0), Input("pc"))
    assert policy.encode({Device.MOBILE: Named.PC, b"pc": Tier.PAID}).tolist() == [0.5, 2]


@pytest.mark.parametrize("cell", [Decimal("NaN"), 1j, np.complex128(1j), Bare.DESK])
def test_what_is_no_real_number_is_refused_in_a_numeric_column(cell):
    with pytest.raises(ValueError, match="column 'x' must be a finite number"):
        tabular(Input("x")).encode({"x": cell})


def test_tabular_reads_an_arrow_table():
    policy = tabular(Input("shop", levels=["10", "20"]), Input("price"))
    assert policy.encode(ARROW).tolist() == [[0, 0, 0.5], [1, 0, 1.5], [0, 1, 2.5]]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ([{"x": cell} for cell in Device], [{"x": "phone"}, {"x": "pc"}]),
        ([{"x": [cell]} for cell in Bare], [{"x": ["phone"]}, {"x": ["pc"]}]),
        ([*Device], ["phone", "pc"]),
        ([b"phone", b"pc"], ["phone", "pc"]),
        ([{"x": cell} for cell in Tier], [{"x": 1}, {"x": 2}]),
        ([pd.Series({"x": n}, dtype="category") for n in (7, 9)], [{"x": "7"}, {"x": "9"}]),
    ],
)
def test_the_adapters_know_a_typed_context_from_its_plain_form(typed, plain):
    pulls, learner = river.LinGreedy(epsilon=0), coba.LinGreedy(0)
    for context, best in [*zip(plain, "ab", strict=True)] * 30:
        for arm in "ab":
            pulls.update(arm, context, arm == best)
            learner.learn(context, arm, arm == best)
    assert [pulls.pull(["a", "b"], context) for context in typed] == ["a", "b"]
    assert [learner.predict(context, ["a", "b"])[0] for context in typed] == ["a", "b"]


def test_an_adapter_that_learnt_a_member_as_it_prints_still_knows_it():
    policy = river.LinGreedy(epsilon=0)
    for member, best in [*zip(Device, "ab", strict=True)] * 5:
        for arm in "ab":
            policy.update(arm, {"x": str(member)}, arm == best)
    policy = pickle.loads(pickle.dumps(policy))
    assert [policy.pull(["a", "b"], {"x": member}) for member in Device] == ["a", "b"]


@pytest.mark.parametrize("kind", [Bare, Tier, Device])
def test_enums_serve_as_the_actions_of_coba(kind):
    learner, (first, second) = coba.LinGreedy(0), kind
    learner.learn(None, first, 0)
    learner.learn(None, second, 1)
    assert learner.predict(None, [first, second])[0] is second
