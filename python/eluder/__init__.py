"""Fast, exact bandits whose actions share structure."""

from eluder import _native, environments, evaluate, protocols, theory
from eluder._native import ActionSet
from eluder._policy import Decision
from eluder.directed import IDS, AsymptoticIDS, TradeOff
from eluder.finite import FiniteTS, FiniteUCB, tabulate
from eluder.glm import GLMTS, GLMUCB
from eluder.index import KLUCB, UCB, BetaTS, ThreePhase
from eluder.linear import OFUL, EllipsoidUCB, LinGreedy, LinTS, LinUCB, RandUCB
from eluder.per_arm import PerArm
from eluder.results import SimulationResult
from eluder.saving import load
from eluder.simulation import simulate
from eluder.tabular import Tabular

__version__: str = _native.VERSION
SIMD: str = _native.SIMD
"""The instruction set in use: "avx512", "avx2", "neon" or "portable"."""

__all__ = [
    "GLMTS",
    "GLMUCB",
    "IDS",
    "KLUCB",
    "OFUL",
    "SIMD",
    "UCB",
    "ActionSet",
    "AsymptoticIDS",
    "BetaTS",
    "Decision",
    "EllipsoidUCB",
    "FiniteTS",
    "FiniteUCB",
    "LinGreedy",
    "LinTS",
    "LinUCB",
    "PerArm",
    "RandUCB",
    "SimulationResult",
    "Tabular",
    "ThreePhase",
    "TradeOff",
    "environments",
    "evaluate",
    "load",
    "protocols",
    "simulate",
    "tabulate",
    "theory",
]
