"""Contracts 2, 5 and 6 for every policy: threads, Ctrl-C, fork and instruction sets."""

import json
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import eluder
import numpy as np
import pytest
from subjects import EVERYONE, refit

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")


@pytest.fixture
def eager_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_threads")
def test_eight_threads_lose_no_update(make_any):
    shared, alone, start = make_any(), make_any(), threading.Barrier(8)
    batches = [shared.batch(np.random.default_rng(thread), 8040) for thread in range(8)]
    shown = shared.shown(shared.offer(np.random.default_rng(0)))

    def work(batch):
        start.wait()
        for row in range(40):
            shared.policy.select(*shown)
            shared.policy.update(*(column[row] for column in batch))
            if row == 20:
                shared.policy.decide(*shown)
                shared.policy.update_batch(*(column[40:] for column in batch))
                pickle.dumps(shared.policy)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, batches))
    assert shared.policy.count == 8 * 8040
    if shared.rule.merges and shared.rule.name != "ThreePhase":
        for batch in batches:
            alone.policy.update_batch(*batch)
        refit(shared, alone)
        np.testing.assert_allclose(
            shared.policy.predict(*shown), alone.policy.predict(*shown), atol=1e-9
        )


@posix
def test_ctrl_c_undoes_a_long_batch(make_any, rng):
    subject = make_any().trained()
    batch, previous = subject.batch(rng, 300_000), signal.getsignal(signal.SIGALRM)
    inside = []

    def interrupt(_, frame):
        # Only a signal that the native call itself picks up, with the policy in hand, counts.
        try:
            subject.policy.count  # noqa: B018
        except RuntimeError:
            inside.append(frame)
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt from None

    before = subject.behaviour()
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
    try:
        with pytest.raises(KeyboardInterrupt):
            subject.policy.update_batch(*batch)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert inside
    assert subject.behaviour() == before


CARRY_ON = f"""
    import json, os, sys, warnings
    sys.path.insert(0, {str(Path(__file__).parents[1])!r})
    import numpy as np
    from subjects import EVERYONE, run
    def carry_on(subject):
        subject.policy.update_batch(*subject.batch(np.random.default_rng(1), 40_000))
        return [made[0] for made in run(subject, subject.policy, 20)], subject.behaviour()[2][0]
"""


@posix
def test_every_policy_carries_on_in_a_forked_child(python):
    code = """
    warnings.simplefilter("ignore")
    subjects = [make().trained() for make in EVERYONE.values()]
    carry_on(EVERYONE["PerArm-LinUCB"]())
    child = os.fork()
    results = json.dumps([carry_on(subject) for subject in subjects])
    if child:
        os.wait()
    print(results, flush=True)
    """
    child, parent = python(CARRY_ON + code).splitlines()
    assert len(json.loads(child)) == len(EVERYONE)
    assert child == parent


def test_every_policy_agrees_on_every_instruction_set(python):
    code = CARRY_ON + "    print(json.dumps([carry_on(make()) for make in EVERYONE.values()]))"
    names = {eluder.SIMD, "portable"} | ({"avx2"} if eluder.SIMD == "avx512" else set())
    first, *others = [json.loads(python(code, ELUDER_SIMD=name)) for name in names]
    for other in others:
        for (choices, values), (expected, near) in zip(other, first, strict=True):
            assert choices == expected
            np.testing.assert_allclose(values, near, atol=1e-8)
