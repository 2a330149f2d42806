import copy
import os
import pickle
import signal
import subprocess
import sys
import textwrap

import eluder
import numpy as np
import pytest
from eluder.cli import main
from hypothesis import settings
from subjects import EVERYONE, SUBJECTS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"
# A shell starts a background job with SIGINT ignored, and a test of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=SUBJECTS)
def make(request):
    """Return a function that makes each listed policy in turn, untrained."""
    return SUBJECTS[request.param]


@pytest.fixture(params=[name for name, make in SUBJECTS.items() if make().rule.ranks])
def make_ranker(request):
    """The same, for the policies that rank by a score."""
    return SUBJECTS[request.param]


@pytest.fixture(params=EVERYONE)
def make_any(request):
    """The same as `make`, with the index policies too."""
    return EVERYONE[request.param]


@pytest.fixture
def subject(make):
    return make().trained()


@pytest.fixture(params=["file", "pickle", "deepcopy"])
def duplicate(request, tmp_path):
    """Return a function that copies a policy, in each way in turn."""

    def through_a_file(policy):
        policy.save(tmp_path / "policy")
        return eluder.load(tmp_path / "policy")

    ways = {"file": through_a_file, "pickle": lambda policy: pickle.loads(pickle.dumps(policy))}
    return ways.get(request.param, copy.deepcopy)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Return a function that runs the command line, and gives its output or else its error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["eluder", *map(str, arguments)])
        with pytest.raises(SystemExit) as done:
            main()
        printed, status = capsys.readouterr(), done.value.code
        assert bool(status) == fails, status
        error = status if isinstance(status, str) else printed.err.rstrip()
        assert "\n" not in error
        return error if fails else printed.out

    return run


@pytest.fixture
def python():
    """Return a function that runs code in a new interpreter and returns what it printed."""

    def run(code, **environment):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def metered_python(python):
    """The same, for code that calls `peak_kilobytes()`.

    `getrusage` would not do: a child starts with its parent's peak, which hides its own.
    """
    if sys.platform != "linux":
        pytest.skip("reads peak memory from /proc")
    meter = """
        def peak_kilobytes():
            with open("/proc/self/status") as status:
                return int(status.read().split("VmHWM:")[1].split()[0])
    """
    return lambda code: python(textwrap.dedent(meter) + textwrap.dedent(code))
