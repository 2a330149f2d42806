"""A copy of a policy written in Python, in which every random generator has a new stream."""

from __future__ import annotations

import contextlib
import copy
import random
from collections.abc import Iterator
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from eluder._policy import Stateful

_GLOBAL = random.random.__self__  # type: ignore[attr-defined]
"""The generator behind `random.random`, which is the whole program's."""


def reseeded(template: Any, seed: int) -> Any:
    """Return a deep copy whose draws, and those of all that it holds, depend on `seed` alone."""
    memo: dict[int, Any] = {}
    policy = copy.deepcopy(template, memo)
    memo.pop(id(memo), None)  # where deepcopy lists the originals
    # A generator that a function has captured is shared with the template, and reseeded in place.
    shared = [part for copied in memo.values() for part in _captured(copied)]
    shared = [part for part in shared if part is not _GLOBAL and not isinstance(part, Stateful)]
    parts = {id(part): part for part in (*memo.values(), *shared)}
    # Only generators take a stream, so that nothing else that a policy holds can shift theirs.
    streams = np.random.SeedSequence(seed)
    for part in parts.values():
        if part is not policy:
            _reseed(part, streams)
    policy.reseed(seed)
    return policy


def _reseed(part: Any, streams: np.random.SeedSequence) -> None:
    def number() -> int:
        return int(streams.spawn(1)[0].generate_state(1, np.uint64)[0])

    if isinstance(part, Stateful):
        part.reseed(number())  # type: ignore[attr-defined]
    elif isinstance(part, random.Random):
        part.seed(number())
    elif isinstance(part, np.random.Generator):
        _reseed(part.bit_generator, streams)
    elif isinstance(part, np.random.RandomState):
        # This also drops the normal variate that it may have in store.
        part.set_state({**type(part._bit_generator)(number()).state})
    elif isinstance(part, np.random.BitGenerator | np.random.SeedSequence):
        # Setting the state would leave the sequence from which `spawn` makes children.
        part.__init__(number())  # type: ignore[misc]


def _captured(container: object) -> Iterator[object]:
    """Yield what the functions in a container are bound to, which `deepcopy` does not copy."""
    if not isinstance(container, dict | list | tuple):
        return
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, BuiltinMethodType):
            yield item.__self__
        elif isinstance(item, FunctionType):
            for cell in item.__closure__ or ():
                with contextlib.suppress(ValueError):  # it is empty
                    yield cell.cell_contents
