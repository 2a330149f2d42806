"""Compare policies on an environment."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder import _inputs, _native
from eluder._entrants import Arena
from eluder._progress import ProgressBar
from eluder.protocols import Environment, Policy
from eluder.results import SimulationResult

_MAX_HORIZON = 10**15
_MAX_RUNS = 10**6


def simulate(
    environment: Environment,
    policies: Mapping[str, Policy | Callable[[int], Policy]],
    *,
    horizon: int,
    runs: int = 1,
    seed: int = 0,
    steps: Iterable[int] | None = None,
    progress: bool | None = None,
) -> SimulationResult:
    """Run each policy on the environment, and record its cumulative pseudo-regret.

    Built-in policies on a built-in environment run wholly in Rust, on all cores. Anything written
    in Python runs on the calling thread. Memory does not grow with the horizon.

    Args:
        environment: One of `eluder.environments`, or any `eluder.protocols.Environment`.
        policies: Policies by name. A built-in policy is a template: each run starts from a copy
            with a seed of its own. For any other, give a function from a seed to a new policy.
        horizon: The rounds in each run.
        runs: How many independent runs each policy makes.
        seed: Run r depends on this and on r alone, and every policy meets the same instances and
            the same noise in it.
        steps: The rounds after which regret is recorded, besides the horizon. By default about
            200, which suit both linear and logarithmic axes.
        progress: Whether to show a progress bar. By default one appears in a terminal or a
            notebook after a second.
    """
    horizon = _inputs.as_count(horizon, "horizon", 1, _MAX_HORIZON)
    runs = _inputs.as_count(runs, "runs", 1, _MAX_RUNS)
    seed = _inputs.as_count(seed, "seed", 0, 2**64 - 1)
    checkpoints = _checkpoints(horizon, steps)
    if not isinstance(policies, Mapping) or not all(isinstance(name, str) for name in policies):
        raise TypeError(f"policies must map names to policies, got {reprlib.repr(policies)}")
    if not policies:
        raise ValueError("policies must name at least one policy, got none")
    arena = Arena(environment)
    admitted = {name: arena.admit(name, policy) for name, policy in policies.items()}

    records: dict[str, Any] = {}
    with ProgressBar("Simulating", len(policies) * runs * horizon, progress) as bar:

        def tick(rounds: int) -> None:
            bar.update(len(records) * runs * horizon + rounds)

        # Python policies go first: they are the ones that can fail, and should do so early.
        for native in (False, True):
            group = {name: form for name, (form, in_rust) in admitted.items() if in_rust == native}
            arguments = [*group.values()], checkpoints.tolist(), (0, runs), seed, tick
            records.update(zip(group, _native.simulate(arena.world(), *arguments), strict=True))
            tick(0)
    return SimulationResult(
        steps=checkpoints,
        regret={name: records[name][0] for name in policies},
        plays={name: records[name][1] for name in policies if arena.choices is not None},
        seconds={name: records[name][2] for name in policies},
    )


def _checkpoints(horizon: int, steps: Iterable[int] | None) -> NDArray[np.int64]:
    if steps is None:
        decades = np.log10(horizon)
        geometric = np.round(10 ** (np.arange(int(20 * decades) + 1) / 20))
        chosen = [*map(int, geometric), *(-(-horizon * part // 100) for part in range(1, 100))]
    else:
        listed = enumerate(_inputs.as_labels(steps, "steps", 10**7))
        chosen = [_inputs.as_count(step, f"steps[{at}]", 1, horizon) for at, step in listed]
    return np.unique(np.minimum([*chosen, horizon], horizon)).astype(np.int64)
