"""Linear learners for coba. They are duck typed, so coba need not be installed."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import eluder
from eluder._support.read_only import set_once
from eluder.adapters._columns import REALS, is_mapping, is_sequence, number
from eluder.adapters._models import ArmModel, SharedModel, Template

__all__ = ["LinGreedy", "LinTS", "LinUCB"]

Action = TypeVar("Action")

_TERMS: dict[int | str, str] = {1: "", "a": "a", "x": "x", "ax": "ax", "xa": "ax"}
_FEATURES = (1, "a", "ax")


def _is_label(action: Any) -> bool:
    """Return whether an action only names itself, and describes nothing."""
    if isinstance(action, REALS):
        # The type says nothing, as coba's evaluators turn the actions 0 and 1 into floats.
        return isinstance(action, int) or float(action).is_integer()
    if is_sequence(action):
        is_flat = all(isinstance(entry, REALS) for entry in action)
        return is_flat and [entry for entry in action if entry] == [1]
    return not is_mapping(action)


def _frozen(action: Any) -> Any:
    """Return a hashable stand-in for an action."""
    if is_mapping(action):
        return frozenset((key, _frozen(value)) for key, value in action.items())
    return tuple(map(_frozen, action)) if is_sequence(action) else action


def _listed(actions: Sequence[Action]) -> list[Action]:
    # This error makes coba pass the interactions of a batch one at a time.
    if hasattr(actions, "is_batch"):
        raise TypeError("actions must be those of one interaction, got a batch")
    if not (type(actions) is list or is_sequence(actions)):
        raise TypeError(f"actions must be a list of discrete actions, got {reprlib.repr(actions)}")
    if len(actions) == 0:
        raise ValueError("actions must hold at least one action: continuous ones are not supported")
    return [*actions]


class _ActionModel(ArmModel):
    """A model for each action, of whatever type."""

    def __init__(self, template: Template, is_inferred: bool) -> None:
        super().__init__(template, intercept=True)
        self._is_inferred = is_inferred

    def _label(self, arm: Any) -> Hashable:
        label = super()._label(_frozen(arm))
        if self._is_inferred and label not in self._numbers and not _is_label(arm):
            raise ValueError(
                f"the first actions were labels or one-hots, but {reprlib.repr(arm)} has features: "
                "pass per_action=False to learn from features, or True to take it as a label"
            )
        return label


@set_once("features", "per_action", "ridge", "discount", "seed")
class _Learner:
    """The three learners differ only in their template."""

    def __init__(
        self,
        kind: type[Template],
        rule: dict[str, Any],
        features: Sequence[int | str],
        per_action: bool | None,
        **logging: Any,
    ) -> None:
        self._template = kind(1, **rule)
        # A bad `explore` or `samples` is refused now, and not in the middle of an experiment.
        self._template.probabilities([[0.0]], **logging)
        if not is_sequence(features) or not all(term in tuple(_TERMS) for term in features):
            raise ValueError(f"features must list some of 1, 'a', 'x' and 'ax', got {features!r}")
        self._terms = frozenset(_TERMS[term] for term in features)
        if "a" not in self._terms:
            raise ValueError(f"features must include 'a', got {features!r}")
        if not isinstance(per_action, bool | None):
            raise TypeError(f"per_action must be True, False or None, got {per_action!r}")
        self._per_action = per_action
        self._explore, self._samples = logging.get("explore", 0.0), logging.get("samples", 1)
        self._params = {"family": f"eluder.{kind.__name__}", **rule, **logging}
        self._params |= {"features": tuple(features), "per_action": per_action}
        self._model: ArmModel | SharedModel | None = None
        self.__dict__ = self._params | vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The pickles of 0.1.0 have the arguments in `_params` alone.
        vars(self).update(state["_params"] | state)

    @property
    def params(self) -> dict[str, Any]:
        """The constructor's arguments and the `family`, as coba records them."""
        return dict(self._params)

    def predict(self, context: Any, actions: Sequence[Action]) -> tuple[Action, float]:
        """Return one of `actions`, and the chance with which it was chosen."""
        actions = _listed(actions)
        model, values, offered = self._prepare(context, actions, "actions[{}]")
        choice, chance = model.policy.decide(
            values, available=model.available(offered), explore=self._explore, samples=self._samples
        )
        self._model = model
        return actions[offered.index(choice)], chance

    def score(self, context: Any, actions: Sequence[Any], action: Any) -> float:
        """Return the chance that the next `predict` has of choosing `action`."""
        actions = _listed(actions)
        try:
            position = actions.index(action)
        except ValueError:
            # Arrays cannot be compared so, and a logged tuple may stand for an offered list.
            labels = [*map(_frozen, actions)]
            if _frozen(action) not in labels:
                got = reprlib.repr(action)
                raise ValueError(f"action must be one of the actions, got {got}") from None
            position = labels.index(_frozen(action))
        model, values, offered = self._prepare(context, actions, "actions[{}]")
        chances = model.policy.probabilities(
            values, available=model.available(offered), explore=self._explore, samples=self._samples
        )
        self._model = model
        return float(chances[offered[position]])

    def learn(
        self, context: Any, action: Any, reward: float, probability: float | None = None
    ) -> None:
        """Learn that `action` paid `reward`. A regression needs no `probability`."""
        reward = number(reward, "reward")
        model, values, offered = self._prepare(context, (action,), "action")
        if isinstance(model, ArmModel):
            model.policy.update(offered[0], values, reward)
        else:
            model.policy.update(values[0], reward)
        self._model = model

    def _prepare(
        self, context: Any, actions: Sequence[Any], name: str
    ) -> tuple[ArmModel | SharedModel, Any, list[int]]:
        model = self._model or self._first_model(actions)
        if isinstance(model, ArmModel):
            return model.prepare(context if "ax" in self._terms else None, actions)
        return model.prepare(context, actions, name)

    def _first_model(self, actions: Sequence[Any]) -> ArmModel | SharedModel:
        is_inferred = self._per_action is None
        if all(map(_is_label, actions)) if is_inferred else self._per_action:
            return _ActionModel(self._template, is_inferred)
        return SharedModel(self._template, self._terms)


@set_once("alpha", "explore")
class LinUCB(_Learner):
    """Choose the action with the highest mean + alpha·width.

    With d features in a context and m in an action, a decision costs at most O(K·d²) with a model
    for each action, and O(K·d²·m²) with a shared one.

    Args:
        alpha: The weight of exploration, in the reward's units.
        features: The terms of the regression: "a" for the action's features, and any of 1 for a
            constant, "x" for the context's features and "ax" for the products of the two. A model
            for each action always has an intercept, and uses the context if "ax" is listed.
        per_action: Whether each action has its own model, or all share one. None means a model
            each if the first actions are all labels: strings, whole numbers or one-hots.
        ridge: The prior precision, in units of the noise variance.
        discount: Each update multiplies the weight of all earlier data by this.
        explore: The chance of a uniformly random choice, which makes a log fit for evaluation.
        seed: Fixes every decision. None takes a seed from the operating system.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        features: Sequence[int | str] = _FEATURES,
        per_action: bool | None = None,
        ridge: float = 1.0,
        discount: float = 1.0,
        explore: float = 0.0,
        seed: int | None = None,
    ) -> None:
        rule = {"alpha": alpha, "ridge": ridge, "discount": discount, "seed": seed}
        super().__init__(eluder.LinUCB, rule, features, per_action, explore=explore)


@set_once("noise_sd", "inflation", "explore", "samples")
class LinTS(_Learner):
    """Choose the best action under one draw from the posterior.

    A decision makes `samples` draws, plays the winner of one, and reports that action's share of
    the wins: its exact chance, given the draws. Its cost grows with `samples`. `noise_sd` and
    `inflation` are those of `eluder.LinTS`, and the other arguments are those of `LinUCB`.
    """

    def __init__(
        self,
        *,
        noise_sd: float | None = None,
        features: Sequence[int | str] = _FEATURES,
        per_action: bool | None = None,
        ridge: float = 1.0,
        inflation: float = 1.0,
        discount: float = 1.0,
        explore: float = 0.0,
        samples: int = 100,
        seed: int | None = None,
    ) -> None:
        rule = {"noise_sd": noise_sd, "ridge": ridge, "inflation": inflation}
        rule |= {"discount": discount, "seed": seed}
        super().__init__(eluder.LinTS, rule, features, per_action, explore=explore, samples=samples)


@set_once("epsilon")
class LinGreedy(_Learner):
    """Choose the action with the highest mean, or with chance `epsilon` any.

    The other arguments are those of `LinUCB`.
    """

    def __init__(
        self,
        epsilon: float = 0.1,
        *,
        features: Sequence[int | str] = _FEATURES,
        per_action: bool | None = None,
        ridge: float = 1.0,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        rule = {"epsilon": epsilon, "ridge": ridge, "discount": discount, "seed": seed}
        super().__init__(eluder.LinGreedy, rule, features, per_action)
