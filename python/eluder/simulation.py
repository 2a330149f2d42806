"""Compare policies on an environment."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eluder._data import inputs
from eluder._support.progress import ProgressBar
from eluder.protocols import Environment, Policy
from eluder.results import SimulationResult

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_HORIZON = 10**15
MAX_RUNS = 10**6


def simulate(
    environment: Environment,
    policies: Mapping[str, Policy | Callable[[int], Policy]],
    *,
    horizon: int,
    runs: int | range = 1,
    seed: int = 0,
    steps: Iterable[int] | None = None,
    progress: bool | Callable[[int], None] | None = None,
    executor: Executor | None = None,
) -> SimulationResult:
    """Run each policy on the environment, and record its cumulative pseudo-regret.

    Built-in policies on a built-in environment run wholly in Rust, on all cores. Anything written
    in Python runs on the calling thread. Memory does not grow with the horizon.

    Args:
        environment: One of `eluder.environments`, or any `eluder.protocols.Environment`.
        policies: Policies by name. A built-in policy is a template: each run starts from a copy
            with a seed of its own, which also reseeds the generators that a subclass holds. For
            any other, give a function from a seed to a new policy.
        horizon: The rounds in each run.
        runs: How many independent runs each policy makes, or the range of their numbers.
        seed: Run r depends on this and on r alone, and every policy meets the same instances and
            the same noise in it.
        steps: The rounds after which regret is recorded, besides the horizon. By default about
            200, which suit both linear and logarithmic axes.
        progress: Whether to show a progress bar. By default one appears in a terminal or a
            notebook after a second. Or a function, called now and then with the rounds played.
        executor: Threads, processes or a cluster to make the runs on, with the same results. For
            all but threads, the environment and the policies must pickle.
    """
    # Imported here, as concurrent.futures would slow down `import eluder`.
    from eluder._simulate.tasks import Task, play_on

    horizon = inputs.as_count(horizon, "horizon", 1, MAX_HORIZON)
    runs = _run_numbers(runs)
    seed = inputs.as_count(seed, "seed", 0, 2**64 - 1)
    checkpoints = _checkpoints(horizon, steps)
    if not isinstance(policies, Mapping) or not all(isinstance(name, str) for name in policies):
        raise TypeError(f"policies must map names to policies, got {reprlib.repr(policies)}")
    if not policies:
        raise ValueError("policies must name at least one policy, got none")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
    if hasattr(executor, "get_executor"):
        raise TypeError("executor must be a Dask client's get_executor(), got the client itself")

    task = Task(environment, policies, checkpoints.tolist(), runs, seed)
    with ProgressBar("Simulating", task.rounds, None if callable(progress) else progress) as bar:
        on_progress = progress if callable(progress) else bar.update
        parts = (
            [task.play(on_progress)] if executor is None else play_on(task, executor, on_progress)
        )
        on_progress(task.rounds)

    def joined(field: int) -> dict[str, NDArray[Any]]:
        rows = {name: [part[name][field] for part in parts if name in part] for name in policies}
        return {name: np.concatenate(a) if len(a) > 1 else a[0] for name, a in rows.items()}

    plays = {} if environment.choices is None else joined(1)
    return SimulationResult(checkpoints, joined(0), plays, joined(2), runs.start)


def _run_numbers(runs: int | range) -> range:
    if not isinstance(runs, range):
        return range(inputs.as_count(runs, "runs", 1, MAX_RUNS))
    if runs.step != 1 or not 0 <= runs.start < runs.stop <= MAX_RUNS:
        raise ValueError(f"runs must be an unbroken, non-empty part of 0 to {MAX_RUNS}, got {runs}")
    return runs


def _checkpoints(horizon: int, steps: Iterable[int] | None) -> NDArray[np.int64]:
    if steps is None:
        decades = np.log10(horizon)
        geometric = np.round(10 ** (np.arange(int(20 * decades) + 1) / 20))
        chosen = [*map(int, geometric), *(-(-horizon * part // 100) for part in range(1, 100))]
    else:
        listed = enumerate(inputs.as_labels(steps, "steps", 10**7))
        chosen = [inputs.as_count(step, f"steps[{at}]", 1, horizon) for at, step in listed]
    return np.unique(np.minimum([*chosen, horizon], horizon)).astype(np.int64)
