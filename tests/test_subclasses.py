"""What a user overrides or assigns is either followed or refused."""

import copy
import pickle
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import cloudpickle
import eluder
import numpy as np
import pytest
from eluder import environments, evaluate
from eluder.adapters import coba, mabwiser, river
from eluder.tabular import Input
from scipy import stats

ACTIONS = np.eye(2)
WORLD = environments.Linear(ACTIONS, [1, 0])


def closure():
    rng = np.random.default_rng()
    return lambda: rng.random()


# How to make an unseeded source of randomness, and how to draw a number from 0 to 1 with it.
SOURCES = {
    "Generator": (np.random.default_rng, lambda rng: rng.random()),
    "spawned": (np.random.default_rng, lambda rng: rng.spawn(1)[0].random()),
    "BitGenerator": (np.random.Philox, lambda bits: bits.random_raw() / 2**64),
    "SeedSequence": (np.random.SeedSequence, lambda s: np.random.default_rng(*s.spawn(1)).random()),
    "RandomState": (np.random.RandomState, lambda rng: rng.rand()),
    "RandomState on PCG64": (lambda: np.random.RandomState(np.random.PCG64()), lambda r: r.rand()),
    "Random": (random.Random, lambda rng: rng.random()),
    "nested": (lambda: [SimpleNamespace(rng=random.Random())], lambda box: box[0].rng.random()),
    "scipy": (stats.uniform, lambda frozen: frozen.rvs()),
    "policy": (lambda: eluder.BetaTS(2, seed=random.getrandbits(32)), lambda inner: inner.select()),
    "NumPy's method": (lambda: np.random.default_rng().random, lambda draw: draw()),
    "builtin method": (lambda: random.Random().random, lambda draw: draw()),
    "closure": (closure, lambda draw: draw()),
}


class Tossing(eluder.LinUCB):
    def __init__(self, name):
        super().__init__(2)
        self.name, self.source = name, SOURCES[name][0]()

    def select(self, actions):
        return int(SOURCES[self.name][1](self.source) < 0.5)


def tosses(policy, runs=8, **options):
    result = eluder.simulate(WORLD, {"p": policy}, horizon=50, runs=runs, **options)
    return result.regret["p"].tolist()


@pytest.mark.parametrize("name", SOURCES)
def test_a_subclass_draws_from_the_seed_and_the_number_of_the_run(name):
    runs = tosses(Tossing(name))
    assert len({*map(tuple, runs)}) == 8
    assert tosses(Tossing(name), range(5, 8)) == runs[5:]
    assert tosses(Tossing(name), seed=1)[0] not in runs


def test_a_generator_in_a_slot_is_reseeded():
    class Slotted(Tossing):
        __slots__ = ("source",)

    assert len({*map(tuple, tosses(Slotted("Generator")))}) == 8


def test_two_generators_get_two_streams_and_the_template_keeps_its_own():
    class Twins(eluder.LinUCB):
        def select(self, actions):
            return int(self.first.random() == self.second.random())

    policy = Twins(2)
    policy.first, policy.second = np.random.default_rng(1), np.random.default_rng(1)
    assert not np.any(tosses(policy))
    assert policy.first.random() == np.random.default_rng(1).random()


def test_executors_give_a_subclass_the_same_draws():
    policies = {name: Tossing(name) for name in ("Generator", "RandomState", "nested", "policy")}
    here = eluder.simulate(WORLD, policies, horizon=600, runs=4).regret
    for pool in ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn")):
        with pool:
            there = eluder.simulate(WORLD, policies, horizon=600, runs=4, executor=pool).regret
        for name, regret in there.items():
            assert np.array_equal(regret, here[name])
            assert len(np.unique(regret, axis=0)) == 4


def subclass(base, *names):
    return type("Mine", (base,), {name: lambda self, *_: 0 for name in names})


@pytest.mark.parametrize(
    ("base", "name", "arguments"),
    [
        (eluder.LinUCB, "scores", [2]),
        (eluder.LinUCB, "width", [2]),
        (eluder.LinGreedy, "predict", [2]),
        (eluder.LinTS, "sample", [2]),
        (eluder.IDS, "trade_off", [2]),
        (eluder.UCB, "predict", [2]),
        (eluder.FiniteUCB, "width", [ACTIONS]),
        (eluder.PerArm, "scores", [eluder.LinUCB(2), ["a"]]),
        (environments.Linear, "actions", [ACTIONS, [1, 0]]),
    ],
)
def test_an_override_that_nothing_would_use_is_refused_at_construction(base, name, arguments):
    with pytest.raises(TypeError, match=f"Mine overrides {name}, which the inherited s"):
        subclass(base, name)(*arguments)


class Scoring(eluder.LinUCB):
    def scores(self, actions):
        return np.arange(len(actions)) + super().scores(actions)


class Choosing(Scoring):
    def select(self, actions):
        return int(self.scores(actions).argmax())


def test_a_subclass_may_choose_by_its_own_scores():
    for policy in Choosing(2), pickle.loads(pickle.dumps(Choosing(2))):
        assert policy.select(ACTIONS) == 1
        assert eluder.simulate(WORLD, {"p": policy}, horizon=1).plays["p"].tolist() == [[0, 1]]


@pytest.mark.parametrize("kind", [Choosing, subclass(eluder.LinUCB, "select")])
@pytest.mark.parametrize(
    "method", ["decide", "probabilities", "top_k", "select_batch", "top_k_batch"]
)
def test_other_ways_to_decide_do_not_ignore_an_override(kind, method):
    policy = cloudpickle.loads(cloudpickle.dumps(kind(2)))
    arguments = [[ACTIONS] if "batch" in method else ACTIONS, *[1] * ("top_k" in method)]
    with pytest.raises(TypeError, match=f"override {method} too"):
        getattr(policy, method)(*arguments)


def test_a_batch_does_not_ignore_an_overridden_update():
    policy = subclass(eluder.LinUCB, "update")(2)
    with pytest.raises(TypeError, match="override update_batch too"):
        policy.update_batch(ACTIONS, [1, 1])
    assert policy.count == 0


def test_an_override_may_be_built_on_the_inherited_methods():
    class Second(eluder.LinUCB):
        def select(self, actions):
            return self.top_k(actions, 2)[1]

        def update(self, action, reward):
            self.update_batch([action] * 2, [reward] * 2)

        def decide(self, actions):
            return super().decide(actions)

    policy = Second(2)
    assert (policy.select(ACTIONS), policy.decide(ACTIONS).choice) == (1, 0)
    policy.update(ACTIONS[0], 1)
    assert policy.count == 2


def test_a_policy_with_unused_scores_unpickles_but_does_not_decide():
    rebuild, (_, *state), _ = eluder.LinUCB(2).__reduce__()
    policy = rebuild(Scoring, *state)
    assert policy.scores(ACTIONS).tolist() == [1, 2]
    with pytest.raises(TypeError, match="Scoring overrides scores"):
        eluder.simulate(WORLD, {"p": policy}, horizon=1)
    with pytest.raises(TypeError, match="must not override scores"):
        evaluate.replay(policy, [ACTIONS] * 2, [0, 1], [0, 1])


@pytest.mark.parametrize("name", ["select", "update"])
def test_per_arm_refuses_a_template_whose_overrides_it_would_drop(name):
    with pytest.raises(TypeError, match=f"template must not override {name}"):
        eluder.PerArm(subclass(eluder.LinUCB, name)(2), ["a"])


def test_simulate_lets_a_tabular_encode_its_contexts():
    raw = np.arange(40.0)[:, None] + 100
    labels, scaled = raw[:, 0] > 120, eluder.PerArm(eluder.LinUCB(1), [False, True])
    tabular = eluder.Tabular(eluder.LinUCB(1), [False, True], [Input("x", 120, 8)])
    first, second = (
        eluder.simulate(environments.Classification(features, labels), {"p": policy}, horizon=40)
        for features, policy in [(raw, tabular), ((raw - 120) / 8, scaled)]
    )
    assert np.array_equal(first.regret["p"], second.regret["p"])


def mab(**options):
    bandit = mabwiser.MAB(["a", "b"], mabwiser.LearningPolicy.LinTS(**options))
    bandit.fit(["a", "b"], [0, 1], [[0.0], [1.0]])
    return bandit


@pytest.mark.parametrize(
    ("thing", "names"),
    [
        (river.LinUCB(), "alpha ridge discount intercept seed reward_obj reward_scaler"),
        (river.LinTS(), "noise_sd inflation"),
        (river.LinGreedy(), "epsilon"),
        (coba.LinUCB(), "alpha features per_action ridge discount explore seed"),
        (coba.LinTS(), "noise_sd inflation explore samples"),
        (coba.LinGreedy(), "epsilon"),
        (mab(), "arms seed is_contextual"),
        (eluder.PerArm(eluder.LinUCB(2), ["a"]), "alpha ridge discount template scores"),
        (eluder.ThreePhase(ACTIONS, 100), "actions horizon"),
        (eluder.FiniteTS(ACTIONS), "table"),
        (WORLD, "theta noise_sd dim choices columns"),
        (environments.Bernoulli([0.5]), "means"),
    ],
    ids=lambda value: "" if isinstance(value, str) else type(value).__name__,
)
def test_an_assignment_that_would_be_ignored_raises(thing, names):
    for twin in copy.deepcopy(thing), pickle.loads(pickle.dumps(thing)):
        for name in names.split():
            with pytest.raises(AttributeError, match=f"{name} cannot be changed"):
                setattr(twin, name, 0.25)
        twin.note = "mine"
        assert twin.note == "mine"


def test_a_subclass_may_record_its_arguments():
    class World(environments.Linear):
        def __init__(self, theta):
            super().__init__(ACTIONS, theta)
            self.theta = theta

    class Puller(river.LinUCB):
        def __init__(self, alpha=2.0):
            super().__init__(alpha=alpha)
            self.alpha = alpha

    assert World([1, 0]).theta == [1, 0]
    assert Puller().clone({"alpha": 3.0}).alpha == 3.0


@pytest.mark.parametrize("scale", [False, True])
def test_a_mab_with_no_seed_has_draws_of_its_own(scale):
    first, second = (mab(scale=scale).predict_expectations([[0.5]]) for _ in range(2))
    assert first != second
