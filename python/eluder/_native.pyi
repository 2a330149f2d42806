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
    "IndexBase",
    "barycentric_spanner",
    "dimension_bounds",
    "eluder_dimension",
    "filippi_radius",
    "finite_ts_posterior",
    "finite_ucb_plausible",
    "finite_ucb_widths",
    "init_asymptotic_ids",
    "init_bernoulli",
    "init_beta_ts",
    "init_classification",
    "init_contextual",
    "init_ellipsoid_ucb",
    "init_finite",
    "init_finite_ts",
    "init_finite_ucb",
    "init_generalized_linear",
    "init_glm_ts",
    "init_glm_ucb",
    "init_ids",
    "init_kl_ucb",
    "init_lin_greedy",
    "init_lin_ts",
    "init_lin_ucb",
    "init_linear",
    "init_oful",
    "init_random_linear",
    "init_three_phase",
    "init_ucb",
    "is_independent",
    "linear_eluder_dimension",
    "linear_width",
    "log_covering_number",
    "lower_bound",
    "prepare_actions",
    "simulate",
    "squared_radius",
    "three_phase_status",
    "total_width",
    "vc_dimension",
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
    def _trade_off(
        self, actions: _Actions, available: _Available
    ) -> tuple[int, int, float, float, _Floats]: ...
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
class IndexBase:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def select(self, *, available: _Available = None) -> int: ...
    def update(self, action: int, reward: SupportsFloat) -> None: ...
    def update_batch(self, actions: ArrayLike, rewards: ArrayLike) -> None: ...
    def predict(self) -> _Floats: ...
    @property
    def count(self) -> int: ...
    @property
    def n_actions(self) -> int: ...
    def _copy_from(self, other: IndexBase) -> None: ...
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
def init_ids(
    policy: FeatureBase, dim: int, noise_sd: float | None, ridge: float, seed: int | None
) -> None: ...
def init_asymptotic_ids(
    policy: FeatureBase, dim: int, noise_sd: float, ridge: float, seed: int | None
) -> None: ...
def init_ucb(policy: IndexBase, n_actions: int, noise_sd: float, seed: int | None) -> None: ...
def init_kl_ucb(policy: IndexBase, n_actions: int, seed: int | None) -> None: ...
def init_beta_ts(policy: IndexBase, n_actions: int, seed: int | None) -> None: ...
def init_three_phase(
    policy: IndexBase, actions: ArrayLike, horizon: int, noise_sd: float, seed: int | None
) -> None: ...
def three_phase_status(policy: IndexBase) -> tuple[str, list[float] | None]: ...
def prepare_actions(actions: _Actions) -> ActionSet: ...
def init_contextual(
    environment: EnvironmentBase,
    action_sets: list[Any],
    theta: ArrayLike,
    noise_sd: float,
    probabilities: ArrayLike | None,
) -> tuple[int, _Columns]: ...
def init_bernoulli(
    environment: EnvironmentBase, means: ArrayLike, actions: ActionSet | None
) -> int: ...
def init_linear(
    environment: EnvironmentBase, actions: _Actions, theta: ArrayLike, noise_sd: float
) -> None: ...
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
def lower_bound(
    sets: list[Any], theta: ArrayLike, noise_sd: float, tol: float
) -> tuple[list[float], list[_Floats], list[bool]]: ...
def barycentric_spanner(actions: ArrayLike) -> list[int]: ...
def init_glm_ucb(
    policy: FeatureBase, dim: int, family: str, alpha: float, ridge: float, seed: int | None
) -> None: ...
def init_glm_ts(
    policy: FeatureBase, dim: int, family: str, ridge: float, seed: int | None
) -> None: ...
def init_finite_ucb(
    policy: IndexBase,
    table: ArrayLike,
    noise_sd: float,
    delta: float,
    confidence_set: str,
    seed: int | None,
) -> None: ...
def init_finite_ts(
    policy: IndexBase,
    table: ArrayLike,
    noise_sd: float,
    prior: ArrayLike | None,
    family: str,
    seed: int | None,
) -> None: ...
def finite_ucb_plausible(policy: IndexBase) -> NDArray[np.bool_]: ...
def finite_ucb_widths(policy: IndexBase) -> _Floats: ...
def finite_ts_posterior(policy: IndexBase) -> _Floats: ...
def init_generalized_linear(
    environment: EnvironmentBase, actions: ActionSet, theta: ArrayLike, family: str
) -> None: ...
def init_finite(
    environment: EnvironmentBase,
    table: ArrayLike,
    noise_sd: float,
    prior: ArrayLike | None,
    family: str,
) -> tuple[int, int]: ...
def eluder_dimension(
    table: ArrayLike, eps: float, time_limit: float
) -> tuple[int, list[int], list[list[int]], float]: ...
def linear_eluder_dimension(
    actions: ArrayLike, eps: float, theta_bound: float, time_limit: float
) -> tuple[int, list[int], list[list[float]], float]: ...
def linear_width(
    action: ArrayLike, predecessors: ArrayLike, eps: float, theta_bound: float
) -> float: ...
def is_independent(table: ArrayLike, action: int, predecessors: list[Any], eps: float) -> bool: ...
def vc_dimension(table: ArrayLike) -> int: ...
def dimension_bounds(
    dim: int, eps: float, bounds: list[float], link: str | tuple[float, float]
) -> tuple[float, float]: ...
def filippi_radius(
    dim: int,
    bounds: list[float],
    link: str | tuple[float, float],
    rounds: list[int],
    rest: list[float],
) -> float: ...
def log_covering_number(dim: int, alpha: float, lipschitz: float, diameter: float) -> float: ...
def squared_radius(log_size: float, scales: list[float], delta: float, t: int) -> float: ...
def total_width(
    log_size: float, scales: list[float], dimension: float, delta: float, horizon: int
) -> tuple[float, float]: ...
def simulate(
    environment: Any,
    policies: list[Any],
    steps: list[int],
    runs: tuple[int, int],
    seed: int,
    tick: Callable[[int], None],
) -> list[list[NDArray[Any]]]: ...
