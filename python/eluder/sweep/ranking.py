"""Ranks policies, and says which of them the runs cannot tell apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from eluder import SimulationResult
from eluder._support.statistics import half_width


class Rank(NamedTuple):
    """One policy's regret at the horizon. A half width is that of a 95% interval."""

    rank: int
    policy: str
    mean: float
    half_width: float
    median: float
    worst: float
    above_best: float
    above_best_half_width: float
    """From the differences within each run, in which all policies meet the same problem."""
    tied_with: list[int]
    """The ranks of the policies whose paired interval against this one holds 0."""
    seconds_per_round: float

    @property
    def ties(self) -> str:
        """`tied_with` in short, such as "1, 3–6"."""
        spans = np.split(self.tied_with, np.flatnonzero(np.diff(self.tied_with) > 1) + 1)
        return ", ".join(
            f"{span[0]}–{span[-1]}" if len(span) > 2 else ", ".join(map(str, span))
            for span in spans
        )


def rank(result: SimulationResult) -> list[Rank]:
    """Return the policies, lowest mean regret first."""
    summary, ranks = result.summary(), []
    finals = np.column_stack([result.regret[name][:, -1] for name in summary])
    for at, (name, (mean, half, median, worst, per_round)) in enumerate(summary.items()):
        differences = finals[:, [at]] - finals
        gaps, halves = differences.mean(axis=0), half_width(differences)
        tied = [int(other) + 1 for other in np.flatnonzero(abs(gaps) <= halves) if other != at]
        paired = float(gaps[0]), float(halves[0])
        ranks.append(Rank(at + 1, name, mean, half, median, worst, *paired, tied, per_round))
    return ranks


def verdict(ranks: list[Rank]) -> str:
    """Return a sentence on the winner."""
    best = ranks[0]
    if len(ranks) == 1:
        return f"{best.policy} is the only policy."
    if not best.tied_with:
        rest = ranks[1].policy if len(ranks) == 2 else "every other policy"
        return f"{best.policy} has lower regret than {rest}."
    rivals = [ranks[other - 1].policy for other in best.tied_with]
    listed = " or ".join(rivals) if len(rivals) <= 2 else f"{len(rivals)} others"
    return f"{best.policy} has the lowest mean regret, but cannot be told apart from {listed}."
