"""Eluder and VC dimension straight from their definitions, for small tables of integers."""

import functools
import itertools

import numpy as np


def eluder_dimension(table, eps_squared):
    """Try every integer threshold, every action with repeats allowed, and every pair."""
    gaps = ((table[:, None] - table) ** 2).reshape(-1, table.shape[1])

    @functools.cache
    def longest(threshold, before):
        close = gaps[gaps[:, list(before)].sum(axis=1) <= threshold]
        actions = np.flatnonzero((close > threshold).any(axis=0)).tolist()
        return max(
            (1 + longest(threshold, tuple(sorted((*before, a)))) for a in actions), default=0
        )

    return max(
        (longest(threshold, ()) for threshold in range(int(eps_squared), gaps.max())), default=0
    )


def vc_dimension(table):
    count = table.shape[1]
    subsets = (s for size in range(count + 1) for s in itertools.combinations(range(count), size))
    return max(
        len(s) for s in subsets if len({tuple(row) for row in table[:, list(s)]}) == 2 ** len(s)
    )


def check_witness(table, eps, found):
    witness = found.witness
    assert len(witness.actions) == found.lower <= found.upper
    assert witness.eps >= eps
    for step, (action, (f, g)) in enumerate(zip(witness.actions, witness.pairs, strict=True)):
        gaps = np.asarray(table[f], float) - table[g]
        assert np.linalg.norm(gaps[witness.actions[:step]]) <= witness.eps < gaps[action]
