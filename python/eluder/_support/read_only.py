"""Settings that can be read as attributes, and refuse a change that would have no effect."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from eluder._support.overrides import RULE, guard, is_ours

Class = TypeVar("Class", bound=type)


def refuse_change(thing: object, name: str, advice: str = "") -> NoReturn:
    """Raise the error for an assignment that would have no effect."""
    raise AttributeError(f"{name} cannot be changed after {type(thing).__name__} is made{advice}")


def _read_only(name: str) -> property:
    return property(lambda self: self._setting(name), lambda self, _: refuse_change(self, name))


class _SetOnce:
    """An attribute that keeps its first value. With no `__get__`, it is read as any other is."""

    def __init__(self, name: str, advice: str) -> None:
        self._name, self._advice = name, advice

    def __set__(self, instance: object, value: object) -> None:
        if self._name not in vars(instance):
            # CPython reads attributes faster from a new dict than from the one that `vars` makes.
            instance.__dict__ = {**vars(instance), self._name: value}
        elif vars(instance)[self._name] != value:
            refuse_change(instance, self._name, self._advice)


def set_once(*names: str, advice: str = "") -> Callable[[Class], Class]:
    """Return a class decorator for attributes that only the constructor can put into effect.

    Unlike a `__setattr__`, it does not slow the other assignments that a round makes.
    """

    def decorate(kind: Class) -> Class:
        for name in names:
            setattr(kind, name, _SetOnce(name, advice))
        return kind

    return decorate


class ReadOnlySettings:
    """Shows each keyword of our own constructors as a read-only attribute.

    It also refuses the assignments and the overrides that the native state would ignore.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not is_ours(cls):
            guard(cls)
            # It may keep attributes of its own under any name, and set them in every round.
            if cls.__setattr__ is ReadOnlySettings.__setattr__:
                cls.__setattr__ = super().__setattr__  # type: ignore[method-assign,assignment]
        elif "__init__" in vars(cls):
            for name in vars(cls)["__init__"].__kwdefaults__ or ():
                if not hasattr(cls, name):
                    setattr(cls, name, _read_only(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if is_ours(type(self)) and not name.startswith("_") and self._is_fixed(name):
            refuse_change(self, name)
        super().__setattr__(name, value)

    def _is_fixed(self, name: str) -> bool:
        """Return whether assigning to `name` would look like a change, and make none."""
        is_rule = name in RULE and hasattr(type(self), name)
        return is_rule or name in inspect.signature(type(self)).parameters

    def _setting(self, name: str) -> object:
        raise AttributeError(f"{name} is not kept")
