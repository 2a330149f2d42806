"""The value of a fixed policy: inverse propensity scoring and its two refinements."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder._data import inputs
from eluder.evaluate import _checks
from eluder.evaluate._bounds import Floats
from eluder.evaluate.estimate import Estimate
from eluder.linear import LinGreedy
from eluder.per_arm import PerArm


def _weighted(rewards: ArrayLike, logged: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats]:
    paid = _checks.values(rewards, "rewards")
    chances = _checks.values(target, "target", paid.shape)
    return paid, chances / _checks.values(logged, "logged", paid.shape)


def ips(rewards: ArrayLike, *, logged: ArrayLike, target: ArrayLike) -> Estimate:
    """Return the mean of reward·target / logged, which is unbiased.

    Args:
        rewards: What each logged decision was paid.
        logged: The chance with which each was made, or one chance for all.
        target: The chance that the policy under evaluation has of making that same decision.
    """
    return Estimate(*_weighted(rewards, logged, target))


def snips(rewards: ArrayLike, *, logged: ArrayLike, target: ArrayLike) -> Estimate:
    """Return the mean of the rewards, weighted by target / logged. The arguments are as for `ips`.

    It has a bias of order 1/N, but usually less variance, and it never leaves the rewards' range.
    """
    paid, weights = _weighted(rewards, logged, target)
    if not (mass := float(weights.mean())):
        return Estimate(paid, weights)
    value = float(np.mean(weights * paid)) / mass
    return Estimate(paid, weights, value * (1 - weights / mass), scale=1 / mass)


def doubly_robust(
    contexts: ArrayLike | None,
    arms: Iterable[Hashable],
    rewards: ArrayLike,
    *,
    logged: ArrayLike,
    target: ArrayLike,
    choices: Iterable[Hashable] | None = None,
    predictions: ArrayLike | None = None,
    folds: int = 5,
) -> Estimate:
    """Return what a model of the rewards predicts, plus the `ips` of its errors.

    With right propensities it is unbiased however wrong the model is, and a good model takes out
    much of the variance.

    Args:
        contexts: The features of each logged decision, of shape (N, d), or None if there are none.
        arms: What each chose.
        rewards: What each was paid.
        logged: The chance with which each was made, or one chance for all.
        target: The chance that the policy under evaluation gives each arm, of shape (N, K).
        choices: The arm in each column of `target`, such as a `PerArm`'s `arms`. By default, the
            column labels if `target` is a frame, and otherwise 0 to K − 1.
        predictions: Each arm's mean reward, of shape (N, K), by a model that never saw the row.
            By default a ridge regression for each arm is cross-fitted on standardised contexts.
        folds: Each row is predicted by the model of the other folds. They take the rows in turn.
    """
    paid = _checks.values(rewards, "rewards")
    if choices is None:
        choices = getattr(target, "columns", None)
    if choices is None:
        shape = np.shape(target)
        if len(shape) != 2:
            raise ValueError(f"the shape of target must be (rows, arms), got {shape}")
        choices = range(shape[1])
    labels = inputs.as_labels(choices, "choices")
    shape, rows = (len(paid), len(labels)), np.arange(len(paid))
    chances = _checks.values(_by_label(target, labels), "target", shape)
    if len(wrong := np.flatnonzero(abs((totals := chances.sum(axis=1)) - 1) > 1e-4)):
        raise ValueError(f"the sum of target[{wrong[0]}] must be 1, got {totals[wrong[0]]}")
    played = _checks.positions(arms, labels, len(paid))
    weights = chances[rows, played] / _checks.values(logged, "logged", paid.shape)
    if predictions is None:
        folds = inputs.as_count(folds, "folds", 2, 20)
        means = _cross_fitted(contexts, played, paid, len(labels), folds)
    else:
        means = _checks.values(_by_label(predictions, labels), "predictions", shape)
    predicted = np.einsum("ij,ij->i", chances, means)
    return Estimate(paid, weights, predicted - weights * means[rows, played])


def _by_label(table: Any, labels: list[Hashable]) -> Any:
    """Return a frame whose columns are these labels in this order, and all else as it is."""
    return table[labels] if {*getattr(table, "columns", ())} == {*labels} else table


def _cross_fitted(
    contexts: ArrayLike | None, arms: NDArray[np.int64], rewards: Floats, count: int, folds: int
) -> Floats:
    features = np.zeros((len(arms), 1))
    if contexts is not None:
        given = inputs.as_floats(contexts, "contexts")[0]
        if given.ndim != 2:
            raise ValueError(f"the shape of contexts must be (rows, features), got {given.shape}")
        features = _checks.values(given, "contexts", (len(arms), given.shape[1]))
        features -= features.mean(axis=0)
        features /= np.maximum(features.std(axis=0), 1e-300)
    # This ridge expects the features together to explain as much as the noise hides.
    template = LinGreedy(dim := features.shape[1], ridge=dim)
    parts = [slice(fold, None, folds) for fold in range(folds)]
    shards = [PerArm(template, range(count)) for _ in parts]
    for shard, part in zip(shards, parts, strict=True):
        shard.update_batch(arms[part], features[part], rewards[part])
    means = np.empty((len(arms), count))
    for own, part in zip(shards, parts, strict=True):
        model = PerArm(template, range(count))
        for shard in shards:
            if shard is not own:
                model.merge(shard)
        means[part] = model.predict(features[part])
    return means.clip(rewards.min(), rewards.max(), out=means)
