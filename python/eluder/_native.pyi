from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, Self, SupportsFloat, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from eluder._policy import Decision

__all__ = [
    "HEADER",
    "MAX_ARMS",
    "MAX_MAGNITUDE",
    "MAX_ROWS",
    "MAX_VALUES",
    "SIMD",
    "THREADS",
    "VERSION",
    "ActionSet",
    "ArmBase",
    "EnvironmentBase",
    "EpisodeBase",
    "FeatureBase",
    "IndexBase",
    "ModelBase",
    "PolicyBase",
    "barycentric_spanner",
    "check_header",
    "decode_policy",
    "dimension_bounds",
    "eluder_dimension",
    "encode_policy",
    "finite_ts_posterior",
    "finite_ucb_plausible",
    "finite_ucb_widths",
    "init_bernoulli",
    "init_classification",
    "init_contextual",
    "init_finite",
    "init_generalized_linear",
    "init_linear",
    "init_policy",
    "init_random_linear",
    "is_independent",
    "linear_eluder_dimension",
    "linear_width",
    "lower_bound",
    "policy_recipe",
    "prepare_actions",
    "replay",
    "set_helpers",
    "simulate",
    "three_phase_status",
    "vc_dimension",
]

_Arm = TypeVar("_Arm", bound=Hashable)
_Floats: TypeAlias = NDArray[np.float64]
_Rows: TypeAlias = NDArray[np.int64]
_Actions: TypeAlias = ArrayLike | ActionSet
_Available: TypeAlias = ArrayLike | set[int] | frozenset[int] | None
_Columns: TypeAlias = tuple[str, ...] | None

HEADER: int
MAX_ARMS: int
MAX_MAGNITUDE: float
MAX_ROWS: int
MAX_VALUES: int
SIMD: str
THREADS: int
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
class PolicyBase:
    def merge(self, other: Self, *, base: Self | None = None) -> None: ...
    def reseed(self, seed: int | None = None) -> None: ...
    @property
    def count(self) -> int: ...
    def _copy_from(self, other: PolicyBase) -> None: ...

class ModelBase(PolicyBase):
    def add_features(self, n: int | Sequence[str]) -> None: ...
    def sample(self, n: int) -> _Floats: ...
    @property
    def theta(self) -> _Floats: ...
    @property
    def offset(self) -> float | _Floats | None: ...
    def _learnt_prior(self) -> tuple[list[float], float, list[float], float] | None: ...
    @property
    def dim(self) -> int: ...
    @property
    def columns(self) -> _Columns: ...

class FeatureBase(ModelBase):
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def select(self, actions: _Actions, *, available: _Available = None) -> int: ...
    def decide(
        self,
        actions: _Actions,
        *,
        available: _Available = None,
        explore: float = 0.0,
        samples: int = 1000,
    ) -> Decision[int]: ...
    def probabilities(
        self,
        actions: _Actions,
        *,
        available: _Available = None,
        explore: float = 0.0,
        samples: int = 1000,
    ) -> _Floats: ...
    def top_k(self, actions: _Actions, k: int, *, available: _Available = None) -> _Rows: ...
    def select_batch(
        self, action_sets: ArrayLike, *, available: _Available | Sequence[_Available] = None
    ) -> _Rows: ...
    def top_k_batch(
        self, action_sets: ArrayLike, k: int, *, available: _Available | Sequence[_Available] = None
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
    @property
    def _cache_bytes(self) -> int: ...
    def _trade_off(
        self, actions: _Actions, available: _Available
    ) -> tuple[int, int, float, float, _Floats]: ...

class ArmBase(ModelBase, Generic[_Arm]):
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def _init(
        self, template: FeatureBase, arms: list[Hashable], intercept: bool, seed: int | None
    ) -> None: ...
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
        self, contexts: ArrayLike, *, available: Iterable[Any] | None = None
    ) -> list[_Arm]: ...
    def top_k_batch(
        self, contexts: ArrayLike, k: int, *, available: Iterable[Any] | None = None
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
    def decide(
        self,
        context: ArrayLike,
        *,
        available: Iterable[_Arm] | Iterable[bool] | None = None,
        explore: float = 0.0,
        samples: int = 1000,
    ) -> Decision[_Arm]: ...
    def probabilities(
        self,
        context: ArrayLike,
        *,
        available: Iterable[Any] | None = None,
        explore: float = 0.0,
        samples: int = 1000,
    ) -> _Floats: ...
    def add_arm(self, arm: _Arm, *, like: _Arm | None = None) -> None: ...
    def remove_arm(self, arm: _Arm) -> None: ...
    @property
    def intercept(self) -> bool: ...
    def predict(self, context: ArrayLike) -> _Floats: ...
    def width(self, context: ArrayLike) -> _Floats: ...
    def scores(self, context: ArrayLike) -> _Floats: ...
    @property
    def arms(self) -> list[_Arm]: ...

class IndexBase(PolicyBase):
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def select(self, *, available: _Available = None) -> int: ...
    def update(self, action: int, reward: SupportsFloat) -> None: ...
    def update_batch(self, actions: ArrayLike, rewards: ArrayLike) -> None: ...
    def decide(
        self, *, available: _Available = None, explore: float = 0.0, samples: int = 1000
    ) -> Decision[int]: ...
    def probabilities(
        self, *, available: _Available = None, explore: float = 0.0, samples: int = 1000
    ) -> _Floats: ...
    def predict(self) -> _Floats: ...
    @property
    def n_actions(self) -> int: ...

@disjoint_base
class EnvironmentBase:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def _contexts(self) -> _Floats | None: ...
    def _start(self, seed: int) -> EpisodeBase: ...

@final
class EpisodeBase:
    def observe(self) -> _Floats | None: ...
    def play(self, choice: int) -> tuple[float, float]: ...

def init_policy(policy: object, name: str, seed: int | None, /, **arguments: object) -> None: ...
def policy_recipe(policy: object, wanted: str | None) -> tuple[str, dict[str, Any]]: ...
def encode_policy(
    policy: object,
    write: Callable[[bytes], object],
    with_labels: bool,
    inputs: Sequence[Any] | None = None,
) -> tuple[bytes, list[Hashable] | None]: ...
def replay(
    policy: object,
    contexts: Any,
    log: tuple[_Rows, _Floats, _Floats],
    runs: int,
    seed: int,
    tick: Callable[[int], object],
) -> list[NDArray[Any]]: ...
def check_header(start: bytes, size: int) -> None: ...
def decode_policy(
    bytes: bytes, make: Callable[[str, Any], Any], labels: list[Hashable] | None
) -> Any: ...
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
def dimension_bounds(dim: int, ratio: float, q: float) -> tuple[float, float]: ...
def set_helpers(inputs: object, row_labels: object, decision: object) -> None: ...
def simulate(
    environment: Any,
    policies: list[Any],
    steps: list[int],
    runs: tuple[int, int],
    seed: int,
    tick: Callable[[int], None],
) -> list[list[NDArray[Any]]]: ...
