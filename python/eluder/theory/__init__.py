"""How well any policy could do."""

from eluder.theory.bounds import (
    confidence_radius,
    covering_number,
    dimension_bound,
    filippi_radius,
    regret_bound,
)
from eluder.theory.dimension import (
    Dimension,
    Witness,
    eluder_dimension,
    is_independent,
    linear_eluder_dimension,
    linear_width,
    vc_dimension,
)
from eluder.theory.optimism import LowerBound, barycentric_spanner, lower_bound

__all__ = [
    "Dimension",
    "LowerBound",
    "Witness",
    "barycentric_spanner",
    "confidence_radius",
    "covering_number",
    "dimension_bound",
    "eluder_dimension",
    "filippi_radius",
    "is_independent",
    "linear_eluder_dimension",
    "linear_width",
    "lower_bound",
    "regret_bound",
    "vc_dimension",
]
