"""Saves each policy into a new folder: `python -m saved.make_fixtures saved/N`, in tests.

Do so once for each format version. Files of earlier versions stay as they are.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from subjects import EVERYONE, Indices

SKIPPED = ("greedy", "textbook", "given-noise", "PerArm-OFUL", "PerArm-GLMTS", "PerArm-LinGreedy")


def describe(name, policy):
    """Return what a policy shows of itself. Its next choices depend on the generator."""
    is_index, offer = not hasattr(policy, "dim"), np.cos(np.arange(16.0) ** 2).reshape(4, 4)
    shown = () if is_index else (offer[0] if name.startswith("PerArm") else offer,)
    return {
        "call": repr(policy),
        "count": policy.count,
        "columns": None if is_index else list(policy.columns),
        "predictions": policy.predict(*shown).tolist(),
        "choices": [policy.decide(*shown, explore=1.0).choice for _ in range(6)],
    }


def main(folder):
    folder.mkdir()
    for name, make in EVERYONE.items():
        if any(part in name for part in SKIPPED):
            continue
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
        subject.policy.save(folder / f"{name}.eluder")
        (folder / f"{name}.json").write_text(json.dumps(describe(name, subject.policy)) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
