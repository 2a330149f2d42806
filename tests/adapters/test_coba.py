import collections
import copy
import pickle

import coba
import eluder
import numpy as np
import pytest
from coba.pipes.rows import LazyDense, LazySparse
from coba.primitives import Categorical, HashableDense, HashableSparse
from eluder.adapters.coba import LinGreedy, LinTS, LinUCB

SETTINGS = {
    LinUCB: {"alpha": 0.5},
    LinTS: {"noise_sd": 0.3, "inflation": 0.7},
    LinGreedy: {"epsilon": 0.3},
}
ONE_HOTS = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
FEATURES = [[0.5, 1.0], [1.0, -1.0], [-1.0, 0.2]]


@pytest.fixture(params=SETTINGS)
def kind(request):
    return request.param


@pytest.fixture(params=[ONE_HOTS, FEATURES], ids=["one-hots", "features"])
def actions(request):
    return request.param


def play(learner, actions, rounds=50, seed=0):
    """Return each decision's position and probability."""
    rng, made = np.random.default_rng(seed), []
    for context in rng.standard_normal((rounds, 2)).tolist():
        action, probability = learner.predict(context, actions)
        learner.learn(context, action, np.dot(context, action[:2]) + rng.normal(), probability)
        made.append((actions.index(action), probability))
    return made


def synthetic(rounds, action_features, seed, context_features=3):
    return coba.Environments.from_linear_synthetic(
        rounds, 4, context_features, action_features, seed=seed
    )


def regret(learner, environment):
    rows = coba.SequentialCB(["reward", "rewards"]).evaluate(environment, learner)
    return sum(max(row["rewards"]) - row["reward"] for row in rows)


@pytest.mark.parametrize("context_features", [0, 3])
@pytest.mark.parametrize("features", [[1, "a", "ax"], ["a", "xa"], ["a"]], ids=str)
def test_on_features_it_chooses_as_cobas_linucb(features, context_features):
    ours, theirs = LinUCB(0.7, features=features), coba.LinUCBLearner(0.7, features)
    for step in synthetic(200, 3, 1, context_features)[0].read():
        context, actions = step["context"], step["actions"]
        action, probability = ours.predict(context, actions)
        assert (action, probability) == theirs.predict(context, actions)
        for learner in (ours, theirs):
            learner.learn(context, action, step["rewards"](action), probability)


def test_a_shared_model_on_one_hots_is_cobas_linucb():
    ours, theirs = LinUCB(per_action=False), coba.LinUCBLearner()
    for step in synthetic(200, 0, 1)[0].read():
        context, actions = step["context"], step["actions"]
        action, probability = ours.predict(context, actions)
        # Where actions tie, coba's gives each of them a chance.
        assert theirs.score(context, actions, action) > 0
        for learner in (ours, theirs):
            learner.learn(context, action, step["rewards"](action), probability)


OPTIMISTIC = pytest.mark.xfail(
    strict=True, reason="an untried action starts at the mean reward, so it is explored longer"
)


@pytest.mark.parametrize(
    ("action_features", "shift"), [(3, 0), (3, 5), pytest.param(0, 0, marks=OPTIMISTIC), (0, 5)]
)
def test_regret_is_no_worse_than_cobas_linucb(action_features, shift):
    environments = synthetic(200, action_features, range(1, 11))
    environments = environments.noise(reward=lambda reward, _: reward + shift)
    ours = sum(regret(LinUCB(), environment) for environment in environments)
    assert ours <= sum(regret(coba.LinUCBLearner(), environment) for environment in environments)


@pytest.mark.parametrize("action_features", [0, 3])
def test_every_rule_learns(kind, action_features):
    environments = synthetic(500, action_features, [1, 2])
    ours = sum(regret(kind(seed=0), environment) for environment in environments)
    assert ours < sum(regret(coba.RandomLearner(), environment) for environment in environments) / 2


@pytest.mark.parametrize("per_action", [True, False])
def test_it_decides_as_the_policy_with_its_parameters(kind, per_action, rng):
    settings = SETTINGS[kind] | {"ridge": 2.0, "discount": 0.98, "seed": 3}
    logging = {LinUCB: {"explore": 0.2}, LinTS: {"explore": 0.1, "samples": 50}}.get(kind, {})
    learner = kind(**settings, **logging, per_action=per_action)
    plain = getattr(eluder, kind.__name__)(2 if per_action else 7, **settings)
    plain = eluder.PerArm(plain, range(3)) if per_action else plain
    for context, reward in zip(rng.standard_normal((100, 2)), rng.random(100), strict=True):
        rows = np.array([[1, *np.kron(action, [1, *context])] for action in FEATURES])
        choice, probability = plain.decide(context if per_action else rows, **logging)
        assert learner.predict(context, FEATURES) == (FEATURES[choice], probability)
        plain.update(*((choice, context) if per_action else (rows[choice],)), reward)
        learner.learn(context, FEATURES[choice], reward, probability)


def test_sparse_features_that_appear_late_match_a_direct_solve(rng):
    def draw(known):
        values = rng.standard_normal(3) * (rng.random(3) < 0.7) * (np.arange(3) < known)
        return {f"k{at}": values[at] for at in rng.permutation(3) if values[at]}, [1, *values]

    learner, gram, sums = LinUCB(features=[1, "a", "x", "ax"]), np.eye(16), np.zeros(16)
    for step in range(200):
        context, x = draw(step // 40)
        actions, dense = zip(*(draw(1 + step // 50) for _ in range(4)), strict=True)
        rows = np.array([np.kron(action, x) for action in dense])
        solved = np.linalg.solve(gram, rows.T).T
        scores = solved @ sums + np.sqrt((solved * rows).sum(axis=1))
        at = actions.index(learner.predict(context, actions)[0])
        assert scores[at] >= scores.max() - 1e-9
        reward = rng.standard_normal()
        learner.learn(context, actions[at], reward, 1.0)
        gram += np.outer(rows[at], rows[at])
        sums += reward * rows[at]


LEVELS = ["1", "2", "3"]
FORMS = {
    "string": lambda at: LEVELS[at],
    "categorical": lambda at: Categorical(LEVELS[at], LEVELS),
    "tuple": lambda at: ONE_HOTS[at],
    "list": lambda at: list(ONE_HOTS[at]),
    "array": lambda at: np.array(ONE_HOTS[at]),
    "mixed": lambda at: (0.5, LEVELS[at], None),
    "nested": lambda at: [0.5, ONE_HOTS[at]],
    "sparse": lambda at: {at: 1},
    "dict": lambda at: {"id": LEVELS[at]},
    "hashable dense": lambda at: HashableDense(ONE_HOTS[at]),
    "hashable sparse": lambda at: HashableSparse({at: 1}),
    "lazy dense": lambda at: LazyDense(lambda: ONE_HOTS[at]),
    "lazy sparse": lambda at: LazySparse(lambda: {LEVELS[at]: 1}),
}


@pytest.mark.parametrize("per_action", [None, True, False])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_category_is_learnt(form, per_action):
    """The best action for each context is in no order, so a category read as a number fails."""
    learner, form, best = LinUCB(0, per_action=per_action), FORMS[form], [1, 2, 0]
    for context, action in list(np.ndindex(3, 3)) * 3:
        learner.learn(form(context), form(action), best[context] == action, None)
    actions = [form(at) for at in range(3)]
    for context in range(3):
        assert learner.predict(form(context), actions)[0] is actions[best[context]]
        chances = [learner.score(form(context), actions, form(at)) for at in range(3)]
        assert chances == list(ONE_HOTS[best[context]])


def test_whole_numbers_are_labels_and_fractions_are_features():
    labelled, priced = LinUCB(0), LinUCB(0)
    for at in [0.0, 1.0, 2] * 3:
        labelled.learn(None, at, at == 1, None)
        priced.learn(0.5, at + 0.5, -at, None)
    assert labelled.predict(None, [2, 1, 0])[0] == 1
    assert priced.predict(0.5, [3.3, -0.7, 1.9])[0] == -0.7


def test_labels_come_and_go():
    learner = LinUCB(0)
    for label, reward in [("a", 0), ("b", 3), ("c", 2)]:
        learner.learn(None, label, reward, None)
    offers = ["abc", "ca", "ad", "dcb"]
    assert [learner.predict(None, list(offer))[0] for offer in offers] == list("bcdb")


def test_without_products_the_context_is_ignored():
    plain, learner = LinUCB(seed=0), LinUCB(features=["a"], seed=0)
    for step in range(30):
        action, _ = plain.predict(None, LEVELS)
        assert learner.predict([step], LEVELS)[0] == action
        plain.learn(None, action, step % 4, 1)
        learner.learn([step], action, step % 4, 1)


@pytest.mark.parametrize(
    "make", [lambda: LinUCB(explore=0.3, seed=0), lambda: LinTS(seed=0), lambda: LinGreedy(seed=0)]
)
def test_probabilities_are_true(make, actions):
    learner, offered, draws = make(), [*actions, copy.copy(actions[0])], 2000
    play(learner, actions, 5)
    counts, expected = collections.Counter(), np.zeros(3)
    for _ in range(draws):
        chances = [learner.score([0.3, 0.1], offered, action) for action in actions]
        action, probability = learner.predict([0.3, 0.1], offered)
        assert probability == chances[actions.index(action)]
        counts[actions.index(action)] += 1
        expected += chances
    assert expected.sum() == pytest.approx(draws)
    for at, mean in enumerate(expected):
        assert abs(counts[at] - mean) <= 4 * np.sqrt(mean * (1 - mean / draws))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_seeded_copy_continues_identically(kind, actions, duplicate):
    learner = kind(seed=0)
    play(learner, actions)
    twin = duplicate(learner)
    assert play(twin, actions, seed=1) == play(learner, actions, seed=1)


def test_params(kind):
    learner = kind(**SETTINGS[kind], discount=0.9, seed=4)
    params = learner.params
    assert params.pop("family") == f"eluder.{kind.__name__}"
    assert params.items() >= (SETTINGS[kind] | {"discount": 0.9, "seed": 4}).items()
    assert kind(**params).params == learner.params


def test_an_experiment_gives_the_same_in_several_processes():
    environments = synthetic(40, 0, 1) + synthetic(40, 2, 2) + synthetic(40, 2, 3).batch(4)
    environments += synthetic(40, 0, 4).batch(4) + synthetic(40, 2, 5).sparse()
    labelled = coba.Environments.from_supervised([[1], [2]] * 20, ["a", "b"] * 20, "c")
    environments += labelled.materialize()
    learners = [kind(seed=1) for kind in SETTINGS]
    experiment = coba.Experiment(environments, learners)
    one, two = (experiment.run(processes=n, quiet=True) for n in (1, 2))
    assert len(one.interactions) == 6 * 3 * 40
    assert list(one.interactions) == list(two.interactions)
    assert list(two.learners["family"]) == [f"eluder.{kind.__name__}" for kind in SETTINGS]


@pytest.mark.parametrize("action_features", [0, 2])
@pytest.mark.parametrize(
    "evaluator",
    [coba.SequentialCB(["reward"], learn="off", eval="ips"), coba.RejectionCB(seed=1)],
    ids=["ips", "rejection"],
)
def test_off_policy_evaluation(kind, evaluator, action_features):
    (logged,) = synthetic(1500, action_features, 1).logged(coba.RandomLearner(seed=7))
    values = [row["reward"] for row in evaluator.evaluate(logged, kind(seed=0))]
    assert np.mean(values) > np.mean([step["reward"] for step in logged.read()])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p, a: p.predict([0, 0], None), TypeError, "discrete actions"),
        (lambda p, a: p.predict([0, 0], "ab"), TypeError, "discrete actions"),
        (lambda p, a: p.predict([0, 0], []), ValueError, "at least one action"),
        (lambda p, a: p.predict([0, 0, 0], a), ValueError, "context must have 2 values"),
        (lambda p, a: p.predict([0, np.nan], [*a, "new"]), ValueError, r"context\[1\].*nan"),
        (lambda p, a: p.predict({"new": object()}, a), TypeError, r"context\['new'\]"),
        (lambda p, a: p.predict([0, "new"], [*a, (0, np.inf)]), ValueError, "inf"),
        (lambda p, a: p.score([0, "new"], a, "other"), ValueError, "one of the actions"),
        (lambda p, a: p.learn([0, "new"], "new", np.inf, 1), ValueError, "reward"),
        (lambda p, a: p.learn([0, "new"], "new", None, 1), TypeError, "reward"),
        (lambda p, a: p.learn(dict.fromkeys(range(5000), 1), a[0], 1), ValueError, "cannot grow"),
    ],
)
def test_bad_input_leaves_no_trace(actions, call, error, message):
    learner = LinTS(seed=0)
    play(learner, actions, 10)
    assert_refused(learner, lambda: call(learner, actions), error, message)


def assert_refused(learner, call, error, message):
    before = pickle.dumps(learner)
    with pytest.raises(error, match=message):
        call()
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("context", "action", "message"),
    [
        ([0, 0], [0, 0, 0], r"actions\[1\] must have 2 values"),
        ([0, 0], [0, np.nan], r"actions\[1\]\[1\]"),
        ({"new": 1e40}, [0, 1e40], "at most 1e50"),
    ],
)
def test_bad_action_features_leave_no_trace(context, action, message):
    learner = LinTS(seed=0)
    play(learner, FEATURES, 10)
    offer = [FEATURES[0], action]
    assert_refused(learner, lambda: learner.predict(context, offer), ValueError, message)


def test_a_failed_first_call_settles_nothing():
    learner = LinUCB()
    assert_refused(learner, lambda: learner.predict([np.nan], ONE_HOTS), ValueError, "context")


def test_features_after_one_hots_are_not_taken_for_labels():
    learner = LinUCB()
    learner.learn(None, (1, 0), 1, 1)
    assert_refused(learner, lambda: learner.learn(None, (1, 1), 1), ValueError, "per_action=False")


@pytest.mark.parametrize(
    "setting",
    [
        {"ridge": 0},
        {"discount": 2},
        {"explore": 2},
        {"samples": 0},
        {"per_action": "yes"},
        {"features": "a"},
        {"features": ["a", "xxa"]},
        {"features": ["a", []]},
        {"features": [1, "x"]},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_at_once(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        LinTS(**setting)


def test_coba_is_not_imported(python):
    code = "import sys, eluder.adapters.coba; print('coba' in sys.modules)"
    assert python(code) == "False"
