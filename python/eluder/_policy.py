"""What the Python side of every policy has in common."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Hashable, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import eluder
from eluder import _native
from eluder._described import Described, as_call
from eluder._files import StrPath, replacing

Choice = TypeVar("Choice")

_UNSHOWN = {"discount": 1.0, "prior": None, "prior_mean": None, "prior_cov": None}
"""Keywords that a policy prints only if they have other values than these."""


class Decision(NamedTuple, Generic[Choice]):
    """What `decide` chose, and the chance with which it did."""

    choice: Choice
    probability: float


class Stateful(Described):
    """A policy, whose whole state is native: it can be copied, pickled and saved."""

    _raw_inputs: Sequence[Any] | None = None
    """What a `Tabular` needs saved besides."""

    def save(self, path: StrPath) -> None:
        """Write the whole state, generator included, for `eluder.load`.

        The file is replaced atomically: whatever happens, `path` holds the old policy or the new
        one. A subclass is saved as the class that it extends, without its own attributes.
        """
        path, (data, _) = os.fspath(path), _native.encode_policy(self, True, self._raw_inputs)
        try:
            restore(type(self), data, None)
        except ValueError as error:  # A file that would not load must not replace one that does.
            raise ValueError(
                f"cannot save a model whose numbers have overflowed: {error}"
            ) from None
        with replacing(path) as file:
            file.write(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (type(self), *_native.encode_policy(self, False)), self.__getstate__()

    def __copy__(self) -> Self:
        twin: Any = type(self).__new__(type(self))
        twin._copy_from(self)
        twin.__dict__.update(self.__dict__)
        copied: Self = twin
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    def _setting(self, name: str) -> object:
        arguments = _native.policy_recipe(self, name)[1]
        return arguments[name] if name in arguments else super()._setting(name)

    def _call(self, name: str | None = None) -> str:
        """Return the call that would make this policy, or its template, at its present dim."""
        kind, given = _native.policy_recipe(self, None)
        given["dim"] = getattr(self, "dim", None)
        parameters = inspect.signature(getattr(eluder, kind)).parameters.values()
        listed = [p for p in parameters if p.name in given]
        listed = [p for p in listed if (p.name, given[p.name]) not in _UNSHOWN.items()]
        arguments = [given[p.name] for p in listed if p.kind != p.KEYWORD_ONLY]
        keywords = {p.name: given[p.name] for p in listed if p.kind == p.KEYWORD_ONLY}
        return as_call(name or kind, arguments, keywords)

    def __repr__(self) -> str:
        return self._call(type(self).__name__)


def restore(kind: type[Stateful], data: bytes, arms: list[Hashable] | None) -> Any:
    """Return a pickled policy. Pickles name this function, so it must stay where it is."""
    return _native.decode_policy(data, lambda *_: kind.__new__(kind), arms)


class OnFeatures(Stateful, _native.FeatureBase):
    """A policy whose actions are rows of features."""


class OnIndices(Stateful, _native.IndexBase):
    """A policy whose actions are fixed and numbered."""
