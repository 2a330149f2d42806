"""Figures, drawn with matplotlib."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from eluder._support.extras import needs_extra
from eluder._support.statistics import half_width

with needs_extra("plot", "Plotting"):
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D


def regret_curves(
    steps: NDArray[Any], regrets: Mapping[str, NDArray[Any]], ax: Axes | None, *, log_x: bool
) -> Axes:
    """Draw mean regret against the round, with a 95% band for the mean."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    # Many bands together would hide the lines.
    lines, alpha = [], min(0.2, 1 / len(regrets))
    for regret in regrets.values():
        mean, band = regret.mean(axis=0), half_width(regret)
        (line,) = ax.plot(steps, mean)
        colour = line.get_color()
        ax.fill_between(steps, mean - band, mean + band, color=colour, alpha=alpha, lw=0)
        lines.append(line)
    name_lines(ax, lines, regrets)
    ax.set(xlabel="round", ylabel="cumulative regret", xscale="log" if log_x else "linear")
    ax.margins(x=0)
    ax.grid(alpha=0.3)
    return ax


def name_lines(ax: Axes, lines: Sequence[Line2D], names: Iterable[str], **options: Any) -> None:
    """Add a legend that shows names just as they are written."""
    # Names are set afterwards, as matplotlib would parse "$" in them and hide those led by "_".
    legend = ax.legend(lines, ["policy"] * len(lines), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
