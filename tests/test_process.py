"""What depends on the whole process: imports, instruction sets, threads, signals and fork."""

import os
import subprocess
import sys

import eluder
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")

WORK = """
    import hashlib, numpy as np, eluder
    def work():
        rng, results = np.random.default_rng(0), []
        rows, rewards = rng.standard_normal((60_000, 19)), rng.standard_normal(60_000)
        for policy in (eluder.LinUCB(19), eluder.LinTS(19, seed=0)):
            bandit = eluder.PerArm(policy, range(40))
            bandit.update_batch(rng.integers(40, size=60_000), rows, rewards)
            policy.update_batch(rows, rewards)
            results += [policy.theta, policy.scores(rows), policy.top_k(rows, 20)]
            catalogue = eluder.ActionSet(rows)
            results += [policy.top_k(catalogue, k) for k in (1, 50, 3000, 3000, 1)]
            results += [policy.select_batch(rows.reshape(-1, 100, 19)), bandit.theta]
            results += [bandit.select_batch(rows[:5000]), bandit.width(rows[:999])]
            world = eluder.environments.RandomLinear(30, 19)
            results.append(eluder.simulate(world, {"": policy}, horizon=300, runs=7).regret[""])
        return np.concatenate([np.ravel(result) for result in results])
    def digest():
        return hashlib.sha256(work().tobytes()).hexdigest()
"""


def test_importing_loads_no_optional_package(python):
    loaded = python("import sys, eluder; print(*sys.modules)").split()
    assert not {"rich", "narwhals", "matplotlib", "typer", "pandas", "scipy"} & set(loaded)


@pytest.mark.parametrize("name", ["avx2", "portable"])
def test_each_instruction_set_gives_the_same_results(name, python, tmp_path):
    if name == "avx2" and not eluder.SIMD.startswith("avx"):
        pytest.skip("this processor has no AVX2")
    path = str(tmp_path / "results.npy")
    assert (
        python(WORK + f"    np.save({path!r}, work()); print(eluder.SIMD)", ELUDER_SIMD=name)
        == name
    )
    assert float(python(WORK + f"    print(abs(np.load({path!r}) - work()).max())")) < 1e-10


@pytest.mark.parametrize("variable", ["ELUDER_SIMD", "ELUDER_NUM_THREADS"])
def test_a_bad_setting_is_refused_at_import(variable):
    command, environment = [sys.executable, "-c", "import eluder"], os.environ | {variable: "many"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert f"{variable} must be" in done.stderr


def test_results_do_not_depend_on_the_number_of_threads(python):
    assert len({python(WORK + "    print(digest())", ELUDER_NUM_THREADS=n) for n in "128"}) == 1


@posix
def test_threads_work_again_in_a_forked_child(python):
    code = """
    import os, warnings
    warnings.simplefilter("ignore")
    before = digest()
    if os.fork() == 0:
        os._exit(digest() != before)
    print(os.wait()[1])
    """
    assert python(WORK + code) == "0"


INTERRUPT = """
    import copy, signal, time, numpy as np, eluder
    class Slow:
        def select(self, actions): return 0
        def update(self, action, reward): pass
    rows = np.random.default_rng(0).random((8000, 2000))
    world = eluder.environments.RandomLinear(9, 3)
    policy = eluder.LinTS(2000, seed=0)
    bandit = eluder.PerArm(eluder.LinTS(100, seed=0), range(3000))
    before = copy.copy(policy).sample(1), copy.copy(bandit).scores(rows[0, :100])
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    start = time.monotonic()
    try:
        {call}
    except KeyboardInterrupt:
        waited = time.monotonic() - start - 0.1
        after = policy.sample(1), bandit.scores(rows[0, :100])
        print(waited, all(map(np.array_equal, before, after)))
"""


@posix
@pytest.mark.parametrize(
    "call",
    [
        "eluder.simulate(world, {'': eluder.LinTS(3)}, horizon=10**14)",
        "eluder.simulate(world, {'': eluder.LinTS(3)}, horizon=10**14, runs=3)",
        "eluder.simulate(world, {'': lambda seed: Slow()}, horizon=10**14)",
        "policy.update_batch(rows, rows[:, 0])",
        "policy.sample(20_000)",
        "eluder.IDS(2000, noise_sd=1).select(rows)",
        "eluder.theory.eluder_dimension(rows[:60, :64], 0.1, time_limit=1e9)",
        "eluder.theory.eluder_dimension(rows[:900, :64] > 0.5, 0.1, time_limit=1e9)",
        "eluder.theory.vc_dimension(rows > 0.5)",
        "eluder.theory.lower_bound(rows[:, :200], rows[0, :200])",
        "[eluder.ActionSet(rows) for _ in range(1000)]",
        "bandit.select_batch(rows.reshape(-1, 100))",
    ],
)
def test_ctrl_c_stops_a_long_call_and_leaves_the_policy_as_it_was(call, python):
    waited, unchanged = python(INTERRUPT.format(call=call)).split()
    print(f"answered in {float(waited):.3f} s")
    assert unchanged == "True"


def test_concurrent_calls_lose_no_update(python):
    counts = python("""
        import numpy as np, eluder
        from concurrent.futures import ThreadPoolExecutor
        policy, rows = eluder.LinTS(16), np.ones((100_000, 16))
        def work(thread):
            for _ in range(10):
                policy.update_batch(rows, rows[:, 0])
                for _ in range(1000):
                    policy.update(rows[policy.select(rows[:5])], 1.0)
        list(ThreadPoolExecutor(4).map(work, range(4)))
        print(policy.count)
    """)
    assert int(counts) == 40 * 101_000
