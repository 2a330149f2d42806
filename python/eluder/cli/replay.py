"""`eluder replay`: policies replayed on a log, and the winner fitted to it."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import eluder
from eluder import evaluate
from eluder._data.readers.dataset import Dataset
from eluder.evaluate._checks import looks_uniform

_CLASSES = ("LinTS", "LinUCB", "RandUCB", "LinGreedy", "OFUL", "GLMTS", "GLMUCB")
_PROPENSITY = re.compile(r"propens|^p$|pscore|^(action|arm|logging)?[_ ]?prob(ability)?$", re.I)


@dataclass(frozen=True)
class Log:
    """The columns of a log, with the arms by number."""

    contexts: NDArray[np.float64]
    labels: list[Hashable]
    arms: NDArray[np.intp]
    rewards: NDArray[np.float64]
    propensities: NDArray[np.float64] | float


@dataclass(frozen=True)
class Fitted:
    """A policy that has learnt a whole log, and what it and the logger earned on the later half."""

    policy: eluder.Tabular[Any]
    own: evaluate.Estimate
    logged: evaluate.Estimate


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


def read_log(dataset: Dataset, arm: str, reward: str, propensity: str | None) -> Log:
    """Return the log in a dataset, or say what about it rules out a fair replay."""
    (labels, arms), contexts = dataset.labels(arm), dataset.features()
    if not 2 <= len(labels) <= max(dataset.rows // 2, 2):
        got = f"{len(labels):,} different values in {dataset.rows:,} rows"
        raise ValueError(f"column {arm!r} must name the arms, but has {got}")
    if np.ptp(rewards := dataset.numbers(reward)) == 0:
        raise ValueError(
            f"column {reward!r} is {rewards[0]:g} in every row, so no policy beats another"
        )
    if propensity is not None:
        chances = dataset.numbers(propensity)
        if len(wrong := np.flatnonzero((chances < 1e-30) | (chances > 1))):
            place, got = dataset.place(int(wrong[0]), propensity), chances[wrong[0]]
            raise ValueError(f"{place} must be a probability above 0 and at most 1, got {got}")
        return Log(contexts, labels, arms, rewards, chances)
    for column in dataset.inputs:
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
    return Log(contexts, labels, arms, rewards, 1 / len(labels))


def _untrained(call: str, log: Log) -> eluder.PerArm[int]:
    return eluder.PerArm(template(call, log.contexts.shape[1]), range(len(log.labels)))


def replay_all(log: Log, calls: Sequence[str], seed: int) -> dict[str, evaluate.Replay]:
    """Replay each policy."""
    replays = {}
    for call in calls:
        policy, columns = _untrained(call, log), (log.contexts, log.arms, log.rewards)
        try:
            replays[call] = evaluate.replay(policy, *columns, logged=log.propensities, seed=seed)
        except ValueError as error:
            raise ValueError(f"cannot replay {call}: {error}") from None
    return replays


def _weights(call: str, log: Log, chances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return inverse propensities if the rows need them, and otherwise ones.

    If the logger knew more than the model can, a plain fit gives an arm credit for whom it was
    shown to. Weights cure that, but waste much of the data. So they are used only if a plain fit's
    errors go with them by more than chance would bring about in one log of 1,000.
    """
    count, rows = len(log.labels), len(log.arms)
    weights = (np.bincount(log.arms) / np.bincount(log.arms, 1 / chances))[log.arms] / chances
    if np.allclose(weights, 1):
        return np.ones(rows)
    plain, errors = _untrained(call, log), log.rewards.copy()
    plain.update_batch(log.arms, log.contexts, log.rewards)
    for part in (slice(start, start + 10_000) for start in range(0, rows, 10_000)):
        predicted = plain.predict(log.contexts[part])
        errors[part] -= predicted[np.arange(len(predicted)), log.arms[part]]
    variances = errors.var() * np.bincount(log.arms, (weights - 1) ** 2 + 1e-12) + 1e-300
    chi_squared = np.sum(np.bincount(log.arms, (weights - 1) * errors) ** 2 / variances)
    return weights if chi_squared > count + 2 * np.sqrt(7 * count) + 14 else np.ones(rows)


def fit(call: str, dataset: Dataset, log: Log, seed: int) -> Fitted:
    """Fit a policy to the whole log in order, trying it on each tenth of the later half first."""
    rule = template(call, log.contexts.shape[1])
    policy = eluder.Tabular(rule, log.labels, dataset.inputs, seed=seed)
    chances = np.broadcast_to(log.propensities, log.arms.shape)
    weights = _weights(call, log, chances)
    arms, rows = np.array(log.labels, object)[log.arms], len(log.arms)
    edges, agrees = [0, *(rows * tenths // 10 for tenths in range(5, 11))], []
    # The contexts are encoded already, so Tabular's own methods are bypassed.
    for part in itertools.starmap(slice, itertools.pairwise(edges)):
        contexts, paid = log.contexts[part], log.rewards[part]
        if part.stop > edges[1]:
            chosen = eluder.PerArm.select_batch(policy, contexts)
            agrees.append(np.array(chosen, object) == arms[part])
        eluder.PerArm.update_batch(policy, arms[part], contexts, paid, weights=weights[part])
    rewards = log.rewards[edges[1] :]
    own = evaluate.snips(rewards, logged=chances[edges[1] :], target=np.concatenate(agrees))
    return Fitted(policy, own, evaluate.ips(rewards, logged=1, target=1))
