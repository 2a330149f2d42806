"""What a simulation found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eluder._support.files import StrPath, replacing
from eluder._support.statistics import half_width
from eluder._support.text import rounded, table_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Standing(NamedTuple):
    """One policy's regret at the horizon, over the runs."""

    mean: float
    half_width: float
    """Half the 95% interval for the mean. NaN for a single run."""
    median: float
    worst: float
    seconds_per_round: float
    """Wall time, the environment's included."""


class Summary(dict[str, Standing]):
    """Standings by policy, lowest mean regret first. Prints as a table."""

    def __repr__(self) -> str:
        rows = [("policy", "mean regret", "± 95%", "median", "worst", "µs/round")]
        for name, (*regret, seconds) in self.items():
            rows.append((name, *map(rounded, (*regret, seconds * 1e6))))  # type: ignore[arg-type]
        return "\n".join(table_lines(rows))


@dataclass(frozen=True, repr=False, eq=False)
class SimulationResult:
    """The outcome of `simulate`. Each dict has an entry for each policy, and a row for each run.

    Attributes:
        steps: The rounds after which regret was recorded. The last is the horizon.
        regret: Cumulative pseudo-regret, of shape (runs, len(steps)).
        plays: How often each of the environment's `choices` was played, of shape (runs, K).
            Empty if the actions change from round to round.
        seconds: The wall time of each run.
        first_run: The number of the run in the first row.
    """

    steps: NDArray[np.int64]
    regret: dict[str, NDArray[np.float64]]
    plays: dict[str, NDArray[np.int64]]
    seconds: dict[str, NDArray[np.float64]]
    first_run: int = 0

    def __repr__(self) -> str:
        runs = len(next(iter(self.regret.values())))
        return f"SimulationResult: horizon {self.steps[-1]:,}, runs {runs:,}\n{self.summary()}"

    def summary(self) -> Summary:
        """Return each policy's regret at the horizon, best first."""
        standings = {}
        for name, regret in self.regret.items():
            final, per_round = regret[:, -1], self.seconds[name].mean() / self.steps[-1]
            figures = final.mean(), half_width(final), np.median(final), final.max(), per_round
            standings[name] = Standing(*map(float, figures))
        return Summary(sorted(standings.items(), key=lambda item: item[1].mean))

    def to_frame(self, backend: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
        """Return a tidy frame with the columns policy, run, step and regret."""
        import narwhals.stable.v2 as nw

        regret = np.stack(list(self.regret.values()))
        policy, run, step = np.indices(regret.shape).reshape(3, -1)
        data = {
            "policy": np.array(list(self.regret))[policy],
            "run": self.first_run + run,
            "step": self.steps[step],
            "regret": regret.ravel(),
        }
        return nw.from_dict(data, backend=backend).to_native()

    def save(self, path: StrPath) -> None:
        """Write everything to an .npz archive, for `load`. The file is replaced atomically."""
        from eluder._simulate.result_file import write

        with replacing(path) as file:
            write(vars(self), file)

    @classmethod
    def load(cls, path: StrPath) -> SimulationResult:
        """Return the result that `save` wrote to `path`.

        Loading runs no code from the file. One that is truncated, corrupt or from a newer format
        raises `ValueError`.
        """
        from eluder._simulate.result_file import read

        return cls(**read(path))

    def plot(self, ax: Axes | None = None, *, log_x: bool = False) -> Axes:
        """Draw each policy's mean regret, with a 95% band for that mean. Needs `eluder[plot]`."""
        from eluder.plots import regret_curves

        return regret_curves(self.steps, self.regret, ax, log_x=log_x)
