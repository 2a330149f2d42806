"""Plays blocks on a Dask cluster."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from eluder import SimulationResult
from eluder._support.extras import needs_extra
from eluder.sweep.work import Backend, Block

with needs_extra("dask", "--scheduler"):
    import distributed

_CONNECT_SECONDS = 3
_SMALL_BYTES = 2**20
"""An environment up to this size goes with each block, which any worker can then start at once."""


class Cluster(Backend):
    """A Dask cluster, which itself repeats the blocks of a worker that dies."""

    cores = 1

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self._sent: tuple[Any, Any] = None, None
        self._threads, self._counted = -1, -float("inf")

    def slots(self) -> int:
        """Return two blocks for each thread, so that none waits for this process."""
        if time.monotonic() > self._counted + 1:
            with self._short_errors():
                threads = sum(self._client.nthreads().values())
            if not threads and self._threads:
                print(f"eluder: waiting for workers to join {self._address}", file=sys.stderr)
            self._threads, self._counted = threads, time.monotonic()
        return 2 * max(self._threads, 1)

    def start(
        self, block: Block, environment: Any, on_progress: Callable[[int], None]
    ) -> Future[SimulationResult]:
        """Submit a block. A large environment is sent once, and stays on the workers."""
        with self._short_errors():
            if self._sent[0] is not environment:
                data = pickle.dumps(environment)
                # As a task's result, and not scattered, it can be made again if its workers die.
                is_small = len(data) <= _SMALL_BYTES
                sent = data if is_small else self._client.submit(pickle.loads, data, pure=False)
                self._sent = environment, sent
            future: Future[SimulationResult] = self._executor.submit(_play, block, self._sent[1])
        return future

    def result(self, future: Future[SimulationResult]) -> SimulationResult:
        """Return the outcome of a block that has ended."""
        with self._short_errors():
            return future.result()

    @contextlib.contextmanager
    def _short_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            raise
        except Exception as error:  # anything at all can come back from another machine
            is_lost = isinstance(error, CancelledError) or self._client.status != "running"
            reason = "the connection was lost" if is_lost else f"{type(error).__name__}: {error}"
            raise OSError(
                f"the cluster at {self._address} failed, but finished runs are kept: {reason}"
            ) from None


def _play(block: Block, environment: Any) -> SimulationResult:
    if isinstance(environment, bytes):
        environment = pickle.loads(environment)
    result = block.play(environment, progress=False)
    return SimulationResult(result.steps, result.regret, {}, result.seconds, result.first_run)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Join a scheduler. Leaving cancels the blocks that have not begun."""
    if ":" not in address:
        raise ValueError(f"--scheduler must be an address such as tcp://HOST:8786, got {address!r}")
    # Dask would log tracebacks for what becomes a one-line error here.
    logging.disable()
    warnings.filterwarnings("ignore", "Sending large graph")
    dask: Any = distributed  # which is only partly typed

    async def ping() -> None:
        security = dask.Security().get_connection_args("client")
        async with dask.rpc(address, connection_args=security) as scheduler:
            await scheduler.identity()

    try:
        # Dask's own timeout does not cover a port that accepts and then says nothing.
        asyncio.run(asyncio.wait_for(ping(), _CONNECT_SECONDS))
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        reason = str(error) or f"no answer in {_CONNECT_SECONDS} seconds"
        raise OSError(f"cannot reach a Dask scheduler at {address!r}: {reason}") from None
    with contextlib.closing(client):
        yield Cluster(client, address)
