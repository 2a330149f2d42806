"""`eluder run`: its options. The work is in `eluder.sweep`, which is slow to import."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from eluder.cli.output import as_json

# A line of just \b keeps the next paragraph from being wrapped.
EXAMPLE: str = """Example: eluder run sweep.toml --out results

\b
# sweep.toml
horizon = 10_000
runs = 32
[environments.RandomLinear]
n_actions = 50
sweep.dim = [5, 10]
[policies.LinTS]
[policies.LinUCB]
sweep.alpha = [0.5, 2]
"""


def run(
    experiment: Annotated[Path, typer.Argument(help="A TOML file, as in the example below.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where to write. [default: NAME-results, for NAME.toml]"
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Dask cluster. Needs eluder[dask]."),
    ] = None,
    progress: Annotated[
        bool | None,
        typer.Option(help="Show a progress bar. [default: in a terminal]", show_default=False),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
) -> None:
    """Run a grid of environments and policies, and write a report.

    It also writes tables, figures and the settings that repeat them. Finished runs are kept, so
    the same command resumes after an interruption.
    """
    from eluder.sweep.command import sweep

    findings, text = sweep(
        experiment, out or Path(f"{experiment.stem}-results"), scheduler, progress
    )
    print(as_json(findings) if json else text)
