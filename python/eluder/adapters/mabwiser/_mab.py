"""The `MAB` class."""

from __future__ import annotations

import copy
import reprlib
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import eluder
from eluder._support.read_only import refuse_change
from eluder.adapters.mabwiser._arguments import (
    as_matrix,
    as_vector,
    check_arm,
    explain,
    require_type,
)
from eluder.adapters.mabwiser._neighbors import nearest_trained
from eluder.adapters.mabwiser._policies import Rule, check_policies, derived_seed, template
from eluder.adapters.mabwiser._scaled import Scaled

_Model: TypeAlias = "eluder.PerArm[Any] | Scaled"


class _Spare:
    """Labels an arm that is not the user's: the one of a model with no others, or one in transit.

    The class itself is the label, so that it is still the same after pickling.
    """


class MAB:
    """A contextual bandit with MABWiser's interface. A call that raises changes nothing.

    Args:
        arms: A list of distinct labels. Ties go to the earliest.
        learning_policy: A `LearningPolicy.LinUCB`, `LinTS` or `LinGreedy`.
        neighborhood_policy: Must be None.
        seed: Fixes every decision. The draws are not those of MABWiser with the same seed.
            None takes a seed from the operating system, and so does each copy.
        n_jobs: Checked and kept, with no effect: `ELUDER_NUM_THREADS` caps the threads.
        backend: Checked and kept, with no effect.
    """

    def __init__(
        self,
        arms: list[Any],
        learning_policy: Rule,
        neighborhood_policy: None = None,
        seed: int | None = None,
        n_jobs: int = 1,
        backend: str | None = None,
    ) -> None:
        require_type("arms", arms, list, "a list")
        for at, arm in enumerate(arms):
            check_arm(f"arms[{at}]", arm)
        if len(set(arms)) < len(arms):
            raise ValueError(f"arms must be distinct, got {reprlib.repr(arms)}")
        check_policies(learning_policy, neighborhood_policy)
        require_type("seed", seed, int | None, "an int or None")
        if seed is not None and seed < 0:
            raise ValueError(f"seed must be at least 0, got {seed}")
        require_type("n_jobs", n_jobs, int, "an int")
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0")
        require_type("backend", backend, str | None, "a string or None")

        self.arms = list(arms)
        self.seed = seed
        self.n_jobs = n_jobs
        self.backend = backend
        self.is_contextual = True
        self._rule = learning_policy
        self._model: _Model | None = None
        self._dim = 0
        self._fits = 0
        self._untrained = set(arms)
        self._warmed: set[Hashable] = set()

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("arms", "seed", "is_contextual") and getattr(self, name, value) != value:
            refuse_change(self, name, ": call add_arm or remove_arm" if name == "arms" else "")
        super().__setattr__(name, value)

    @property
    def learning_policy(self) -> Rule:
        """The rule that was given."""
        return self._rule

    @property
    def neighborhood_policy(self) -> None:
        """Always None."""
        return None

    @property
    def cold_arms(self) -> list[Any]:
        """The arms that have neither data of their own nor a warm start."""
        return [arm for arm in self.arms if arm in self._untrained and arm not in self._warmed]

    def fit(self, decisions: ArrayLike, rewards: ArrayLike, contexts: Any = None) -> None:
        """Forget everything, then learn these rows. Contexts of shape (0, d) start it cold."""
        self._learn(None, decisions, rewards, contexts)

    def partial_fit(self, decisions: ArrayLike, rewards: ArrayLike, contexts: Any = None) -> None:
        """Learn these rows too, in O(d²) each. Before any fit it is `fit`."""
        self._learn(self._model, decisions, rewards, contexts)

    def predict(self, contexts: Any = None) -> Any:
        """Return the arm to play for one row of contexts, or a list of arms for several."""
        model, rows = self._model_and_rows(contexts)
        arms = model.select_batch(rows)
        return arms[0] if len(arms) == 1 else arms

    def predict_expectations(
        self, contexts: Any = None
    ) -> dict[Any, float] | list[dict[Any, float]]:
        """Return each arm's score, bonus or noise included: a dict for one row, else a list."""
        model, rows = self._model_and_rows(contexts)
        scores = [dict(zip(self.arms, row, strict=True)) for row in model.scores(rows).tolist()]
        return scores[0] if len(scores) == 1 else scores

    def add_arm(self, arm: Hashable, binarizer: None = None) -> None:
        """Add a cold arm at the end of `arms`. No linear policy takes a `binarizer`."""
        if binarizer is not None:
            raise ValueError(f"binarizer must be None for a linear policy, got {binarizer!r}")
        check_arm("arm", arm)
        if arm in self.arms:
            raise ValueError(f"arm must be new, got {arm!r}")
        if self._model is not None:
            self._model.add_arm(arm)
            if not self.arms:
                self._model.remove_arm(_Spare)
        self._untrained.add(arm)
        self.arms.append(arm)

    def remove_arm(self, arm: Hashable) -> None:
        """Remove an arm and what it has learnt. Feedback for it is refused from then on."""
        if arm not in self.arms:
            raise ValueError(f"arm must be one of the arms {reprlib.repr(self.arms)}, got {arm!r}")
        if self._model is not None:
            if len(self.arms) == 1:
                self._model.add_arm(_Spare)
            self._model.remove_arm(arm)
        self.arms.remove(arm)
        self._untrained.discard(arm)
        self._warmed.discard(arm)

    def warm_start(self, arm_to_features: dict[Any, Any], distance_quantile: float) -> None:
        """Give each cold arm a copy of the nearest trained arm's model, if that is near enough.

        Args:
            arm_to_features: A vector for every arm. They are compared by cosine distance.
            distance_quantile: Near enough is at most this quantile of the distances from each arm
                to its nearest other arm.
        """
        require_type("arm_to_features", arm_to_features, dict, "a dict")
        require_type("distance_quantile", distance_quantile, float, "a float")
        if not 0 <= distance_quantile <= 1:
            raise ValueError(f"distance_quantile must be from 0 to 1, got {distance_quantile}")
        if odd := arm_to_features.keys() ^ self.arms:
            differ = f"but they differ in {reprlib.repr(odd)}"
            raise ValueError(f"the keys of arm_to_features must be the arms, {differ}")
        arms = self.arms
        trained = np.array([arm not in self._untrained for arm in arms], bool)
        pairs = nearest_trained([arm_to_features[arm] for arm in arms], trained, distance_quantile)
        pairs = {at: source for at, source in pairs.items() if arms[at] not in self._warmed}
        if self._model is None or not pairs:
            return
        # A copy can only be added at the end, so every later arm moves too, to keep the order.
        model = copy.deepcopy(self._model)
        for at in range(min(pairs), len(arms)):
            model.add_arm(_Spare, like=arms[pairs.get(at, at)])
            model.remove_arm(arms[at])
            model.add_arm(arms[at], like=_Spare)
            model.remove_arm(_Spare)
        self._model = model
        self._warmed.update(arms[at] for at in pairs)

    def _learn(self, model: _Model | None, decisions: Any, rewards: Any, contexts: Any) -> None:
        """Teach `model`, or if it is None a new one, which is kept only if it takes the rows."""
        if type(decisions) is not list:
            vector = as_vector("decisions", decisions)
            decisions = vector.tolist() if isinstance(vector, np.ndarray) else list(vector)
        rewards = as_vector("rewards", rewards)
        contexts = as_matrix(contexts, len(decisions) == 1)
        learner = self._new_model(contexts) if model is None else model
        try:
            learner.update_batch(decisions, contexts, rewards)
        except (TypeError, ValueError):
            explain(decisions, rewards, contexts, self.arms)
            raise
        if model is None:
            self._model, self._dim, self._fits = learner, learner.dim, self._fits + 1
            self._untrained, self._warmed = set(self.arms), set()
        if self._untrained:
            self._untrained.difference_update(decisions)

    def _new_model(self, contexts: Any) -> _Model:
        dim = len(contexts[0]) if isinstance(contexts, list) else contexts.shape[1]
        arms, seed = self.arms or [_Spare], derived_seed(self.seed, self._fits)
        if self._rule.scale:
            return Scaled(self._rule, dim, arms, seed)
        return eluder.PerArm(template(self._rule, dim), arms, intercept=False, seed=seed)

    def _model_and_rows(self, contexts: Any) -> tuple[_Model, Any]:
        """Return the model and the rows to put to it."""
        if self._model is None:
            raise Exception("call fit or partial_fit before predicting")
        if contexts is None:
            raise ValueError("contexts must be given to a linear policy, got None")
        if not self.arms:
            raise ValueError("there are no arms to choose from: call add_arm")
        return self._model, as_matrix(contexts, self._dim > 1)
