"""Worker processes: a pool, and a Dask cluster on loopback that starts as the manual says."""

import contextlib
import json
import multiprocessing
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import eluder
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from eluder.environments import Classification, RandomLinear
from eluder.sweep.work import Block
from test_sweep import LONG, ROOT, blocks, finish, regrets, runs_in, start, wait_until

MANUAL = (ROOT / "docs/sweeps.md").read_text("utf-8")
SCHEDULER, WORKER = re.findall(r"(?m)^(dask .*) &$", MANUAL)
(SWEEP,) = re.findall(r"(?m)^eluder run (.*--scheduler.*)", MANUAL)
POLICIES = {f"LinTS (ridge={ridge})": eluder.LinTS(3, ridge=ridge) for ridge in (1, 2, 3, 4)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.port, self.workers = stack, folder, free_port(), []
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.scheduler = self.launch(SCHEDULER + " --dashboard-address 127.0.0.1:0")

    def launch(self, line):
        words = f"{line} --no-dashboard".replace("8786", self.port).split()
        process = subprocess.Popen(
            [sys.executable, "-m", *words], cwd=self.folder, stderr=subprocess.DEVNULL
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def grow(self, count):
        options = f" --no-nanny --nthreads 1 --host 127.0.0.1 --local-directory {self.folder}"
        self.workers += [self.launch(WORKER + options) for _ in range(count - len(self.workers))]

    def kill_a_busy_worker(self, client):
        pids, busy = client.run(os.getpid), []

        def found():
            busy[:] = [pids[worker] for worker, tasks in client.processing().items() if tasks]
            return busy

        wait_until(found)
        (victim,) = (worker for worker in self.workers if worker.pid == busy[0])
        victim.kill()
        self.workers.remove(victim)
        wait_until(lambda: len(client.nthreads()) == len(self.workers))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture
def client(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cluster.grow(2)
    with Client(cluster.address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def simulate(**options):
    return eluder.simulate(RandomLinear(9, 3), POLICIES, horizon=200_000, runs=12, **options)


@pytest.fixture(scope="module")
def expected():
    return simulate()


def check(result, expected):
    np.testing.assert_equal((result.regret, result.plays), (expected.regret, expected.plays))


@pytest.mark.parametrize("threads", ["1", "2"])
def test_the_number_of_native_threads_changes_nothing(threads, expected, python, tmp_path):
    code = f"""
        import eluder
        policies = {{name: eluder.LinTS(3, ridge=at) for at, name in enumerate({[*POLICIES]}, 1)}}
        world = eluder.environments.RandomLinear(9, 3)
        eluder.simulate(world, policies, horizon=200_000, runs=12).save({str(tmp_path / "r")!r})
    """
    python(code, ELUDER_NUM_THREADS=threads)
    check(eluder.SimulationResult.load(tmp_path / "r"), expected)


def test_pools_change_nothing(expected):
    spawn = multiprocessing.get_context("spawn")
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, spawn)):
        with pool:
            check(simulate(executor=pool), expected)


def test_dask_changes_nothing_though_a_worker_is_killed(cluster, client, expected):
    check(simulate(executor=client.get_executor()), expected)
    reported = []

    def progress(rounds):
        reported.append(rounds)
        if rounds and len(cluster.workers) == 2:
            cluster.kill_a_busy_worker(client)

    check(simulate(executor=client.get_executor(), progress=progress), expected)
    assert len(cluster.workers) == 1
    assert reported == sorted(reported)
    assert reported[-1] == 4 * 12 * 200_000


def test_dask_takes_closures_and_returns_their_errors(client, rng):
    world = Classification(rng.standard_normal((50, 2)), ["a", "b"] * 25)
    policies = {"p": lambda seed: eluder.PerArm(eluder.LinTS(2), ["a", "b"], seed=seed)}
    options, executor = {"horizon": 600, "runs": 4}, client.get_executor()
    result = eluder.simulate(world, policies, executor=executor, **options)
    check(result, eluder.simulate(world, policies, **options))
    with pytest.raises(ZeroDivisionError):
        eluder.simulate(world, {"p": lambda seed: 1 / 0}, horizon=9, executor=executor)
    with pytest.raises(TypeError, match="get_executor"):
        eluder.simulate(world, policies, executor=client, **options)


def test_a_sweep_on_dask_survives_a_killed_worker(cluster, client, expected):
    Path("examples").mkdir()
    Path("examples/sweep.toml").write_text(LONG)
    process = start(*SWEEP.replace("8786", cluster.port).split())
    wait_until(lambda: blocks("sweep-results"))
    cluster.kill_a_busy_worker(client)
    finish(process)
    np.testing.assert_equal(regrets("sweep-results"), [expected.regret])
    assert runs_in(blocks("sweep-results")) == 48


def test_a_sweep_sends_a_large_environment_once(cluster, client, rng):
    actions = rng.standard_normal((20_000, 8))
    pd.DataFrame(actions, columns=list("abcdefgh")).to_parquet("actions.parquet")
    Path("big.toml").write_text(
        "horizon = 50\nruns = 6\n[environments.Linear]\nactions = { file = 'actions.parquet' }\n"
        f"theta = {[1] * 8}\n[policies.LinTS]"
    )
    finish(start("big.toml", "--scheduler", cluster.address))
    world = eluder.environments.Linear(actions, [1] * 8)
    here = eluder.simulate(world, {"LinTS": eluder.LinTS(8)}, horizon=50, runs=6)
    np.testing.assert_equal(regrets("big-results"), [here.regret])
    keys = client.run_on_scheduler(
        lambda dask_scheduler: {str(entry[0]) for entry in dask_scheduler.transition_log}
    )
    assert sum(key.startswith("loads") for key in keys) == 1


def test_a_parquet_log_is_fitted_as_if_in_one_piece(cluster, client, rng):
    log = pd.DataFrame(rng.standard_normal((3000, 3)), columns=["age", "visits", "reward"])
    log["arm"], log["day"] = rng.choice(["news", "sport"], 3000), np.arange(3000) // 500
    log.loc[:20, "arm"] = "rare"
    log["reward"] += 5 + log["age"] * (log["arm"] == "news")
    log.to_parquet("log", partition_cols=["day"])
    arguments = [Path("log").resolve(), "--features", "age", "visits", "--out", "bandit"]
    command = [sys.executable, ROOT / "examples/fit_on_dask.py", *arguments]
    subprocess.run([*command, "--scheduler", cluster.address], check=True, timeout=120)

    whole, contexts = eluder.PerArm(eluder.LinTS(2), ["news", "rare", "sport"], seed=0), log[:9]
    whole.update_batch(log["arm"], log[["age", "visits"]], log["reward"])
    merged = eluder.load("bandit")
    assert (merged.count, merged.arms, merged.columns) == (3000, whole.arms, whole.columns)
    for method in ("predict", "width", "scores"):
        got, wanted = (getattr(p, method)(contexts[["age", "visits"]]) for p in (merged, whole))
        np.testing.assert_allclose(got, wanted, rtol=1e-9)


def test_a_worker_with_another_version_is_refused():
    with pytest.raises(ValueError, match="a worker has eluder"):
        Block("here", POLICIES, range(2), 10, 0, "0.0.0").play(RandomLinear(9, 3), False)


def test_a_lost_absent_or_silent_scheduler_is_one_line(tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    Path("sweep.toml").write_text(LONG)
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack, tmp_path)
        cluster.grow(1)
        with Client(cluster.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
        process = start("sweep.toml", "--out", "out", "--scheduler", cluster.address)
        wait_until(blocks)
        cluster.scheduler.kill()
    with socket.create_server(("127.0.0.1", 0)) as server:
        silent = f"127.0.0.1:{server.getsockname()[1]}"
        others = [
            start("sweep.toml", "--out", "none", "--scheduler", address)
            for address in (cluster.address, silent)
        ]
        for command in (process, *others):
            error = command.communicate(timeout=60)[1]
            assert (command.returncode, error.count("\n")) == (1, 1), error
            assert ("finished runs are kept" if command is process else "cannot reach") in error
    assert not Path("none").exists()
    kept = runs_in(blocks())
    assert json.loads(finish(start("sweep.toml", "--out", "out", "--json")))["runs_reused"] == kept
    np.testing.assert_equal(regrets(), [expected.regret])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "eluder.sweep.cluster", raising=False)
    with pytest.raises(ImportError, match=r"eluder\[dask\]"):
        import eluder.sweep.cluster  # noqa: F401
