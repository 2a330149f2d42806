"""The MABWiser adapter, side by side with MABWiser."""

import copy
import os
import pickle
from pathlib import Path

import eluder
import numpy as np
import pandas as pd
import polars as pl
import pytest
from eluder.adapters import mabwiser as ours
from mabwiser import mab as theirs
from scipy import stats

DATA = Path(os.environ.get("ELUDER_DATA", Path(__file__).parents[3] / "shared" / "data"))
ARMS = ["c", "a", "d", "b"]
ROW = [[0.5, -1.0, 2.0]]

rules = pytest.mark.parametrize("rule", ["LinUCB", "LinTS", "LinGreedy"])
scales = pytest.mark.parametrize("scale", [False, True])


def make(package, rule="LinUCB", arms=ARMS, seed=0, **parameters):
    return package.MAB(list(arms), getattr(package.LearningPolicy, rule)(**parameters), seed=seed)


def pair(data=None, **settings):
    """Return our bandit and theirs, both fitted if there are data."""
    mabs = make(ours, **settings), make(theirs, **settings)
    for mab in mabs if data else ():
        mab.fit(*data)
    return mabs


def history(rows=200, arms=ARMS, dim=3, seed=0):
    rng = np.random.default_rng(seed)
    played, contexts = rng.integers(len(arms), size=rows), rng.standard_normal((rows, dim))
    means = (rng.standard_normal((len(arms), dim))[played] * contexts).sum(axis=1)
    return [arms[at] for at in played], means + rng.standard_normal(rows), contexts


def cold(dim=3):
    return [], [], np.zeros((0, dim))


def scores(mab, contexts):
    found = mab.predict_expectations(contexts)
    found = [found] if isinstance(found, dict) else found
    assert list(found[0]) == mab.arms
    return np.array([list(row.values()) for row in found])


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-9)


def assert_agree(mine, other, contexts=None):
    contexts = history(20, seed=9)[2] if contexts is None else contexts
    assert (mine.arms, mine.cold_arms) == (other.arms, other.cold_arms)
    assert_close(scores(mine, contexts), scores(other, contexts))
    assert mine.predict(contexts) == other.predict(contexts)


def assert_same_shares(mine, other, context, rows=4000):
    played = mine.predict(context * rows), other.predict(context * rows)
    counts = [[arms.count(arm) for arm in mine.arms] for arms in played]
    assert stats.chi2_contingency(counts).pvalue > 1e-3


# What is the same


@pytest.mark.parametrize("dim", [1, 3, 17])
@pytest.mark.parametrize(("alpha", "l2_lambda"), [(1.0, 1.0), (2.5, 0.1), (0, 30), (1, 0)])
def test_linucb_agrees(alpha, l2_lambda, dim):
    mabs, contexts = pair(alpha=alpha, l2_lambda=l2_lambda), history(dim=dim, seed=9)[2]
    calls = [("partial_fit", 300), ("partial_fit", 1), ("partial_fit", 40), ("fit", 250)]
    for seed, (method, rows) in enumerate(calls):
        for mab in mabs:
            assert getattr(mab, method)(*history(rows, dim=dim, seed=seed)) is None
        assert_agree(*mabs, contexts)


def test_lingreedy_means_agree():
    assert_agree(*pair(history(), rule="LinGreedy", epsilon=0, l2_lambda=3.0))


@pytest.mark.parametrize(
    "settings",
    [{"rule": "LinTS", "alpha": 1.7, "l2_lambda": 4.0}, {"rule": "LinGreedy", "epsilon": 0.3}],
)
def test_scores_agree_in_distribution(settings):
    # Rounding makes equal means equal, so that LinGreedy's atoms coincide.
    draws = [scores(mab, ROW * 4000).round(9).T for mab in pair(history(40), **settings)]
    for mine, other in zip(*draws, strict=True):
        assert stats.ks_2samp(mine, other).pvalue > 1e-3


def test_lingreedy_choices_agree_in_distribution():
    assert_same_shares(*pair(history(), rule="LinGreedy", epsilon=0.3), ROW)


def test_lints_choices_agree_in_distribution():
    # Arms that are not fitted draw from one stream in MABWiser too, and so independently.
    assert_same_shares(*pair(history(3, ARMS[:1]), rule="LinTS", alpha=2.0), ROW)


def test_a_cold_start_plays_the_same():
    mabs, (_, rewards, contexts) = pair(cold()), history(60)
    assert mabs[0].predict(ROW) == mabs[1].predict(ROW) == ARMS[0]
    for reward, context in zip(rewards.tolist(), contexts.tolist(), strict=True):
        arm = mabs[1].predict([context])
        assert mabs[0].predict([context]) == arm
        for mab in mabs:
            mab.partial_fit([arm], [reward], [context])
        assert mabs[0].cold_arms == mabs[1].cold_arms
    assert_agree(*mabs)


@pytest.mark.skipif(not (DATA / "shuttle.csv.gz").exists(), reason="ELUDER_DATA has no Shuttle")
def test_shuttle_decisions_are_the_same():
    features = pd.read_csv(DATA / "shuttle.csv.gz")
    labels = features.pop("label").to_numpy()
    contexts = ((features - features.mean()) / features.std()).assign(one=1.0).to_numpy()
    rows = np.random.default_rng(0).permutation(len(labels))[:8000]
    played = [], []
    for mab, arms in zip(pair(cold(10), arms=range(1, 8)), played, strict=True):
        for row in rows:
            arms.append(mab.predict(contexts[[row]]))
            mab.partial_fit(arms[-1:], [float(arms[-1] == labels[row])], contexts[[row]])
    assert played[0] == played[1]
    assert len(set(played[0])) == 7


@rules
def test_attributes(rule):
    def attributes(package):
        arms, policy = [3, 1.5, "x"], getattr(package.LearningPolicy, rule)
        given = package.MAB(arms, policy(0.5, 2, True), None, 7, -1, "threading")
        arms.append("not shared")
        assert isinstance(given.learning_policy, policy)
        names = "arms", "seed", "n_jobs", "backend", "is_contextual", "neighborhood_policy"
        return [
            [repr(mab.learning_policy), mab.cold_arms, *(getattr(mab, name) for name in names)]
            for mab in (given, package.MAB([1], policy(), seed=0))
        ]

    assert attributes(ours) == attributes(theirs)


@pytest.mark.parametrize("arms", [ARMS, [7, 3, 5], [0.5, 2.0]])
def test_types_of_results(arms):
    def kinds(mab):
        one, two = mab.predict_expectations(ROW), mab.predict_expectations(ROW * 2)
        assert all(isinstance(score, float) for score in one.values())
        played = mab.predict(ROW * 2)
        return [type(it) for it in (mab.predict(ROW), played, played[0], one, *one, two, two[0])]

    mine, other = pair(history(arms=arms), arms=arms)
    assert kinds(mine) == kinds(other)


FORMS = {
    "lists": (lambda values: np.asarray(values).tolist(), np.ndarray.tolist),
    "arrays": (np.array, np.array),
    "Fortran": (lambda values: np.repeat(values, 2)[::2], np.asfortranarray),
    "lists of arrays": (lambda values: list(np.array(values)), list),
    "lists of tuples": (list, lambda rows: [tuple(row) for row in rows]),
    "pandas": (pd.Series, pd.DataFrame),
    "named pandas": (
        lambda values: pd.Series(values, index=range(len(values), 0, -1)),
        lambda rows: pd.DataFrame(rows, columns=["z", "x", "y"]),
    ),
    "lists of Series": (list, lambda rows: [pd.Series(row, ["z", "x", "y"]) for row in rows]),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_input(form):
    (vector, matrix), (decisions, rewards, contexts) = FORMS[form], history(40)
    data = vector(decisions), vector(rewards), matrix(contexts)
    assert_agree(*pair(data), matrix(contexts))
    plain, formed = make(ours, scale=True), make(ours, scale=True)
    plain.fit(decisions, rewards, contexts)
    formed.fit(*data)
    assert_close(scores(formed, matrix(contexts)), scores(plain, contexts))


def test_integer_contexts_bool_rewards_and_categories():
    decisions, rewards, contexts = history()
    data = pd.Series(decisions, dtype="category"), rewards > 0, (5 * contexts).astype(int).tolist()
    assert_agree(*pair(data), [[1, 2, 3]])


def test_a_series_is_a_row_or_a_column():
    row = pd.Series(ROW[0])
    assert_agree(*pair((["a"], [2.0], row)), row)
    mabs = pair((["a", "b", "a"], [2.0, 1.0, 0.0], row))
    assert_agree(*mabs, row)
    assert len(mabs[0].predict(row)) == 3
    assert_agree(*pair((["a"], [2.0], row[:1])), row[:1])


@scales
def test_an_empty_frame_starts_it_cold(scale):
    data = pd.Series([]), pd.Series([]), pd.DataFrame(columns=["x", "y", "z"])
    mine, other = pair(data, scale=scale)
    assert mine.cold_arms == other.cold_arms == ARMS
    assert mine.predict(ROW) == other.predict(ROW)


def test_adding_and_removing_arms():
    mabs = pair()
    steps = [
        lambda mab: mab.add_arm("e"),
        lambda mab: mab.remove_arm("c"),
        lambda mab: mab.fit(*history(arms=["a", "b", "e"])),
        lambda mab: mab.add_arm("f"),
        lambda mab: mab.remove_arm("a"),
        lambda mab: mab.partial_fit(*history(arms=["f", "b"])),
        lambda mab: mab.add_arm("a"),
        lambda mab: mab.fit(*history(arms=["a"])),
    ]
    for at, step in enumerate(steps):
        for mab in mabs:
            step(mab)
        assert (mabs[0].arms, mabs[0].cold_arms) == (mabs[1].arms, mabs[1].cold_arms)
        if at >= 2:
            assert_agree(*mabs)


@scales
def test_there_may_be_no_arms_for_a_while(scale):
    for mab in pair(arms=[], scale=scale):
        for arm in "ab":
            mab.add_arm(arm)
            mab.partial_fit(*history(arms=[arm]))
            assert (mab.predict(ROW), list(mab.predict_expectations(ROW))) == (arm, [arm])
            mab.remove_arm(arm)
            assert raised(mab.predict, ROW) is ValueError
            mab = pickle.loads(pickle.dumps(mab))


@pytest.mark.parametrize("quantile", [0.0, 0.25, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("kind", ["real", "ties and zeros"])
def test_warm_start(kind, quantile):
    arms, warmed = list(range(9)), 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = rng.standard_normal((9, 3)) if kind == "real" else rng.integers(2, size=(9, 3))
        features = {arm: table[arm].tolist() for arm in rng.permutation(9).tolist()}
        mabs = pair(history(arms=rng.permutation(9)[:4].tolist()), arms=arms)
        for mab in mabs:
            mab.warm_start(features, quantile)
        assert_agree(*mabs)
        warmed += 5 - len(mabs[0].cold_arms)
        # A copy learns apart from its source, and is not warmed twice.
        for mab in mabs:
            mab.partial_fit(*history(5, arms[:3]))
            mab.warm_start(features, 1.0)
        assert_agree(*mabs)
        for mab in mabs:
            mab.fit(*history(arms=[0]))
        assert_agree(*mabs)
    assert warmed


def test_warm_start_with_nothing_trained_does_nothing():
    for mab in (*pair(), *pair(cold())):
        mab.warm_start({arm: [1, at] for at, arm in enumerate(ARMS)}, 1.0)
        assert mab.cold_arms == ARMS


def policy(package, rule, *arguments, **keywords):
    return package.MAB([1], getattr(package.LearningPolicy, rule)(*arguments, **keywords))


def linucb(package, arms, *arguments, **keywords):
    return package.MAB(arms, package.LearningPolicy.LinUCB(), *arguments, **keywords)


def raised(call, *arguments):
    with pytest.raises(Exception, match=r".") as caught:
        call(*arguments)
    return caught.type


@pytest.mark.parametrize(
    "build",
    [
        *(
            lambda package, arms=arms: linucb(package, arms)
            for arms in [(1, 2), np.arange(2), [None], [np.nan], [np.inf], [1, 1], [[1]]]
        ),
        lambda package: package.MAB([1], "LinUCB"),
        lambda package: package.MAB([1], package.LearningPolicy.LinUCB),
        lambda package: linucb(package, [1], "Radius"),
        lambda package: linucb(package, [1], seed=-1),
        lambda package: linucb(package, [1], n_jobs=0),
        lambda package: linucb(package, [1], n_jobs=1.0),
        lambda package: linucb(package, [1], backend=1),
        lambda package: policy(package, "LinUCB", -1),
        lambda package: policy(package, "LinUCB", np.nan),
        lambda package: policy(package, "LinUCB", "1"),
        lambda package: policy(package, "LinUCB", l2_lambda=-1),
        lambda package: policy(package, "LinUCB", l2_lambda=None),
        lambda package: policy(package, "LinUCB", scale=1),
        lambda package: policy(package, "LinTS", 0),
        lambda package: policy(package, "LinTS", l2_lambda=0),
        lambda package: policy(package, "LinGreedy", 1.5),
        lambda package: policy(package, "LinGreedy", -0.1),
        lambda package: linucb(package, [1]).predict(ROW),
        lambda package: linucb(package, [1]).predict_expectations(ROW),
    ],
)
def test_exception_types_before_a_fit(build):
    assert raised(build, ours) is raised(build, theirs)


FEATURES = {arm: [1.0, at] for at, arm in enumerate(ARMS)}
BAD_HISTORIES = [
    (["a"], [1.0]),
    ("a", [1.0], ROW),
    (("a",), [1.0], ROW),
    (["a"], 1.0, ROW),
    (["a"], [1.0], ROW[0]),
    (["a"], [1.0], np.array(ROW[0])),
    (["a"], [1.0], [ROW]),
    (["a"], [1.0], tuple(ROW)),
    ([], [], []),
    (["a"], [1.0], ROW * 2),
    (["a"], [1.0, 2.0], ROW),
    (["a", "b"], [1.0, 2.0], [ROW[0], [1.0]]),
    (["a", "b"], [1.0, 2.0], pd.Series(ROW[0])),
    *((["a", "d"], [1.0, bad], ROW * 2) for bad in (np.nan, np.inf, None, "1")),
    (["a"], np.array([np.nan], np.float32), ROW),
    (["a"], pd.Series([np.nan]), ROW),
]
BAD_CONTEXTS = [None, ROW[0], np.array(ROW[0]), [ROW], tuple(ROW), [], "x", [[1.0, 2.0]]]
BAD_CALLS = [
    *((method, data) for method in ("fit", "partial_fit") for data in BAD_HISTORIES),
    ("partial_fit", (["a"], [1.0], [[1.0, 2.0]])),
    *((method, [bad]) for method in ("predict", "predict_expectations") for bad in BAD_CONTEXTS),
    *(("add_arm", [bad]) for bad in ("a", None, np.nan, np.inf, [1])),
    *(("remove_arm", [bad]) for bad in ("z", None, [1])),
    ("warm_start", (list(FEATURES), 0.5)),
    ("warm_start", (FEATURES, 1)),
    ("warm_start", (FEATURES, 1.5)),
    ("warm_start", ({"a": [1.0]}, 0.5)),
    ("warm_start", (FEATURES | {"z": [1.0, 1.0]}, 0.5)),
    ("warm_start", (FEATURES | {"a": [1.0]}, 0.5)),
    ("warm_start", (dict.fromkeys(ARMS, 1.0), 0.5)),
]


@pytest.mark.parametrize(("method", "arguments"), BAD_CALLS)
def test_exception_types_after_a_fit(method, arguments):
    mine, other = (raised(getattr(mab, method), *arguments) for mab in pair(history()))
    assert mine is other


# What the adapter promises by itself


def carry_on(mab):
    """Return all that can be seen of a bandit as it goes on being used."""
    seen = [list(mab.arms), mab.cold_arms, mab.predict_expectations(ROW * 5)]
    for method in (mab.partial_fit, mab.fit):
        method(*history(9, seed=1))
        seen += [mab.cold_arms, mab.predict_expectations(ROW * 5), mab.predict(ROW * 20)]
    return seen


@rules
@scales
def test_bad_input_changes_nothing(rule, scale):
    mab, twin = (make(ours, rule, scale=scale) for _ in range(2))
    named = pd.DataFrame(ROW * 2, columns=["x", "y", "z"])
    histories = [
        (["d", "z"], [1.0, 1.0], named),
        (["d", ["a"]], [1.0, 1.0], ROW * 2),
        (["d", "a"], [1.0, 1.0], [ROW[0], [1.0, np.nan, 1.0]]),
        (["d", "a"], [1.0, 1.0], [ROW[0], [1.0, "1", 1.0]]),
        (["d", "a"], [1.0, 1e300], ROW * 2),
    ]
    for data in histories:
        assert raised(mab.partial_fit, *data) in (TypeError, ValueError)
    assert raised(mab.predict, ROW) is Exception
    for each in (mab, twin):
        each.fit(*history(arms=["a", "b"]))
    calls = [(method, data) for method in ("fit", "partial_fit") for data in histories]
    calls += [("predict", [[ROW[0], [np.inf] * 3]]), ("add_arm", ["e", bool])]
    for method, arguments in calls + BAD_CALLS:
        assert raised(getattr(mab, method), *arguments) in (TypeError, ValueError)
    assert mab.predict(named.add_prefix("other")) == twin.predict(ROW * 2)
    assert carry_on(mab) == carry_on(twin)


@rules
@scales
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda mab: pickle.loads(pickle.dumps(mab))])
def test_a_copy_goes_on_identically(rule, scale, clone):
    mab = clone(make(ours, rule, scale=scale))
    mab.fit(*history(arms=["a", "b"]))
    mab.warm_start(FEATURES, 0.5)
    mab.predict(ROW)
    twin = clone(mab)
    assert type(twin.learning_policy) is type(mab.learning_policy)
    assert carry_on(mab) == carry_on(twin)


@scales
def test_noise_follows_the_seed_and_is_new_after_each_fit(scale):
    def draws(seed):
        mab, found = make(ours, "LinTS", seed=seed, scale=scale), []
        for _ in range(3):
            mab.fit(*history())
            found.append(scores(mab, ROW)[0, 0])
        return found

    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2), *draws(2**70)}) == 9


def test_other_policies_are_refused():
    linear = {"LinUCB", "LinTS", "LinGreedy"}
    for group in ("LearningPolicy", "NeighborhoodPolicy"):
        members = vars(getattr(theirs, group)).items()
        names = {name for name, member in members if isinstance(member, type)} - linear
        assert len(names) >= 5
        for name in names:
            with pytest.raises(NotImplementedError, match=f"{group}.{name} is not supported"):
                getattr(getattr(ours, group), name)(1)
    with pytest.raises(TypeError, match=r"from mabwiser.*eluder has LearningPolicy\.LinUCB"):
        ours.MAB([1], theirs.LearningPolicy.UCB1())
    with pytest.raises(TypeError, match="neighborhood_policy must be None"):
        linucb(ours, [1], theirs.NeighborhoodPolicy.Radius())


def test_it_needs_neither_mabwiser_nor_its_requirements(python):
    code = """
        import sys
        sys.modules.update(dict.fromkeys(["mabwiser", "pandas", "scipy", "sklearn", "joblib"]))
        from eluder.adapters.mabwiser import MAB, LearningPolicy
        for scale in (False, True):
            mab = MAB(["a", "b", "c"], LearningPolicy.LinUCB(scale=scale))
            mab.fit(["a", "b"], [0, 9], [[1, 0], [1, 0]])
            mab.warm_start({"a": [1, 0], "b": [0, 1], "c": [0, 2]}, 0.5)
            print(mab.predict([[1, 0]]), mab.cold_arms)
    """
    assert python(code).splitlines() == ["b []"] * 2


@pytest.mark.parametrize("rule", ["LinUCB", "LinGreedy"])
def test_scaling_is_an_intercept_on_standardised_contexts(rule):
    decisions, rewards, contexts = history(arms=ARMS[:3], dim=4)
    contexts = contexts * [1e-8, 1, 1e4, 0] + [0, -50, 1.7e9, 0.1]
    centred = contexts - contexts[0]
    standard = (centred - centred.mean(axis=0)) / [*centred.std(axis=0)[:3], 1]
    given = {"alpha": 0.7} if rule == "LinUCB" else {"epsilon": 0.0}
    expected = eluder.PerArm(getattr(eluder, rule)(4, ridge=2.0, **given), ARMS)
    expected.update_batch(decisions, standard, rewards + 100)
    mab = make(ours, rule, l2_lambda=2.0, scale=True, **given)
    mab.fit(decisions, rewards + 100, contexts)
    assert_close(scores(mab, contexts), expected.scores(standard))
    assert mab.predict(contexts) == expected.select_batch(standard)


def test_scaling_ignores_variation_that_is_only_rounding():
    decisions, rewards, contexts = history()
    exact, rounded = make(ours, scale=True), make(ours, scale=True)
    contexts[:, 0] = 0.3
    exact.fit(decisions, rewards, contexts)
    contexts[::2, 0] = 0.1 + 0.2
    rounded.fit(decisions, rewards, contexts)
    assert_agree(exact, rounded)


def test_a_scaled_warm_arm_keeps_its_copy():
    mab = make(ours, scale=True)
    mab.fit(*history(arms=["a", "b"]))
    mab.warm_start({"c": [1, 0], "a": [0, 1], "d": [-1, -1], "b": [2, 0]}, 0.5)
    before = scores(mab, ROW)[0]
    mab.remove_arm("d")
    assert_close(scores(mab, ROW)[0], before[[0, 1, 3]])
    mab.partial_fit(*history(arms=["a"], seed=1))
    after = mab.predict_expectations(ROW)
    assert after["c"] == after["b"] != before[3]


# The table of differences, row by row


def test_thompson_noise_is_independent_between_arms():
    _, rewards, contexts = history(50)
    data = ["a"] * 50 + ["b"] * 50, np.r_[rewards, rewards + 1e-3], np.r_[contexts, contexts]
    mabs = pair(data, rule="LinTS", arms="ab")
    mine, other = (mab.predict(ROW * 10_000).count("a") for mab in mabs)
    assert other in (0, 10_000)
    assert stats.binomtest(mine, 10_000).pvalue > 1e-3


def test_an_untrained_arm_has_the_width_of_its_prior():
    mine, other = pair(cold(), l2_lambda=4.0)
    assert_close(scores(mine, ROW), np.linalg.norm(ROW) / 2)
    assert_close(scores(other, ROW), np.linalg.norm(ROW) * 2)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8])
def test_narrow_contexts_are_multiplied_in_float64(dtype):
    data = ["a"] * 500, np.ones(500), np.ones((500, 1), dtype)
    mabs = pair(data, rule="LinGreedy", arms="a", epsilon=0)
    mine, other = (scores(mab, [[1]])[0, 0] for mab in mabs)
    assert mine == pytest.approx(500 / 501, abs=1e-12)
    assert abs(other - 1) > 1


def test_a_nan_context_is_refused():
    mine, other = pair(history())
    data = ["d"], [0.0], [[np.nan, 0.0, 0.0]]
    other.partial_fit(*data)
    assert set(other.predict(history()[2])) == {"d"}
    with pytest.raises(ValueError, match=r"contexts\[0, 0\] must be finite"):
        mine.partial_fit(*data)


@scales
def test_an_unknown_arm_is_refused(scale):
    mine, other = pair(history(), scale=scale)
    before = scores(other, ROW)
    other.partial_fit(["z"], [1.0], ROW)
    assert_close(scores(other, ROW), before)
    with pytest.raises(ValueError, match=r"decisions\[1\] must be one of the arms.*'z'"):
        mine.partial_fit(["a", "z"], [1.0, 1.0], ROW * 2)


def test_a_one_column_context_is_refused():
    (mine, other), (_, spread) = pair(history()), pair(history())
    other.partial_fit(["a"], [1.0], [[2.0]])
    spread.partial_fit(["a"], [1.0], [[2.0] * 3])
    assert_agree(other, spread)
    with pytest.raises(ValueError, match=r"contexts.*3.*got 1"):
        mine.partial_fit(["a"], [1.0], [[2.0]])


@scales
def test_columns_are_matched_by_name(scale):
    decisions, rewards, contexts = history()
    frame = pd.DataFrame(contexts, columns=["x", "y", "z"])
    turned = frame[["z", "x", "y"]]
    mine, other = pair((decisions, rewards, frame), scale=scale)
    assert other.predict(turned) != other.predict(frame)
    assert mine.predict(turned) == mine.predict(frame) == mine.predict(contexts.tolist())
    assert_close(scores(mine, turned.iloc[0]), scores(mine, contexts[:1]))
    twin = copy.deepcopy(mine)
    mine.partial_fit(decisions, rewards, turned)
    twin.partial_fit(decisions, rewards, frame)
    assert_agree(mine, twin)
    with pytest.raises(ValueError, match=r'missing \["x"\], unexpected \["w"\]'):
        mine.predict(frame.rename(columns={"x": "w"}))


def test_lints_with_one_feature_draws_for_each_row():
    data = ["a"] * 99, np.ones(99), np.ones((99, 1))
    mine, other = (scores(mab, [[1.0]] * 1000)[:, 0] for mab in pair(data, rule="LinTS", arms="a"))
    assert stats.kstest(mine, stats.norm(0.99, 0.1).cdf).pvalue > 1e-3
    assert other == pytest.approx(990, rel=0.02)


def test_arms_may_be_of_mixed_types():
    mine, other = pair(([1, "a"], [5.0, 0.0], ROW * 2), arms=[1, "a"])
    assert mine.predict(ROW) == 1
    with pytest.raises(KeyError):
        other.predict(ROW)


def test_scaling_keeps_an_intercept():
    decisions, _, contexts = history(400, ["a", "b"])
    data = decisions, [10.0 * (arm == "b") for arm in decisions], contexts
    mine, other = (scores(mab, contexts) for mab in pair(data, arms="ab", alpha=0, scale=True))
    assert np.abs(mine - [0, 10]).max() < 0.1
    assert_close(other, 0)


def test_scaling_does_not_depend_on_the_size_of_batches():
    data = history(60)
    whole, single = pair(data, scale=True), pair(scale=True)
    for mab in single:
        for at in range(60):
            mab.partial_fit(*(part[at : at + 1] for part in data))
    assert_agree(whole[0], single[0])
    assert np.abs(scores(whole[1], ROW) - scores(single[1], ROW)).max() > 0.01


def test_an_l2_lambda_of_zero_needs_no_full_rank():
    mine, other = pair(l2_lambda=0, alpha=0)
    with pytest.raises(np.linalg.LinAlgError):
        other.fit(["a"], [2.0], ROW)
    mine.fit(["a"], [2.0], ROW)
    assert mine.predict_expectations(ROW)["a"] == pytest.approx(2.0, abs=1e-9)


@scales
def test_no_rows_and_no_neighbours_are_not_errors(scale):
    mine, other = pair(history(arms=["a"]), scale=scale)
    nothing, zeros = np.zeros((0, 3)), {arm: [0.0] for arm in ARMS}
    assert raised(other.warm_start, zeros, 0.5) is IndexError
    assert raised(other.predict, nothing) in (IndexError, ValueError)
    mine.warm_start(zeros, 0.5)
    assert mine.cold_arms == ["c", "d", "b"]
    assert mine.predict(nothing) == mine.predict_expectations(nothing) == []


@scales
def test_polars_is_accepted(scale):
    decisions, rewards, contexts = history()
    frame = pl.DataFrame(contexts, schema=["x", "y", "z"])
    plain, other = pair((decisions, rewards, contexts), scale=scale)
    mine = make(ours, scale=scale)
    mine.fit(pl.Series(decisions), pl.Series(rewards), frame)
    assert_close(scores(mine, frame["z", "y", "x"]), scores(plain, contexts))
    assert raised(other.predict, frame) is TypeError


def test_a_binarizer_is_a_value_error():
    assert [raised(mab.add_arm, "e", bool) for mab in pair()] == [ValueError, AttributeError]
