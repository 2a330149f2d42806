"""Policies for rewards that are linear in the action's features.

All of them keep V = ridge·I + Σ w·xxᵀ and theta = V⁻¹ Σ w·y·x, and call sqrt(xᵀV⁻¹x) the width
of x. An update costs O(d²). The methods are native: `select` and `update` cost no Python frame.
"""

from __future__ import annotations

from numpy.typing import ArrayLike

from eluder._policy import OnFeatures


class LinUCB(OnFeatures):
    """Play the action with the highest mean + alpha·width. A decision costs at most O(K·d²).

    Args:
        dim: The number of features.
        alpha: The weight of exploration. It is in the reward's units, so it must be scaled with
            them: 1 suits rewards between 0 and 1. `LinTS` needs no such tuning.
        ridge: The prior precision, in units of the noise variance.
        discount: Each update multiplies the weight of all earlier data by this, so that the policy
            remembers about 1 / (1 − discount) updates. The prior is kept.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(
        self,
        dim: int,
        *,
        alpha: float = 1.0,
        ridge: float = 1.0,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("LinUCB", locals())


class OFUL(OnFeatures):
    """LinUCB with a radius that provably covers theta. A decision costs at most O(K·d²).

    The multiplier of the width is

        noise_sd·sqrt(ln det V − d·ln ridge + 2·ln(1/delta)) + sqrt(ridge)·theta_bound

    and the ellipsoid of that radius holds the true theta in all rounds at once with probability
    at least 1 − delta (Abbasi-Yadkori, Pál and Szepesvári, 2011).

    Args:
        dim: The number of features.
        noise_sd: The sub-Gaussian constant of the noise.
        theta_bound: A bound on the Euclidean norm of theta.
        delta: The chance that the ellipsoid ever misses.
        ridge: The prior precision, in units of the noise variance.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float = 1.0,
        theta_bound: float = 1.0,
        delta: float = 0.01,
        ridge: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("OFUL", locals())


class EllipsoidUCB(OnFeatures):
    """Algorithm 1 of Russo and Van Roy (2013): optimism around least squares with no ridge.

    An action outside the span of those seen has infinite width, so the policy first plays
    linearly independent actions, lowest row first. Then, in round t, it plays the highest
    mean + beta·sqrt(d·ln t)·width. The paper assumes that the actions span all d directions;
    here they need not. A decision costs at most O(K·d²).

    Args:
        dim: The number of features.
        beta: The weight of exploration, in the reward's units.
        seed: Fixes the exploration of `decide`. The rule itself is deterministic.
    """

    def __init__(self, dim: int, *, beta: float = 1.0, seed: int | None = None) -> None:
        self._init_policy("EllipsoidUCB", locals())


class LinTS(OnFeatures):
    """Thompson sampling: play the best action under one draw of theta from the posterior.

    This is Algorithm 2 of Russo and Van Roy (2013). A decision costs O(K·d + d²). By default the
    noise level is learnt, and decisions do not depend on the reward's units.

    Args:
        dim: The number of features.
        noise_sd: The standard deviation of the noise, or None to learn it. If it is given, draws
            come from N(theta, (inflation·noise_sd)²·V⁻¹).
        ridge: The prior precision, in units of the noise variance.
        inflation: Multiplies each draw's distance from the estimate. Below 1 explores less.
        prior_mean: The prior mean of theta, of shape (d,). 0 by default.
        prior_cov: The prior covariance of theta, of shape (d, d), in place of `ridge`. It needs a
            given `noise_sd`, and no `discount`.
        discount: Each update multiplies the weight of all earlier data by this, so that the policy
            remembers about 1 / (1 − discount) updates. The prior is kept.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float | None = None,
        ridge: float = 1.0,
        inflation: float = 1.0,
        prior_mean: ArrayLike | None = None,
        prior_cov: ArrayLike | None = None,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("LinTS", locals())


class LinGreedy(OnFeatures):
    """Play the highest mean, or with chance epsilon any action. A decision costs O(K·d).

    Args:
        dim: The number of features.
        epsilon: The chance of a uniformly random choice.
        ridge: The prior precision, in units of the noise variance.
        discount: Each update multiplies the weight of all earlier data by this, so that the policy
            remembers about 1 / (1 − discount) updates. The prior is kept.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        dim: int,
        *,
        epsilon: float = 0.1,
        ridge: float = 1.0,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._init_policy("LinGreedy", locals())


class RandUCB(OnFeatures):
    """Randomised optimism, on a model that learns its own units and prior. It has nothing to tune.

    It plays the highest mean + sigma·|u|·width, where sigma is the learnt noise level and u is one
    standard normal draw for the whole decision (after Vaswani, Mehrabian, Durand and Kveton, 2020).
    Under `PerArm`, an arm that has had few of the plays gets more optimism, a term that has no
    proof. Exact ties go at random, and the propensities of `decide` are exact.

    Features and rewards may have any scale and offset. A decision costs at most O(K·d²). An update
    costs O(d²), and O(d³) for each arm whenever the data have grown by half.

    Args:
        dim: The number of features. The model adds a constant by itself.
        discount: Each update multiplies the weight of all earlier data by this, so that the policy
            remembers about 1 / (1 − discount) updates.
        seed: Fixes every decision.
    """

    def __init__(self, dim: int, *, discount: float = 1.0, seed: int | None = None) -> None:
        self._init_policy("RandUCB", locals())
