"""`eluder replay`: which policy to ship, from a log."""

from __future__ import annotations

import ast
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import eluder
from eluder import evaluate
from eluder.cli.output import columns, plain
from eluder.cli.tables import Table
from eluder.evaluate._checks import looks_uniform
from eluder.evaluate.estimate import figures

Findings: TypeAlias = dict[str, Any]

_CLASSES = ("LinTS", "LinUCB", "LinGreedy", "OFUL", "GLMTS", "GLMUCB")
_PROPENSITY = re.compile(r"propens|^p$|pscore|^(action|arm|logging)?[_ ]?prob(ability)?$", re.I)
LOGGED = "as logged"


@dataclass(frozen=True)
class Log:
    """The columns of a log, with the arms by number."""

    contexts: NDArray[np.float64]
    labels: list[Hashable]
    arms: NDArray[np.intp]
    rewards: NDArray[np.float64]
    propensities: NDArray[np.float64] | float


def template(call: str, dim: int) -> Any:
    """Return the policy that text such as "LinUCB(alpha=0.5)" describes. Nothing is evaluated."""
    name, _, rest = call.partition("(")
    kind = next((kind for kind in _CLASSES if kind.lower() == name.strip().lower()), None)
    if kind is None:
        raise ValueError(f"--policy must be one of {', '.join(_CLASSES)}, got {call!r}")
    try:
        node = ast.parse(f"f({rest or ')'}", mode="eval").body
        if not isinstance(node, ast.Call) or node.args or not isinstance(node.func, ast.Name):
            raise SyntaxError
        keywords = {keyword.arg or "": ast.literal_eval(keyword.value) for keyword in node.keywords}
    except (SyntaxError, ValueError):
        raise ValueError(f"--policy must look like 'LinUCB(alpha=0.5)', got {call!r}") from None
    try:
        return getattr(eluder, kind)(dim, **keywords)
    except (TypeError, ValueError) as error:
        raise ValueError(f"--policy {call!r}: {error}") from None


def read_log(table: Table, arm: str, reward: str, propensity: str | None) -> Log:
    """Return the log in a table, or say what about it rules out a fair replay."""
    (labels, arms), contexts = table.labels(arm), table.features()
    if not 2 <= len(labels) <= max(table.rows // 2, 2):
        got = f"{len(labels):,} different values in {table.rows:,} rows"
        raise ValueError(f"column {arm!r} must name the arms, but has {got}")
    if propensity is not None:
        chances = table.numbers(propensity)
        if len(wrong := np.flatnonzero((chances < 1e-30) | (chances > 1))):
            got = f"above 0 and at most 1, got {chances[wrong[0]]}"
            raise ValueError(
                f"{table.place(int(wrong[0]), propensity)} must be a probability {got}"
            )
        return Log(contexts, labels, arms, table.numbers(reward), chances)
    for column in table.inputs:
        if _PROPENSITY.search(column.name):
            raise ValueError(
                f"column {column.name!r} looks like propensities: "
                "name it with --propensity, or else with --ignore"
            )
    if not looks_uniform(arms, len(labels), contexts):
        raise ValueError(
            "the arms were not chosen uniformly, or a column describes the arm chosen: name the "
            "column of propensities with --propensity, or leave the other out with --ignore"
        )
    return Log(contexts, labels, arms, table.numbers(reward), 1 / len(labels))


def replay_all(log: Log, calls: Sequence[str], seed: int) -> dict[str, evaluate.Replay]:
    """Replay each policy."""
    replays = {}
    for call in calls:
        policy = eluder.PerArm(template(call, log.contexts.shape[1]), range(len(log.labels)))
        columns = log.contexts, log.arms, log.rewards
        try:
            replays[call] = evaluate.replay(policy, *columns, logged=log.propensities, seed=seed)
        except ValueError as error:
            raise ValueError(f"replaying {call}: {error}") from None
    return replays


def judge(table: Table, log: Log, replays: dict[str, evaluate.Replay]) -> Findings:
    """Rank the policies, and compare the best with each other one and with the log's own."""
    ranked = sorted(replays, key=lambda call: (not replays[call].supported, -replays[call].value))
    best = replays[ranked[0]]
    estimates = {call: replays[call] for call in ranked} | {
        LOGGED: evaluate.ips(log.rewards, logged=1, target=1)
    }
    rows = []
    for name, estimate in estimates.items():
        lead = evaluate.compare(best, estimate)
        rows.append(
            {
                "policy": name,
                "value": estimate.value,
                "interval": estimate.interval,
                "effective_sample_size": estimate.effective_sample_size,
                "rounds": getattr(estimate, "rounds", None),
                "supported": estimate.supported,
                "warnings": estimate.warnings,
                "lead_of_best": None if estimate is best else lead._asdict(),
            }
        )
    return {
        "rows": table.rows,
        "arms": log.labels,
        "features": [column.name for column in table.inputs],
        "left_out": table.left_out,
        "scarce_arms": _scarce(log),
        "uniform_assumed": isinstance(log.propensities, float),
        "policies": rows[:-1],
        "logged": rows[-1],
        "winner": ranked[0] if best.supported else None,
        "verdict": _verdict(rows)
        if best.supported
        else "The log cannot support any of these policies.",
    }


def _scarce(log: Log) -> list[Hashable]:
    """Return the arms that occur far less often than if they had always been on offer."""
    inverse = np.broadcast_to(1 / log.propensities, log.arms.shape)
    shares = np.bincount(log.arms, inverse) / len(log.arms)
    return [label for label, share in zip(log.labels, shares, strict=True) if share < 0.2]


def _verdict(rows: list[Findings]) -> str:
    best, *others, logged = rows
    tied = [row["policy"] for row in others if not row["lead_of_best"]["decisive"]]
    if tied:
        among = f"{best['policy']} leads, but the log cannot tell it from {' or '.join(tied)}."
    else:
        among = f"{best['policy']} is the best of these." if others else ""
    lead = logged["lead_of_best"]
    low, middle, high = figures(
        lead["interval"][0],
        lead["difference"],
        lead["interval"][1],
        within=np.ptp(lead["interval"]),
    )
    against = "It earns more than" if lead["difference"] > 0 else "It earns less than"
    against = against if lead["decisive"] else "The log cannot tell it from"
    margin = f"{middle} a decision ({low} to {high})"
    return f"{among} {against} the policy that made the log: {margin}.".lstrip()


def save_winner(findings: Findings, table: Table, log: Log, path: Path, seed: int) -> None:
    """Fit the winner to every row, and save it with the encoding of its inputs."""
    if findings["winner"] is None:
        raise ValueError(f"nothing was saved to {path}, as the log cannot support any policy")
    rule = template(findings["winner"], log.contexts.shape[1])
    policy = eluder.Tabular(rule, log.labels, table.inputs, seed=seed)
    arms = np.array(log.labels, object)[log.arms]
    eluder.PerArm.update_batch(policy, arms, log.contexts, log.rewards)
    policy.save(path)


def describe(findings: Findings) -> str:
    """Return the findings as text for a terminal."""
    rows, features = [*findings["policies"], findings["logged"]], _some(findings["features"])
    size = f"{findings['rows']:,} rows, {len(findings['arms']):,} arms."
    lines = [f"{size} Features: {features or 'none'}."]
    if left_out := findings["left_out"]:
        reasons = sorted(left_out.items(), key=lambda item: item[1] == "constant")
        lines.append(f"Left out: {_some([f'{name} ({reason})' for name, reason in reasons])}.")
    if scarce := [*map(repr, findings["scarce_arms"])]:
        lines.append(f"These arms were seldom on offer, or are misspelt: {_some(scarce)}.")
    if findings["uniform_assumed"]:
        lines.append("No propensities: every arm is taken to have been equally likely.")
    table, within = (
        [["policy", "mean reward", "95% interval", "effective rows", "rounds"]],
        np.ptp(rows[0]["interval"]),
    )
    for row in rows:
        value, low, high = figures(row["value"], *row["interval"], within=within)
        rounds = "" if row["rounds"] is None else f"{row['rounds']:,}"
        table.append(
            [
                row["policy"],
                value,
                f"{low} to {high}",
                f"{row['effective_sample_size']:,.0f}",
                rounds,
            ]
        )
    lines += ["", *columns(table), "", "A mean is over that many rounds of learning from scratch."]
    for row in rows:
        verdict = "Caution for" if row["supported"] else "The log cannot support"
        lines += [f"{verdict} {row['policy']}: {'; '.join(row['warnings'])}."] * bool(
            row["warnings"]
        )
    return "\n".join(map(plain, [*lines, findings["verdict"]]))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
