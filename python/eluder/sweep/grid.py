"""Makes the environments and policies that the settings describe, and tries every pair."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import eluder
from eluder.sweep.settings import DataFile, Settings, Variant, check_known, errors_at

_ENVIRONMENTS = {name: getattr(eluder.environments, name) for name in eluder.environments.__all__}
_POLICIES = {
    name: kind
    for name in eluder.__all__
    if hasattr(kind := getattr(eluder, name), "select") and kind is not eluder.PerArm
}
_VECTORS = {"theta", "means", "prior", "probabilities", "prior_mean"}
_SUPPLIED = {
    "dim": "it comes from the environment",
    "n_actions": "it comes from the environment",
    "horizon": "put it above the first [table]",
    "seed": "put it above the first [table]",
}
_TRIAL_ROUNDS = 10
"""Enough to meet a reward that a policy does not take."""


@dataclass(frozen=True, eq=False)
class Cell:
    """One policy on one environment."""

    name: str
    place: str
    environment: Any
    make_policy: Callable[[], Any]
    """A function, as the policies of a whole grid may not fit in memory together."""
    key: str
    """A digest of all that its runs depend on. Names and the number of runs are no part of that."""
    seconds: float
    """The time of a run, if all its rounds were like the first few."""


def build(settings: Settings) -> list[list[Cell]]:
    """Return a row of cells for each environment. Each has played a few rounds without error."""
    read, rows, policies = functools.cache(_read), [], []
    for policy in settings.policies:
        with errors_at(policy.place):
            policies.append((policy, _policy_arguments(policy, read), _digest(policy)))
    for variant in settings.environments:
        with errors_at(variant.place):
            environment, arguments = _environment(variant, read)
        offered = {
            "dim": environment.dim,
            "n_actions": len(environment.choices or ()),
            "horizon": settings.horizon,
            "actions": getattr(environment, "actions", arguments.get("actions")),
            "table": arguments.get("table"),
        }
        shared = _digest([eluder.__version__, settings.horizon, settings.seed, variant])
        row = []
        for policy, given, digest in policies:
            kind = _POLICIES[policy.class_name]
            make = functools.partial(_policy, kind, given, environment, offered)
            place = f"{policy.place} on {variant.place}"
            with errors_at(place):
                seconds = _trial_seconds(environment, {policy.name: make()}, settings.horizon)
            key = _digest([shared, digest])
            row.append(Cell(policy.name, place, environment, make, key, seconds))
        rows.append(row)
    return rows


def _trial_seconds(environment: Any, policies: dict[str, Any], horizon: int) -> float:
    rounds = min(horizon, _TRIAL_ROUNDS)
    trial = eluder.simulate(environment, policies, horizon=rounds, steps=[], progress=False)
    (seconds,) = trial.seconds.values()
    return float(seconds[0]) * horizon / rounds


def _environment(variant: Variant, read: Callable[[DataFile], Any]) -> tuple[Any, dict[str, Any]]:
    check_known("class", [variant.class_name], _ENVIRONMENTS)
    kind, given = _ENVIRONMENTS[variant.class_name], variant.arguments
    if kind is eluder.environments.Classification and given.keys() != {"features", "labels"}:
        data = given.get("data")
        if len(given) != 1 or not isinstance(data, DataFile) or data.label is None:
            wanted = 'data = { file = "PATH", label = "COLUMN" }, or features and labels'
            raise ValueError(f"Classification takes {wanted}, got {reprlib.repr([*given])}")
        return kind(*read(data)), {}
    arguments = _arguments(given, _parameters(kind), read)
    return _call(kind, arguments), arguments


def _policy_arguments(variant: Variant, read: Callable[[DataFile], Any]) -> dict[str, Any]:
    check_known("class", [variant.class_name], _POLICIES)
    for key in sorted(variant.arguments.keys() & _SUPPLIED):
        raise ValueError(f"{key} cannot be set for a policy: {_SUPPLIED[key]}")
    own = _parameters(_POLICIES[variant.class_name])
    known = {key: parameter for key, parameter in own.items() if key not in _SUPPLIED}
    known["intercept"] = _parameters(eluder.PerArm)["intercept"]
    return _arguments(variant.arguments, known, read)


def _policy(kind: Any, given: dict[str, Any], environment: Any, offered: dict[str, Any]) -> Any:
    parameters, arguments = _parameters(kind), dict(given)
    if "dim" in parameters and environment.kinds == ("index",):
        raise ValueError(f"{kind.__name__} needs features, and this environment has none")
    if "dim" not in parameters and "index" not in environment.kinds:
        raise ValueError(f"{kind.__name__} needs fixed actions, and this environment has none")
    for key in parameters.keys() & offered:
        if offered[key] is not None:
            arguments.setdefault(key, offered[key])
    wrapping = {"intercept": arguments.pop("intercept")} if "intercept" in arguments else {}
    if "arm" in environment.kinds:
        return eluder.PerArm(_call(kind, arguments), environment.arms, **wrapping)
    if wrapping:
        raise ValueError("intercept is only for policies on Classification")
    return _call(kind, arguments)


@functools.cache
def _parameters(kind: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def _call(kind: Any, arguments: dict[str, Any]) -> Any:
    for key, parameter in _parameters(kind).items():
        if parameter.default is parameter.empty and key not in arguments:
            raise ValueError(f"{key} must be given")
    return kind(**arguments)


def _arguments(
    given: dict[str, Any],
    known: Mapping[str, inspect.Parameter],
    read: Callable[[DataFile], Any],
) -> dict[str, Any]:
    """Return arguments with their files read, having caught the slips that TOML invites."""

    def loaded(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [loaded(key, item) for item in value]
        if not isinstance(value, DataFile):
            return value
        if value.label is not None:
            raise ValueError(f"{key} takes no label: that is for the data of a Classification")
        matrix = read(value)
        return matrix.ravel() if key in _VECTORS and 1 in matrix.shape else matrix

    check_known("key", given, known)
    for key, value in given.items():
        annotation, got = known[key].annotation, reprlib.repr(value)
        is_array = "ArrayLike" in annotation or "Iterable" in annotation
        if is_array and not isinstance(value, list | DataFile):
            raise ValueError(f'{key} must be an array or {{ file = "PATH" }}, got {got}')
        if not is_array and isinstance(value, list):
            raise ValueError(f"{key} must be one value: to try several, write sweep.{key} = {got}")
        if not is_array and isinstance(value, DataFile):
            raise ValueError(f"{key} must be one value, got a file")
        if isinstance(value, bool) != (annotation == "bool"):
            wanted = "be" if annotation == "bool" else "not be"
            raise ValueError(f"{key} must {wanted} true or false, got {json.dumps(value)}")
    return {key: loaded(key, value) for key, value in given.items()}


def _read(file: DataFile) -> Any:
    from eluder._data.readers.dataset import read_labelled
    from eluder._data.readers.matrices import read_matrix

    if file.label is None:
        return read_matrix(file.path, file.dialect)
    return read_labelled(file.path, file.dialect, file.label)


def _digest(value: Any) -> str:
    def identity(thing: Variant | DataFile) -> Any:
        if isinstance(thing, Variant):
            return [thing.class_name, thing.arguments]
        return {"sha256": thing.sha256, "label": thing.label, **thing.options}

    text = json.dumps(value, default=identity, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
