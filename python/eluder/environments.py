"""Problems to try policies on. All of them run in Rust."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eluder import _native
from eluder._data import inputs
from eluder._support.read_only import ReadOnlySettings
from eluder._support.reprs import as_call
from eluder.protocols import Episode, Kind

__all__ = [
    "Bernoulli",
    "Classification",
    "Contextual",
    "Finite",
    "GeneralizedLinear",
    "Linear",
    "RandomLinear",
    "end_of_optimism",
]


class BuiltIn(ReadOnlySettings, _native.EnvironmentBase):
    """An environment that `simulate` runs without leaving Rust. It can be pickled.

    Attributes:
        kinds: The kinds of policy that it serves.
        choices: The arms; `range(K)` for K fixed actions; None if the actions change.
        dim: The number of features.
        columns: The names of the features, if they have any.
    """

    kinds: tuple[Kind, ...]
    choices: Sequence[Hashable] | None
    dim: int
    columns: tuple[str, ...] | None = None

    _arguments: tuple[object, ...] = ()
    _settings: dict[str, object]
    _recipe: tuple[Any, ...]
    """A native `init_` function and its arguments, which nobody else can change."""

    def start(self, seed: int, /) -> Episode:
        """Return one run, to step through by hand."""
        return self._start(seed)

    def _coefficients(self, theta: ArrayLike) -> NDArray[Any]:
        """Return a copy of theta, in the order of the columns."""
        values, names = inputs.as_floats(theta, "theta", is_row=True)
        if names and self.columns:
            return values[[names.index(column) for column in self.columns]]
        return values.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), *self._recipe), self.__getstate__()

    def _describe(self, *arguments: object, **settings: object) -> None:
        self._arguments, self._settings = arguments, settings

    def _is_fixed(self, name: str) -> bool:
        is_made = "_settings" in vars(self)
        return is_made and (name in ("choices", "dim", "columns") or super()._is_fixed(name))

    def _setting(self, name: str) -> object:
        return self._settings[name] if name in self._settings else super()._setting(name)

    def __repr__(self) -> str:
        return as_call(type(self).__name__, self._arguments, getattr(self, "_settings", {}))


def _restore(kind: type[BuiltIn], init: Callable[..., object], *arguments: object) -> BuiltIn:
    environment = kind.__new__(kind)
    init(environment, *arguments)
    return environment


def _copied(values: ArrayLike | None) -> NDArray[Any] | None:
    return None if values is None else inputs.as_floats(values, "values")[0].copy()


class _OnActions(BuiltIn):
    """Offers the same features in every round."""

    def _offer(self, actions: ArrayLike) -> _native.ActionSet:
        self._actions = _native.prepare_actions(actions)
        (count, self.dim), self.columns = self._actions.shape, self._actions.columns
        self.kinds, self.choices = ("feature", "index"), range(count)
        return self._actions

    @property
    def actions(self) -> NDArray[np.floating[Any]]:
        """The features, read-only."""
        return self._actions.features


class Linear(_OnActions):
    """Fixed actions, each paying its product with theta plus Gaussian noise.

    Args:
        actions: The features, of shape (K, d), which are copied; or an `ActionSet`.
        theta: The true coefficients, of shape (d,).
        noise_sd: The standard deviation of the noise.
    """

    def __init__(self, actions: ArrayLike, theta: ArrayLike, noise_sd: float = 1.0) -> None:
        _native.init_linear(self, self._offer(actions), theta, noise_sd)
        theta = self._coefficients(theta)
        self._recipe = _native.init_linear, self._actions, theta, float(noise_sd)
        self._describe(n_actions=len(self._actions), dim=self.dim, noise_sd=noise_sd)


class GeneralizedLinear(_OnActions):
    """Fixed actions that pay clicks or counts.

    Args:
        actions: The features, of shape (K, d), which are copied; or an `ActionSet`.
        theta: The true coefficients, of shape (d,).
        family: "logistic" pays 1 with chance 1 / (1 + exp(−x·theta)), and otherwise 0.
            "poisson" pays a count with mean exp(x·theta).
    """

    def __init__(
        self,
        actions: ArrayLike,
        theta: ArrayLike,
        family: Literal["logistic", "poisson"] = "logistic",
    ) -> None:
        _native.init_generalized_linear(self, self._offer(actions), theta, family)
        theta = self._coefficients(theta)
        self._recipe = _native.init_generalized_linear, self._actions, theta, family
        self._describe(n_actions=len(self._actions), dim=self.dim, family=family)


class Finite(BuiltIn):
    """Numbered actions whose mean rewards are a row of a table, drawn anew for every run.

    Args:
        table: A row for each function and a column for each action. To fix the true function, give
            just its row, as in `table[[3]]`.
        noise_sd: The standard deviation of the noise, if that is Gaussian.
        prior: The chance of each row. Equal by default.
        family: "gaussian", or "bernoulli" for rewards of 1 or 0.
    """

    def __init__(
        self,
        table: ArrayLike,
        noise_sd: float = 1.0,
        *,
        prior: ArrayLike | None = None,
        family: Literal["gaussian", "bernoulli"] = "gaussian",
    ) -> None:
        functions, actions = _native.init_finite(self, table, noise_sd, prior, family)
        self._recipe = _native.init_finite, _copied(table), float(noise_sd), _copied(prior), family
        self.kinds, self.choices, self.dim = ("index",), range(actions), 0
        self._describe(functions=functions, n_actions=actions, noise_sd=noise_sd, family=family)


def end_of_optimism(eps: float = 0.01, noise_sd: float = 1.0) -> Linear:
    """Return the example of Lattimore and Szepesvári (2017), on which optimism fails.

    The actions are (1, 0), (0, 1) and (1 − eps, 2·eps), and theta is (1, 0). The second is plainly
    bad, but it is by far the cheapest way to tell the other two apart. For eps up to 1/4, the lower
    bound's constant is 8·noise_sd².
    """
    eps = inputs.as_fraction(eps, "eps")
    return Linear([[1.0, 0.0], [0.0, 1.0], [1 - eps, 2 * eps]], [1, 0], noise_sd)


class Contextual(BuiltIn):
    """A linear problem that offers a random one of several sets of actions in each round.

    Args:
        action_sets: Arrays of shape (K, d), whose K may differ. They are copied.
        theta: The true coefficients, of shape (d,).
        noise_sd: The standard deviation of the Gaussian noise.
        probabilities: The chance of each set. Equal by default.
    """

    def __init__(
        self,
        action_sets: Iterable[ArrayLike],
        theta: ArrayLike,
        noise_sd: float = 1.0,
        *,
        probabilities: ArrayLike | None = None,
    ) -> None:
        sets = inputs.as_sets(action_sets, "action_sets")
        for at, actions in enumerate(sets):
            try:
                sets[at] = _native.prepare_actions(actions)
            except (TypeError, ValueError) as error:
                raise type(error)(f"action_sets[{at}]: {error}") from None
        self.dim, self.columns = _native.init_contextual(self, sets, theta, noise_sd, probabilities)
        theta, probabilities = self._coefficients(theta), _copied(probabilities)
        self._recipe = _native.init_contextual, sets, theta, float(noise_sd), probabilities
        self.kinds, self.choices = ("feature",), None
        self._describe(sets=len(sets), dim=self.dim, noise_sd=noise_sd)


class Bernoulli(BuiltIn):
    """Fixed actions that pay 1 or 0.

    Args:
        means: Each action's chance of paying 1.
        actions: Features of shape (K, d), to serve feature policies as well as index policies.
    """

    def __init__(self, means: ArrayLike, actions: ArrayLike | None = None) -> None:
        shown = None if actions is None else _native.prepare_actions(actions)
        self.choices = range(_native.init_bernoulli(self, means, shown))
        self._recipe = _native.init_bernoulli, _copied(means), shown
        self.kinds = ("index",) if shown is None else ("feature", "index")
        self.dim, self.columns = (0, None) if shown is None else (shown.shape[1], shown.columns)
        self._describe(n_actions=len(self.choices), dim=self.dim)


class RandomLinear(BuiltIn):
    """A new linear problem for every run, with theta and the actions uniform on spheres.

    Args:
        n_actions: The number of actions, each of unit length.
        dim: The number of features.
        noise_sd: The standard deviation of the Gaussian noise.
        theta_norm: The length of theta.
        fresh: Whether the actions are drawn again in every round.
    """

    def __init__(
        self,
        n_actions: int,
        dim: int,
        *,
        noise_sd: float = 1.0,
        theta_norm: float = 1.0,
        fresh: bool = False,
    ) -> None:
        fresh = inputs.as_flag(fresh, "fresh")
        _native.init_random_linear(self, n_actions, dim, theta_norm, noise_sd, fresh)
        scales = float(theta_norm), float(noise_sd)
        self._recipe = _native.init_random_linear, int(n_actions), int(dim), *scales, fresh
        self.kinds = ("feature",) if fresh else ("feature", "index")
        self.choices, self.dim = None if fresh else range(n_actions), dim
        self._describe(n_actions, dim, noise_sd=noise_sd, theta_norm=theta_norm, fresh=fresh)


class Classification(BuiltIn):
    """Labelled data as a per-arm bandit: the arms are the labels, and the right one pays 1.

    Regret counts mistakes. Every run takes the rows in its own random order, and starts another
    pass, reshuffled, if the horizon is longer than the data.

    Args:
        features: The contexts, of shape (N, d). They are copied.
        labels: N hashable labels.
    """

    choices: Sequence[Hashable]

    def __init__(self, features: ArrayLike, labels: Iterable[Hashable]) -> None:
        items = inputs.as_labels(labels, "labels")
        try:
            distinct: list[Any] = list(dict.fromkeys(items))
        except TypeError as error:
            raise TypeError(f"labels must be a flat list of hashable labels: {error}") from None
        for label in distinct:
            same = label == label  # false for NaN, and not a bool for pandas' NA
            if label is None or not (isinstance(same, bool | np.bool_) and same):
                row = next(row for row, item in enumerate(items) if item is label)
                raise ValueError(f"labels[{row}] must be a label, got {label!r}")
        with contextlib.suppress(TypeError):  # labels of mixed types stay in order of appearance
            distinct = sorted(distinct)
        self._numbers = {label: number for number, label in enumerate(distinct)}
        numbered = [self._numbers[label] for label in items]
        self.dim, self.columns = _native.init_classification(self, features, numbered)
        self._labels = np.array(numbered, np.uint32)
        self.kinds, self.choices = ("arm",), tuple(distinct)
        self._describe(rows=len(items), dim=self.dim, arms=distinct)

    def __reduce__(self) -> tuple[Any, ...]:
        recipe = _native.init_classification, self._contexts(), self._labels
        return _restore, (type(self), *recipe), self.__getstate__()

    @property
    def arms(self) -> list[Hashable]:
        """The distinct labels, sorted if they can be: what to give `PerArm`."""
        return list(self.choices)

    def start(self, seed: int, /) -> Episode:
        """Return one run, to step through by hand."""
        return _MappedEpisode(self._start(seed), self._numbers)


class _MappedEpisode:
    """A run that translates each choice: from an arm to its number, or the other way."""

    def __init__(self, episode: Episode, choices: dict[Any, Any]) -> None:
        self._episode, self._choices = episode, choices

    def observe(self) -> ArrayLike | None:
        return self._episode.observe()

    def play(self, choice: Hashable, /) -> tuple[float, float]:
        if choice not in self._choices:
            raise ValueError(f"choice must be one of the arms, got {choice!r}")
        return self._episode.play(self._choices[choice])
