"""Other threads may change an input, save or fork in the middle of a call."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import eluder
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

FLICKER = """
    import contextlib, pickle, threading, numpy as np, eluder
    rng = np.random.default_rng(0)

    @contextlib.contextmanager
    def flickering(array, wrong):
        right, done = array.copy(), threading.Event()
        def work():
            while not done.is_set():
                array[...] = wrong
                array[...] = right
                done.wait(rng.uniform(0, 0.002))
        (thread := threading.Thread(target=work)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
"""


@pytest.mark.parametrize("changed", ["rewards", "weights", "rows"])
def test_a_batch_that_changes_is_learnt_whole_or_refused(changed, python):
    code = f"""
    rows, rewards, weights = rng.random((20_000, 16)), rng.random(20_000), np.ones(20_000)
    for template in (eluder.LinUCB(16), eluder.GLMUCB(16), eluder.LinTS(16, discount=0.9999)):
        for policy, arms in [(eluder.PerArm(template, [0]), [[0] * 20_000]), (template, [])]:
            learnt = 0
            with flickering({changed}[-3000:], np.nan):
                for _ in range(8):
                    with contextlib.suppress(ValueError):
                        policy.update_batch(*arms, rows, rewards, weights=weights)
                        learnt += 20_000
            print(policy.count == learnt and np.isfinite(policy.theta).all())
    """
    assert python(FLICKER + code).split() == ["True"] * 6


def test_a_mask_that_is_cleared_never_hangs_a_decision(python):
    code = """
    rows, mask, chances = rng.random((3000, 16)), np.ones(3000, bool), set()
    def clear():
        mask[:] = False
    for policy, shown in [
        (eluder.LinTS(16), [rows]),
        (eluder.PerArm(eluder.LinTS(16), range(3000)), [rows[0]]),
        (eluder.BetaTS(3000), []),
    ]:
        for _ in range(3):
            mask[:] = True
            (timer := threading.Timer(0.002, clear)).start()
            with contextlib.suppress(ValueError):  # It may be clear before the call begins.
                samples = 20_000 if shown and shown[0] is rows else 1000
                chances.add(policy.decide(*shown, available=mask, explore=1, samples=samples)[1])
            timer.join()
    print(chances == {1 / 3000})
    """
    assert python(FLICKER + code) == "True"


def test_a_file_holds_at_least_the_state_at_each_save_that_has_returned(tmp_path):
    policy, path = eluder.LinUCB(2), tmp_path / "policy"

    def work(_):
        policy.update([1, 0], 1)
        learnt = policy.count
        policy.save(path)
        return eluder.load(path).count - learnt

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(work, range(200))) >= 0
    assert (eluder.load(path).count, os.listdir(tmp_path)) == (200, ["policy"])


@posix
def test_a_save_from_a_signal_handler_is_not_undone_by_the_one_it_interrupts(tmp_path, monkeypatch):
    policy, path, sync = eluder.UCB(2), tmp_path / "policy", os.fsync

    def interrupted(handle):
        monkeypatch.setattr(os, "fsync", sync)
        signal.raise_signal(signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda *_: (policy.update(0, 1), policy.save(path)))
    monkeypatch.setattr(os, "fsync", interrupted)
    try:
        policy.save(path)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert eluder.load(path).count == 1


@posix
def test_a_child_forked_during_a_call_raises_for_that_policy_alone(python, tmp_path):
    printed = python(f"""
        import os, signal, threading, warnings, eluder
        warnings.simplefilter("ignore")
        inside, forked = threading.Event(), threading.Event()
        class Slow(str):
            def __hash__(self):
                inside.set()
                forked.wait()
                return str.__hash__(self)
        busy, idle = (eluder.PerArm(eluder.LinTS(1), ["a"]) for _ in range(2))
        threading.Thread(target=busy.update, args=(Slow("a"), [1], 1)).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            idle.save({str(tmp_path / "policy")!r})
            try:
                busy.select([1])
            except RuntimeError as error:
                print(idle.select([1]), error, flush=True)
            os._exit(0)
        os.wait()
        forked.set()
        print(busy.count)
    """)
    assert printed.startswith("a this process was forked in the middle of a call of this policy")
    assert printed.endswith("\n1")
