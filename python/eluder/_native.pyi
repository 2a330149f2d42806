from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, Self, SupportsFloat, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

__all__ = [
    "MAX_ARMS",
    "MAX_ROWS",
    "MAX_VALUES",
    "SIMD",
    "VERSION",
    "ActionSet",
    "ArmBase",
    "EnvironmentBase",
    "EpisodeBase",
    "FeatureBase",
    "init_classification",
    "init_ellipsoid_ucb",
    "init_lin_greedy",
    "init_lin_ts",
    "init_lin_ucb",
    "init_linear",
    "init_oful",
    "init_random_linear",
    "simulate",
]

_Arm = TypeVar("_Arm", bound=Hashable)
_Floats: TypeAlias = NDArray[np.float64]
_Rows: TypeAlias = NDArray[np.int64]
_Actions: TypeAlias = ArrayLike | ActionSet
_Available: TypeAlias = ArrayLike | set[int] | frozenset[int] | None
_Columns: TypeAlias = tuple[str, ...] | None

MAX_ARMS: int
MAX_ROWS: int
MAX_VALUES: int
SIMD: str
VERSION: str

@final
class ActionSet:
    def __new__(cls, features: _Actions) -> Self: ...
    @property
    def features(self) -> NDArray[np.floating[Any]]: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def columns(self) -> _Columns: ...
    @property
    def nbytes(self) -> int: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> NDArray[np.floating[Any]]: ...
    def __array__(self, dtype: Any = None, **options: Any) -> NDArray[np.floating[Any]]: ...

@disjoint_base
class FeatureBase:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def select(self, actions: _Actions, *, available: _Available = None) -> int: ...
    def top_k(self, actions: _Actions, k: int, *, available: _Available = None) -> _Rows: ...
    def select_batch(self, action_sets: ArrayLike, *, available: _Available = None) -> _Rows: ...
    def top_k_batch(
        self, action_sets: ArrayLike, k: int, *, available: _Available = None
    ) -> _Rows: ...
    def update(
        self, action: ArrayLike, reward: SupportsFloat, *, weight: SupportsFloat = 1.0
    ) -> None: ...
    def update_batch(
        self, actions: _Actions, rewards: ArrayLike, *, weights: ArrayLike | None = None
    ) -> None: ...
    def predict(self, actions: _Actions) -> _Floats: ...
    def width(self, actions: _Actions) -> _Floats: ...
    def scores(self, actions: _Actions) -> _Floats: ...
    def sample(self, n: int) -> _Floats: ...
    @property
    def theta(self) -> _Floats: ...
    @property
    def count(self) -> int: ...
    @property
    def dim(self) -> int: ...
    @property
    def columns(self) -> _Columns: ...
    @property
    def _cache_bytes(self) -> int: ...
    def _copy_from(self, other: FeatureBase) -> None: ...
    def _reseed(self, seed: int | None) -> None: ...

@disjoint_base
class ArmBase(Generic[_Arm]):
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def _init(self, template: FeatureBase, arms: list[Hashable], intercept: bool) -> None: ...
    def select(
        self, context: ArrayLike, *, available: Iterable[_Arm] | Iterable[bool] | None = None
    ) -> _Arm: ...
    def top_k(
        self,
        context: ArrayLike,
        k: int,
        *,
        available: Iterable[_Arm] | Iterable[bool] | None = None,
    ) -> list[_Arm]: ...
    def select_batch(
        self, contexts: ArrayLike, *, available: Iterable[_Arm] | ArrayLike | None = None
    ) -> list[_Arm]: ...
    def top_k_batch(
        self, contexts: ArrayLike, k: int, *, available: Iterable[_Arm] | ArrayLike | None = None
    ) -> list[list[_Arm]]: ...
    def update(
        self, arm: _Arm, context: ArrayLike, reward: SupportsFloat, *, weight: SupportsFloat = 1.0
    ) -> None: ...
    def update_batch(
        self,
        arms: Iterable[_Arm],
        contexts: ArrayLike,
        rewards: ArrayLike,
        *,
        weights: ArrayLike | None = None,
    ) -> None: ...
    def predict(self, context: ArrayLike) -> _Floats: ...
    def width(self, context: ArrayLike) -> _Floats: ...
    def scores(self, context: ArrayLike) -> _Floats: ...
    def sample(self, n: int) -> _Floats: ...
    @property
    def theta(self) -> _Floats: ...
    @property
    def arms(self) -> list[_Arm]: ...
    @property
    def count(self) -> int: ...
    @property
    def dim(self) -> int: ...
    @property
    def columns(self) -> _Columns: ...
    def _copy_from(self, other: ArmBase[Any]) -> None: ...
    def _reseed(self, seed: int | None) -> None: ...

@disjoint_base
class EnvironmentBase:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def _start(self, seed: int) -> EpisodeBase: ...

@final
class EpisodeBase:
    def observe(self) -> _Floats | None: ...
    def play(self, choice: int) -> tuple[float, float]: ...

def init_lin_ucb(
    policy: FeatureBase, dim: int, alpha: float, ridge: float, seed: int | None
) -> None: ...
def init_oful(
    policy: FeatureBase,
    dim: int,
    noise_sd: float,
    theta_bound: float,
    delta: float,
    ridge: float,
    seed: int | None,
) -> None: ...
def init_ellipsoid_ucb(policy: FeatureBase, dim: int, beta: float, seed: int | None) -> None: ...
def init_lin_greedy(
    policy: FeatureBase, dim: int, epsilon: float, ridge: float, seed: int | None
) -> None: ...
def init_lin_ts(
    policy: FeatureBase,
    dim: int,
    noise_sd: float | None,
    ridge: float,
    inflation: float,
    prior: tuple[ArrayLike | None, ArrayLike | None],
    seed: int | None,
) -> None: ...
def init_linear(
    environment: EnvironmentBase, actions: _Actions, theta: ArrayLike, noise_sd: float
) -> tuple[int, int, _Columns]: ...
def init_random_linear(
    environment: EnvironmentBase,
    n_actions: int,
    dim: int,
    theta_norm: float,
    noise_sd: float,
    fresh: bool,
) -> None: ...
def init_classification(
    environment: EnvironmentBase, features: ArrayLike, labels: list[int]
) -> tuple[int, _Columns]: ...
def simulate(
    environment: Any,
    policies: list[Any],
    steps: list[int],
    runs: tuple[int, int],
    seed: int,
    tick: Callable[[int], None],
) -> list[list[NDArray[Any]]]: ...
