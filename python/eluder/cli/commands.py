"""The commands and their options. Each imports what it needs when it runs."""

from __future__ import annotations

import enum
from pathlib import Path
from typing import Annotated

import typer

import eluder
from eluder._extras import needs_extra

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"eluder {eluder.__version__} ({eluder.SIMD})")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fast, exact bandits whose actions share structure."""


class Demo(enum.StrEnum):
    """The demos, each named as its function in `eluder.cli.demos`."""

    digits = "digits"
    end_of_optimism = "end-of-optimism"
    eluder_dimension = "eluder-dimension"


@app.command(epilog="Example: eluder demo end-of-optimism --runs 50 --plot story.png")
def demo(
    name: Annotated[Demo, typer.Argument(help="Which comparison to run.")] = Demo.digits,
    plot: Annotated[Path, typer.Option(help="Where to write the figure.")] = Path("demo.png"),
    runs: Annotated[int, typer.Option(min=2, help="Independent runs of each policy.")] = 64,
    seed: Annotated[int, typer.Option(help="Fixes every run.")] = 0,
) -> None:
    """Compare policies, print a table and write a figure."""
    if not plot.parent.is_dir():
        raise ValueError(f"--plot must be in a folder that exists, got {plot}")
    with needs_extra("demo", "The demo"):
        from eluder.cli import demos
    getattr(demos, name.name)(runs, seed).savefig(plot, dpi=130)
    print(f"\nWrote {plot}")
