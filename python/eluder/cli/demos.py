"""Short comparisons that print a table and return a figure."""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import eluder
from eluder import theory
from eluder.cli.destinations import FIGURE_MARK


def format_of(path: Path) -> str:
    """Return the format that the name of a figure asks for."""
    kind, known = path.suffix[1:].lower() or "png", FigureCanvasBase.get_supported_filetypes()
    if kind not in known:
        raise ValueError(f"--plot must end in one of {', '.join(known)}, got {path}")
    return kind


def write(figure: Figure, file: BinaryIO, kind: str) -> None:
    """Write a figure. In formats that have metadata, it is marked so that a demo may replace it."""
    is_marked = kind in ("png", "pdf", "svg", "eps", "ps")
    metadata = {"Creator": FIGURE_MARK} if is_marked else None
    figure.savefig(file, format=kind, dpi=130, metadata=metadata)


def digits(runs: int, seed: int) -> Figure:
    """Guess each image's digit, learning only whether the guess was right."""
    pixels, labels = load_digits(return_X_y=True)
    environment = eluder.environments.Classification(pixels / 16, labels)
    dim, horizon = environment.dim, len(labels)
    templates = {
        "LinUCB": eluder.LinUCB(dim),
        "LinUCB, alpha=0.25": eluder.LinUCB(dim, alpha=0.25),
        "LinTS": eluder.LinTS(dim),
        "OFUL": eluder.OFUL(dim, noise_sd=0.5),
        "LinGreedy": eluder.LinGreedy(dim),
    }
    policies = {name: eluder.PerArm(rule, environment.arms) for name, rule in templates.items()}
    result = eluder.simulate(environment, policies, horizon=horizon, runs=runs, seed=seed)

    print(f"Handwritten digits: {horizon:,} images of {dim} pixels, in {runs} random orders.")
    print("A policy guesses each digit, and learns only whether it was right.")
    print(f"Regret counts mistakes; guessing at random makes {0.9 * horizon:,.0f}.\n")
    print(result.summary())
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = result.plot(figure.add_subplot())
    axes.set(title="Handwritten digits as a bandit", xlabel="images seen", ylabel="mistakes")
    return figure


def end_of_optimism(runs: int, seed: int) -> Figure:
    """Show optimism paying dearly for never playing a bad but informative action."""
    eps, horizon = 0.01, 10**6
    environment = eluder.environments.end_of_optimism(eps)
    constant = theory.lower_bound(environment.actions, [1, 0]).constant
    rules = eluder.OFUL, eluder.LinTS, eluder.IDS
    policies = {rule.__name__: rule(2, noise_sd=1.0) for rule in rules}
    result = eluder.simulate(environment, policies, horizon=horizon, runs=runs, seed=seed)

    names = ["best", "informative", "near-best"]
    print("Three actions: the best (1, 0), an informative (0, 1) that loses 1, and a near-best")
    print(f"({1 - eps}, {2 * eps}) that loses {eps}. Noise 1, {horizon:,} rounds, {runs} runs.")
    print(f"In the limit, regret need grow by only c = {constant:.0f} for each unit of ln n.\n")
    print(f"{'policy':<7}{'regret':>8}{'± 95%':>7}{'last slope':>12}", *(f"{n:>12}" for n in names))
    decade = list(result.steps).index(horizon // 10)
    for name, regret in result.regret.items():
        standing = result.summary()[name]
        slope = (regret[:, -1] - regret[:, decade]).mean() / np.log(10)
        counts = (f"{count:>12,.0f}" for count in result.plays[name].mean(axis=0))
        print(f"{name:<7}{standing.mean:>8.0f}{standing.half_width:>7.0f}{slope:>12.1f}", *counts)

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=[1, 1.6, 1.2])
    _draw_actions(left, environment.actions, names)
    result.plot(middle, log_x=True).set(title="Regret", xlim=(100, horizon), xlabel="round n")
    # A slope, not a floor: so it is drawn through the end of the best curve.
    tail = np.array([horizon / 100, horizon])
    level = result.summary()["IDS"].mean + constant * np.log(tail / horizon)
    middle.plot(tail, level, "k--", lw=1)
    pointer = {"arrowstyle": "->", "shrinkB": 4}
    label = f"limiting slope c = {constant:.0f}"
    place = (horizon / 3000, 0.3 * middle.get_ylim()[1])
    middle.annotate(label, (tail[0], level[0]), place, arrowprops=pointer)
    for at, (name, plays) in enumerate(result.plays.items()):
        means = plays.mean(axis=0)
        bars = right.bar(np.arange(3) + 0.3 * (at - 1), means, 0.3, label=name)
        right.bar_label(bars, ["", *(f"{n:.0f}" for n in means[1:])], fontsize=7)
    right.set(title="Mean plays of each action", yscale="log", xticks=range(3), xticklabels=names)
    return figure


def _draw_actions(axes: Axes, actions: NDArray[Any], names: list[str]) -> None:
    places = [(0.62, -0.14), (0.06, 0.96), (0.4, 0.1)]
    for action, name, place, colour in zip(actions, names, places, ["k", "C4", "C3"], strict=True):
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(action), (0, 0), arrowprops=arrow)
        axes.text(*place, f"{name}: gap {1 - action[0]:g}", color=colour, fontsize=9)
    axes.set(title="Actions, with theta = (1, 0)", xlim=(-0.1, 1.2), ylim=(-0.2, 1.1), aspect=1)


def eluder_dimension(runs: int, seed: int) -> Figure:
    """Show regret following the eluder dimension, and not the VC dimension."""
    sizes, eps, noise_sd, horizon = [4, 8, 16, 32, 64], 0.5, 0.1, 1000
    print("Two classes of n functions on n actions, with values from 0 to 1. An indicator is 1 at")
    print("one action. A linear function is (1 + cos(angle)) / 2, for n directions in the plane;")
    print("its VC dimension is that of value > 0.5. Regret is that of Thompson sampling, over")
    print(f"{horizon:,} rounds at noise {noise_sd}, in {runs} runs.\n")
    print(f"{'class':<11}{'n':>4}{'VC':>4}{f'eluder at {eps}':>15}{'regret':>9}{'± 95%':>7}")
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    classes: dict[str, Any] = {"indicators": np.eye, "linear": _directions}
    panels = figure.subplots(1, 3, sharey=True)
    for name, build in classes.items():
        rows = []
        for size in sizes:
            table = build(size)
            bracket = theory.eluder_dimension(table, eps, time_limit=2)
            vc = theory.vc_dimension(table > 0.5 + 1e-9)
            environment = eluder.environments.Finite(table, noise_sd)
            policy = eluder.FiniteTS(table, noise_sd=noise_sd)
            result = eluder.simulate(
                environment, {name: policy}, horizon=horizon, runs=runs, seed=seed
            )
            regret, error = result.summary()[name][:2]
            shown = bracket.lower if bracket.exact else f"{bracket.lower} to {bracket.upper}"
            print(f"{name:<11}{size:>4}{vc:>4}{shown:>15}{regret:>9.1f}{error:>7.1f}")
            rows.append((size, vc, bracket.lower, bracket.upper, regret, error))
        *measures, uppers, regrets, errors = zip(*rows, strict=True)
        for axes, measure in zip(panels, measures, strict=True):
            axes.errorbar(measure, regrets, errors, marker="o", capsize=2, label=name)
        panels[2].hlines(regrets, measures[2], uppers, colors="grey", linestyles="dotted")
    panels[0].set(xlabel="functions and actions, n", ylabel="regret", title="Classes of one size")
    panels[1].set(
        xlabel="VC dimension", xticks=range(4), title="VC dimension does not predict regret"
    )
    panels[2].set(
        xlabel=f"eluder dimension at eps = {eps} (dotted: a bracket)", title="Eluder dimension does"
    )
    panels[0].legend(frameon=False)
    return figure


def _directions(size: int) -> NDArray[np.float64]:
    angles = 2 * np.pi * np.arange(size) / size
    return np.asarray((1 + np.cos(angles[:, None] - angles)) / 2)
