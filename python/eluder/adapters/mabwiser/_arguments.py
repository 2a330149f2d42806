"""The forms of input that MABWiser takes, and the types of exception that it raises."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Hashable
from types import UnionType
from typing import Any

import numpy as np

from eluder._data.inputs import refuse_categories


def require_type(name: str, value: object, kind: type | UnionType, wording: str) -> None:
    """Raise `TypeError` unless the argument `name` is of this kind."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wording}, got {reprlib.repr(value)}")


def check_arm(name: str, arm: object) -> None:
    """Raise unless this can be the label of an arm."""
    require_type(name, arm, Hashable, "hashable")
    if arm is None or arm != arm or arm == math.inf:
        raise ValueError(f"{name} must not be None, NaN or infinity, got {arm}")


def as_vector(name: str, value: Any) -> Any:
    """Return decisions or rewards as a list or an array."""
    if isinstance(value, (list, np.ndarray)):
        return value
    if _is_series(value):
        return value.to_numpy()
    raise TypeError(f"{name} must be a list, an array or a Series, got {reprlib.repr(value)}")


def as_matrix(contexts: Any, series_is_row: bool) -> Any:
    """Return contexts in two dimensions, for the core to read. Column names are kept."""
    if isinstance(contexts, np.ndarray):
        if contexts.ndim == 2:
            return contexts
    elif isinstance(contexts, list):
        first: Any = contexts[0] if contexts else None
        # NumPy takes longer to count a list's dimensions than the core takes to decide.
        is_plain = type(first) is list and first and isinstance(first[0], (float, int))
        if is_plain or np.ndim(first) == 1:
            return contexts
    elif _is_series(contexts):
        refuse_categories(contexts, "contexts")
        return [contexts] if series_is_row else contexts.to_numpy().reshape(-1, 1)
    elif hasattr(contexts, "columns"):
        return contexts
    forms = "a list of rows, a 2-D array, a DataFrame or a Series"
    raise TypeError(f"contexts must be {forms}, got {reprlib.repr(contexts)}")


def explain(decisions: list[Any], rewards: Any, contexts: Any, arms: list[Any]) -> None:
    """Given a history that was refused, raise in `MAB`'s words and types if they differ."""
    lengths = len(decisions), len(rewards), len(contexts)
    if len(set(lengths)) > 1:
        message = f"decisions, rewards and contexts must be of one length, got {lengths}"
        raise ValueError(message) from None
    known = set(arms)
    for at, (arm, reward) in enumerate(zip(decisions, rewards, strict=True)):
        if isinstance(reward, float | np.floating) and not math.isfinite(reward):
            raise TypeError(f"rewards[{at}] must be finite, got {reward}") from None
        if not (isinstance(arm, Hashable) and arm in known):
            message = f"decisions[{at}] must be one of the arms {reprlib.repr(arms)}, got {arm!r}"
            raise ValueError(message) from None


def _is_series(value: Any) -> bool:
    return hasattr(value, "to_numpy") and len(getattr(value, "shape", ())) == 1
