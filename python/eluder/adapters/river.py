"""Linear policies for river, with a model for each arm. Arms and features appear on demand."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import eluder
from eluder._support.read_only import set_once
from eluder.adapters._columns import number
from eluder.adapters._models import ArmModel, Template

try:
    from river.bandit.base import ArmID, Context, ContextualPolicy, RewardObj
    from river.proba.base import Distribution
    from river.stats.base import Univariate
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "river":
        raise
    message = "eluder.adapters.river needs the package river: pip install river"
    raise ModuleNotFoundError(message, name="river") from error

__all__ = ["LinGreedy", "LinTS", "LinUCB"]

_ABSENT: Any = object()
_ADVICE = ": clone({name: value}) makes an untrained policy with other settings"


@set_once("ridge", "discount", "intercept", "reward_obj", "reward_scaler", "seed", advice=_ADVICE)
class _Policy(ContextualPolicy):
    """river's `clone` reads each constructor argument from the attribute of that name."""

    def __init__(
        self, template: Template, intercept: bool, reward_obj: RewardObj | None, burn_in: int
    ) -> None:
        if not isinstance(burn_in, numbers.Integral):
            raise TypeError(f"burn_in must be an integer, got {burn_in!r}")
        if burn_in < 0:
            raise ValueError(f"burn_in must be at least 0, got {burn_in}")
        statistic = getattr(reward_obj, "obj", reward_obj)  # A rolling window holds one.
        if not isinstance(statistic, Univariate | Distribution | None):
            raise TypeError(
                f"reward_obj must be a univariate statistic or a distribution, got {reward_obj!r}"
            )
        super().__init__(reward_obj=reward_obj, burn_in=burn_in)
        self.intercept = intercept
        self._model: ArmModel = ArmModel(template, intercept)

    def _pull(self, arm_ids: Sequence[ArmID], context: Context | None = None) -> ArmID:
        if isinstance(arm_ids, str):
            raise TypeError(f"arm_ids must be a list of arms, got {arm_ids!r}")
        if not (arms := [*arm_ids]):
            raise ValueError("arm_ids must hold at least one arm")
        model, row, offered = self._model.prepare(context, arms)
        choice = model.policy.select(row, available=model.available(offered))
        self._model = model
        return arms[offered.index(choice)]

    def update(
        self, arm_id: ArmID, context: Any, reward: float = _ABSENT, **reward_kwargs: Any
    ) -> None:
        """Learn that `arm_id` paid `reward` at `context`, at any time after the pull.

        `update(arm_id, reward)`, which `river.bandit.evaluate` calls, means no context. Keywords
        go to `reward_obj` alone, such as the time `t` of a `TimeRolling`.
        """
        if reward is _ABSENT:
            context, reward = None, context
        reward = number(reward, "reward")
        model, row, (arm,) = self._model.prepare(context, (arm_id,))
        # The reward object goes first, as only it can still refuse.
        try:
            super().update(arm_id, context, reward, **reward_kwargs)
        except BaseException:
            if not self._counts[arm_id]:
                self._rewards.pop(arm_id, None)
            raise
        model.policy.update(arm, row, reward)
        self._model = model

    def __repr__(self) -> str:
        # river's table of arms cannot be printed while it is empty.
        return super().__repr__() if self._n else f"{self} with no rewards yet"


@set_once("alpha", advice=_ADVICE)
class LinUCB(_Policy):
    """Pull the arm with the highest mean + alpha·width. A pull costs at most O(K·d²).

    Args:
        alpha: The weight of exploration, in the reward's units. What `LinUCBDisjoint` calls alpha
            is `ridge` here.
        ridge: The prior precision, in units of the noise variance.
        discount: Each update multiplies the weight of all earlier data by this.
        intercept: Adds a constant feature, and makes an untried arm look average.
        reward_obj: The statistic of each arm's rewards by which `ranking` sorts. It plays no part
            in decisions. The mean by default.
        burn_in: An arm is pulled first until it has had this many updates.
        seed: Has no effect, as the rule is deterministic.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        ridge: float = 1.0,
        discount: float = 1.0,
        intercept: bool = True,
        reward_obj: RewardObj | None = None,
        burn_in: int = 0,
        seed: int | None = None,
    ) -> None:
        template = eluder.LinUCB(1, alpha=alpha, ridge=ridge, discount=discount, seed=seed)
        super().__init__(template, intercept, reward_obj, burn_in)
        self.alpha, self.ridge, self.discount, self.seed = alpha, ridge, discount, seed


@set_once("noise_sd", "inflation", advice=_ADVICE)
class LinTS(_Policy):
    """Pull the best arm under one draw from each arm's posterior. A pull costs O(K·d²).

    `noise_sd` and `inflation` are those of `eluder.LinTS`, and `seed` fixes every pull. The other
    arguments are those of `LinUCB`.
    """

    def __init__(
        self,
        *,
        noise_sd: float | None = None,
        ridge: float = 1.0,
        inflation: float = 1.0,
        discount: float = 1.0,
        intercept: bool = True,
        reward_obj: RewardObj | None = None,
        burn_in: int = 0,
        seed: int | None = None,
    ) -> None:
        template = eluder.LinTS(
            1, noise_sd=noise_sd, ridge=ridge, inflation=inflation, discount=discount, seed=seed
        )
        super().__init__(template, intercept, reward_obj, burn_in)
        self.noise_sd, self.inflation = noise_sd, inflation
        self.ridge, self.discount, self.seed = ridge, discount, seed


@set_once("epsilon", advice=_ADVICE)
class LinGreedy(_Policy):
    """Pull the arm with the highest mean, or with chance `epsilon` any. A pull costs O(K·d).

    `seed` fixes every pull. The other arguments are those of `LinUCB`.
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.1,
        ridge: float = 1.0,
        discount: float = 1.0,
        intercept: bool = True,
        reward_obj: RewardObj | None = None,
        burn_in: int = 0,
        seed: int | None = None,
    ) -> None:
        template = eluder.LinGreedy(1, epsilon=epsilon, ridge=ridge, discount=discount, seed=seed)
        super().__init__(template, intercept, reward_obj, burn_in)
        self.epsilon, self.ridge, self.discount, self.seed = epsilon, ridge, discount, seed
