"""`eluder replay` from a cold start, and its loop against one in Python on NumPy."""

import os
import subprocess
import sys

import baselines
import duckdb
import eluder
import numpy as np
import pytest
from problems import features


def test_command(measure, tmp_path):
    rows = int(os.environ.get("BENCH_ROWS", "1000000"))
    numbers = ", ".join(f"round(random() * 10 - 5, 6) AS f{at}" for at in range(18))
    texts = "'t' || floor(random() * 4) AS kind, 'u' || floor(random() * 2) AS device"
    log = f"SELECT {numbers}, {texts}, floor(random() * 10)::INT AS arm FROM range({rows})"
    reward = "(random() < 0.1 + 0.01 * f0 * (arm % 3 - 1))::INT AS reward"
    duckdb.sql(f"SELECT *, 0.1 AS propensity, {reward} FROM ({log})").to_csv(f"{tmp_path}/log.csv")
    command = [sys.executable, "-m", "eluder", "replay", tmp_path / "log.csv"]
    job = f"replay: the command, {rows:,} rows"
    measure(job, "eluder", lambda: subprocess.run(command, check=True), repeats=1)


@pytest.mark.parametrize("implementation", ["eluder", "NumPy"])
@pytest.mark.parametrize(("count", "dim"), [(10, 20), (47, 13)])
def test_loop(measure, count, dim, implementation):
    rng, contexts = np.random.default_rng(0), features("sphere", (20_000, dim))
    arms, rewards = rng.integers(count, size=20_000), rng.random(20_000)

    def by_eluder():
        bandit = eluder.PerArm(eluder.LinUCB(dim), range(count))
        eluder.evaluate.replay(bandit, contexts, arms, rewards, logged=1 / count, runs=4)

    def by_numpy():
        for _ in range(4):
            bandit = baselines.PerArmUCB(count, dim)
            for context, arm, reward in zip(contexts, arms.tolist(), rewards.tolist(), strict=True):
                if bandit.select(context) == arm:
                    bandit.update(arm, context, reward)

    run = by_eluder if implementation == "eluder" else by_numpy
    measure(f"replay: LinUCB, {count} x {dim}", implementation, run, units=80_000, repeats=3)
