"""Times rivals in one run, on one core each, and prints how many times faster eluder is."""

import os

# Set before NumPy or eluder is imported.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
os.environ["ELUDER_NUM_THREADS"] = os.environ.get("BENCH_THREADS", "1")

import pytest

TIMES = {}
"""Seconds for each unit of work, by job and then by implementation."""
LINES = []
REGRETS = {}
"""By job and implementation, where it was measured."""


@pytest.fixture
def measure(benchmark):
    """Return a function that times `run(*setup())`, which does `units` units of work."""

    def time(job, implementation, run, *, setup=tuple, units=1, repeats=5):
        benchmark.group = job
        result = benchmark.pedantic(run, setup=lambda: (setup(), {}), rounds=repeats)
        TIMES.setdefault(job, {})[implementation] = benchmark.stats["median"] / units
        return result

    return time


@pytest.fixture
def report():
    """Return a function that keeps a line for the summary."""
    return LINES.append


def pytest_terminal_summary(terminalreporter):
    if LINES:
        terminalreporter.section("regret")
        terminalreporter.line("\n".join(LINES))
    terminalreporter.section(
        "median time for each round or row, and how many times faster eluder is"
    )
    for job, times in TIMES.items():
        if list(times) == ["eluder"]:
            terminalreporter.line(f"{job:<58} eluder {times['eluder'] * 1e6:>11,.3f} µs")
        for rival, time in times.items():
            if rival != "eluder" and "eluder" in times:
                line = f"{job:<58} eluder {times['eluder'] * 1e6:>11,.3f} µs  {rival:<17}"
                line += f"{time * 1e6:>12,.3f} µs {time / times['eluder']:>9.2f}x"
                if (job, rival) in REGRETS:
                    line += f"  regret {REGRETS[job, 'eluder']:,.0f} and {REGRETS[job, rival]:,.0f}"
                terminalreporter.line(line)
