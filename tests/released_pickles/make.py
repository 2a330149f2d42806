"""Pickles the adapters and the environments: `python -m released_pickles.make 0.1.0`, in tests.

Run it with the release that it names. The JSON file holds what that release did with each object.
"""

import json
import pickle
import sys
from pathlib import Path

import eluder
import numpy as np
from eluder import environments
from eluder.adapters import coba, mabwiser, river

ROWS = np.cos(np.arange(24.0) ** 2).reshape(12, 2)
ARMS = ["news", "sport", "film"]


def play(name, thing):
    """Return an adapter's choices in some rounds, or an environment's rewards."""
    if name.startswith("environments"):
        episode, choice, rewards = thing.start(0), (thing.choices or [0])[-1], []
        for _ in ROWS:
            episode.observe()
            rewards.append(round(episode.play(choice)[0], 9))
        return [repr(thing), *rewards]
    choices = []
    for turn, row in enumerate(ROWS.tolist()):
        context, reward = {"age": row[0], "device": ["phone", "tv"][turn % 2]}, row[1]
        if name.startswith("river"):
            choice = thing.pull(ARMS, context)
            thing.update(choice, context, reward)
        elif name.startswith("coba"):
            choice, _ = thing.predict(context, ROWS[:3].tolist() if "shared" in name else ARMS)
            thing.learn(context, choice, reward)
        else:
            choice = thing.predict([row])
            thing.partial_fit([choice], [reward], [row])
        choices.append(choice)
    return choices


def adapters():
    made = {"coba.shared": coba.LinUCB(seed=0)}
    for rule in ("LinUCB", "LinTS", "LinGreedy"):
        made[f"river.{rule}"] = getattr(river, rule)(seed=0)
        made[f"coba.{rule}"] = getattr(coba, rule)(seed=0)
        for scale in (False, True):
            policy = getattr(mabwiser.LearningPolicy, rule)(0.5, scale=scale)
            bandit = mabwiser.MAB(ARMS, policy, seed=0)
            bandit.fit(ARMS * 4, ROWS[:, 0], ROWS)
            made[f"mabwiser.{rule}.scale={scale}"] = bandit
    for name, adapter in made.items():
        play(name, adapter)
    return made


def problems():
    made = [
        environments.Bernoulli([0.2, 0.7], ROWS[:2]),
        environments.Classification(ROWS, ARMS * 4),
        environments.Contextual([ROWS[:2], ROWS[2:5]], [1, 2]),
        environments.Finite(ROWS),
        environments.GeneralizedLinear(ROWS, [1, 2]),
        environments.Linear(ROWS, [1, 2]),
        environments.RandomLinear(3, 2),
    ]
    return {f"environments.{type(problem).__name__}": problem for problem in made}


def main(version):
    assert eluder.__version__ == version
    data = pickle.dumps(adapters() | problems())
    played = {name: play(name, thing) for name, thing in pickle.loads(data).items()}
    Path(__file__).with_name(f"{version}.pickle").write_bytes(data)
    Path(__file__).with_name(f"{version}.json").write_text(json.dumps(played) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
