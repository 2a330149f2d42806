import copy
import pickle
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import eluder
import numpy as np
import pandas as pd
import pytest
from eluder import environments
from eluder.environments import Classification, Linear, RandomLinear
from scipy import stats

ACTIONS, THETA = np.array([[1, 0], [0, 1], [0.6, 0.8]]), np.array([1, 0.3])
FEATURES = np.random.default_rng(0).standard_normal((90, 3))
LABELS = np.array(["x", "y", "z"])[FEATURES.argmax(axis=1)]


def per_arm(seed=None):
    return eluder.PerArm(eluder.LinTS(3, seed=seed), ["z", "x", "y"])


class Always:
    """An index policy that logs its rewards."""

    kind = "index"

    def __init__(self, action, log=None):
        self.action, self.log = action, [] if log is None else log

    def select(self):
        return self.action

    def update(self, action, reward):
        self.log.append(reward)


class Wrapped:
    """A built-in environment, seen only through the protocol."""

    def __init__(self, inner):
        self.kinds, self.choices, self.start = inner.kinds, inner.choices, inner.start


CASES = {
    "Linear": (Linear(ACTIONS, THETA), lambda seed=None: eluder.LinTS(2, seed=seed)),
    "large": (RandomLinear(3000, 12), lambda seed=None: eluder.LinUCB(12)),
    "fresh": (RandomLinear(7, 4, fresh=True), lambda seed=None: eluder.LinTS(4, seed=seed)),
    "Classification": (Classification(FEATURES, LABELS), per_arm),
}


@pytest.mark.parametrize("case", CASES)
def test_rust_and_python_participants_give_identical_runs(case):
    environment, make = CASES[case]
    policies, template = {"python": make}, make(seed=123)
    results = [
        eluder.simulate(world, policies | {"rust": template}, horizon=200, runs=3, seed=5)
        for world in (environment, Wrapped(environment))
    ]
    expected = results[0].regret["rust"]
    assert len(set(expected[:, -1])) > 1
    for result in results:
        assert all(np.array_equal(regret, expected) for regret in result.regret.values())
        assert ("rust" in result.plays) == (case != "fresh")
    assert template.count == 0


def test_regret_is_the_sum_of_the_gaps_played():
    result = eluder.simulate(Linear(ACTIONS, THETA), {"TS": eluder.LinTS(2)}, horizon=999, runs=5)
    assert result.steps[0] == 1
    assert result.steps[-1] == 999
    assert result.regret["TS"].shape == (5, len(result.steps))
    assert (result.plays["TS"].sum(axis=1) == 999).all()
    np.testing.assert_allclose(
        result.regret["TS"][:, -1], result.plays["TS"] @ (1 - ACTIONS @ THETA)
    )


def test_every_policy_meets_the_same_gaussian_noise():
    logs = [], []
    policies = {"a": lambda seed: Always(0, logs[0]), "b": lambda seed: Always(1, logs[1])}
    result = eluder.simulate(Linear(ACTIONS, THETA, 2.0), policies, horizon=5000, steps=[10])
    np.testing.assert_allclose(np.subtract(*logs), 0.7)
    np.testing.assert_allclose(result.regret["b"], [[7, 3500]])
    assert stats.kstest(logs[0], stats.norm(1, 2).cdf).pvalue > 1e-4


def test_a_run_depends_on_the_seed_and_its_number_alone():
    def regret(policies, runs, seed):
        result = eluder.simulate(RandomLinear(9, 3), policies, horizon=300, runs=runs, seed=seed)
        return result.regret["TS"]

    few = regret({"TS": eluder.LinTS(3, seed=1)}, 2, 0)
    assert np.array_equal(few, regret({"UCB": eluder.LinUCB(3), "TS": eluder.LinTS(3)}, 9, 0)[:2])
    assert not np.isin(few[:, -1], regret({"TS": eluder.LinTS(3)}, 9, 1)).any()


def test_random_linear_is_on_spheres():
    episode = RandomLinear(4000, 3, noise_sd=0, theta_norm=2.5, fresh=True).start(0)
    first, actions = episode.observe(), episode.observe()
    rewards, regrets = np.array([episode.play(row) for row in range(4000)]).T
    assert not np.array_equal(first, actions)
    np.testing.assert_allclose(np.linalg.norm(actions, axis=1), 1)
    assert stats.kstest(actions[:, 0], stats.uniform(-1, 2).cdf).pvalue > 1e-4
    assert np.linalg.norm(np.linalg.lstsq(actions, rewards)[0]) == pytest.approx(2.5)
    np.testing.assert_allclose(regrets, rewards.max() - rewards)


def test_classification_shows_every_row_once_in_each_pass():
    episode, seen = Classification(np.arange(50)[:, None], np.arange(50) % 2).start(0), []
    for _ in range(100):
        seen.append(int(episode.observe()[0]))
        assert episode.play(seen[-1] % 2) == (1, 0)
        assert episode.play(1 - seen[-1] % 2) == (0, 1)
    assert sorted(seen[:50]) == sorted(seen[50:]) == list(range(50))
    assert seen[:50] != seen[50:]


def test_a_trained_template_starts_every_run_trained():
    expert = eluder.LinUCB(2)
    expert.update_batch(ACTIONS, ACTIONS @ THETA, weights=[1e9] * 3)
    result = eluder.simulate(Linear(ACTIONS, THETA), {"expert": expert}, horizon=100, runs=3)
    assert not result.regret["expert"].any()


def test_a_subclass_that_overrides_select_is_obeyed():
    class Contrary(eluder.LinUCB):
        def select(self, actions):
            return int(self.scores(actions).argmin())

    result = eluder.simulate(Linear(ACTIONS, THETA, 0), {"worst": Contrary(2)}, horizon=100)
    assert result.plays["worst"][0, 0] < 10


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"horizon": 0}, ValueError, "horizon must be from 1"),
        ({"horizon": 1e3}, TypeError, "horizon must be an integer"),
        ({"runs": 10**9}, ValueError, "runs must be from 1"),
        ({"seed": -1}, ValueError, "seed must be from 0"),
        ({"runs": range(0, 9, 2)}, ValueError, "runs must be an unbroken"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"steps": [5, 11]}, ValueError, r"steps\[1\] must be from 1 to 10"),
        ({"environment": ACTIONS}, TypeError, "environment must have"),
        ({"policies": {}}, ValueError, "at least one"),
        ({"policies": [eluder.LinTS(2)]}, TypeError, "must map names"),
        ({"policies": {"p": eluder.LinTS(3)}}, ValueError, r"dim of policies\['p'\] must be 2"),
        ({"policies": {"p": per_arm()}}, TypeError, "is of kind 'arm'"),
        ({"policies": {"p": Always(0)}}, TypeError, "makes a policy from a seed"),
        ({"policies": {"p": eluder.LinTS}}, TypeError, "makes a policy from a seed"),
        ({"policies": {"p": lambda seed: None}}, TypeError, "select and update"),
        ({"policies": {"p": lambda seed: Always(3)}}, ValueError, "from 0 to 2, got 3"),
        ({"policies": {"p": lambda seed: Always(-1)}}, ValueError, "choice must be"),
        ({"policies": {"p": lambda seed: 1 / 0}}, ZeroDivisionError, "division"),
        ({"environment": CASES["Classification"][0]}, TypeError, "wrap it in PerArm"),
    ],
)
def test_a_bad_experiment_is_refused(arguments, error, message):
    good = {
        "environment": Linear(ACTIONS, THETA),
        "policies": {"p": eluder.LinTS(2)},
        "horizon": 10,
    }
    with pytest.raises(error, match=message):
        eluder.simulate(**good | arguments)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Linear(ACTIONS, [1, 2, 3]), "length of theta must be 2"),
        (lambda: Linear(ACTIONS[:0], THETA), "rows in actions"),
        (lambda: Linear(ACTIONS, [1, np.nan]), r"theta\[1\]"),
        (lambda: Linear(ACTIONS, THETA, -1), "noise_sd"),
        (lambda: RandomLinear(10**12, 5), "n_actions must be from 1"),
        (lambda: Classification(FEATURES, LABELS[1:]), "length of labels must be 90"),
        (lambda: Classification(FEATURES * np.nan, LABELS), r"features\[0, 0\]"),
        (lambda: Classification([[1], [2]], [1.0, np.nan]), r"labels\[1\] must be a label"),
        (lambda: Classification([[1], [2]], pd.array([1, None])), r"labels\[1\] must be a label"),
    ],
)
def test_a_bad_environment_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_memory_does_not_grow_with_the_horizon(metered_python):
    growth = metered_python("""
        import eluder
        def peak(horizon):
            environment = eluder.environments.RandomLinear(3, 2)
            eluder.simulate(environment, {"TS": eluder.LinTS(2)}, horizon=horizon, runs=2)
            return peak_kilobytes()
        print(-peak(100_000) + peak(10_000_000))
    """)
    assert int(growth) < 2000, "kilobytes"


def test_a_progress_bar_shows_only_when_wanted(capsys):
    for progress in (None, False, True):
        policies = {"TS": eluder.LinTS(2)}
        eluder.simulate(Linear(ACTIONS, THETA), policies, horizon=10, progress=progress)
        assert ("100%" in capsys.readouterr().err) == bool(progress)


def same_runs(one, other):
    assert list(one.regret) == list(other.regret)
    np.testing.assert_equal((one.regret, one.plays), (other.regret, other.plays))


def test_a_range_of_runs_continues_an_experiment():
    arguments = RandomLinear(9, 3), {"TS": eluder.LinTS(3)}
    whole, end = (eluder.simulate(*arguments, horizon=50, runs=runs) for runs in (5, range(3, 5)))
    assert np.array_equal(end.regret["TS"], whole.regret["TS"][3:])
    assert set(end.to_frame()["run"]) == {3, 4}


NAMED = pd.DataFrame(ACTIONS, columns=["a", "b"])
PICKLED = {
    "Linear": (Linear, [ACTIONS.astype(np.float32), THETA], {"noise_sd": 0.3}),
    "named": (Linear, [NAMED, pd.Series({"b": 2.0, "a": -1.0})], {}),
    "GeneralizedLinear": (environments.GeneralizedLinear, [ACTIONS, THETA, "poisson"], {}),
    "Contextual": (
        environments.Contextual,
        [np.stack([ACTIONS, -ACTIONS]), THETA, 0.3],
        {"probabilities": np.array([0.2, 0.8])},
    ),
    "Bernoulli": (environments.Bernoulli, [np.array([0.2, 0.5, 0.6]), ACTIONS], {}),
    "Finite": (environments.Finite, [ACTIONS, 0.3], {"prior": np.array([0.1, 0.2, 0.7])}),
    "RandomLinear": (RandomLinear, [5, 2], {"noise_sd": 0.3, "theta_norm": 2, "fresh": True}),
    "Classification": (Classification, [FEATURES, LABELS], {}),
}


@pytest.mark.parametrize("case", PICKLED)
def test_an_environment_pickles_as_it_was_made(case):
    kind, arguments, settings = copy.deepcopy(PICKLED[case])
    environment = kind(*arguments, **settings)
    policy = {"Finite": eluder.UCB(2), "Classification": per_arm()}.get(case, eluder.LinTS(2))
    expected = eluder.simulate(environment, {"p": policy}, horizon=200, runs=6)
    for given in [*arguments, *settings.values()]:
        if hasattr(given, "shape"):
            given[:] = given[::-1].copy() if isinstance(given, np.ndarray) else 0.0
    twin = pickle.loads(pickle.dumps(copy.deepcopy(environment)))
    assert (repr(twin), twin.columns) == (repr(environment), environment.columns)
    same_runs(eluder.simulate(twin, {"p": policy}, horizon=200, runs=6), expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: Linear(rows, rows[0]),
        lambda rows: environments.Contextual([rows, rows], rows[0]),
        lambda rows: Classification(rows, np.arange(len(rows)) % 2),
    ],
)
def test_python_holds_no_second_copy_of_the_features(build, rng):
    rows = rng.standard_normal((2000, 100))
    tracemalloc.start()
    environment = build(rows)
    pickled = len(pickle.dumps(environment))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < rows.nbytes / 10
    assert pickled < (2.1 if environment.choices is None else 1.1) * rows.nbytes


class Counting(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *arguments):
        self.tasks += 1
        return super().submit(*arguments)


def test_an_executor_takes_python_policies_and_environments():
    environment, make = CASES["Classification"]
    policies = {"rust": make(), "python": lambda seed: make(seed), "last": make()}
    arguments = {"horizon": 400, "runs": range(2, 9), "seed": 3}
    expected = eluder.simulate(environment, policies, **arguments)
    for world in (environment, Wrapped(environment)):
        with Counting(2) as pool:
            same_runs(eluder.simulate(world, policies, executor=pool, **arguments), expected)
        assert pool.tasks > 1


def test_a_large_environment_is_sent_in_fewer_tasks(rng):
    def tasks(rows):
        environment = Classification(rng.standard_normal((rows, 100)), np.arange(rows) % 3)
        with Counting(2) as pool:
            policies = {"p": lambda seed: eluder.PerArm(eluder.LinGreedy(100), range(3))}
            eluder.simulate(environment, policies, horizon=100, runs=100, executor=pool)
        return pool.tasks

    assert tasks(30_000) == 1 < tasks(30)


def test_a_workers_error_surfaces_and_stops_the_rest():
    policies = {"endless": lambda seed: Always(0), "bad": lambda seed: 1 / 0}
    with ThreadPoolExecutor(2) as pool, pytest.raises(ZeroDivisionError):
        eluder.simulate(Linear(ACTIONS, THETA), policies, horizon=10**15, executor=pool)


def test_threads_report_progress_within_a_run_and_stop_at_ctrl_c():
    def interrupt(rounds):
        if rounds:
            signal.raise_signal(signal.SIGINT)

    arguments = {"horizon": 10**15, "runs": 9, "progress": interrupt}
    with ThreadPoolExecutor(2) as pool, pytest.raises(KeyboardInterrupt):
        eluder.simulate(Linear(ACTIONS, THETA), {"p": eluder.LinTS(2)}, executor=pool, **arguments)
