"""Some runs of some policies: played here, or cut up and sent to an executor."""

from __future__ import annotations

import contextlib
import math
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from itertools import islice
from typing import Any, TypeAlias

from numpy.typing import NDArray

from eluder import _native
from eluder._simulate.participants import CheckedEnvironment
from eluder.protocols import Environment

Records: TypeAlias = dict[str, list[NDArray[Any]]]
"""The regret, plays and seconds of each policy, with a row for each run."""
OnProgress: TypeAlias = Callable[[int], None]

# A task should take about ten times as long as it does to send.
_TASK_SECONDS = 0.1
_TASK_SECONDS_PER_BYTE = 50e-9
_MOST_TASKS_PER_POLICY = 1024
# An executor may keep a pickle for each task that it has been given.
_MOST_BYTES_PENDING = 2**31
_PYTHON_ROUND_SECONDS = 1e-4
"""A guess, as the user's code should run on the executor alone."""


class Task:
    """Runs of policies on an environment. It pickles if they do.

    Attributes:
        played: The rounds so far, if a thread of this process has the task.
        abandoned: Stops such a thread.
    """

    def __init__(
        self,
        environment: Environment,
        policies: Mapping[str, Any],
        steps: list[int],
        runs: range,
        seed: int,
    ) -> None:
        self.environment, self.policies = environment, policies
        self.steps, self.runs, self.seed = steps, runs, seed
        self.played, self.abandoned = 0, False

    def __dask_tokenize__(self) -> str:
        # Without this, Dask pickles the task several times over to make up a name for it.
        return uuid.uuid4().hex

    @property
    def rounds(self) -> int:
        return len(self.policies) * len(self.runs) * self.steps[-1]

    def part(self, names: Iterable[str], runs: range) -> Task:
        policies = {name: self.policies[name] for name in names}
        return Task(self.environment, policies, self.steps, runs, self.seed)

    def play(self, on_progress: OnProgress) -> Records:
        """Make every run, calling `on_progress` now and then with the rounds played."""
        checked = CheckedEnvironment(self.environment)
        bound = {name: checked.bind(name, policy) for name, policy in self.policies.items()}
        records: Records = {}

        def report(rounds: int) -> None:
            on_progress(len(records) * len(self.runs) * self.steps[-1] + rounds)

        # Python policies go first: they are the ones that can fail, and should do so early.
        for native in (False, True):
            group = {name: form for name, (form, in_rust) in bound.items() if in_rust == native}
            runs = self.runs.start, self.runs.stop
            arguments = [*group.values()], self.steps, runs, self.seed, report
            records.update(
                zip(group, _native.simulate(checked.for_run_loop(), *arguments), strict=True)
            )
        return records


def play_on(task: Task, executor: Executor, on_progress: OnProgress) -> list[Records]:
    """Play a task on an executor. Return the records of its parts, with earlier runs first."""
    n_bytes = _pickled_size(task.environment, *task.policies.values())
    parts = _split(task, _TASK_SECONDS + n_bytes * _TASK_SECONDS_PER_BYTE)
    window = min(max(_MOST_BYTES_PENDING // (n_bytes + 1), 4), 1024)
    pending: dict[Future[Records], Task] = {}
    finished: list[tuple[int, Records]] = []
    played = 0
    try:
        while True:
            for part in islice(parts, window - len(pending)):
                pending[executor.submit(_run_task, part)] = part
            if not pending:
                return [records for _, records in sorted(finished, key=lambda pair: pair[0])]
            for future in wait(pending, 0.1, FIRST_COMPLETED).done:
                part = pending.pop(future)
                finished.append((part.runs.start, future.result()))
                played += part.rounds
            on_progress(played + sum(part.played for part in pending.values()))
    finally:
        for future, part in pending.items():
            part.abandoned = True
            future.cancel()


def _run_task(task: Task) -> Records:
    def on_progress(rounds: int) -> None:
        task.played = rounds
        if task.abandoned:
            raise CancelledError

    return task.play(on_progress)


def _split(task: Task, seconds: float) -> Iterator[Task]:
    """Yield parts that should each take at least this long, where there is that much to do."""
    checked = CheckedEnvironment(task.environment)
    in_rust = {name: checked.bind(name, policy)[1] for name, policy in task.policies.items()}
    # Python policies go first here too.
    names, group, cost = sorted(in_rust, key=in_rust.__getitem__), [], 0.0
    for name in names:
        group.append(name)
        if checked.is_native and in_rust[name]:
            cost += _time_run(task.part([name], task.runs[:1]))
        else:
            cost += _PYTHON_ROUND_SECONDS * task.steps[-1]
        if cost >= seconds or name == names[-1]:
            size = math.ceil(max(seconds / cost, len(task.runs) / _MOST_TASKS_PER_POLICY))
            for first in range(0, len(task.runs), size):
                yield task.part(group, task.runs[first : first + size])
            group, cost = [], 0.0


def _time_run(task: Task) -> float:
    """Return the seconds that a task takes, judging by what it does before it first reports."""
    task.played, task.abandoned, start = task.rounds, True, time.perf_counter()
    with contextlib.suppress(CancelledError):
        _run_task(task)
    return (time.perf_counter() - start) * task.rounds / max(task.played, 1)


class _ByteCounter:
    """A file that keeps only its size."""

    size = 0

    def write(self, data: bytes) -> None:
        self.size += memoryview(data).nbytes


def _pickled_size(*things: object) -> int:
    counter = _ByteCounter()
    for thing in things:
        # Threads need no pickle, and Dask pickles more than this does. The executor is the judge.
        with contextlib.suppress(Exception):
            pickle.dump(thing, counter, protocol=5)
    return counter.size
