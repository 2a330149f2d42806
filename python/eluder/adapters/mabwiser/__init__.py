"""MABWiser's `MAB` with its linear policies, on eluder's core. MABWiser need not be installed."""

from eluder.adapters.mabwiser._mab import MAB
from eluder.adapters.mabwiser._policies import LearningPolicy, NeighborhoodPolicy

__all__ = ["MAB", "LearningPolicy", "NeighborhoodPolicy"]
