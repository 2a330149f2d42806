"""The model behind `scale=True`."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import eluder
from eluder.adapters.mabwiser._policies import Rule, derived_seed, template

_Floats: TypeAlias = NDArray[np.float64]

_ROUNDING = 1e-12
"""A column counts as constant while its deviation is at most this share of its mean."""


class Scaled:
    """A `PerArm` with an intercept, on contexts standardised by all the rows learnt so far.

    New rows move the mean and the deviation, and so change every earlier row. Each arm therefore
    keeps the triangular factor R of its rows [1, x, y]. As RᵀR holds their sums of products, the
    rows of R stand in for them in a regression, and can be standardised afresh. An update of N rows
    costs O(N·d² + K·d³), and the result does not depend on how the rows were batched.
    """

    def __init__(self, rule: Rule, dim: int, arms: list[Any], seed: int | None) -> None:
        self.dim = dim
        self._template, self._seed = template(rule, dim + 1), seed
        # Never trained: it has the core check inputs, and remembers the names of the columns.
        self._checker = eluder.PerArm(eluder.LinGreedy(dim), [0], intercept=False)
        # Rows are stored less the first of all, so that a large offset costs no precision.
        self._origin = np.zeros(dim + 1)
        self._empty = np.zeros((dim + 2, dim + 2))
        self._pooled = self._empty
        self._factors = dict.fromkeys(arms, self._empty)
        self._mean, self._deviation = np.zeros(dim + 1), np.ones(dim)
        self._policy = eluder.PerArm(self._template, arms, intercept=False, seed=seed)

    def select_batch(self, contexts: Any) -> list[Any]:
        """Return an arm for each row."""
        return self._policy.select_batch(self._standardised(contexts))

    def scores(self, contexts: Any) -> _Floats:
        """Return what a decision would rank each arm by, for each row."""
        centre = float(self._origin[-1] + self._mean[-1])
        return self._policy.scores(self._standardised(contexts)) + centre

    def update_batch(self, arms: list[Any], contexts: Any, rewards: Any) -> None:
        """Learn all of these rows, or on an error none."""
        new = copy.copy(self)
        new._checker, new._factors = copy.copy(self._checker), dict(self._factors)
        new._checker.update_batch([0] * len(arms), contexts, rewards, weights=np.zeros(len(arms)))
        if arms:
            new._absorb(arms, np.column_stack([new._read(contexts), np.asarray(rewards, float)]))
            new._refit()
        vars(self).update(vars(new))

    def add_arm(self, arm: Hashable, *, like: Hashable = None) -> None:
        """Add an arm at the end: untrained, or with a copy of what `like` has learnt."""
        self._policy.add_arm(arm, like=like)
        self._factors[arm] = self._empty if like is None else self._factors[like]

    def remove_arm(self, arm: Hashable) -> None:
        """Remove an arm. Its rows still count towards the mean and the deviation."""
        self._policy.remove_arm(arm)
        del self._factors[arm]

    def _read(self, contexts: Any) -> _Floats:
        """Return checked contexts as an array, with named columns in the order first learnt."""
        known = self._checker.columns
        if known is None or isinstance(contexts, np.ndarray) or not len(contexts):
            return np.asarray(contexts, np.float64)
        rows = eluder.ActionSet(contexts)
        order = [(rows.columns or known).index(name) for name in known]
        return np.asarray(rows.features[:, order], np.float64)

    def _standardised(self, contexts: Any) -> _Floats:
        rows = np.ones((len(self._checker.select_batch(contexts)), self.dim + 1))
        rows[:, 1:] = (self._read(contexts) - self._origin[:-1] - self._mean[:-1]) / self._deviation
        return rows

    def _absorb(self, arms: list[Any], history: _Floats) -> None:
        """Fold rows [x, y] into the factors."""
        places: dict[Hashable, list[int]] = {}
        for at, arm in enumerate(arms):
            places.setdefault(arm, []).append(at)
        if not places.keys() <= self._factors.keys():
            raise ValueError(f"unknown arms: {places.keys() - self._factors.keys()}")
        if not self._pooled[0, 0]:
            self._origin = history[0].copy()
        rows = np.column_stack([np.ones(len(arms)), history - self._origin])
        blocks = [_compressed(rows[own]) for own in places.values()]
        for arm, block in zip(places, blocks, strict=True):
            self._factors[arm] = _compressed(self._factors[arm], block)
        self._pooled = _compressed(self._pooled, *blocks)

    def _refit(self) -> None:
        """Train a new policy on the factors, under the present mean and deviation."""
        # A factor's first row is ±sqrt(n)·[1, mean], and the others hold the spread about the mean.
        root = self._pooled[0, 0]
        self._mean = self._pooled[0, 1:] / root
        deviation = np.linalg.norm(self._pooled[1:, 1:-1] / root, axis=0)
        varies = deviation > _ROUNDING * np.abs(self._origin + self._mean)[:-1]
        self._deviation = np.where(varies, deviation, 1.0)

        # A factor's last row holds only the residual, which teaches nothing.
        factors = np.array([factor[:-1] for factor in self._factors.values()])
        factors[:, 0, 1:] -= factors[:, 0, :1] * self._mean
        rows, arms = factors.reshape(-1, self.dim + 2), list(self._factors)
        rows[:, 1:-1] /= self._deviation
        self._seed = derived_seed(self._seed)
        self._policy = eluder.PerArm(self._template, arms, intercept=False, seed=self._seed)
        owners = [arm for arm in arms for _ in range(self.dim + 1)]
        self._policy.update_batch(owners, rows[:, :-1], rows[:, -1])


def _compressed(*blocks: _Floats) -> _Floats:
    """Return triangular rows with the same sums of products as all of these rows."""
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))
