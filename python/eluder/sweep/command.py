"""A sweep from start to end."""

from __future__ import annotations

import contextlib
import re
import sys
from pathlib import Path
from typing import Any

import eluder
from eluder._data.readers.dialect import Dialect
from eluder._support.text import printable, rounded, table_lines
from eluder.sweep import figure, grid, ranking, report, settings, work
from eluder.sweep.folder import Folder
from eluder.sweep.outcome import CSV_FILES, Outcome, csv_chunks


def sweep(
    experiment: Path,
    out: Path,
    scheduler: str | None,
    progress: bool | None,
    dialect: Dialect | None = None,
) -> tuple[dict[str, Any], str]:
    """Run what a TOML file describes and write the outputs. Return the findings, and as text."""
    with settings.errors_at(experiment):
        plan = settings.read(experiment, dialect)
        rows = grid.build(plan)
    if plan.version not in ("", eluder.__version__):
        _warn(f"results may differ: the file is from {plan.version}, not {eluder.__version__}")
    # Cells that differ only in their names are run once.
    cells = {cell.key: cell for row in rows for cell in row}
    stems = [_stem(at, environment.name) for at, environment in enumerate(plan.environments, 1)]
    figures = [f"{stem}.{kind}" for stem in stems for kind in ("pdf", "png", "npz")]
    outputs = ["report.html", "settings.toml", *CSV_FILES, *figures]

    folder, toml = Folder(out), plan.as_toml(out)
    with _backend(scheduler) as backend:
        folder.open(outputs, set(cells))
        folder.claim(experiment, toml)
        made = work.run_missing([*cells.values()], plan, folder, backend, progress)

    outcomes, drawings = [], []
    for environment, row in zip(plan.environments, rows, strict=True):
        result = folder.result({cell.name: cell.key for cell in row}, plan.runs)
        outcomes.append(Outcome(environment, plan.policies, result, ranking.rank(result)))
        drawings.append(figure.draw(outcomes[-1], plan))
    if any(drawing.lacks_glyphs for drawing in drawings):
        _warn("the figures' font lacks letters of some names: set font.family in a matplotlibrc")
    folder.claim(experiment, toml)  # another experiment may have finished meanwhile
    folder.remove_stale("regret-*", outputs)
    folder.write("settings.toml", [toml.encode()])
    for name in CSV_FILES:
        folder.write(name, csv_chunks(name, outcomes))
    for stem, outcome, drawing in zip(stems, outcomes, drawings, strict=True):
        folder.write_result(f"{stem}.npz", outcome.result)
        folder.write(f"{stem}.pdf", [drawing.pdf])
        folder.write(f"{stem}.png", [drawing.png])
    folder.write("report.html", [report.page(plan, toml, outcomes, drawings)])

    reused = len(cells) * plan.runs - made
    findings = {
        "version": eluder.__version__,
        **{key: getattr(plan, key) for key in ("title", "horizon", "runs", "seed")},
        "runs_made": made,
        "runs_reused": reused,
        "out": str(out),
        "files": outputs,
        "rankings": {o.environment.name: [row._asdict() for row in o.ranks] for o in outcomes},
    }
    ending = f"Made {made:,} runs and reused {reused:,}. See {out / 'report.html'}"
    return findings, "\n\n".join([*map(_describe, outcomes), printable(ending)])


def _warn(message: str) -> None:
    print(f"eluder: {printable(message)}", file=sys.stderr)


def _backend(scheduler: str | None) -> contextlib.AbstractContextManager[work.Backend]:
    if scheduler is None:
        return contextlib.nullcontext(work.Backend())
    from eluder.sweep.cluster import connect

    return connect(scheduler)


def _stem(number: int, name: str) -> str:
    """Return a file name that every system, and LaTeX, takes. The number keeps it distinct."""
    words = re.findall("[a-z0-9]+", name.lower())
    return "-".join(["regret", str(number), *words])[:60].rstrip("-")


def _describe(outcome: Outcome) -> str:
    rows = [["policy", "regret", "± 95%", "above best", "± 95%", "µs/round", "tied with"]]
    for row in outcome.ranks:
        paired = row.above_best, row.above_best_half_width
        numbers = row.mean, row.half_width, *paired, row.seconds_per_round * 1e6
        rows.append([f"{row.rank:>2} {row.policy}", *map(rounded, numbers), row.ties])
    heading = f"{outcome.environment.name}: {ranking.verdict(outcome.ranks)}"
    return "\n".join([heading, *table_lines(rows)])
