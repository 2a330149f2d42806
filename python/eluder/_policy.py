"""What the Python side of every policy has in common."""

from __future__ import annotations

import copy
import reprlib
from typing import Any, Self

from eluder import _native


def _setting(name: str) -> property:
    def read(self: Described) -> object:
        if self._settings.get(name, ...) is ...:
            raise AttributeError(f"{name} is not kept")
        return self._settings[name]

    def refuse(self: Described, value: object) -> None:
        raise AttributeError(f"{name} cannot be changed after {type(self).__name__} is made")

    return property(read, refuse)


class Described:
    """Prints an object as the call that made it."""

    _arguments: tuple[object, ...] = ()
    _settings: dict[str, object]

    def __init_subclass__(cls) -> None:
        """Show each keyword of our own constructors as a read-only attribute."""
        super().__init_subclass__()
        if cls.__module__.startswith("eluder.") and "__init__" in vars(cls):
            for name in vars(cls)["__init__"].__kwdefaults__ or ():
                if not hasattr(cls, name):
                    setattr(cls, name, _setting(name))

    def _describe(self, *arguments: object, **settings: object) -> None:
        self._arguments, self._settings = arguments, settings

    def __repr__(self) -> str:
        brief = reprlib.Repr()
        brief.maxother = 120
        parts = [brief.repr(argument) for argument in self._arguments]
        settings = getattr(self, "_settings", {}).items()
        parts += [f"{name}={brief.repr(value)}" for name, value in settings]
        return f"{type(self).__name__}({', '.join(parts)})"


class Copyable(Described):
    """Copies the native state, generator included, along with any Python attributes."""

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


class OnFeatures(Copyable, _native.FeatureBase):
    """A policy whose actions are rows of features."""

    _seeded = False
    """Whether it is random, and was given a seed that `PerArm` should carry on from."""


class OnIndices(Copyable, _native.IndexBase):
    """A policy whose actions are fixed and numbered."""
