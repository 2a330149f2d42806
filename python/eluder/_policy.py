"""What the Python side of every policy has in common."""

from __future__ import annotations

import copy
import inspect
import io
from collections.abc import Hashable, Sequence
from typing import Any, BinaryIO, Generic, NamedTuple, Self, TypeVar, cast

from eluder import _native
from eluder._data import inputs, row_labels
from eluder._support.files import StrPath, replacing
from eluder._support.overrides import is_ours
from eluder._support.read_only import ReadOnlySettings
from eluder._support.reprs import as_call

Choice = TypeVar("Choice")

CLASSES: dict[str, Any] = {}
"""Our policy classes, by the names that recipes and saved files give them."""

_HIDDEN_DEFAULTS = {"discount": 1.0, "prior": None, "prior_mean": None, "prior_cov": None}
"""Keywords that a policy prints only if they have other values than these."""


class Decision(NamedTuple, Generic[Choice]):
    """What `decide` chose, and the chance with which it did."""

    choice: Choice
    probability: float


_native.set_helpers(inputs, row_labels, Decision)


class Stateful(ReadOnlySettings):
    """A policy, whose whole state is native: it can be copied, pickled and saved."""

    _raw_inputs: Sequence[Any] | None = None
    """What a `Tabular` needs saved besides."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if is_ours(cls):
            CLASSES.setdefault(cls.__name__, cls)

    def _init_policy(self, kind: str, arguments: dict[str, Any]) -> None:
        """Make the native state. `arguments` is the `locals()` of a constructor with no others."""
        settings = {key: value for key, value in arguments.items() if key not in ("self", "seed")}
        _native.init_policy(self, kind, arguments["seed"], **settings)

    def save(self, path: StrPath) -> None:
        """Write the whole state, generator included, for `eluder.load`.

        The file is replaced atomically: whatever happens, `path` holds the old policy or the new
        one. Once this returns, the file has all that was learnt before the call, even if other
        threads save too. A subclass is saved as the class that it extends, without its attributes.
        """
        with replacing(path) as file:
            self._write(file, with_labels=True)

    def _write(self, file: BinaryIO, *, with_labels: bool) -> list[Hashable] | None:
        """Write the state, and return the labels of the arms unless it is to hold them."""
        file.write(bytes(_native.HEADER))
        raw_inputs = self._raw_inputs if with_labels else None
        header, labels = _native.encode_policy(self, file.write, with_labels, raw_inputs)
        file.seek(0)
        file.write(header)
        return labels

    def __reduce__(self) -> tuple[Any, ...]:
        labels = self._write(file := io.BytesIO(), with_labels=False)
        return restore, (type(self), file.getvalue(), labels), self.__getstate__()

    def __copy__(self) -> Self:
        clone = self._native_copy()
        _set_attributes(clone, self.__getstate__())
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = memo[id(self)] = self._native_copy()
        _set_attributes(clone, copy.deepcopy(self.__getstate__(), memo))
        return clone

    def _native_copy(self) -> Self:
        clone: Any = type(self).__new__(type(self))
        clone._copy_from(self)
        return cast(Self, clone)

    def _setting(self, name: str) -> object:
        arguments = _native.policy_recipe(self, name)[1]
        return arguments[name] if name in arguments else super()._setting(name)

    def _call(self, name: str | None = None) -> str:
        """Return the call that would make this policy, or its template, at its present dim."""
        kind, given = _native.policy_recipe(self, None)
        given["dim"] = getattr(self, "dim", None)
        parameters = inspect.signature(CLASSES[kind]).parameters.values()
        listed = [p for p in parameters if p.name in given]
        listed = [p for p in listed if (p.name, given[p.name]) not in _HIDDEN_DEFAULTS.items()]
        arguments = [given[p.name] for p in listed if p.kind != p.KEYWORD_ONLY]
        keywords = {p.name: given[p.name] for p in listed if p.kind == p.KEYWORD_ONLY}
        return as_call(name or kind, arguments, keywords)

    def __repr__(self) -> str:
        return self._call(type(self).__name__)


def _set_attributes(policy: object, state: Any) -> None:
    """Restore what `__getstate__` gave, as pickle does."""
    if state is not None and hasattr(policy, "__setstate__"):
        policy.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(policy).update(attributes or {})
    for name, value in slots.items():
        setattr(policy, name, value)


def restore(kind: type[Stateful], data: bytes, arms: list[Hashable] | None) -> Any:
    """Return a pickled policy. Pickles name this function, so it must stay where it is."""
    return _native.decode_policy(data, lambda *_: kind.__new__(kind), arms)


class OnFeatures(Stateful, _native.FeatureBase):
    """A policy whose actions are rows of features."""


class OnIndices(Stateful, _native.IndexBase):
    """A policy whose actions are fixed and numbered."""
