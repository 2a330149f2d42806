"""MABWiser's names for policies, and the eluder policy that each stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

import eluder
from eluder.adapters.mabwiser._arguments import require_type

_SUPPORTED = "eluder has LearningPolicy.LinUCB, LinTS and LinGreedy, with no neighborhood policy"

_LEAST_RIDGE = 1e-14
"""Stands in for an `l2_lambda` of 0, as the core's ridge is positive."""


def _unsupported(name: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedError(f"{name} is not supported: {_SUPPORTED}")

    return staticmethod(refuse)


class LearningPolicy:
    """The rules that a `MAB` can follow. Each arm has a ridge regression with penalty `l2_lambda`.

    With `scale=True` the contexts are standardised and each arm has an intercept. MABWiser's
    context-free rules raise `NotImplementedError`.
    """

    class LinUCB(NamedTuple):
        """Play the highest mean + alpha·sqrt(xᵀV⁻¹x)."""

        alpha: float = 1.0
        l2_lambda: float = 1.0
        scale: bool = False

    class LinTS(NamedTuple):
        """Play the highest mean when each arm draws its theta, with covariance alpha²·V⁻¹."""

        alpha: float = 1.0
        l2_lambda: float = 1.0
        scale: bool = False

    class LinGreedy(NamedTuple):
        """Play the highest mean, or with chance epsilon any arm."""

        epsilon: float = 0.1
        l2_lambda: float = 1.0
        scale: bool = False

    EpsilonGreedy = _unsupported("LearningPolicy.EpsilonGreedy")
    Popularity = _unsupported("LearningPolicy.Popularity")
    Random = _unsupported("LearningPolicy.Random")
    Softmax = _unsupported("LearningPolicy.Softmax")
    ThompsonSampling = _unsupported("LearningPolicy.ThompsonSampling")
    UCB1 = _unsupported("LearningPolicy.UCB1")


class NeighborhoodPolicy:
    """Lets an import line that names it work. Every member raises `NotImplementedError`."""

    Clusters = _unsupported("NeighborhoodPolicy.Clusters")
    KNearest = _unsupported("NeighborhoodPolicy.KNearest")
    LSHNearest = _unsupported("NeighborhoodPolicy.LSHNearest")
    Radius = _unsupported("NeighborhoodPolicy.Radius")
    TreeBandit = _unsupported("NeighborhoodPolicy.TreeBandit")


Rule: TypeAlias = LearningPolicy.LinUCB | LearningPolicy.LinTS | LearningPolicy.LinGreedy


def check_policies(rule: Rule, neighborhood: object) -> None:
    """Raise unless these are a linear rule whose parameters are in range, and no neighborhood."""
    if not isinstance(rule, Rule):
        got = f"{rule!r} from {type(rule).__module__}"
        raise TypeError(f"learning_policy must be this module's, got {got}: {_SUPPORTED}")
    if neighborhood:
        raise TypeError(f"neighborhood_policy must be None, got {neighborhood!r}: {_SUPPORTED}")
    allows_zero = not isinstance(rule, LearningPolicy.LinTS)
    for name, value in zip(rule._fields[:2], rule[:2], strict=True):
        require_type(name, value, int | float, "an int or a float")
        if not (value > 0 or (value == 0 and allows_zero)):
            least = "at least 0" if allows_zero else "above 0"
            raise ValueError(f"{name} must be {least}, got {value}")
    require_type("scale", rule.scale, bool, "True or False")
    template(rule, 1)  # the core checks the upper limits


def template(rule: Rule, dim: int) -> eluder.LinUCB | eluder.LinTS | eluder.LinGreedy:
    """Return the untrained policy that each arm copies."""
    ridge = rule.l2_lambda or _LEAST_RIDGE
    if isinstance(rule, LearningPolicy.LinUCB):
        return eluder.LinUCB(dim, alpha=rule.alpha, ridge=ridge)
    if isinstance(rule, LearningPolicy.LinTS):
        return eluder.LinTS(dim, noise_sd=rule.alpha, ridge=ridge)
    return eluder.LinGreedy(dim, epsilon=rule.epsilon, ridge=ridge)


def derived_seed(seed: int | None, *sources: int) -> int | None:
    """Return the seed for a policy that replaces another, whose noise it must not repeat."""
    if seed is None:
        return None
    return int(np.random.SeedSequence([seed, *sources]).generate_state(1, np.uint64)[0])
