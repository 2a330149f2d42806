"""Objects that print as the call that made them, and show its keywords as attributes."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping


def _setting(name: str) -> property:
    def read(self: Described) -> object:
        return self._setting(name)

    def refuse(self: Described, value: object) -> None:
        raise AttributeError(f"{name} cannot be changed after {type(self).__name__} is made")

    return property(read, refuse)


def as_call(name: str, arguments: Iterable[object], settings: Mapping[str, object]) -> str:
    """Return the text of a call, with long values cut short."""
    brief = reprlib.Repr()
    brief.maxother = 120
    parts = ["..." if argument is ... else brief.repr(argument) for argument in arguments]
    parts += [f"{key}={'...' if v is ... else brief.repr(v)}" for key, v in settings.items()]
    return f"{name}({', '.join(parts)})"


class Described:
    """Shows each keyword of our own constructors as a read-only attribute."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("eluder.") and "__init__" in vars(cls):
            for name in vars(cls)["__init__"].__kwdefaults__ or ():
                if not hasattr(cls, name):
                    setattr(cls, name, _setting(name))

    def _setting(self, name: str) -> object:
        raise AttributeError(f"{name} is not kept")
