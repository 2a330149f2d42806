"""Parameters, limits, arms and subclasses."""

import inspect

import eluder
import numpy as np
import pandas as pd
import pytest

CLASSES = [eluder.LinUCB, eluder.OFUL, eluder.EllipsoidUCB, eluder.LinTS, eluder.LinGreedy]
CLASSES += [eluder.IDS, eluder.AsymptoticIDS, eluder.GLMUCB, eluder.GLMTS]
NUMBERS = [
    (kind, name)
    for kind in CLASSES
    for name, parameter in inspect.signature(kind).parameters.items()
    if "float" in parameter.annotation
]


@pytest.mark.parametrize("value", [-1.0, np.nan, np.inf, 1e31, "1", 1j])
@pytest.mark.parametrize(("kind", "name"), NUMBERS)
def test_a_parameter_out_of_range_is_named(kind, name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must be .*, got"):
        kind(3, **{name: value})


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (eluder.LinUCB, "ridge", 0),
        (eluder.LinTS, "noise_sd", 0),
        (eluder.OFUL, "delta", 0),
        (eluder.OFUL, "delta", 1),
        (eluder.LinGreedy, "epsilon", 1.01),
    ],
)
def test_the_ends_of_open_ranges_are_refused(kind, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        kind(3, **{name: value})


@pytest.mark.parametrize("dim", [0, -1, 4097, 10**9, 10**30, 2.0, None, True])
@pytest.mark.parametrize("kind", CLASSES)
def test_dim_has_a_limit(kind, dim):
    with pytest.raises((ValueError, TypeError), match=r"^dim must be"):
        kind(dim)


def test_the_largest_dim_works(rng):
    policy, actions = eluder.LinUCB(4096), rng.standard_normal((3, 4096))
    policy.update(actions[1], 1000.0)
    assert policy.select(actions) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior_cov": np.eye(2)}, "noise_sd must be given with prior_cov"),
        ({"prior_cov": np.eye(3), "noise_sd": 1}, r"shape of prior_cov must be \(2, 2\)"),
        ({"prior_cov": [[1, 2], [2, 1]], "noise_sd": 1}, "positive definite"),
        ({"prior_cov": [[1, 0.5], [0, 1]], "noise_sd": 1}, "symmetric"),
        ({"prior_cov": [[1, 0], [0, np.nan]], "noise_sd": 1}, r"prior_cov\[1, 1\] must be finite"),
        ({"prior_mean": [1.0]}, "length of prior_mean must be 2"),
        ({"prior_mean": [1.0, np.inf]}, r"prior_mean\[1\] must be finite"),
    ],
)
def test_a_bad_prior_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        eluder.LinTS(2, **settings)


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ([], "number of arms"),
        (["a", "b", "a"], r"arms\[2\] must be different"),
        ([1, [2]], r"arms\[1\] must be hashable"),
        ([np.nan], "equal to itself"),
        ("abc", "arms must be a list"),
        (3, "arms must be a list"),
        ({"a", "b"}, "must have an order"),
        (range(10**12), "at most 1000000"),
        (iter(range(10**12)), "at most 1000000"),
    ],
)
def test_bad_arms_are_refused(arms, message):
    with pytest.raises((ValueError, TypeError), match=message):
        eluder.PerArm(eluder.LinUCB(2), arms)


def test_arms_times_features_has_a_limit():
    with pytest.raises(ValueError, match=r"arms, with 1000 features, must be from 1 to \d+"):
        eluder.PerArm(eluder.LinUCB(1000), range(100_000))


def test_a_template_must_be_untrained_and_have_a_prior():
    trained = eluder.LinUCB(1)
    trained.update([1.0], 1.0)
    with pytest.raises(ValueError, match="template must be untrained"):
        eluder.PerArm(trained, [0, 1])
    with pytest.raises(TypeError, match="which EllipsoidUCB does not"):
        eluder.PerArm(eluder.EllipsoidUCB(1), [0, 1])
    with pytest.raises(TypeError, match="template must be a policy"):
        eluder.PerArm(eluder.LinUCB, [0, 1])


def test_arms_are_any_labels_and_come_back_as_given():
    arms, template = [1, "1", ("a", 2), None, object()], eluder.LinGreedy(1, epsilon=0)
    bandit = eluder.PerArm(template, arms)
    for reward, arm in enumerate(arms):
        bandit.update(arm, [1.0], 100.0**reward)
        assert bandit.select([1.0]) is arm
    assert bandit.arms == arms
    assert template.count == 0


def test_an_unknown_arm_is_refused():
    bandit = eluder.PerArm(eluder.LinUCB(1), ["a", "b"])
    with pytest.raises(ValueError, match=r"arm must be one of the arms \['a', 'b'\], got 'c'"):
        bandit.update("c", [1.0], 1.0)
    with pytest.raises(ValueError, match=r"arms\[1\] must be one of"):
        bandit.update_batch(pd.Series(["a", "c"]), [[1.0], [1.0]], [1.0, 1.0])
    with pytest.raises(ValueError, match="the length of arms must be 2, got 1"):
        bandit.update_batch(["a"], [[1.0], [1.0]], [1.0, 1.0])
    assert bandit.count == 0


def test_bools_are_a_mask_unless_they_are_the_arms():
    assert eluder.PerArm(eluder.LinUCB(1), [0, 1]).select([1.0], available=[False, True]) == 1
    assert eluder.PerArm(eluder.LinUCB(1), [True, False]).select([1.0], available=[False]) is False


def test_per_arm_theta_ends_with_the_intercept(rng):
    bandit, contexts = eluder.PerArm(eluder.LinUCB(3), [0, 1]), rng.standard_normal((50, 3))
    bandit.update_batch(rng.integers(2, size=50), contexts, 7 + contexts[:, 0])
    expected = contexts @ bandit.theta[:, :3].T + bandit.theta[:, 3]
    np.testing.assert_allclose(bandit.predict(contexts), expected)
    np.testing.assert_allclose(bandit.width(contexts), [bandit.width(x) for x in contexts])


def test_a_policy_prints_as_its_call():
    bandit = eluder.PerArm(eluder.LinUCB(2, alpha=0.5), ["a"])
    assert repr(bandit) == "PerArm(LinUCB(2, alpha=0.5, ridge=1.0), ['a'], intercept=True)"


def test_a_subclass_may_have_its_own_constructor_but_must_call_ours():
    class Tuned(eluder.LinUCB):
        def __init__(self, careful):
            if careful:
                super().__init__(2, alpha=3)

    assert Tuned(True).scores([[1, 0]]) == [3]
    with pytest.raises(TypeError, match="__init__ has not run"):
        Tuned(False).select([[1, 0]])


def test_parameters_can_be_read_but_not_changed():
    policy = eluder.LinGreedy(3, epsilon=0.5)
    assert policy.epsilon == 0.5
    with pytest.raises(AttributeError, match="epsilon cannot be changed"):
        policy.epsilon = 0


def test_bandits_from_one_template_share_a_stream_only_if_it_has_a_seed():
    for seed in (None, 1):
        template = eluder.LinTS(1, seed=seed)
        first, second = (eluder.PerArm(template, range(9)).scores([1.0]) for _ in range(2))
        assert np.array_equal(first, second) == (seed is not None)


def test_availability_by_name_is_followed_or_refused():
    bandit = eluder.PerArm(eluder.LinUCB(1), ["x", "y"])
    assert bandit.select([1.0], available=pd.Series({"y": True, "x": False})) == "y"
    assert bandit.select_batch([[1.0]] * 2, available=list(np.eye(2, dtype=bool))) == ["x", "y"]
    with pytest.raises(TypeError, match="available must list arms"):
        bandit.select([1.0], available={"x": False, "y": True})
