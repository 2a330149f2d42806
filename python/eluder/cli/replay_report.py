"""What `eluder replay` found, as data and as text."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from eluder import evaluate
from eluder._data.readers.dataset import Dataset
from eluder._support.text import printable, table_lines
from eluder.cli.replay import Fitted, Log
from eluder.evaluate.estimate import figures, with_interval

Findings: TypeAlias = dict[str, Any]


def ranked(replays: dict[str, evaluate.Replay]) -> list[str]:
    """Return the policies, best first. Those that the log cannot support come last."""
    return sorted(replays, key=lambda call: (not replays[call].supported, -replays[call].value))


def summarise(
    dataset: Dataset, log: Log, replays: dict[str, evaluate.Replay], fitted: Fitted | None
) -> Findings:
    """Compare the best replay with each other one, and its fit, if it has one, with the logger."""
    best, *others = ranked(replays)
    leads = {call: evaluate.compare(replays[best], replays[call]) for call in others}
    findings: Findings = {
        "rows": dataset.rows,
        "arms": log.labels,
        "features": [column.name for column in dataset.inputs],
        "left_out": dataset.left_out,
        "scarce_arms": _scarce(log),
        "uniform_assumed": isinstance(log.propensities, float),
        "policies": [
            {
                "policy": call,
                **_fields(replays[call]),
                "rounds": replays[call].rounds,
                "lead_of_best": leads[call]._asdict() if call in leads else None,
            }
            for call in (best, *others)
        ],
        "logged": _fields(evaluate.ips(log.rewards, logged=1, target=1)),
        "winner": None,
        "fitted": None,
        "verdict": ["The log cannot support any of these policies."],
    }
    if fitted is None:
        return findings
    lead = evaluate.compare(fitted.own, fitted.logged)
    findings["winner"] = best
    findings["fitted"] = _fields(fitted.own) | {
        "logged": fitted.logged.value,
        "lead": lead._asdict(),
    }
    rivals = [call for call in others if replays[call].supported]
    tied = " or ".join(call for call in rivals if not leads[call].decisive)
    among = f"leads, but the log cannot tell it from {tied}" if tied else "is the best of these"
    against = "That is more than" if lead.difference > 0 else "That is less than"
    against = against if lead.decisive else "The log cannot tell that from"
    earned = with_interval(fitted.own.value, fitted.own.interval)
    margin = with_interval(lead.difference, lead.interval)
    findings["verdict"] = [
        f"{best} {among}.",
        f"Fitted to the rows before, it earns {earned} on the later half.",
        f"{against} what the log's own policy earned there: a difference of {margin}.",
    ]
    return findings


def _fields(estimate: evaluate.Estimate) -> Findings:
    names = "value", "interval", "effective_sample_size", "supported", "warnings"
    return {name: getattr(estimate, name) for name in names}


def _scarce(log: Log) -> list[Hashable]:
    """Return the arms that occur clearly less often than if they had always been on offer."""
    inverse = np.broadcast_to(1 / log.propensities, log.arms.shape) / len(log.arms)
    shares, errors = np.bincount(log.arms, inverse), np.sqrt(np.bincount(log.arms, inverse**2))
    is_scarce = (shares + 5 * errors < 0.99) & (errors < 0.05) | (shares < 0.1)
    return [log.labels[arm] for arm in np.flatnonzero(is_scarce)]


def describe(findings: Findings) -> str:
    """Return the findings as text for a terminal."""
    size = f"{findings['rows']:,} rows, {len(findings['arms']):,} arms."
    lines = [f"{size} Features: {_some(findings['features']) or 'none'}."]
    if left_out := findings["left_out"]:
        reasons = sorted(left_out.items(), key=lambda item: item[1] == "constant")
        lines.append(f"Left out: {_some([f'{name} ({reason})' for name, reason in reasons])}.")
    if scarce := [*map(repr, findings["scarce_arms"])]:
        lines.append(f"These arms were not always on offer, or are misspelt: {_some(scarce)}.")
    if findings["uniform_assumed"]:
        lines.append("No propensities: every arm is taken to have been equally likely.")

    rows = [*findings["policies"], {"policy": "as logged", **findings["logged"]}]
    table = [["learning from scratch", "rounds", "mean reward", "95% interval", "effective rows"]]
    width = np.ptp(rows[0]["interval"])
    for row in rows:
        value, low, high = figures(row["value"], *row["interval"], within=width)
        rounds, effective = row.get("rounds", findings["rows"]), row["effective_sample_size"]
        table.append([row["policy"], f"{rounds:,}", value, f"{low} to {high}", f"{effective:,.0f}"])
    lines += ["", *table_lines(table), ""]
    if findings["fitted"]:
        rows.append({"policy": f"{findings['winner']}, fitted", **findings["fitted"]})
    for row in filter(lambda row: row["warnings"], rows):
        opening = "Caution for" if row["supported"] else "The log cannot support"
        lines.append(f"{opening} {row['policy']}: {'; '.join(row['warnings'])}.")
    return "\n".join(map(printable, [*lines, *findings["verdict"]]))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
