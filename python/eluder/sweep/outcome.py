"""What a sweep found on each environment, and its tables."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from eluder import SimulationResult
from eluder._support.statistics import half_width
from eluder.sweep.ranking import Rank
from eluder.sweep.settings import Variant


class Outcome(NamedTuple):
    """All policies on one environment."""

    environment: Variant
    policies: Sequence[Variant]
    result: SimulationResult
    ranks: list[Rank]


def _ranking(outcome: Outcome, name: str) -> Iterable[Sequence[Any]]:
    (row,) = (row for row in outcome.ranks if row.policy == name)
    cells = row._asdict() | {"tied_with": " ".join(map(str, row.tied_with))}
    return [[value for key, value in cells.items() if key != "policy"]]


def _runs(outcome: Outcome, name: str) -> Iterable[Sequence[Any]]:
    return enumerate(outcome.result.regret[name][:, -1].tolist())


def _curves(outcome: Outcome, name: str) -> Iterable[Sequence[Any]]:
    regret = outcome.result.regret[name]
    columns = outcome.result.steps, regret.mean(axis=0), half_width(regret)
    return zip(*(column.tolist() for column in columns), strict=True)


CSV_FILES: dict[str, tuple[list[str], Callable[[Outcome, str], Iterable[Sequence[Any]]]]] = {
    "ranking.csv": ([key for key in Rank._fields if key != "policy"], _ranking),
    "runs.csv": (["run", "regret"], _runs),
    "curves.csv": (["step", "mean", "half_width"], _curves),
}


def csv_chunks(name: str, outcomes: Sequence[Outcome]) -> Iterator[bytes]:
    """Yield one of the `CSV_FILES`. Rows start with the names and swept values of their cell."""
    columns, rows_of = CSV_FILES[name]
    outer = _swept(outcome.environment for outcome in outcomes)
    inner = _swept(outcomes[0].policies)
    swept = [*(f"environment_{key}" for key in outer), *(f"policy_{key}" for key in inner)]
    yield _csv([["environment", "policy", *swept, *columns]])
    for outcome, policy in itertools.product(outcomes, outcomes[0].policies):
        values = [*map(outcome.environment.swept.get, outer), *map(policy.swept.get, inner)]
        start = [*map(_as_text, [outcome.environment.name, policy.name, *values])]
        yield _csv((*start, *row) for row in rows_of(outcome, policy.name))


def _swept(variants: Iterable[Variant]) -> list[str]:
    return [*dict.fromkeys(key for variant in variants for key in variant.swept)]


def _as_text(cell: str | None) -> str | None:
    """Put an apostrophe before what a spreadsheet would take for a formula.

    Where lists are written with semicolons, a spreadsheet starts a new cell at each of those.
    """
    if cell is None or re.fullmatch(r"-[\d.]+(e[-+]\d+)?", cell):
        return cell
    return re.sub(r'(^|;)(?=[\s"]*[-+=@])', r"\1'", cell)


def _csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
