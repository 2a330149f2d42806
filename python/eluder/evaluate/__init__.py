"""What a policy would have earned, from the log of another."""

from eluder.evaluate.estimate import Comparison, Estimate, compare
from eluder.evaluate.estimators import doubly_robust, ips, snips
from eluder.evaluate.replaying import Replay, replay

__all__ = ["Comparison", "Estimate", "Replay", "compare", "doubly_robust", "ips", "replay", "snips"]
