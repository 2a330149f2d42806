"""An estimate with its interval, and whether the log can bear it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from eluder.evaluate._bounds import Z_95, Floats, Moments

_LEAST_ROWS = 30
_LEAST_EVENTS = 10
_Z_ALARM = 3.5
"""The weights of a sound log raise a false alarm about once in 2,000 times."""


class Estimate:
    """A policy's mean reward, as the mean over the log's rows of `base + weight·reward`.

    Attributes:
        value: The estimate.
        interval: Its 95% interval. If the log lacks part of what the policy does, the interval is
            widened to allow that part any reward.
        effective_sample_size: (Σ weight)² / Σ weight²: the rows of its own that this is worth.
        supported: Whether the log can support the policy. If not, do not rely on `value`.
        warnings: Why not, and anything else that weakens the estimate.
    """

    def __init__(
        self,
        rewards: Floats,
        weights: Floats,
        base: Floats | float = 0.0,
        scale: float = 1.0,
        luck: float = 0.0,
    ) -> None:
        """`weights` enter the terms times `scale`. `luck` is variance that no row shows."""
        self._rewards, self._base, self._luck = rewards, base, luck
        self._weights = weights if scale == 1 else weights * scale
        self._range = low, high = _reward_range(rewards)
        self.value, (lower, upper) = _interval(base, self._weights, rewards, self._range, luck)

        mass, heaviest = Moments.of(weights), float(weights.max())
        squares = mass.squares + mass.size * mass.mean**2
        self.effective_sample_size = (mass.size * mass.mean) ** 2 / squares if squares else 0.0
        faults, self._doubt = [], (0.0, 0.0)
        seen, missing = float(np.mean(weights * rewards)), 1 - mass.mean
        if mass.bound(heaviest, _Z_ALARM) < 0.99:
            faults.append(
                f"the log lacks about {missing:.0%} of what this policy would play, "
                "or its propensities are too high, as by rounding"
            )
            # The policy earns what the log shows of it, and anything at all on the rest.
            self._doubt = seen + missing * low - self.value, seen + missing * high - self.value
        elif abs(missing) * mass.size > _Z_ALARM * math.sqrt(mass.squares) and mass.mean > 0:
            # Propensities that are off by a factor, as rounded ones are, scale the value by it.
            self._doubt = (seen / mass.mean - self.value,) * 2
        if mass.bound(0.0, -_Z_ALARM) > 1.01:
            faults.append(
                f"the weights average {mass.mean:.2f} and not 1, so the propensities are too low, "
                "or a feature gives away the arm that was logged"
            )
        lower, upper = lower + min(self._doubt[0], 0), upper + max(self._doubt[1], 0)
        if self.effective_sample_size < _LEAST_ROWS:
            faults.append(
                f"the log is worth only {self.effective_sample_size:.0f} rows for this policy"
            )
        self.interval, self.supported = (lower, upper), not faults
        events = np.count_nonzero((rewards != rewards.min()) & (weights > 0))
        if events < _LEAST_EVENTS and not faults:
            faults.append(f"it rests on just {events} rows with more than the least reward")
        self.warnings = tuple(faults)

    def __repr__(self) -> str:
        rows = f"effective sample size {self.effective_sample_size:,.0f}"
        head = f"{with_interval(self.value, self.interval)}, {rows}"
        verdict = "Caution" if self.supported else "The log cannot support this policy"
        return f"{head}\n{verdict}: {'; '.join(self.warnings)}." if self.warnings else head


class Comparison(NamedTuple):
    """How much more the first of two policies earns than the second."""

    difference: float
    interval: tuple[float, float]
    """Its 95% interval."""
    decisive: bool
    """Whether the log supports both policies, and the interval leaves out 0."""

    def __repr__(self) -> str:
        better = f"The {'first' if self.difference > 0 else 'second'} policy is better."
        verdict = better if self.decisive else "The log cannot tell the two policies apart."
        return f"{with_interval(self.difference, self.interval)}\n{verdict}"


def compare(first: Estimate, second: Estimate) -> Comparison:
    """Compare two estimates from one log, row by row. That is tighter than their own intervals."""
    for name, estimate in (("first", first), ("second", second)):
        if not isinstance(estimate, Estimate):
            raise TypeError(f"{name} must be an Estimate, got {type(estimate).__name__}")
    if not np.array_equal(first._rewards, second._rewards):
        raise ValueError("first and second must come from one log, but their rewards differ")
    base, weights = first._base - second._base, first._weights - second._weights
    difference, (lower, upper) = _interval(
        base, weights, first._rewards, first._range, first._luck + second._luck
    )
    lower += min(first._doubt[0] - second._doubt[1], 0)
    upper += max(first._doubt[1] - second._doubt[0], 0)
    rounding = 1e-12 * abs(first.value)
    is_decisive = (
        first.supported and second.supported and not lower - rounding <= 0 <= upper + rounding
    )
    return Comparison(difference, (lower, upper), is_decisive)


def _reward_range(rewards: Floats) -> tuple[float, float]:
    """Return the range that the log shows. One of only misses could have had a click."""
    low, high = float(rewards.min()), float(rewards.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


def _interval(
    base: Floats | float,
    weights: Floats,
    rewards: Floats,
    reward_range: tuple[float, float],
    luck: float,
) -> tuple[float, tuple[float, float]]:
    """Return the terms' mean, and its interval given that any row could have had any reward."""
    moments, ends = Moments.of(base + weights * rewards), []
    for reward in reward_range:
        terms = base + weights * reward
        ends += [float(terms.min()), float(terms.max())]
    mean, margin = moments.mean, Z_95 * math.sqrt(luck)
    below, above = mean - moments.bound(min(ends), -Z_95), moments.bound(max(ends), Z_95) - mean
    return mean, (mean - math.hypot(below, margin), mean + math.hypot(above, margin))


def with_interval(value: float, interval: tuple[float, float]) -> str:
    """Return an estimate as text."""
    low, middle, high = figures(interval[0], value, interval[1], within=interval[1] - interval[0])
    return f"{middle} (95% interval {low} to {high})"


def figures(*values: float, within: float) -> list[str]:
    """Return these numbers with the digits that an uncertainty of `within` deserves."""
    digits = 1 - math.floor(math.log10(within / 2)) if within > 0 else 4
    return [f"{value:z.{max(digits, 0)}f}" if digits < 12 else f"{value:.4g}" for value in values]
