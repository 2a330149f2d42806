"""The commands and their options. Each imports what it needs when it runs."""

from __future__ import annotations

import enum
import json
from pathlib import Path
from typing import Annotated, Any

import typer

import eluder
from eluder._data.readers.dialect import Dialect
from eluder._support.extras import needs_extra
from eluder._support.files import replacing
from eluder._support.progress import busy
from eluder.cli.destinations import check_figure_path, check_policy_path

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

UsageError: Any = typer.BadParameter.__base__
"""What typer raises for any mistake in the arguments. It exports only this subclass."""

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of a table, such as cp1252 or utf-16. [default: utf-8]"),
]
Separator = Annotated[
    str | None,
    typer.Option(
        metavar="CHARACTER",
        help="Between cells, or 'tab' or 'space'. [default: judged from the first rows]",
    ),
]
DecimalComma = Annotated[
    bool | None,
    typer.Option(
        "--decimal-comma/--decimal-point",
        help="Whether numbers are written as 1.234,5 or as 1,234.5.",
        show_default=False,
    ),
]
Header = Annotated[
    bool | None,
    typer.Option(
        help="Whether the first row holds names. [default: unless it is numbers]",
        show_default=False,
    ),
]
_FILES = "CSV or other separated text, JSON lines, Parquet, or a folder of Parquet."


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


def _json_text(findings: Any) -> str:
    """Return strict JSON, in which what is not finite is null."""
    loose = json.dumps(findings, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)


def _names(given: list[str] | None) -> list[str]:
    return [name for names in given or () for name in names.split(",") if name.strip()]


def _columns_option(purpose: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=f"{purpose} Separate them with commas.")


@app.command(epilog="Example: eluder replay log.csv --arm item --reward click --propensity p")
def replay(
    log: Annotated[Path, typer.Argument(help=f"A row for each decision, oldest first. {_FILES}")],
    arm: Annotated[str, typer.Option(metavar="COLUMN", help="What was chosen.")] = "arm",
    reward: Annotated[str, typer.Option(metavar="COLUMN", help="What it paid.")] = "reward",
    propensity: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The chance that it had. With none, all arms must have been equally likely. "
            "[default: propensity, if there is such a column]",
        ),
    ] = None,
    features: Annotated[
        list[str] | None, _columns_option("The only features, in place of all other columns.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        _columns_option("No features: above all, what was known only after the decision."),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        _columns_option("Categories, though they look like numbers or identifiers."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help="One to compare, such as 'LinUCB(alpha=0.5)'. Repeat it for more. "
            "[default: LinTS, LinUCB and LinGreedy]",
            metavar="CALL",
        ),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Save the winner here, fitted to the whole log, for eluder.load."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the result.")] = 0,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies on a log of decisions.

    Text columns are one-hot encoded, and numeric ones standardised.
    """
    from eluder._data.readers.dataset import Dataset
    from eluder.cli import replay as work
    from eluder.cli import replay_report

    calls = policy or ["LinTS", "LinUCB", "LinGreedy"]
    for call in calls:
        work.template(call, 1)
    if save is not None:
        check_policy_path(save)
    with busy(f"Reading {log.name}"):
        dataset = Dataset(
            log,
            Dialect(encoding, separator, decimal_comma),
            [reward] if propensity is None else [reward, propensity],
            [arm],
            features=_names(features),
            ignore=_names(ignore),
            categorical=_names(categorical),
            advice=". Mend it, or leave the column out with --ignore, or use --categorical",
            optional="propensity" if propensity is None else None,
        )
        logged = work.read_log(dataset, arm, reward, propensity or dataset.optional)
    replays, fitted = work.replay_all(logged, calls, seed), None
    if replays[best := replay_report.ranked(replays)[0]].supported:
        with busy(f"Fitting {best}"):
            fitted = work.fit(best, dataset, logged, seed)
    findings = replay_report.summarise(dataset, logged, replays, fitted)
    print(_json_text(findings) if as_json else replay_report.describe(findings), flush=True)
    if save is None:
        return
    if fitted is None:
        raise ValueError(f"nothing was saved to {save}, as the log cannot support any policy")
    check_policy_path(save)
    fitted.policy.save(save)
    if not as_json:
        print(f"Saved {best}, fitted to every row, to {save}")


# A line of just \b keeps the next paragraph from being wrapped.
RUN_EXAMPLE = """Example: eluder run sweep.toml --out results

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


@app.command(epilog=RUN_EXAMPLE)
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
    header: Header = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    as_json: AsJson = False,
) -> None:
    """Run a grid of environments and policies, and write a report.

    It also writes tables, figures and the settings that repeat them. Finished runs are kept, so
    the same command resumes after an interruption. The options for reading a table apply to every
    data file that does not have its own.
    """
    with needs_extra("cli", "This command"):
        from eluder.sweep.command import sweep

    dialect = Dialect(encoding, separator, decimal_comma, header)
    out = out or Path(f"{experiment.stem}-results")
    findings, text = sweep(experiment, out, scheduler, progress, dialect)
    print(_json_text(findings) if as_json else text)


@app.command(epilog="Example: eluder dimension table.csv --eps 0.1")
def dimension(
    table: Annotated[
        Path, typer.Argument(help=f"A row for each function and a column for each action. {_FILES}")
    ],
    eps: Annotated[
        float, typer.Option(help="The scale: differences up to this do not count.")
    ] = 0.0,
    time_limit: Annotated[
        float, typer.Option(help="Seconds, after which proven bounds are given.")
    ] = 10.0,
    header: Header = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    as_json: AsJson = False,
) -> None:
    """Find the eluder dimension of a table of functions."""
    from eluder._data.readers.matrices import read_matrix
    from eluder.cli import theory

    dialect = Dialect(encoding, separator, decimal_comma, header)
    with busy(f"Searching for up to {time_limit:g} s"):
        findings = theory.dimension(read_matrix(table, dialect), eps, time_limit)
    print(_json_text(findings) if as_json else theory.describe_dimension(findings))


@app.command(epilog="Example: eluder lower-bound actions.csv --theta 1,0")
def lower_bound(
    actions: Annotated[Path, typer.Argument(help=f"A row of features for each action. {_FILES}")],
    theta: Annotated[str, typer.Option(help="The true coefficients, separated by commas.")],
    noise_sd: Annotated[float, typer.Option(help="The standard deviation of the noise.")] = 1.0,
    header: Header = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    as_json: AsJson = False,
) -> None:
    """Find the least rate c at which regret must grow with ln n."""
    from eluder._data.readers.matrices import read_matrix
    from eluder.cli import theory

    dialect = Dialect(encoding, separator, decimal_comma, header)
    with busy("Solving"):
        findings = theory.lower_bound(read_matrix(actions, dialect), theta, noise_sd)
    print(_json_text(findings) if as_json else theory.describe_lower_bound(findings))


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
    check_figure_path(plot)
    with needs_extra("demo", "The demo"):
        from eluder.cli import demos
    kind = demos.format_of(plot)
    figure = getattr(demos, name.name)(runs, seed)
    with replacing(plot) as file:
        demos.write(figure, file, kind)
        check_figure_path(plot)
    print(f"\nWrote {plot}")
