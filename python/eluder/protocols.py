"""What `simulate` asks of policies and environments that are written in Python."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Kind: TypeAlias = Literal["feature", "arm", "index"]
"""The kind of a policy: `FeaturePolicy`, `ArmPolicy` or `IndexPolicy`.

A policy whose `select` takes no argument is an index policy. Any other is taken to be of the kind
that sees the most in its environment. A `kind` attribute overrides both.
"""


class FeaturePolicy(Protocol):
    """Chooses among rows of features."""

    def select(self, actions: NDArray[np.float64], /) -> int:
        """Return the row to play, out of a read-only array of shape (K, d)."""

    def update(self, action: NDArray[np.float64], reward: float, /) -> None:
        """Learn what the chosen row paid."""


class ArmPolicy(Protocol):
    """Chooses a named arm, given a context."""

    def select(self, context: NDArray[np.float64], /) -> Hashable:
        """Return one of the environment's `choices`."""

    def update(self, arm: Any, context: NDArray[np.float64], reward: float, /) -> None:
        """Learn what the chosen arm paid."""


class IndexPolicy(Protocol):
    """Chooses among fixed, numbered actions, and sees nothing but rewards."""

    def select(self) -> int:
        """Return a position in the environment's `choices`."""

    def update(self, action: int, reward: float, /) -> None:
        """Learn what the chosen action paid."""


Policy: TypeAlias = FeaturePolicy | ArmPolicy | IndexPolicy


class Episode(Protocol):
    """One run of an environment.

    Make every random draw in `observe`, so that all policies meet the same noise.
    """

    def observe(self) -> ArrayLike | None:
        """Move to the next round, and return its actions (K, d), its context (d,) or None."""

    def play(self, choice: Any, /) -> tuple[float, float]:
        """Return the reward and the regret of a choice: an arm, or else a row number."""


class Environment(Protocol):
    """A family of problems."""

    @property
    def kinds(self) -> Collection[Kind]:
        """The kinds of policy that it serves."""

    @property
    def choices(self) -> Sequence[Hashable] | None:
        """The arms; `range(K)` for K fixed actions; None if the actions change."""

    def start(self, seed: int, /) -> Episode:
        """Return a run that depends on `seed` alone."""
