"""Times rivals in one run, on one core each, and prints how many times faster eluder is."""

import os

# Set before NumPy or eluder is imported.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "ELUDER_NUM_THREADS"):
    os.environ[variable] = "1"

import pytest  # noqa: E402

TIMES = {}
"""Seconds for each unit of work, by job and then by contender."""


@pytest.fixture
def race(benchmark):
    """Return a function that times `run(*setup())`, which does `units` units of work."""

    def time(job, contender, run, *, setup=tuple, units=1, repeats=5):
        benchmark.group = job
        result = benchmark.pedantic(run, setup=lambda: (setup(), {}), rounds=repeats)
        TIMES.setdefault(job, {})[contender] = benchmark.stats["median"] / units
        return result

    return time


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("median time for each round or row, and the ratio to the best rival")
    for job, times in TIMES.items():
        rivals = {name: time for name, time in times.items() if name != "eluder"}
        if rivals and "eluder" in times:
            ours, rival = times["eluder"], min(rivals, key=rivals.get)
            terminalreporter.line(
                f"{job:<58} eluder {ours * 1e6:>9,.3f} µs   {rival:<16}"
                f"{rivals[rival] * 1e6:>11,.3f} µs {rivals[rival] / ours:>8.2f}x"
            )
