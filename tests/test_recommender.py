"""The FastAPI example, in this process and as a server that is killed."""

import contextlib
import importlib.util
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import eluder
import httpx2
import numpy as np
import pytest
from fastapi.testclient import TestClient

ROOT = Path(__file__).parents[1]
SPEC = importlib.util.spec_from_file_location("recommender", ROOT / "examples" / "recommender.py")
example = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(example)


def service(folder):
    return TestClient(example.create_app(folder, seed=0))


@pytest.fixture
def client(tmp_path):
    with service(tmp_path) as client:
        yield client


def decide(client, context):
    context = list(context)
    response = client.post("/decisions", json={"context": context})
    return response.raise_for_status().json() | {"context": context}


def decisions(client, rng, n):
    """Each comes with the reward that it is due."""
    return [decide(client, rng.standard_normal(3)) | {"reward": rng.random()} for _ in range(n)]


def pay(client, decision):
    return client.put(f"/decisions/{decision['id']}/reward", json={"reward": decision["reward"]})


def assert_has_learnt(client, paid):
    served = client.get("/model").json()
    expected = eluder.PerArm(eluder.LinTS(3), list(served["theta"]))
    for decision in paid:
        expected.update(decision["item"], decision["context"], decision["reward"])
    assert served["rewards"] == len(paid)
    np.testing.assert_allclose(list(served["theta"].values()), expected.theta, rtol=0, atol=1e-10)


def test_it_learns_and_logs_every_propensity(client, tmp_path, rng):
    made = []
    for context in rng.standard_normal((300, 3)):
        made.append(decide(client, context))
        made[-1]["reward"] = float(made[-1]["item"] == example.ITEMS[context.argmax()])
        pay(client, made[-1]).raise_for_status()
    assert np.mean([decision["reward"] for decision in made[150:]]) > 0.7
    assert min(decision["propensity"] for decision in made) >= example.EXPLORE / 3
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as log:
        query = "SELECT id, item, propensity, context, reward FROM decisions ORDER BY serial"
        rows = log.execute(query).fetchall()
    assert [[*row[:3], json.loads(row[3]), row[4]] for row in rows] == [[*d.values()] for d in made]


def test_rewards_come_late_in_any_order_and_count_once(client, rng):
    made = decisions(client, rng, 20)
    assert_has_learnt(client, [])
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda at: pay(client, made[at % 20]).json(), rng.permutation(60))
        assert sum(not reply["repeated"] for reply in replies) == 20
    assert pay(client, made[0] | {"reward": 1.0}).status_code == 409
    assert pay(client, {"id": "unknown", "reward": 1.0}).status_code == 404
    assert_has_learnt(client, made)


def test_bad_requests_change_nothing(client, rng):
    (decision,) = decisions(client, rng, 1)
    headers = {"content-type": "application/json"}
    for context in ["[1, 2]", "[1, 2, 3, 4]", "[1, 2, NaN]", "[1, 2, 1e200]", '[1, 2, "a"]', "0"]:
        response = client.post("/decisions", content=f'{{"context": {context}}}', headers=headers)
        assert response.status_code == 422
    for reward in ["NaN", "Infinity", "-1", "2", "null"]:
        path, body = f"/decisions/{decision['id']}/reward", f'{{"reward": {reward}}}'
        assert client.put(path, content=body, headers=headers).status_code == 422
    assert pay(client, decision).json() == {"repeated": False}
    assert_has_learnt(client, [decision])


@pytest.mark.parametrize("checkpoint", ["fresh", "stale", "lost"])
def test_any_checkpoint_gives_the_same_model(tmp_path, rng, checkpoint):
    made, path = [], tmp_path / "policy.eluder"
    for run in range(2):
        with service(tmp_path) as client:
            made += decisions(client, rng, 5)
            assert all(pay(client, decision).is_success for decision in made)
        shutil.copy(path, tmp_path / f"run{run}")
    path.unlink()
    if checkpoint != "lost":
        shutil.copy(tmp_path / ("run1" if checkpoint == "fresh" else "run0"), path)
    with service(tmp_path) as client:
        assert_has_learnt(client, made)


def test_a_checkpoint_ahead_of_the_log_is_refused(tmp_path, rng):
    with service(tmp_path) as client:
        pay(client, *decisions(client, rng, 1))
    (tmp_path / "log.db").unlink()
    with pytest.raises(RuntimeError, match="ahead of the log"):
        service(tmp_path)


@pytest.mark.parametrize("keeps_checkpoint", [True, False])
def test_items_may_change_between_runs(tmp_path, rng, monkeypatch, keeps_checkpoint):
    with service(tmp_path) as client:
        made = decisions(client, rng, 10)
    if not keeps_checkpoint:
        (tmp_path / "policy.eluder").unlink()
    monkeypatch.setattr(example, "ITEMS", ["music", "food"])
    with service(tmp_path) as client:
        assert all(pay(client, decision).is_success for decision in made)
        assert {decision["item"] for decision in decisions(client, rng, 10)} <= {"music", "food"}
        assert_has_learnt(client, made)


@contextlib.contextmanager
def server(folder):
    """Yield a client and the uvicorn process behind it. Requests queue until it has started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        arguments = f"-m uvicorn --factory examples.recommender:create_app --fd {fd}".split()
        process = subprocess.Popen(
            [sys.executable, *arguments, "--log-level", "warning"],
            cwd=ROOT,
            env=os.environ | {"RECOMMENDER_DIR": str(folder)},
            pass_fds=[fd],
        )
    try:
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client, process
    finally:
        process.kill()
        process.wait()


@pytest.mark.skipif(os.name != "posix", reason="it passes a socket to the server")
def test_a_killed_server_loses_nothing_and_counts_nothing_twice(tmp_path, rng):
    acknowledged, is_past_checkpoint = [], threading.Event()

    def pay_until_killed(client, made):
        with contextlib.suppress(httpx2.TransportError):
            for decision in made:
                pay(client, decision).raise_for_status()
                acknowledged.append(decision)
                if len(acknowledged) == example.CHECKPOINT_EVERY + 20:
                    is_past_checkpoint.set()

    with server(tmp_path) as (client, process), ThreadPoolExecutor(1) as pool:
        made = decisions(client, rng, 200)
        made = [made[at] for at in rng.permutation(200)]
        paying = pool.submit(pay_until_killed, client, made[:190])
        assert is_past_checkpoint.wait(60)
        process.kill()
        paying.result()
        assert process.wait() == -9
    assert eluder.load(tmp_path / "policy.eluder").count == example.CHECKPOINT_EVERY

    with server(tmp_path) as (client, _):
        # One reward may have been committed and not yet acknowledged.
        learnt = client.get("/model").json()["rewards"]
        assert learnt - len(acknowledged) in (0, 1)
        assert_has_learnt(client, made[:learnt])
        repeated = [pay(client, decision).json()["repeated"] for decision in made]
        assert repeated == [True] * learnt + [False] * (200 - learnt)
        assert_has_learnt(client, made)
