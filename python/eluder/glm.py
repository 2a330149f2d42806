"""Policies for clicks and counts: the mean reward is g(x·theta).

They track the Laplace approximation N(theta, H⁻¹) under the prior N(0, I / ridge). An update takes
one implicit rank-one step, and refits by Newton's method whenever the data have grown by a quarter,
so it costs O(d²) amortised. At most 2²⁰ rows, and 128 MiB of features, are kept for the refits.
`predict` and `scores` are mean rewards; `width` is sqrt(xᵀH⁻¹x), on the scale of x·theta.
"""

from __future__ import annotations

from typing import Literal

from eluder._policy import OnFeatures


class GLMUCB(OnFeatures):
    """Play the highest g(x·theta + alpha·width). A decision costs at most O(K·d²).

    This index has no guarantee. The radius that has one, `theory.filippi_radius`, is far too large
    to use.

    Args:
        dim: The number of features.
        family: "logistic" for rewards from 0 to 1, or "poisson" for counts.
        alpha: The weight of exploration, in posterior standard deviations.
        ridge: The prior precision of each coefficient.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(
        self,
        dim: int,
        *,
        family: Literal["logistic", "poisson"] = "logistic",
        alpha: float = 1.0,
        ridge: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("GLMUCB", locals())


class GLMTS(OnFeatures):
    """Play the best action under one draw from N(theta, H⁻¹). A decision costs O(K·d + d²).

    Args:
        dim: The number of features.
        family: "logistic" for rewards from 0 to 1, or "poisson" for counts.
        ridge: The prior precision of each coefficient.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        dim: int,
        *,
        family: Literal["logistic", "poisson"] = "logistic",
        ridge: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("GLMTS", locals())
