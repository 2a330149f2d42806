"""Saves each policy into a folder: `python -m saved.make_fixtures saved/N`, in tests.

Do so once for each format version, with a release that writes it. A policy's file is never written
again, and its JSON file holds what that release made of it.
"""

import json
import pickle
import sys
from pathlib import Path

import eluder
import numpy as np
import pandas as pd
from eluder.tabular import Input
from subjects import EVERYONE, Indices

SKIPPED = ("greedy", "textbook", "given-noise", "PerArm-OFUL", "PerArm-GLMTS", "PerArm-LinGreedy")


def shown_in(name, policy, turn):
    offer = np.cos((turn + np.arange(16.0)) ** 2).reshape(4, 4)
    if name == "Tabular":
        return ({"age": 40 + 10 * offer[0, 0], "device": ["phone", "TV", "other"][turn % 3]},)
    return (offer[0] if name.startswith("PerArm") else offer,) if hasattr(policy, "dim") else ()


def play(name, policy):
    """Return the rule's own choices in some rounds, and the chances of those that are logged."""
    choices, chances = [], []
    for turn in range(60):
        shown, reward = shown_in(name, policy, turn), float(turn * turn % 7 < 2)
        if turn % 3:
            choice = policy.select(*shown)
        else:
            choice, chance = policy.decide(*shown, samples=50)
            chances.append(chance)
        choices.append(choice)
        is_row = shown and not hasattr(policy, "arms")
        policy.update(*((shown[0][choice],) if is_row else (choice, *shown)), reward)
    return choices, chances


def describe(name, policy):
    """Return what a policy shows of itself. Its choices and draws depend on the generator."""
    shown = shown_in(name, policy, 0)
    description = {
        "call": repr(policy),
        "count": policy.count,
        "columns": list(policy.columns) if getattr(policy, "columns", None) else None,
        "predictions": policy.predict(*shown).tolist(),
        "choices": [policy.decide(*shown, explore=1.0).choice for _ in range(6)],
    }
    description["rounds"], description["chances"] = play(name, policy)
    draws = "LinTS" in repr(policy) or "GLMTS" in repr(policy)
    return description | {"draws": policy.sample(2).ravel().tolist() if draws else []}


def trained(make):
    subject, rng = make(count=4), np.random.default_rng(0)
    if not isinstance(subject, Indices):
        subject = make(count=4, dim=3)
    *keys, rows, rewards = subject.batch(rng, 25)
    if isinstance(subject, Indices):
        subject.policy.update_batch(rows, rewards)
    else:
        subject.policy.update_batch(*keys, pd.DataFrame(rows, columns=[*"abc"]), rewards)
        subject.policy.select(subject.offer(rng))
        subject.policy.add_features(1)
    return subject.policy


def tabular():
    inputs = [Input("age", 40.0, 10.0), Input("device", levels=["phone", "tv"])]
    policy = eluder.Tabular(eluder.LinTS(3), ["news", "sport", 7], inputs, seed=0)
    play("Tabular", policy)
    return policy


def unseeded():
    policies = [eluder.LinTS(4), eluder.PerArm(eluder.LinTS(4), range(4)), eluder.BetaTS(4)]
    for policy in policies:
        play(type(policy).__name__, policy)
    return policies


def shards():
    """Return a base, and two policies that went on from it."""
    base = trained(EVERYONE["LinUCB"])
    parts = [pickle.loads(pickle.dumps(base)) for _ in range(2)]
    for part, sign in zip(parts, [1, -1], strict=True):
        part.update_batch(np.eye(4), sign * np.arange(4))
    return [base, *parts]


def main(folder):
    folder.mkdir(exist_ok=True)
    kept = {n: make for n, make in EVERYONE.items() if not any(part in n for part in SKIPPED)}
    for name, policy in ({n: trained(m) for n, m in kept.items()} | {"Tabular": tabular()}).items():
        if not (path := folder / f"{name}.eluder").exists():
            policy.save(path)
        (folder / f"{name}.json").write_text(json.dumps(describe(name, eluder.load(path))) + "\n")
    pickled = {path.stem: eluder.load(path) for path in sorted(folder.glob("*.eluder"))}
    catalogue = eluder.ActionSet(pd.DataFrame(np.eye(2), columns=[*"ab"]))
    others = {"unseeded": unseeded(), "shards": shards(), "catalogue": catalogue}
    (folder / "policies.pickle").write_bytes(pickle.dumps(pickled))
    (folder / "others.pickle").write_bytes(pickle.dumps(others))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
