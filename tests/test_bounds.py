"""The closed forms, and the paper's claims on simulated runs."""

import eluder
import numpy as np
import pytest
from eluder import theory
from eluder.environments import Finite


@pytest.mark.parametrize(
    ("size", "alpha", "expected"),
    [
        (10, 0, 10.596634733096073),
        (10, 1e-4, 10.860912696277754),
        (10, 1, 2653.3762665499075),
        (theory.covering_number(3, 0.01), 0.01, 60.109983966323654),
    ],
)
def test_confidence_radius(size, alpha, expected):
    radius = theory.confidence_radius(covering_number=size, alpha=alpha, noise_sd=0.5, t=100)
    assert radius == pytest.approx(expected, rel=1e-13)


def test_a_covering_number_may_be_too_large_for_a_float():
    radius = theory.confidence_radius(
        covering_number=theory.covering_number(1000, 1e-6, diameter=2)
    )
    assert radius == pytest.approx(8 * (1000 * np.log1p(2e6) + np.log(20)), rel=1e-4)


@pytest.mark.parametrize(
    ("dim", "family", "closed", "sharper"),
    [
        (2, "linear", 68.32171846255339, 44),
        (5, "linear", 169.30429615638346, 112),
        (10, "linear", 337.6085923127669, 224),
        (3, (0.5, 1), 483.8813847489349, 164),
    ],
)
def test_dimension_bounds(dim, family, closed, sharper):
    assert theory.dimension_bound(dim, 0.1, family=family) == sharper
    assert theory.dimension_bound(dim, 0.1, family=family, closed_form=True) == pytest.approx(
        closed
    )
    assert theory.dimension_bound(dim, 2, family=family) == 0


def test_families_stand_for_their_slopes():
    slopes = {"logistic": (np.e / (1 + np.e) ** 2, 0.25), "poisson": (1 / np.e, np.e)}
    for family, pair in slopes.items():
        assert theory.dimension_bound(3, 0.01, family=family) == theory.dimension_bound(
            3, 0.01, family=pair
        )
    radius = theory.filippi_radius(5, t=1000, horizon=1000, theta_bound=3)
    assert radius == pytest.approx(732.6525678030994, rel=1e-13)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_slopes_beyond_the_range_of_a_float_give_no_finite_bound(family):
    assert theory.dimension_bound(3, 0.1, theta_bound=800, family=family) == np.inf
    assert theory.filippi_radius(3, t=9, horizon=9, theta_bound=800, family=family) == np.inf


def test_regret_bounds():
    def bound(horizon, **more):
        return theory.regret_bound(
            dimension=9, covering_number=10, noise_sd=0.5, horizon=horizon, **more
        )

    assert bound(1000, capped=False) == pytest.approx(1244.2794831801564, rel=1e-13)
    assert bound(1000) == 1000
    assert bound(10**6) == pytest.approx(39071.9671372495, rel=1e-13)
    assert bound(10**6, kind="ucb_expected", delta=0.05) == pytest.approx(bound(10**6) + 50_000)
    assert bound(10**6, kind="thompson") == pytest.approx(bound(10**6, delta=1e-6) + 2)
    beta = theory.confidence_radius(
        covering_number=10, noise_sd=0.5, delta=1e-6, alpha=1e-12, t=10**6
    )
    assert bound(10**6, kind="thompson", finite=False) == pytest.approx(
        9 + 4 * np.sqrt(9e6 * beta) + 4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.confidence_radius(covering_number=0.5), "covering_number must be"),
        (lambda: theory.confidence_radius(covering_number=2, delta=1), "delta must be"),
        (lambda: theory.dimension_bound(2, 0.1, family=(0, 1)), r"slopes\[0\] must be positive"),
        (lambda: theory.dimension_bound(2, 0.1, family="relu"), "family must be"),
        (lambda: theory.dimension_bound(2, 0.1, family=(2, 1)), "the least and then the greatest"),
        (lambda: theory.filippi_radius(2, t=0, horizon=9), "t must be from 1"),
        (lambda: theory.covering_number(2, 0), "alpha must be positive"),
        (
            lambda: theory.regret_bound(dimension=-1, covering_number=2, horizon=9),
            "dimension must be",
        ),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


TABLE, NOISE, DELTA, HORIZON, RUNS = np.random.default_rng(0).random((20, 8)), 0.5, 0.2, 300, 200


def trace(rng, confidence_set):
    """Return one UCB run: the truth, and each round's action, reward, width and miss."""
    policy = eluder.FiniteUCB(TABLE, noise_sd=NOISE, delta=DELTA, confidence_set=confidence_set)
    truth, rounds = rng.integers(len(TABLE)), []
    for noise in rng.normal(0, NOISE, HORIZON):
        action = policy.select()
        reward = TABLE[truth, action] + noise
        rounds.append((action, reward, policy.width()[action], not policy.plausible[truth]))
        policy.update(action, reward)
    return truth, *map(np.array, zip(*rounds, strict=True))


@pytest.fixture(scope="module", params=["least_squares", "likelihood"])
def traces(request):
    rng = np.random.default_rng(1)
    return request.param, [trace(rng, request.param) for _ in range(RUNS)]


def test_lemma_1_no_fixed_function_fits_much_better_than_the_truth(traces):
    failures = np.zeros(len(TABLE))
    for truth, actions, rewards, _, _ in traces[1]:
        losses = ((TABLE[:, actions] - rewards) ** 2).cumsum(axis=1)
        distances = ((TABLE[:, actions] - TABLE[truth, actions]) ** 2).cumsum(axis=1)
        failures += (losses < losses[truth] + distances / 2 + 4 * NOISE**2 * np.log(DELTA)).any(
            axis=1
        )
    assert 0 < failures.max() <= DELTA * RUNS


def test_proposition_2_the_sets_hold_the_truth_in_all_rounds(traces):
    missed = np.mean([misses.any() for *_, misses in traces[1]])
    print(f"{traces[0]}: missed in {missed:.1%} of runs")
    assert missed <= DELTA


def test_proposition_1_regret_is_at_most_widths_and_misses(traces):
    for truth, actions, _, widths, misses in traces[1]:
        assert (TABLE[truth].max() - TABLE[truth, actions] <= widths + np.ptp(TABLE) * misses).all()


def test_proposition_1_for_thompson_sampling_must_charge_twice_for_a_miss():
    """With the set {first function}, the width is 0 and a miss has chance 0.1."""
    settings = {"prior": [0.9, 0.1]}
    policies = {"TS": eluder.FiniteTS(np.eye(2), **settings)}
    result = eluder.simulate(Finite(np.eye(2), **settings), policies, horizon=1, runs=20_000)
    assert result.summary()["TS"].mean == pytest.approx(0.18, abs=0.012)


@pytest.mark.parametrize("eps", [0.1, 0.3, 0.6])
def test_proposition_3_few_rounds_are_wide(eps, rng):
    """The noise is low, so that the bound is below the horizon and could fail."""
    noise_sd, horizon = 0.02, 400
    beta = theory.confidence_radius(covering_number=len(TABLE), noise_sd=noise_sd)
    most = (4 * beta / eps**2 + 1) * theory.eluder_dimension(TABLE, eps).upper
    assert most < horizon
    for truth in TABLE:
        policy, wide = eluder.FiniteUCB(TABLE, noise_sd=noise_sd, confidence_set="least_squares"), 0
        for noise in rng.normal(0, noise_sd, horizon):
            widths = policy.width()
            action = widths.argmax()  # the claim holds for any actions, so play the worst
            wide += widths[action] > eps
            policy.update(action, truth[action] + noise)
        assert 0 < wide <= most


@pytest.mark.parametrize("table", [np.eye(10), TABLE], ids=["indicators", "random"])
def test_measured_regret_is_below_the_bound(table):
    policies = {
        "ucb": eluder.FiniteUCB(table, noise_sd=0.1, confidence_set="least_squares"),
        "thompson": eluder.FiniteTS(table, noise_sd=0.1),
    }
    summary = eluder.simulate(Finite(table, 0.1), policies, horizon=10_000, runs=100).summary()
    size = {"dimension": theory.eluder_dimension(table, 0).upper, "covering_number": len(table)}
    for kind, measured in {
        "ucb": summary["ucb"].worst,
        "thompson": summary["thompson"].mean,
    }.items():
        assert (
            0
            < measured
            < theory.regret_bound(**size, horizon=10_000, noise_sd=0.1, kind=kind)
            < 2500
        )
