"""Checks that policies suit an environment, and puts both in the form that the run loop takes."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Hashable
from typing import Any

from eluder import _native
from eluder._policy import Stateful
from eluder._simulate.reseeding import reseeded
from eluder._support.overrides import ROUND, overridden
from eluder.environments import BuiltIn, _MappedEpisode
from eluder.protocols import Environment, Episode, Kind
from eluder.tabular import Tabular

_DIMENSIONS: dict[Kind, int] = {"feature": 2, "arm": 1, "index": 0}
"""The dimensions of what each kind of policy sees, with the kind that sees most first."""


class CheckedEnvironment:
    """An environment that has passed its checks, and to which policies can be bound."""

    def __init__(self, environment: Environment) -> None:
        if not all(hasattr(environment, member) for member in ("kinds", "choices", "start")):
            raise TypeError(
                "environment must have kinds, choices and start, as in eluder.protocols."
                f"Environment, got {reprlib.repr(environment)}"
            )
        self._environment = environment
        self.kinds = [kind for kind in _DIMENSIONS if kind in list(environment.kinds)]
        if not self.kinds:
            raise ValueError(f"kinds must list some of {[*_DIMENSIONS]}, got {environment.kinds!r}")
        self.choices = environment.choices
        self._count = None if self.choices is None else len(self.choices)
        if (self.choices is None and self.kinds != ["feature"]) or self._count == 0:
            raise ValueError(f"choices must list what {self.kinds[-1]} policies may choose")
        arms = self.choices if self.kinds[0] == "arm" else None
        self._numbers = {arm: number for number, arm in enumerate(arms or ())}
        self._arms = dict(enumerate(self._numbers))
        self.is_native = isinstance(environment, BuiltIn) and not overridden(environment, ["start"])

    def for_run_loop(self) -> Any:
        """Return the environment as the run loop takes it."""
        if self.is_native:
            return self._environment
        return self._start, _DIMENSIONS[self.kinds[0]], self._count

    def _start(self, seed: int) -> Episode:
        episode = self._environment.start(seed)
        return _MappedEpisode(episode, self._arms) if self._arms else episode

    def bind(self, name: str, policy: Any) -> tuple[Any, bool]:
        """Return a policy as the run loop takes it, and whether it runs in Rust."""
        if isinstance(policy, _native.PolicyBase):
            self._check_fit(name, policy)
            # A Tabular encodes each context in Python.
            if overridden(policy, ROUND) or isinstance(policy, Tabular):
                return self._python_factory(name, lambda seed: reseeded(policy, seed)), False
            if isinstance(policy, _native.ArmBase):
                return (policy, [self._numbers[arm] for arm in policy.arms]), True
            return policy, True
        if not callable(policy) or (isinstance(policy, type) and issubclass(policy, Stateful)):
            raise TypeError(
                f"policies[{name!r}] must be an eluder policy, or a function that makes a policy "
                f"from a seed, got {reprlib.repr(policy)}"
            )
        return self._python_factory(name, policy), False

    def _kind_of(self, policy: Any) -> Kind:
        declared: Kind | None = getattr(policy, "kind", None)
        if declared is not None:
            return declared
        if isinstance(policy, _native.FeatureBase | _native.ArmBase):
            return "arm" if isinstance(policy, _native.ArmBase) else "feature"
        try:
            inspect.signature(policy.select).bind(None)
        except TypeError:  # its select takes nothing to look at
            return "index"
        except ValueError:  # it has no signature to go by
            pass
        return self.kinds[0]

    def _check_kind(self, name: str, kind: Kind) -> None:
        if kind not in self.kinds:
            hint = ": wrap it in PerArm" if (kind, self.kinds[0]) == ("feature", "arm") else ""
            raise TypeError(
                f"policies[{name!r}] is of kind {kind!r}, but the environment serves "
                f"{self.kinds}{hint}"
            )

    def _check_fit(self, name: str, policy: Any) -> None:
        self._check_kind(name, self._kind_of(policy))
        place = f"policies[{name!r}]"
        if isinstance(policy, _native.IndexBase):
            if policy.n_actions != self._count:
                raise ValueError(f"{place} must have {self._count} actions, got {policy.n_actions}")
            return
        if isinstance(policy, _native.ArmBase):
            for arm in policy.arms:
                self.number(arm, f"each arm of {place}")
        own_dim, own_columns = policy.dim, policy.columns
        if isinstance(policy, Tabular):
            own_dim, own_columns = len(policy.inputs), tuple(raw.name for raw in policy.inputs)
        dim = getattr(self._environment, "dim", own_dim)
        if own_dim != dim:
            raise ValueError(f"the dim of {place} must be {dim}, got {own_dim}")
        columns = getattr(self._environment, "columns", None)
        if columns and own_columns and tuple(columns) != own_columns:
            raise ValueError(
                f"the columns of {place} must be the environment's, in order: "
                f"{reprlib.repr(columns)}, got {reprlib.repr(own_columns)}"
            )

    def number(self, arm: Hashable, place: str) -> int:
        """Return the position of an arm among the environment's choices."""
        if not isinstance(arm, Hashable) or arm not in self._numbers:
            arms = reprlib.repr(self.choices)
            raise ValueError(f"{place} must be one of the environment's {arms}, got {arm!r}")
        return self._numbers[arm]

    def _python_factory(self, name: str, factory: Callable[[int], Any]) -> Any:
        def start(seed: int) -> _PolicyAdapter:
            policy = factory(seed)
            if not (hasattr(policy, "select") and hasattr(policy, "update")):
                raise TypeError(
                    f"policies[{name!r}] must make an object with select and update, "
                    f"got {reprlib.repr(policy)}"
                )
            kind = self._kind_of(policy)
            self._check_kind(name, kind)
            return _PolicyAdapter(policy, kind, self)

        return start, self.is_native and self.kinds[0] == "feature" and self.choices is not None


class _PolicyAdapter:
    """A policy of any kind, with choices by number."""

    def __init__(self, policy: Any, kind: Kind, checked: CheckedEnvironment) -> None:
        self._policy, self._kind, self._checked = policy, kind, checked
        self._arm: Hashable = None

    def choose(self, seen: Any) -> Any:
        if self._kind == "index":
            return self._policy.select()
        seen.flags.writeable = False
        if self._kind == "feature":
            return self._policy.select(seen)
        self._arm = self._policy.select(seen)
        return self._checked.number(self._arm, "the policy's choice")

    def learn(self, seen: Any, choice: int, reward: float) -> None:
        if self._kind == "arm":
            self._policy.update(self._arm, seen, reward)
        else:
            self._policy.update(seen[choice] if self._kind == "feature" else choice, reward)
