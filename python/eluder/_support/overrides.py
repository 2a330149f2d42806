"""Compiled methods do not call a subclass's overrides, so they refuse rather than ignore them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable
from typing import Any

RULE = ("scores", "width", "predict", "sample", "theta", "plausible", "posterior", "trade_off")
"""The members that show what a decision is made from."""
ROUND = (*RULE, "select", "update")
"""The members that a round in Rust would not call."""

_BYPASSED = {
    "select": RULE,
    "select_batch": (*RULE, "select"),
    "decide": (*RULE, "select"),
    "probabilities": (*RULE, "select"),
    "top_k": (*RULE, "select"),
    "top_k_batch": (*RULE, "select", "top_k"),
    "update_batch": ("update",),
    "start": ("actions",),
}
"""For each compiled method, the members that it seems to be built on."""


def is_ours(kind: type) -> bool:
    """Return whether this class is eluder's own, and not a user's."""
    return kind.__module__.startswith("eluder.")


def overridden(thing: object, names: Iterable[str]) -> list[str]:
    """Return those of our members that a user has replaced, in this class or object."""
    kinds = (thing if isinstance(thing, type) else type(thing)).__mro__
    assigned = {} if isinstance(thing, type) else getattr(thing, "__dict__", {})
    found = []
    for name in names:
        owners = [k for k in kinds if name in vars(k) and not hasattr(vars(k)[name], "_is_guard")]
        if any(map(is_ours, owners)) and (callable(assigned.get(name)) or not is_ours(owners[0])):
            found.append(name)
    return found


def guard(kind: type) -> None:
    """Make the methods that a user's class inherits raise, where they would ignore an override.

    If that leaves it no way to decide, its constructor raises too. The class itself stands, as
    its own subclasses may complete it.
    """
    inherited = [m for m in _BYPASSED if hasattr(kind, m) and not overridden(kind, [m])]
    for method in inherited:
        if overridden(kind, _BYPASSED[method]):
            _install(kind, method, method)
    main = "select" if hasattr(kind, "select") else "start"
    has_own = overridden(kind, _BYPASSED.keys() - {"update_batch"})
    if not has_own and overridden(kind, _BYPASSED[main]):
        _install(kind, "__init__", main)


def _install(kind: Any, name: str, method: str) -> None:
    """Make `name` raise while `method` would ignore an override."""
    own = vars(kind).get(name)

    @functools.wraps(getattr(kind, name))
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        # A subclass's subclass may have its own method, which can call ours on purpose.
        if not overridden(user := type(self), [method]):
            for member in overridden(user, _BYPASSED[method]):
                if not _is_running(user, member):
                    raise TypeError(
                        f"{user.__name__} overrides {member}, which the inherited {method} does "
                        f"not use: override {method} too. If it should ignore your {member}, "
                        "have it call super()"
                    )
        call = getattr(super(kind, self), name) if own is None else own.__get__(self)
        return call(*arguments, **keywords)

    guarded._is_guard = True  # type: ignore[attr-defined]
    setattr(kind, name, guarded)


def _is_running(kind: type, name: str) -> bool:
    """Return whether the caller is that override, as when a `select` picks from `top_k`."""
    overrides = [vars(k)[name] for k in kind.__mro__ if name in vars(k) and not is_ours(k)]
    codes = [getattr(inspect.unwrap(override), "__code__", None) for override in overrides]
    frame = inspect.currentframe()
    while frame is not None and not any(frame.f_code is code for code in codes):
        frame = frame.f_back
    return frame is not None
