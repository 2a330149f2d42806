"""The commands and their options. Each imports what it needs when it runs."""

from __future__ import annotations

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


@app.command(epilog="Example: eluder demo --runs 50 --plot digits.png")
def demo(
    plot: Annotated[Path, typer.Option(help="Where to write the figure.")] = Path("demo.png"),
    runs: Annotated[int, typer.Option(help="Independent runs of each policy.")] = 32,
    seed: Annotated[int, typer.Option(help="Fixes every run.")] = 0,
) -> None:
    """Compare the policies on scikit-learn's handwritten digits."""
    with needs_extra("demo", "The demo"):
        from eluder.cli import demos
    demos.digits(plot, runs, seed)
