"""How well any policy could do."""

from eluder.theory.optimism import LowerBound, barycentric_spanner, lower_bound

__all__ = ["LowerBound", "barycentric_spanner", "lower_bound"]
