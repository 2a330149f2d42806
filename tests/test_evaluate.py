"""Off-policy estimates against closed forms, a published figure and simulated truth."""

import eluder
import numpy as np
import pandas as pd
import pytest
from eluder import evaluate
from eluder.evaluate import compare, doubly_robust, ips, replay, snips
from scipy import stats
from scipy.special import softmax
from test_real_data import DATA

SLOPES = np.array([[1.0, 0.0], [-1.0, 0.5], [0.0, -1.0], [0.3, 0.3]])


class World:
    """Four arms on two features, logged by a softmax that is mixed with uniform play."""

    def __init__(self, rng, rows, rate, explore=0.4):
        self.contexts, self.rows = rng.uniform(-1, 1, (rows, 2)), np.arange(rows)
        self.policy = (1 - explore) * softmax(
            3 * self.contexts @ SLOPES[::-1].T, axis=1
        ) + explore / 4
        self.arms = (self.policy.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
        self.means = (rate or 1) * (1 + 0.6 * self.contexts @ SLOPES.T)
        own = self.means[self.rows, self.arms]
        self.rewards = 1.0 * (rng.random(rows) < own) if rate else own + rng.normal(100, 1, rows)
        self.means += 0 if rate else 100
        self.logged = self.policy[self.rows, self.arms]
        self.target = np.eye(4)[self.means.argmax(axis=1)]

    def estimates(self, target=None):
        target = self.target if target is None else target
        chances = {"logged": self.logged, "target": target[self.rows, self.arms]}
        robust = doubly_robust(
            self.contexts, self.arms, self.rewards, logged=self.logged, target=target
        )
        return [ips(self.rewards, **chances), snips(self.rewards, **chances), robust]


def assert_covers(hits, name):
    """Fail if a true rate of 95% would give so few hits under once in a thousand times."""
    print(name, np.mean(hits, axis=0))
    assert (np.sum(hits, axis=0) >= stats.binom.ppf(0.001, len(hits), 0.95)).all()


@pytest.mark.skipif(not DATA.is_dir(), reason="ELUDER_DATA names no folder")
def test_ips_gives_the_published_value_on_the_open_bandit_sample():
    log = pd.read_csv(DATA / "obd_all_random.csv.gz").merge(
        pd.read_csv(DATA / "obd_target_policy.csv")
    )
    estimate = ips(log.click, logged=log.propensity_score, target=log.probability)
    print(estimate)
    assert (len(log), round(estimate.value, 6), estimate.supported) == (10_000, 0.004553, True)


def test_a_worked_example():
    rewards, chances = [1, 0, 2], {"logged": [0.5, 0.25, 0.1], "target": [1, 0.25, 0.3]}
    assert ips(rewards, **chances).value == pytest.approx(8 / 3)
    assert snips(rewards, **chances).value == pytest.approx(8 / 6)
    assert ips(rewards, **chances).effective_sample_size == pytest.approx(36 / 14)
    target = pd.DataFrame({"b": [0, 0.25, 0.7], "a": [1, 0.75, 0.3]})
    for choices, predictions in ((None, [[0, 1]] * 3), (["a", "b"], [[1, 0]] * 3)):
        given = {"target": target, "choices": choices, "predictions": predictions}
        robust = doubly_robust(None, ["a", "b", "a"], rewards, logged=chances["logged"], **given)
        assert robust.value == pytest.approx((2.05 + 3) / 3)


@pytest.mark.parametrize("clicks", [0, 1, 3, 40, 2500])
def test_on_plain_clicks_the_interval_is_clopper_and_pearsons(clicks):
    low, high = ips(np.arange(5000) < clicks, logged=1, target=1).interval
    exact = stats.binomtest(clicks, 5000).proportion_ci()
    assert (low, high) == pytest.approx(exact, abs=0.01 * (exact.high - exact.low))


@pytest.mark.parametrize(
    ("rows", "rate"), [(2000, 0.3), (300, 0.1), (4000, 0.002), (4000, 0.0003), (2000, None)]
)
def test_estimates_are_unbiased_and_intervals_cover(rows, rate, rng):
    large = World(rng, 2_000_000, rate)
    truth, lead = (
        large.means.max(axis=1).mean(),
        (large.means.max(axis=1) - large.means[:, 3]).mean(),
    )
    hits, values, alarms = [], [], 0
    for _ in range(400):
        world = World(rng, rows, rate)
        estimates, fixed = world.estimates(), world.estimates(np.tile(np.eye(4)[3], (rows, 1)))
        intervals = [(e.interval, truth) for e in estimates]
        intervals += [
            (compare(*pair).interval, lead) for pair in zip(estimates, fixed, strict=True)
        ]
        hits.append([low <= true <= high for (low, high), true in intervals])
        values.append([estimate.value for estimate in estimates])
        alarms += any("lacks" in text or "too low" in text for text in estimates[0].warnings)
    assert_covers(hits, f"{rows} rows at a rate of {rate}:")
    assert (abs(np.mean(values, axis=0) - truth) < 4 * stats.sem(values)).all()
    assert alarms <= 3


def test_with_much_data_the_interval_is_the_normal_one_and_a_model_narrows_it(rng):
    world = World(rng, 200_000, None)
    widths = [np.ptp(estimate.interval) for estimate in world.estimates()]
    terms = world.rewards * world.target[world.rows, world.arms] / world.logged
    assert widths[0] == pytest.approx(2 * 1.96 * stats.sem(terms), rel=0.02)
    assert widths[2] < widths[1] < widths[0] / 10


def test_cross_fitting_keeps_a_model_of_pure_noise_from_biasing_the_estimate(rng):
    errors = []
    for _ in range(200):
        contexts, arms, rewards = (
            rng.standard_normal((60, 40)),
            rng.integers(2, size=60),
            rng.standard_normal(60),
        )
        robust = doubly_robust(contexts, arms, rewards, logged=0.5, target=np.eye(2)[[0] * 60])
        errors.append((robust.interval[0] <= 0 <= robust.interval[1], robust.value))
    hits, values = zip(*errors, strict=True)
    assert_covers(hits, "40 useless features on 60 rows:")
    assert abs(np.mean(values)) < 4 * stats.sem(values)


def test_a_log_that_lacks_what_the_policy_plays_says_so_and_still_covers(rng):
    world = World(rng, 20_000, 0.3)
    world.arms = np.where(world.contexts[:, 0] > 0, 1, world.arms)
    world.logged = np.where(world.contexts[:, 0] > 0, 1, world.logged)
    world.rewards = 1.0 * (rng.random(20_000) < world.means[world.rows, world.arms])
    logged = ips(world.rewards, logged=1, target=1)
    for estimate in world.estimates():
        assert not estimate.supported
        assert "cannot support this policy: the log lacks about" in repr(estimate)
        assert estimate.interval[0] < world.means.max(axis=1).mean() < estimate.interval[1]
        assert not compare(estimate, logged).decisive
    learner = eluder.PerArm(eluder.LinTS(2), range(4))
    assert not replay(
        learner, world.contexts, world.arms, world.rewards, logged=world.logged
    ).supported


def test_other_faults_of_a_log_are_named(rng):
    clicks = rng.random(1000) < 0.5
    assert "propensities are too low" in repr(ips(clicks, logged=0.25, target=0.5))
    assert "worth only 5 rows" in repr(ips(clicks[:5], logged=1, target=1))
    assert "lacks about 100%" in repr(snips(clicks, logged=0.5, target=0))
    assert "Caution: it rests on just 2 rows" in repr(ips(np.arange(99) < 2, logged=1, target=1))


def test_a_comparison_says_when_it_cannot_tell(rng):
    world = World(rng, 5000, 0.3)
    best, worst = (
        world.estimates(np.eye(4)[pick(world.means, axis=1)])[1] for pick in (np.argmax, np.argmin)
    )
    assert "The second policy is better" in repr(compare(worst, best))
    assert "cannot tell the two policies apart" in repr(compare(best, best))
    with pytest.raises(ValueError, match="must come from one log"):
        compare(best, World(rng, 5000, 0.3).estimates()[0])


@pytest.mark.parametrize("template", [eluder.LinTS(2), eluder.LinUCB(2)], ids=["LinTS", "LinUCB"])
def test_ips_on_the_log_of_a_learning_policy_is_unbiased(template, rng):
    errors = []
    for seed in range(150):
        bandit, world = eluder.PerArm(template, range(4), seed=seed), World(rng, 300, 0.3)
        log = []
        for context, means in zip(world.contexts, world.means, strict=True):
            arm, chance = bandit.decide(context, explore=0.1, samples=10)
            log.append((rng.random() < means[arm], chance, arm == means.argmin()))
            bandit.update(arm, context, log[-1][0])
        rewards, logged, target = zip(*log, strict=True)
        errors.append(
            ips(rewards, logged=logged, target=target).value - world.means.min(axis=1).mean()
        )
    print(f"mean error {np.mean(errors):.4f}, standard error {stats.sem(errors):.4f}")
    assert abs(np.mean(errors)) < 3.5 * stats.sem(errors)


def live_value(policy, rng, rounds):
    world, earned = World(rng, rounds, 0.3), 0.0
    for context, means, coin in zip(world.contexts, world.means, rng.random(rounds), strict=True):
        arm = policy.select(context)
        policy.update(arm, context, coin < means[arm])
        earned += means[arm]
    return earned / rounds


@pytest.mark.parametrize("explore", [1.0, 0.4])
@pytest.mark.parametrize("kind", [eluder.LinTS, eluder.LinUCB, eluder.LinGreedy])
def test_replay_agrees_with_live_runs(kind, explore, rng):
    replays, lives = [], []
    for seed in range(300):
        world, bandit = World(rng, 3000, 0.3, explore), eluder.PerArm(kind(2), range(4), seed=seed)
        logged = None if explore == 1 else world.logged
        replays.append(
            replay(bandit, world.contexts, world.arms, world.rewards, logged=logged, seed=seed)
        )
        assert bandit.count == 0
        lives.append(live_value(bandit, rng, replays[-1].rounds))
    values, truth = [estimate.value for estimate in replays], np.mean(lives)
    print(
        f"replay {np.mean(values):.4f} ± {stats.sem(values):.4f},",
        f"live {truth:.4f} ± {stats.sem(lives):.4f}",
    )
    assert abs(np.mean(values) - truth) < 3.5 * np.hypot(stats.sem(values), stats.sem(lives))
    assert np.mean([estimate.rounds for estimate in replays]) == pytest.approx(
        750 * explore, rel=0.02
    )
    assert_covers([e.interval[0] <= truth <= e.interval[1] for e in replays], "replay:")


@pytest.mark.parametrize(
    "policy", [eluder.IDS(3), eluder.AsymptoticIDS(3), eluder.BetaTS(3)], ids=repr
)
def test_feature_and_index_policies_replay_as_they_simulate(policy, rng):
    means, chances, values = np.array([0.2, 0.5, 0.7]), np.array([0.6, 0.3, 0.1]), []
    contexts = np.broadcast_to(np.eye(3), (2000, 3, 3))
    for seed in range(300):
        arms = rng.choice(3, 2000, p=chances)
        rewards = rng.random(2000) < means[arms]
        values.append(
            replay(policy, contexts, arms, rewards, logged=chances[arms], seed=seed).value
        )
    world = eluder.environments.Bernoulli(means, np.eye(3))
    lives = (
        0.7 - eluder.simulate(world, {"": policy}, horizon=200, runs=2000).regret[""][:, -1] / 200
    )
    assert abs(np.mean(values) - lives.mean()) < 3.5 * np.hypot(stats.sem(values), stats.sem(lives))


def test_uneven_logging_is_refused_unless_its_propensities_are_given(rng):
    contexts, bandit = rng.standard_normal((2000, 1)), eluder.PerArm(eluder.LinTS(1), [False, True])
    for arms in (rng.random(2000) < 0.7, rng.random(2000) < np.where(contexts[:, 0] > 0, 0.8, 0.2)):
        with pytest.raises(ValueError, match="logged must be given"):
            replay(bandit, contexts, arms, np.ones(2000))


@pytest.mark.parametrize("logged", [0.3333, 0.333, 0.334])
def test_rounded_propensities_do_not_part_a_policy_from_itself(logged, rng):
    rewards = rng.normal(100, 1, 20_000)
    own = ips(rewards, logged=1, target=1)
    assert not compare(ips(rewards, logged=logged, target=1 / 3), own).decisive


def test_a_sorted_log_is_refused(rng):
    world, bandit = World(rng, 3000, 0.1), eluder.PerArm(eluder.LinTS(2), range(4))
    for key in (world.arms, world.rewards, -world.rewards):
        order = np.argsort(key, kind="stable")
        columns = (column[order] for column in (world.contexts, world.arms, world.rewards))
        with pytest.raises(ValueError, match="must be in the order of time"):
            replay(bandit, *columns, logged=world.logged[order])


BANDIT = eluder.PerArm(eluder.LinTS(1), ["a", "b"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ips([], logged=1, target=1), "shape of rewards must be"),
        (lambda: ips([1, np.nan], logged=1, target=1), r"rewards\[1\] must be finite"),
        (
            lambda: ips([1, 1], logged=[1, 0], target=1),
            r"logged\[1\] must be a probability above 0",
        ),
        (lambda: snips([1, 1], logged=1, target=[1, 2]), r"target\[1\] must be a probability"),
        (lambda: ips([1, 1], logged=1, target=np.eye(2)), r"shape of target must be \(2,\)"),
        (lambda: doubly_robust(None, [0], [1], logged=1, target=[1]), "shape of target"),
        (lambda: doubly_robust(None, [0], [1], logged=1, target=[[1, 1]]), r"sum of target\[0\]"),
        (
            lambda: doubly_robust(None, [2], [1], logged=1, target=[[1, 0]]),
            r"arms\[0\] must be one of",
        ),
        (lambda: replay(BANDIT, [[1], [1]], ["a", "c"], [1, 1]), r"arms\[1\] must be one of"),
        (
            lambda: replay(BANDIT, [[1], [np.inf]], [*"ab"], [1, 1]),
            r"contexts\[1, 0\] must be finite",
        ),
        (lambda: replay(BANDIT, [[1]], [*"ab"], [1, 1]), "length of contexts must be 2"),
        (lambda: replay(BANDIT, [[1, 2]], ["a"], [1]), "features in contexts must be 1"),
        (lambda: replay(eluder.LinTS(1), [[1]], [0], [1]), "or use a PerArm"),
        (lambda: replay(evaluate, None, [0], [1]), "policy must be one of eluder's"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
