"""Closed forms from Russo and Van Roy (2013), corrected where the printed paper fails."""

from __future__ import annotations

import math
import numbers
from typing import Literal, TypeAlias

from eluder import _native
from eluder._data import inputs

Link: TypeAlias = Literal["linear", "logistic", "poisson"] | tuple[float, float]
"""A family, or the least and the greatest slope of any rising link over the reachable range."""


def _slopes(family: Link) -> str | tuple[float, float]:
    return (1.0, 1.0) if family == "linear" else family


def dimension_bound(
    dim: int,
    eps: float,
    *,
    theta_bound: float = 1.0,
    action_bound: float = 1.0,
    family: Link = "linear",
    closed_form: bool = False,
) -> float:
    """Return an upper bound on the eluder dimension of the functions g(x·theta).

    With r the greatest slope of g over its least, and q = (2·theta_bound·action_bound·greatest /
    eps)², it is the largest n with n·ln(1 + 1/(1 + r²)) ≤ d·ln(1 + n·q/d). With `closed_form` it
    is the looser 3·d·r²·e/(e − 1)·ln(3·r²·(1 + q)) + 1.
    """
    bounds = _native.dimension_bounds(dim, eps, [theta_bound, action_bound], _slopes(family))
    return bounds[inputs.as_flag(closed_form, "closed_form")]


def covering_number(
    dim: int, alpha: float, *, lipschitz: float = 1.0, diameter: float = 1.0
) -> float:
    """Return (1 + lipschitz·diameter / alpha)^dim: how many functions come within alpha of all.

    The parameters lie in a ball of this diameter in some norm, and no value changes faster than
    `lipschitz` in that same norm. The defaults are the unit cube, in the maximum norm. A result
    too large for a float is rounded up to an int, which the other bounds accept.
    """
    log = _native.log_covering_number(dim, alpha, lipschitz, diameter)
    return math.exp(log) if log < 700 else 1 << math.ceil(log / math.log(2))


def _log_size(covering_number: float) -> float:
    if not isinstance(covering_number, numbers.Real):
        raise TypeError(f"covering_number must be a real number, got {covering_number!r}")
    if not 1 <= covering_number < math.inf:
        raise ValueError(f"covering_number must be finite and at least 1, got {covering_number!r}")
    return math.log(covering_number)


def confidence_radius(
    *,
    covering_number: float,
    noise_sd: float = 1.0,
    delta: float = 0.05,
    alpha: float = 0.0,
    t: int = 1,
    reward_range: float = 1.0,
) -> float:
    """Return the paper's beta*, the squared radius of the least-squares set in round t.

        8·noise_sd²·ln(covering_number / delta)
            + 2·alpha·t·(8·reward_range + sqrt(8·noise_sd²·ln(4·t² / delta)))

    With one fixed alpha, the sets hold the true function in all rounds with probability
    1 − 2·delta. For a finite class, give its size and leave alpha at 0: the probability is then
    1 − delta.
    """
    return _native.squared_radius(
        _log_size(covering_number), [alpha, noise_sd, reward_range], delta, t
    )


def regret_bound(
    *,
    dimension: float,
    covering_number: float,
    horizon: int,
    noise_sd: float = 1.0,
    delta: float | None = None,
    reward_range: float = 1.0,
    finite: bool = True,
    kind: Literal["ucb", "ucb_expected", "thompson"] = "ucb",
    capped: bool = True,
) -> float:
    """Return a bound on the regret of UCB on the least-squares sets, or of Thompson sampling.

    With T the horizon, C the reward range, d the dimension and beta the `confidence_radius`,
    W = alpha·T + min(d, T)·C + 4·sqrt(d·beta·T). The sets miss with probability p: delta for a
    finite class, where alpha is 0, and 2·delta for an infinite one, where alpha is 1/T².

    Args:
        dimension: Any upper bound on the eluder dimension at eps = alpha. A lower bound is no use.
        covering_number: The size of a finite class, or else its covering number at alpha.
        horizon: The number of rounds.
        noise_sd: The sub-Gaussian constant of the noise.
        delta: By default 0.05 for "ucb", and otherwise 1/T.
        reward_range: The highest value of any function less the lowest.
        finite: Whether the class is finite.
        kind: "ucb" gives W, which holds with probability 1 − p. "ucb_expected" gives W + p·T·C.
            "thompson" gives W + 2·p·T·C, which bounds Bayesian regret under the true prior.
        capped: Whether to return at most C·T, which any policy achieves.
    """
    charges = {"ucb": 0, "ucb_expected": 1, "thompson": 2}
    if kind not in charges:
        raise ValueError(f"kind must be one of {[*charges]}, got {kind!r}")
    horizon = inputs.as_count(horizon, "horizon", 1, 2**63)
    if delta is None:
        delta = 0.05 if kind == "ucb" else 1 / max(horizon, 2)
    scales = [0.0 if inputs.as_flag(finite, "finite") else horizon**-2.0, noise_sd, reward_range]
    widths, misses = _native.total_width(
        _log_size(covering_number), scales, dimension, delta, horizon
    )
    bound = widths + charges[kind] * misses * horizon * reward_range
    return min(bound, float(horizon * reward_range)) if capped else bound


def filippi_radius(
    dim: int,
    *,
    t: int,
    horizon: int,
    theta_bound: float = 1.0,
    action_bound: float = 1.0,
    smallest_eigenvalue: float = 1.0,
    reward_bound: float = 1.0,
    delta: float = 0.05,
    family: Link = "logistic",
) -> float:
    """Return the multiplier of the width in GLM-UCB of Filippi, Cappé, Garivier and Szepesvári.

        2·(greatest slope / least)·kappa·reward_bound·sqrt(2·d·ln t·ln(2·d·horizon / delta))

    Here kappa = sqrt(3 + 2·ln(1 + 2·action_bound² / smallest_eigenvalue)), for the eigenvalue of
    the first d actions' Gram matrix. It needs bounded rewards, and is far too large to use. The
    formula has not been checked against their paper.
    """
    rest = [delta, smallest_eigenvalue, reward_bound]
    return _native.filippi_radius(
        dim, [theta_bound, action_bound], _slopes(family), [t, horizon], rest
    )
