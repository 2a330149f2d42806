"""Confidence bounds for a mean that hold when a few large terms carry it, as rare clicks do.

A normal interval knows only the terms that it has seen, so it is far too narrow, or empty, when the
large ones are rare. These are Gaffke's bounds (2005): the quantile of a Bayesian bootstrap over the
terms and one more, the most extreme that could have been. For 0s and 1s they are Clopper and
Pearson's, and with many terms they become the normal ones.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

Z_95 = 1.959963984540054


class Moments(NamedTuple):
    """The number of some terms, their mean, and their sums of squared and cubed deviations."""

    size: int
    mean: float
    squares: float
    cubes: float

    @classmethod
    def of(cls, terms: Floats) -> Self:
        """Return those of these terms."""
        deviations = terms - (mean := float(terms.mean()))
        squares = deviations * deviations
        return cls(len(terms), mean, float(squares.sum()), float((squares * deviations).sum()))

    def bound(self, extreme: float, z: float) -> float:
        """Return the bound at the normal quantile `z`, given the most extreme term on that side."""
        size = self.size + 1
        shift = (extreme - self.mean) / size
        squares = self.squares + size * self.size * shift**2
        cubes = self.cubes - 3 * shift * self.squares + self.size * (self.size**2 - 1) * shift**3
        deviation = math.sqrt(squares / (size * (size + 1)))
        if deviation**3 == 0:
            return self.mean + z * deviation
        # The bootstrap's first three moments are exact, and Wilson and Hilferty's gamma fits them.
        skew = 2 * cubes / (size * (size + 1) * (size + 2)) / deviation**3
        step = z / 6 - skew / 36
        spread = deviation * 2 * step * (3 + 3 * skew * step + (skew * step) ** 2)
        return self.mean + shift + spread
