"""Intervals for the mean over runs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def half_width(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return half the 95% Student interval for the mean along axis 0; NaN for a single sample."""
    count = len(samples)
    if count < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(_student(count - 1) * samples.std(axis=0, ddof=1) / np.sqrt(count))


def _student(freedom: int) -> float:
    """Return the 97.5% point of Student's t, to 6 digits."""
    # With t = sqrt(freedom)·tan(angle), the angle has density cos(angle)^(freedom − 1).
    angles = np.linspace(0.0, min(np.pi / 2, 10 / np.sqrt(freedom)), 20_001)
    density = np.cos(angles) ** (freedom - 1)
    mass = np.concatenate([[0.0], np.cumsum(density[1:] + density[:-1])])
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, angles)))
