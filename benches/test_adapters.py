"""A round through the river and coba adapters, against each library's own LinUCB.

Rewards are linear in the context, or in its products with the action's features, plus noise.
"""

from functools import partial

import numpy as np
import pytest
from conftest import REGRETS, TIMES
from eluder.adapters import coba as for_coba
from problems import features, noise

coba = pytest.importorskip("coba")
river_bandit = pytest.importorskip("river.bandit")
for_river = pytest.importorskip("eluder.adapters.river")

ROUNDS = 1000
SHAPES = [(10, 10), (13, 7), (40, 20)]
RULES = ["LinUCB", "LinTS", "LinGreedy"]


def per_arm_problem(arms, dim):
    contexts = features("sphere", (ROUNDS, dim))
    return contexts.tolist(), contexts @ features("sphere", (arms, dim), seed=2).T


def play_river(policy, rounds):
    chosen = []
    for context, arms, paid in rounds:
        arm = policy.pull(arms, context)
        policy.update(arm, context, paid[arm])
        chosen.append(arm)
    return chosen


def play_coba(learner, rounds):
    chosen = []
    for context, actions, paid in rounds:
        action, probability = learner.predict(context, actions)
        chosen.append(actions.index(action))
        learner.learn(context, action, paid[chosen[-1]], probability)
    return chosen


def total_regret(means, chosen):
    return (means.max(axis=1) - means[np.arange(ROUNDS), chosen]).sum()


def river_problem(arms, dim):
    contexts, means = per_arm_problem(arms, dim)
    named = [{f"x{at}": value for at, value in enumerate(context)} for context in contexts]
    return named, [list(range(arms))] * ROUNDS, means


def ragged_river_problem(arms, dim):
    """Each context also has a key that comes and goes."""
    contexts, offers, means = river_problem(arms, dim)
    return [{f"day{at % 3}": 1, **context} for at, context in enumerate(contexts)], offers, means


def one_hot_problem(arms, dim):
    contexts, means = per_arm_problem(arms, dim)
    return contexts, [list(map(tuple, np.eye(arms, dtype=int).tolist()))] * ROUNDS, means


def feature_problem(arms, dim):
    contexts, actions = (
        features("sphere", (ROUNDS, dim)),
        features("sphere", (ROUNDS, arms, dim), 1),
    )
    means = np.einsum("ti,ij,tkj->tk", contexts, features("sphere", (dim, dim), seed=2), actions)
    return contexts.tolist(), actions.tolist(), means


RIVER = for_river, "LinUCBDisjoint", partial(river_bandit.LinUCBDisjoint, seed=0), play_river
COBA = for_coba, "LinUCBLearner", coba.LinUCBLearner, play_coba
JOBS = {
    "river": (river_problem, *RIVER),
    "river, changing keys": (ragged_river_problem, *RIVER),
    "coba, one-hots": (one_hot_problem, *COBA),
    "coba, features": (feature_problem, *COBA),
}


@pytest.mark.parametrize("rule", ["rival", *RULES])
@pytest.mark.parametrize(("arms", "dim"), SHAPES)
@pytest.mark.parametrize("job", JOBS)
def test_rounds(measure, job, arms, dim, rule):
    problem, adapter, rival, make_rival, play = JOBS[job]
    contexts, offers, means = problem(arms, dim)
    paid = (means + np.array(noise(ROUNDS))[:, None]).tolist()
    run = partial(play, rounds=list(zip(contexts, offers, paid, strict=True)))
    titles = {name: f"{job}: {name}, {arms} x {dim}" for name in RULES}
    is_rival = rule == "rival"
    make = make_rival if is_rival else partial(getattr(adapter, rule), seed=0)
    title, name = (titles["LinUCB"], rival) if is_rival else (titles[rule], "eluder")
    repeats = 5 if arms < 20 else 3
    chosen = measure(title, name, run, setup=lambda: [make()], units=ROUNDS, repeats=repeats)
    regret = total_regret(means, chosen)
    # The rival is timed once, and stands beside all three rules.
    for each in titles.values() if is_rival else [title]:
        TIMES.setdefault(each, {})[name], REGRETS[each, name] = TIMES[title][name], regret


@pytest.mark.parametrize("shift", [0, 5])
@pytest.mark.parametrize(
    ("arms", "dim", "action_dim"), [(5, 5, 5), (5, 0, 0), (4, 3, 0), (10, 10, 0)]
)
def test_regret_in_cobas_environments(report, arms, dim, action_dim, shift):
    """Their rewards are from about 0 to 1, before the shift, and have no noise."""
    makers = {
        "LinUCBLearner": coba.LinUCBLearner,
        "LinUCB": for_coba.LinUCB,
        "per_action=False": partial(for_coba.LinUCB, per_action=False),
        "LinTS": partial(for_coba.LinTS, seed=0),
    }
    regrets, seeds = dict.fromkeys(makers, 0.0), range(1, 21)
    for world in coba.Environments.from_linear_synthetic(ROUNDS, arms, dim, action_dim, seed=seeds):
        rounds = [
            (
                step["context"],
                step["actions"],
                [step["rewards"](a) + shift for a in step["actions"]],
            )
            for step in world.read()
        ]
        paid = np.array([paid for _, _, paid in rounds])
        for name, make in makers.items():
            regrets[name] += total_regret(paid, play_coba(make(), rounds)) / len(seeds)
    line = ", ".join(f"{name} {regret:.1f}" for name, regret in regrets.items())
    report(f"coba, {arms} actions, x {dim}, a {action_dim}, shift {shift}: {line}")
