"""Which trained arm a cold arm starts from."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def nearest_trained(
    features: list[Any], trained: NDArray[np.bool_], quantile: float
) -> dict[int, int]:
    """Map the place of each untrained arm to that of the nearest trained one, if it is near enough.

    Near enough is at most this quantile of the cosine distances from each arm to its nearest other
    arm. An arm whose features are all 0, or hold a NaN, is near to none. Ties go to the first arm.
    It takes O(K²·d) time and O(K·d) memory.
    """
    requirement = "the values of arm_to_features must be lists of numbers, all of one length"
    try:
        table = np.array(features, np.float64)
    except ValueError as error:
        raise ValueError(f"{requirement}: {error}") from None
    if table.ndim != 2:
        raise ValueError(f"{requirement}, got shape {table.shape}")

    gaps, candidates = [], []
    with np.errstate(all="ignore"):
        norms = np.sqrt((table * table).sum(axis=1))
        for at, row in enumerate(table):
            # A matrix product may round equal rows differently, which would break their ties.
            cosines = (table * row).sum(axis=1) / (norms * norms[at])
            distances = np.where(np.isnan(cosines), np.inf, 1 - cosines.clip(-1, 1))
            distances[at] = np.inf
            if (gap := distances.min()) < np.inf:
                gaps.append(gap)
            if not trained[at]:
                distances[~trained] = np.inf
                candidates.append((at, int(distances.argmin()), distances.min()))
    limit = np.quantile(gaps, quantile) if gaps else -np.inf
    return {at: source for at, source, distance in candidates if distance <= limit}
