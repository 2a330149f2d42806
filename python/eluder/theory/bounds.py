"""Closed forms from Russo and Van Roy (2013), corrected where the printed paper fails."""

from __future__ import annotations

import math
import numbers
import reprlib
from typing import Literal, TypeAlias

from eluder import _native
from eluder._data import inputs

Link: TypeAlias = Literal["linear", "logistic", "poisson"] | tuple[float, float]
"""A family, or the least and the greatest slope of any rising link over the reachable range."""

_MAX_ROUNDS = 2**64 - 1


def _positive(value: object, name: str) -> float:
    if not 1e-30 <= (number := inputs.as_real(value, name)) <= 1e30:
        raise ValueError(f"{name} must be positive, from 1e-30 to 1e30, got {number}")
    return number


def _non_negative(value: object, name: str) -> float:
    if not 0 <= (number := inputs.as_real(value, name)) <= 1e30:
        raise ValueError(f"{name} must be from 0 to 1e30, got {number}")
    return number


def _slopes(family: Link, largest: float) -> tuple[float, float]:
    """Return the link's greatest slope where |x·theta| ≤ largest, and its ratio to the least."""
    odds = math.exp(-largest)
    match family:
        case "linear":
            least = greatest = 1.0
        case "logistic":
            least, greatest = odds / (1 + odds) ** 2, 0.25
        case "poisson":
            least, greatest = odds, math.exp(largest) if largest < 709.78 else math.inf
        case str():
            raise ValueError(f'family must be "logistic" or "poisson", got "{family}"')
        case tuple([numbers.Number() as first, numbers.Number() as second]):
            least, greatest = _positive(first, "slopes[0]"), _positive(second, "slopes[1]")
            if greatest < least:
                raise ValueError(f"slopes must be the least and then the greatest, got {family}")
        case _:
            raise TypeError(f"family must be a string, got {reprlib.repr(family)}")
    return greatest, greatest / least if least else math.inf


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
    largest = _positive(theta_bound, "theta_bound") * _positive(action_bound, "action_bound")
    greatest, r = _slopes(family, largest)
    dim = inputs.as_count(dim, "dim", 1, _native.MAX_ROWS)
    gap = 2 * largest * greatest / _positive(eps, "eps")
    return _native.dimension_bounds(dim, r, gap * gap)[inputs.as_flag(closed_form, "closed_form")]


def covering_number(
    dim: int, alpha: float, *, lipschitz: float = 1.0, diameter: float = 1.0
) -> float:
    """Return (1 + lipschitz·diameter / alpha)^dim: how many functions come within alpha of all.

    The parameters lie in a ball of this diameter in some norm, and no value changes faster than
    `lipschitz` in that same norm. The defaults are the unit cube, in the maximum norm. A result
    too large for a float is rounded up to an int, which the other bounds accept.
    """
    extent = _non_negative(lipschitz, "lipschitz") * _non_negative(diameter, "diameter")
    dim = inputs.as_count(dim, "dim", 1, _native.MAX_ARMS)
    log = dim * math.log1p(extent / _positive(alpha, "alpha"))
    return math.exp(log) if log < 700 else 1 << math.ceil(log / math.log(2))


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
    if not isinstance(covering_number, numbers.Real):
        raise TypeError(f"covering_number must be a real number, got {covering_number!r}")
    if not 1 <= covering_number < math.inf:
        raise ValueError(f"covering_number must be finite and at least 1, got {covering_number!r}")
    delta, t = inputs.as_fraction(delta, "delta"), inputs.as_count(t, "t", 1, _MAX_ROUNDS)
    noise = 8 * _non_negative(noise_sd, "noise_sd") ** 2
    rounding = 8 * _non_negative(reward_range, "reward_range")
    rounding += math.sqrt(noise * math.log(4.0 * t * t / delta))
    estimation = noise * (math.log(covering_number) - math.log(delta))
    return estimation + 2 * _non_negative(alpha, "alpha") * t * rounding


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
    alpha = 0.0 if inputs.as_flag(finite, "finite") else horizon**-2.0
    beta = confidence_radius(
        covering_number=covering_number,
        noise_sd=noise_sd,
        delta=delta,
        alpha=alpha,
        t=horizon,
        reward_range=reward_range,
    )
    dimension, reward_range = _non_negative(dimension, "dimension"), float(reward_range)
    widths = alpha * horizon + min(dimension, horizon) * reward_range
    widths += 4 * math.sqrt(dimension * beta * horizon)
    misses = float(delta) * (1 if finite else 2)
    bound = widths + charges[kind] * misses * horizon * reward_range
    return min(bound, horizon * reward_range) if capped else bound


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
    action_bound = _positive(action_bound, "action_bound")
    _, ratio = _slopes(family, _positive(theta_bound, "theta_bound") * action_bound)
    dim = inputs.as_count(dim, "dim", 1, _native.MAX_ROWS)
    horizon = inputs.as_count(horizon, "horizon", 1, _MAX_ROUNDS)
    spread = 2 * action_bound**2 / _positive(smallest_eigenvalue, "smallest_eigenvalue")
    kappa = math.sqrt(3 + 2 * math.log1p(spread))
    logs = 2 * dim * math.log(inputs.as_count(t, "t", 1, _MAX_ROUNDS))
    logs *= math.log(2.0 * dim * horizon / inputs.as_fraction(delta, "delta"))
    return 2 * ratio * kappa * _positive(reward_bound, "reward_bound") * math.sqrt(logs)
