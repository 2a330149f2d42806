"""One model for each named arm."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Generic, TypeVar

from eluder import _native
from eluder._data import inputs
from eluder._policy import Stateful
from eluder._support.overrides import ROUND, overridden

Arm = TypeVar("Arm", bound=Hashable)

if TYPE_CHECKING:
    _Base = _native.ArmBase
else:

    class _Base(_native.ArmBase, Generic[Arm]):
        """The native class cannot be subscripted at run time."""


class PerArm(Stateful, _Base[Arm]):
    """Give each arm its own copy of a policy's model: a context comes in, an arm goes out.

    A decision costs at most O(K·d²) and an update O(d²). Under `LinTS`, each arm's score is drawn
    independently, and the arms pool what they learn about the noise level.

    Args:
        template: An untrained `LinUCB`, `RandUCB`, `OFUL`, `LinTS`, `LinGreedy`, `GLMUCB` or
            `GLMTS`, whose `dim` is the length of a context. It is left untouched.
        arms: Distinct hashable labels, which are returned as given.
        intercept: Adds a constant feature, and centres each linear arm's prior on the mean of all
            rewards so far. An untried arm then looks average, and adding a constant to all
            rewards changes no decision. Without it each arm is the textbook ridge regression.
            `RandUCB` always has a constant, and this only adds it to `theta`.
        seed: Fixes every decision. None takes the template's seed, if it was given one.
    """

    def __init__(
        self,
        template: _native.FeatureBase,
        arms: Iterable[Arm],
        *,
        intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        if not isinstance(template, _native.FeatureBase):
            raise TypeError(f"template must be a policy such as LinTS(dim), got {template!r}")
        if names := " or ".join(overridden(template, ROUND)):
            raise TypeError(
                f"template must not override {names}, as only its settings are used: "
                "subclass PerArm instead"
            )
        labels = inputs.as_labels(arms, "arms", _native.MAX_ARMS)
        if isinstance(arms, set | frozenset):
            raise TypeError("arms must have an order, for ties and seeds to repeat: got a set")
        self._init(template, labels, inputs.as_flag(intercept, "intercept"), seed)

    def _is_fixed(self, name: str) -> bool:
        return super()._is_fixed(name) or name in _native.policy_recipe(self, None)[1]

    def __repr__(self) -> str:
        parts = self._call(), reprlib.repr(self.arms), f"intercept={self.intercept}"
        return f"{type(self).__name__}({', '.join(parts)})"
