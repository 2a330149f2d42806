import copy
import datetime
import pickle
from decimal import Decimal
from types import SimpleNamespace

import eluder
import numpy as np
import pytest
from eluder.adapters.river import LinGreedy, LinTS, LinUCB
from river import bandit, metrics, proba, stats, utils

ARMS = ["a", "b", "c"]
NOON = datetime.datetime(2020, 1, 1, 12)
SETTINGS = {
    LinUCB: {"alpha": 0.5},
    LinTS: {"noise_sd": 0.3, "inflation": 0.7},
    LinGreedy: {"epsilon": 0.3},
}


@pytest.fixture(params=SETTINGS)
def kind(request):
    return request.param


def play(policy, rounds=100, seed=0):
    """Each arm pays the feature of its name. Return the arms pulled."""
    pulled = []
    for row in np.random.default_rng(seed).standard_normal((rounds, 3)).tolist():
        context = dict(zip(ARMS, row, strict=True))
        pulled.append(policy.pull(ARMS, context))
        policy.update(pulled[-1], context, context[pulled[-1]])
    return pulled


@pytest.mark.parametrize("intercept", [True, False])
def test_it_decides_as_the_policy_with_its_parameters(kind, intercept):
    settings = SETTINGS[kind] | {"ridge": 2.0, "discount": 0.98, "seed": 3}
    plain = eluder.PerArm(getattr(eluder, kind.__name__)(3, **settings), ARMS, intercept=intercept)
    twin = SimpleNamespace(
        pull=lambda _, context: plain.select([*context.values()]),
        update=lambda arm, context, reward: plain.update(arm, [*context.values()], reward),
    )
    assert play(kind(**settings, intercept=intercept), 300) == play(twin, 300)


def test_keys_and_arms_that_come_and_go_match_a_direct_solve(rng):
    keys, policy = ["u", 7, ("v", 1), "w"], LinUCB(intercept=False)
    grams, sums = np.tile(np.eye(6), (5, 1, 1)), np.zeros((5, 6))
    for step in range(300):
        context, x = {}, np.zeros(6)
        for at in rng.permutation(min(1 + step // 30, 4))[: rng.integers(5)]:
            context[keys[at]] = x[at] = rng.standard_normal()
        if step > 150:
            context["colour"] = ["red", "blue", None][step % 3]
            x[4:] = np.eye(3)[step % 3, :2]
        arms = rng.permutation(min(2 + step // 50, 5))[: rng.integers(2, 6)].tolist()
        solved = np.linalg.inv(grams) @ x
        scores = (solved * sums).sum(axis=1) + np.sqrt(solved @ x)
        arm = policy.pull(arms, context)
        assert arm in arms
        assert scores[arm] >= scores[arms].max() - 1e-9
        arm, reward = int(rng.choice(arms)), rng.standard_normal()
        policy.update(arm, context, reward)
        grams[arm] += np.outer(x, x)
        sums[arm] += reward * x


def test_numbers_of_any_type_are_their_floats():
    floats, others = LinTS(seed=0), LinTS(seed=0)
    for one in [1, True, np.True_, np.float32(1), np.uint8(1), Decimal(1)] * 10:
        arm = floats.pull(ARMS, {"x": 1.0})
        assert others.pull(ARMS, {"x": one}) == arm
        floats.update(arm, {"x": 1.0}, 1.0)
        others.update(arm, {"x": one}, one)


@pytest.mark.parametrize(
    "wrap", [lambda c: {"k": c}, lambda c: {"k": np.str_(c)}, lambda c: {"user": {"tags": [c]}}]
)
def test_strings_are_categories_even_if_they_look_like_numbers(wrap):
    policy, best = LinUCB(alpha=0), {"1": "a", "2": "b", "3": "a"}
    for category, arm in [(category, arm) for category in best for arm in ARMS] * 3:
        policy.update(arm, wrap(category), best[category] == arm)
    assert {category: policy.pull(ARMS, wrap(category)) for category in best} == best


def test_it_fits_the_same_regressions_as_linucb_disjoint(rng):
    """Their bonuses differ, so the estimates are compared, through greedy choices."""
    ours = LinUCB(alpha=0, ridge=2.0, intercept=False)
    theirs = bandit.LinUCBDisjoint(alpha=2.0, seed=0)
    for step, row in enumerate(rng.standard_normal((300, 4)).tolist()):
        context = dict(enumerate(row[: 1 + step // 50]))
        means = {arm: theirs._bayes_lin_regs[arm].predict_one(context) for arm in ARMS}
        assert means[ours.pull(ARMS, context)] >= max(means.values()) - 1e-9
        arm = theirs.pull(ARMS, context)
        for policy in (ours, theirs):
            policy.update(arm, context, row[ARMS.index(arm)])
    assert repr(ours) == repr(theirs)


class Machines:
    """As much of a Gymnasium environment as `evaluate` uses."""

    def __init__(self):
        self.action_space = SimpleNamespace(n=3, seed=int)

    def reset(self, seed):
        self.rng, self.left = np.random.default_rng(seed), 300

    def step(self, arm):
        self.left -= 1
        return None, self.rng.normal([0.0, 1.0, 0.3][arm], 0.2), False, self.left == 0, {}


def test_evaluate(kind):
    trace = list(bandit.evaluate([kind(seed=0)], Machines(), n_episodes=3, seed=0))
    assert len(trace) == 900
    assert np.mean([step["arm"] == 1 for step in trace if step["step"] >= 150]) > 0.85


def test_evaluate_offline(kind, rng):
    history = []
    for row in rng.standard_normal((1500, 3)):
        arm = rng.integers(3)
        history.append((ARMS, dict(enumerate(row)), ARMS[arm], float(arm == row.argmax())))
    total, used = bandit.evaluate_offline(kind(seed=0), history)
    assert 400 < used < 600
    assert total.get() / used > 0.7


def test_clone_keeps_the_parameters_and_forgets_the_data(kind):
    settings = SETTINGS[kind] | {"ridge": 2.0, "discount": 0.99, "intercept": False}
    settings |= {"burn_in": 2, "seed": 1}
    policy = kind(**settings, reward_obj=stats.EWMean(0.3))
    pulled, clone = play(policy), policy.clone()
    assert {name: getattr(clone, name) for name in settings} == settings
    assert clone.reward_obj.fading_factor == 0.3
    assert clone.ranking == []
    assert repr(clone) == f"{kind.__name__} with no rewards yet"
    assert play(clone) == pulled
    assert play(policy.clone({"ridge": 100.0})) == play(kind(**settings | {"ridge": 100.0}))


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p)), lambda p: p.clone(None, True)],
)
def test_a_seeded_copy_continues_identically(kind, duplicate):
    policy = kind(seed=0)
    play(policy)
    twin = duplicate(policy)
    assert play(twin, seed=1) == play(policy, seed=1)
    assert repr(twin) == repr(policy)


def test_burn_in_and_ranking(kind):
    policy, pulled = kind(burn_in=2, seed=0), []
    for _ in range(6):
        pulled.append(policy.pull(ARMS, {"x": 1}))
        policy.update(pulled[-1], {"x": 1}, {"a": 0, "b": 2, "c": 1}[pulled[-1]])
    assert pulled == list("aabbcc")
    assert policy.ranking == ["b", "c", "a"]
    assert policy.pull([*ARMS, "new"], {"x": 1}) == "new"


@pytest.mark.parametrize(
    ("reward_obj", "keywords"),
    [
        (proba.Gaussian(), {}),
        (utils.Rolling(stats.Mean, 5), {}),
        (utils.TimeRolling(stats.Mean, datetime.timedelta(1)), {"t": NOON}),
    ],
)
def test_other_reward_objects(reward_obj, keywords):
    policy = LinUCB(reward_obj=reward_obj).clone()
    for arm, reward in [("a", 0), ("b", 1)] * 3:
        policy.update(arm, None, reward, **keywords)
    assert policy.ranking == ["b", "a"]
    assert policy.pull(["a", "b"]) == "b"


def test_arms_are_returned_as_given_and_may_repeat():
    policy, arms = LinGreedy(epsilon=1, seed=0), [True, False, None, ("a", 1), True]
    assert {id(policy.pull(arms)) for _ in range(100)} == set(map(id, arms))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p: p.pull([], {"new": 1}), ValueError, "at least one arm"),
        (lambda p: p.pull("ab", {"new": 1}), TypeError, "list of arms"),
        (lambda p: p.pull(["new", []], {"new": 1}), TypeError, "hashable"),
        (lambda p: p.pull(["new", np.nan], {}), ValueError, "equal to itself"),
        (lambda p: p.pull(["new"], {"new": 1, "b": np.nan}), ValueError, r"context\['b'\].*nan"),
        (lambda p: p.pull(ARMS, {"a": 0, "b": 0, "c": np.inf}), ValueError, r"context\['c'\]"),
        (lambda p: p.pull(ARMS, {"a": 0, "b": 0, "c": 10**400}), ValueError, r"context\['c'\]"),
        (lambda p: p.pull(ARMS, {"a": 0, "b": 0, "c": 1j}), TypeError, r"context\['c'\]"),
        (lambda p: p.pull(ARMS, {"new": {"at": NOON}}), TypeError, r"\['at'\]"),
        (lambda p: p.pull(["new"], dict.fromkeys(range(5000), 1)), ValueError, "5,003 features"),
        (lambda p: p.update("new", {"new": 1}, np.nan), ValueError, "reward"),
        (lambda p: p.update("new", {"new": 1}, "1"), TypeError, "reward"),
        (lambda p: p.update("new", {"new": 1}), TypeError, "reward"),
        (lambda p: p.update("new", {"new": 1j}, 1), TypeError, r"context\['new'\]"),
        (lambda p: p.update("new", {"new": 1}, 1, unknown=1), TypeError, "unknown"),
        (lambda p: p.update("a", {"new": 1}, 1, unknown=1), TypeError, "unknown"),
    ],
)
def test_bad_input_leaves_no_trace(call, error, message):
    policy = LinTS(seed=0)
    play(policy, 20)
    before = pickle.dumps(policy)
    with pytest.raises(error, match=message):
        call(policy)
    assert pickle.dumps(policy) == before


@pytest.mark.parametrize(
    "setting",
    [
        {"ridge": 0},
        {"discount": 2},
        {"seed": "a"},
        {"intercept": "no"},
        {"burn_in": -1},
        {"burn_in": 0.5},
        {"reward_obj": "mean"},
        {"reward_obj": metrics.MAE()},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_at_once(kind, setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        kind(**setting)


def test_a_missing_river_is_named(python):
    code = """
        import sys
        sys.modules["river"] = None
        try:
            import eluder.adapters.river
        except ImportError as error:
            print(error)
    """
    assert "pip install river" in python(code)
