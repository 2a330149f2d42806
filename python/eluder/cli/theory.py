"""`eluder dimension` and `eluder lower-bound`: the theory, for a file."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder import theory
from eluder._support.text import table_lines

_SHOWN = 20


def dimension(table: NDArray[np.float64], eps: float, time_limit: float) -> dict[str, Any]:
    """Return the bounds on the eluder dimension of a table, and their witness."""
    found = theory.eluder_dimension(table, eps, time_limit=time_limit)
    sizes = {"functions": table.shape[0], "actions": table.shape[1], "eps": eps}
    bounds = {"lower": found.lower, "upper": found.upper, "exact": found.exact}
    return sizes | bounds | {"witness": vars(found.witness)}


def describe_dimension(findings: dict[str, Any]) -> str:
    """Return those findings as text."""
    value = "{lower}" if findings["exact"] else "from {lower} to {upper}: --time-limit ran out"
    text = "{functions:,} functions of {actions:,} actions. The eluder dimension at eps = {eps:g}"
    text = f"{text} is {value}.".format(**findings)
    if not (actions := findings["witness"]["actions"].tolist()):
        return text
    listed = ", ".join(map(str, actions[:_SHOWN])) + ", ..." * (len(actions) > _SHOWN)
    claim = "Each of these actions, counted from 0, is independent of those before it"
    return f"{text}\n{claim}: {listed}"


def lower_bound(actions: NDArray[np.float64], theta: str, noise_sd: float) -> dict[str, Any]:
    """Return the regret lower bound for some actions."""
    try:
        coefficients = [float(value) for value in theta.split(",")]
    except ValueError:
        raise ValueError(f"--theta must be numbers separated by commas, got {theta!r}") from None
    if len(coefficients) != actions.shape[1]:
        wanted = f"a number for each of the {actions.shape[1]} columns"
        raise ValueError(f"--theta must have {wanted}, got {len(coefficients)}")
    bound = theory.lower_bound(actions, coefficients, noise_sd=noise_sd)
    means = actions @ coefficients
    best = {"best": np.flatnonzero(np.isinf(bound.allocation)), "gaps": means.max() - means}
    return {"constant": bound.constant, **vars(bound), **best}


def describe_lower_bound(findings: dict[str, Any]) -> str:
    """Return those findings as text."""
    plays, gaps = findings["allocation"], findings["gaps"]
    costs = np.where(np.isinf(plays), 0, plays) * gaps
    costly = [at for at in np.argsort(-costs) if costs[at] > 1e-4 * findings["constant"]]
    rows = [[str(at), *(f"{column[at]:.4g}" for column in (gaps, plays, costs))] for at in costly]
    lines = [
        f"{len(plays):,} actions, of which the best, counting from 0, is {findings['best'][0]}.",
        f"In the limit, regret grows by at least c = {findings['constant']:.6g} "
        "for each unit of ln n.",
    ]
    if not findings["converged"]:
        lines.append(
            "The solver proved only that c is from {lower:.6g} to {upper:.6g}.".format(**findings)
        )
    if findings["tied"]:
        lines.append("Several actions tie for best, so c may not be attainable.")
    if rows:
        header = ["action", "gap", "plays / ln n", "regret / ln n"]
        lines += ["", *table_lines([header, *rows[:_SHOWN]])]
    return "\n".join(lines + [f"and {len(rows) - _SHOWN} more: see --json"] * (len(rows) > _SHOWN))
