"""Makes the missing runs in blocks of about a second, and keeps each as it ends."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

import eluder
from eluder import SimulationResult, _native
from eluder._support.progress import ProgressBar
from eluder.sweep.folder import Folder
from eluder.sweep.grid import Cell
from eluder.sweep.settings import Settings, errors_at

_BLOCK_SECONDS = 1.0
_SAFETY_FACTOR = 10
"""Until a run has been timed, its rounds are taken to be this much slower than the first few."""


class Block(NamedTuple):
    """Some runs of some policies, which are named by the keys of their cells."""

    place: str
    policies: dict[str, Any]
    runs: range
    horizon: int
    seed: int
    version: str

    def play(self, environment: Any, progress: bool | Callable[[int], None]) -> SimulationResult:
        """Make the runs."""
        if eluder.__version__ != self.version:
            raise ValueError(f"a worker has eluder {eluder.__version__}, and not {self.version}")
        with errors_at(self.place):
            return eluder.simulate(
                environment,
                self.policies,
                horizon=self.horizon,
                runs=self.runs,
                seed=self.seed,
                progress=progress,
            )


class Backend:
    """Plays blocks in this process, one at a time on all its cores. `Cluster` overrides that."""

    cores = _native.THREADS
    """The runs of one block that go on at once."""

    def slots(self) -> int:
        """Return how many blocks to have under way."""
        return 1

    def start(
        self, block: Block, environment: Any, on_progress: Callable[[int], None]
    ) -> Future[SimulationResult]:
        """Play a block to its end."""
        future: Future[SimulationResult] = Future()
        future.set_result(block.play(environment, on_progress))
        return future

    def result(self, future: Future[SimulationResult]) -> SimulationResult:
        """Return the outcome of a block that has ended."""
        return future.result()


def run_missing(
    cells: Sequence[Cell],
    settings: Settings,
    folder: Folder,
    backend: Backend,
    progress: bool | None,
) -> int:
    """Make the runs that the folder lacks, and return their number."""
    queue = deque((cell, gap) for cell in cells for gap in folder.missing(cell.key, settings.runs))
    wanted, horizon = sum(len(gap) for _, gap in queue), settings.horizon
    made = 0
    seconds_per_run = {cell.key: _SAFETY_FACTOR * cell.seconds for cell in cells}
    pending: set[Future[SimulationResult]] = set()

    def take(slots: int) -> tuple[Block, Any]:
        cell, gap = queue.popleft()
        runs_per_core = math.ceil(_BLOCK_SECONDS / max(seconds_per_run[cell.key], 1e-9))
        # Blocks shrink towards the end, so that all workers finish together.
        size = min(runs_per_core * backend.cores, math.ceil((wanted - made) / slots))
        if gap[size:]:
            queue.appendleft((cell, gap[size:]))
        group = [cell]
        # With fewer runs than cores, the next policies keep the rest busy.
        while len(group) * len(gap) < backend.cores and queue and queue[0][1] == gap:
            if queue[0][0].environment is not cell.environment:
                break
            group.append(queue.popleft()[0])
        place = " or ".join(member.place for member in group)
        policies = {member.key: member.make_policy() for member in group}
        block = Block(place, policies, gap[:size], horizon, settings.seed, eluder.__version__)
        return block, cell.environment

    with ProgressBar("Simulating", wanted * horizon, progress if wanted else False) as bar:

        def on_progress(rounds: int) -> None:
            bar.update(made * horizon + rounds)

        while queue or pending:
            slots = backend.slots()
            while queue and len(pending) < slots:
                pending.add(backend.start(*take(slots), on_progress))
            done, pending = wait(pending, 0.2, FIRST_COMPLETED)
            for future in done:
                result = backend.result(future)
                folder.keep(result)
                for key, seconds in result.seconds.items():
                    seconds_per_run[key] = seconds.mean()
                    made += len(seconds)
            on_progress(0)
    return made
