"""Whole simulations on fixed actions, against compiled Numba loops."""

import os
import subprocess
import sys

import baselines_numba
import eluder
import numpy as np
import pytest
from problems import NOISE_SD, features


@pytest.mark.parametrize("implementation", ["eluder", "Numba"])
@pytest.mark.parametrize("rule", ["LinUCB", "LinTS"])
@pytest.mark.parametrize(
    ("count", "dim", "horizon"),
    [(3, 2, 10**6), (20, 5, 10**6), (200, 10, 10**5), (777, 13, 10**5), (10_000, 32, 10**4)],
)
def test_simulate(measure, count, dim, horizon, rule, implementation):
    actions, theta = features("sphere", (count, dim)), features("sphere", (dim,), seed=2)

    def run(horizon=horizon):
        if implementation == "eluder":
            policy = (
                eluder.LinUCB(dim) if rule == "LinUCB" else eluder.LinTS(dim, noise_sd=NOISE_SD)
            )
            environment = eluder.environments.Linear(actions, theta, NOISE_SD)
            eluder.simulate(environment, {rule: policy}, horizon=horizon)
        elif rule == "LinUCB":
            baselines_numba.linucb(actions, theta, NOISE_SD, 1.0, horizon, np.random.default_rng(0))
        else:
            baselines_numba.lints(actions, theta, NOISE_SD, horizon, np.random.default_rng(0))

    run(1)
    measure(f"simulate: {rule}, {count:,} x {dim}", implementation, run, units=horizon)


SETUP = """
import sys, numpy as np, eluder
rows = np.random.default_rng(0).standard_normal((200_000, 128))
world, policy = eluder.environments.RandomLinear(200, 10), eluder.LinUCB(128)
example, ids = eluder.environments.end_of_optimism(), {"": eluder.IDS(2, noise_sd=1)}
bandit, contexts = eluder.PerArm(eluder.LinUCB(32), range(1000)), rows[:, :32].copy()
bandit.update_batch(np.arange(200_000) % 1000, contexts, rows[:, 0])
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""
JOBS = {
    "simulate": "eluder.simulate(world, {'': eluder.LinTS(10)}, horizon=20_000, runs=32)",
    "PerArm.select_batch": "bandit.select_batch(contexts[:30_000])",
    "128 x 1e6 rounds of IDS": "eluder.simulate(example, ids, horizon=10**6, runs=128)",
    "width": "policy.width(rows)",
    "update_batch": "eluder.LinUCB(128).update_batch(rows, rows[:, 0])",
}


@pytest.mark.parametrize(("implementation", "threads"), [("eluder", "2"), ("one core", "1")])
@pytest.mark.parametrize("job", JOBS)
def test_two_cores(measure, job, implementation, threads):
    """The number of threads is fixed for a process, so each implementation is a child."""
    environment, pipe = os.environ | {"ELUDER_NUM_THREADS": threads}, subprocess.PIPE
    command = [sys.executable, "-c", SETUP]
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as child:

        def run():
            print(JOBS[job], file=child.stdin, flush=True)
            assert child.stdout.readline()

        print("pass", file=child.stdin, flush=True)
        child.stdout.readline()
        measure(f"two cores: {job}", implementation, run, repeats=1 if "IDS" in job else 9)
