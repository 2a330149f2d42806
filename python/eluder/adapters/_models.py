"""Policies that grow with the arms and the features that they meet.

A model's `prepare` changes nothing. Where the input holds something new it returns a grown copy,
which the adapter keeps only once its call has succeeded. So bad input leaves no trace.
"""

from __future__ import annotations

import copy
import reprlib
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from itertools import chain, product, starmap
from struct import Struct
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

import eluder
from eluder.adapters._columns import Columns, are_plain

Template: TypeAlias = eluder.LinUCB | eluder.LinTS | eluder.LinGreedy
"""An untrained policy with one feature, which stays 0 until a real one takes its place."""
Policy = TypeVar("Policy", bound="Template | eluder.PerArm[int]")

_SEQUENCES = frozenset([list, tuple])


def _widened(policy: Policy, dim: int) -> Policy:
    """Return a copy of `policy` that has at least `dim` features."""
    twin = copy.copy(policy)
    if dim > twin.dim:
        try:
            twin.add_features(dim - twin.dim)
        except ValueError as error:
            reason = "each key takes a feature, and so does each distinct string"
            raise ValueError(f"cannot grow to {dim:,} features ({reason}): {error}") from None
    return twin


@lru_cache(maxsize=16)
def _packer(length: int) -> Callable[..., bytes]:
    """Return a function that packs 1 and its arguments as this many doubles."""
    return partial(Struct(f"{length}d").pack, 1.0)


class ArmModel:
    """A regression on the context for each arm. The policy knows the arms by number."""

    def __init__(self, template: Template, intercept: bool) -> None:
        self.policy: eluder.PerArm[int] = eluder.PerArm(template, [0], intercept=intercept)
        self._columns = Columns()
        self._numbers: dict[Hashable, int] = {}
        self._all: list[int] = []

    def prepare(self, context: Any, arms: Sequence[Any]) -> tuple[Self, list[float], list[int]]:
        """Return a model that knows all this, the context's row and the number of each arm."""
        row, columns = self._columns.encode(context, "context")
        numbers = self._numbers
        try:
            offered = [*map(numbers.__getitem__, arms)]
        except (KeyError, TypeError):
            numbers = dict(numbers)
            offered = [numbers.setdefault(self._label(arm), len(numbers)) for arm in arms]
        if columns is self._columns and len(numbers) == len(self._numbers):
            return self, row or [0.0], offered
        grown = copy.copy(self)
        grown._columns, grown._numbers, grown._all = columns, numbers, [*range(len(numbers))]
        grown.policy = _widened(self.policy, len(row))
        for arm in grown._all[max(len(self._numbers), 1) :]:
            grown.policy.add_arm(arm)
        return grown, row or [0.0], offered

    def available(self, offered: list[int]) -> list[int] | None:
        """Return these numbers as the policy's `available`. An arm offered twice counts once."""
        return None if offered == self._all else [*{*offered}]

    def _label(self, arm: Any) -> Hashable:
        """Return the key for an arm that may be new."""
        try:
            hash(arm)
        except TypeError:
            raise TypeError(f"an arm must be hashable, got {reprlib.repr(arm)}") from None
        if arm != arm:
            raise ValueError(f"an arm must be equal to itself, got {reprlib.repr(arm)}")
        label: Hashable = arm
        return label


class SharedModel:
    """One regression for all actions, on products of the action's and the context's features.

    Each side gets a leading 1. `terms` says which products are kept: "" is the constant, "a" the
    action's features, "x" the context's, and "ax" every pair of the two.
    """

    def __init__(self, template: Template, terms: frozenset[str]) -> None:
        self.policy, self._terms = copy.copy(template), terms
        self._action_columns, self._context_columns = Columns(), Columns()
        self._pairs = np.zeros((2, 0), np.intp)
        """For each of the policy's features, its factor's place on either side."""
        self._shape = (0, 0)

    def prepare(
        self, context: Any, actions: Sequence[Any], name: str
    ) -> tuple[Self, NDArray[np.float64], list[int]]:
        """Return a model that knows all this, a row for each distinct action, and each one's row.

        `name` is for errors, and may hold `{}` for an action's position.
        """
        row, context_columns = self._context_columns.encode(context, "context")
        rows, action_columns = self._encode(actions, name)
        model, shape = self, (1 + len(action_columns.order), 1 + len(row))
        is_known = context_columns is self._context_columns and shape == self._shape
        if not (is_known and action_columns is self._action_columns):
            model = self._grown(shape)
            model._action_columns, model._context_columns = action_columns, context_columns
        # Packing is the quickest way from lists to an array, and makes the rows hashable.
        packed = [*starmap(_packer(shape[0]), rows)]
        if len({*packed}) == len(packed):
            offered = [*range(len(packed))]
        else:
            distinct: dict[bytes, int] = {}
            offered = [distinct.setdefault(action, len(distinct)) for action in packed]
            packed = [*distinct]
        left = np.ndarray((len(packed), shape[0]), np.float64, b"".join(packed))
        features = left.take(model._pairs[0], 1)
        features *= np.array([1.0, *row]).take(model._pairs[1])
        return model, features if features.size else np.zeros((len(packed), 1)), offered

    def available(self, offered: list[int]) -> None:
        """Return the policy's `available`: every row is."""

    def _encode(self, actions: Sequence[Any], name: str) -> tuple[Sequence[Any], Columns]:
        """Return rows of one length, and their columns."""
        columns = self._action_columns
        if (
            _SEQUENCES.issuperset(map(type, actions))
            and {*map(len, actions)} == {columns.plain_length}
            and are_plain([*chain.from_iterable(actions)])
        ):
            return actions, columns
        rows = []
        for at, action in enumerate(actions):
            row, columns = columns.encode(action, name.format(at))
            rows.append(row)
        return [row + [0.0] * (len(columns.order) - len(row)) for row in rows], columns

    def _grown(self, shape: tuple[int, int]) -> Self:
        """Return a copy for sides of these lengths, with the new products after the old."""
        grown, added = copy.copy(self), []
        sides = [{"": range(1), side: range(1, n)} for side, n in zip("ax", shape, strict=True)]
        blocks = [(sides[0][term.strip("x")], sides[1][term.strip("a")]) for term in self._terms]
        grown.policy = _widened(self.policy, sum(len(left) * len(right) for left, right in blocks))
        for block in blocks:
            added += [
                (i, j) for i, j in product(*block) if i >= self._shape[0] or j >= self._shape[1]
            ]
        pairs = np.array(sorted(added), np.intp).reshape(-1, 2).T
        grown._pairs, grown._shape = np.hstack([self._pairs, pairs]), shape
        return grown
