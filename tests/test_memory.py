"""When memory is short, a call works or raises `MemoryError`. It never aborts the process."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory use from /proc")

POLICIES = {
    "shared": "policy, shown = eluder.LinUCB(1500), [rng.random((3, 1500))]",
    "per arm": """policy = eluder.PerArm(eluder.LinTS(40), range(1000))
    shown = [range(1000), rng.random((1000, 40))]""",
    "many arms": """policy = eluder.PerArm(eluder.LinTS(1), range(10_000))
    shown = [range(10_000), rng.random((10_000, 1))]""",
    "history": "policy, shown = eluder.GLMTS(30), [rng.random((40_000, 30))]",
    "table": "policy, shown = eluder.FiniteTS(rng.random((200_000, 3))), [[0, 1]]",
}
SETUP = """
    import copy, os, pickle, resource, numpy as np, eluder
    rng = np.random.default_rng(0)
    {policy}
    blank, batch = copy.copy(policy), [*shown, np.ones(len(shown[0]))]
    policy.update_batch(*batch)
    path = {path!r}
"""


@pytest.mark.parametrize("policy", POLICIES)
def test_every_copy_of_a_model_works_or_raises(policy, python, tmp_path):
    code = """
    policy.save(path)
    jobs = {
        "save": lambda: policy.save(path),
        "load": lambda: eluder.load(path),
        "deepcopy": lambda: copy.deepcopy(policy),
        "pickle": lambda: pickle.dumps(policy),
        "update_batch": lambda: policy.update_batch(*batch),
        "merge": lambda: blank.merge(policy),
        "add_features": lambda: policy.add_features(8),
    }
    jobs.pop({eluder.GLMTS: "merge", eluder.FiniteTS: "add_features"}.get(type(policy)), None)
    for name, job in jobs.items():
        for megabytes in [0.5 * 1.5**step for step in range(18)]:
            with open("/proc/self/statm") as status:
                used = int(status.read().split()[0]) * resource.getpagesize()
            count = policy.count
            resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), -1))
            try:
                job()
                break
            except MemoryError:
                assert policy.count == count
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        else:
            raise AssertionError(f"{name} never worked")
        print(name, megabytes > 0.5)
    """
    setup = SETUP.format(policy=POLICIES[policy], path=str(tmp_path / "policy"))
    # These make the allocator give back what is freed, so that the limit bites.
    settings = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    outcomes = dict(line.split() for line in python(setup + code, **settings).splitlines())
    assert outcomes["save"] == outcomes["load"] == "True", "the limit refused nothing"


@pytest.mark.parametrize(
    "policy", ["eluder.LinUCB(4096)", "eluder.PerArm(eluder.LinTS(200), arms)"]
)
def test_saving_needs_no_copy_of_the_model(policy, metered_python, tmp_path):
    path = tmp_path / "policy"
    grown = metered_python(f"""
        import numpy as np, eluder
        arms = range(400)
        policy = {policy}
        for arm in getattr(policy, "arms", ()):
            policy.update(arm, np.ones(200), 1)
        before = peak_kilobytes()
        policy.save({str(path)!r})
        print(peak_kilobytes() - before)
    """)
    assert 1024 * int(grown) < path.stat().st_size / 8
