"""Every policy, behind one interface. List a policy here and the contract suite covers it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import eluder
import numpy as np
import reference


@dataclass(frozen=True)
class Rule:
    name: str
    make: Callable
    alpha: Callable | None = None
    """The multiplier of the width, given a reference model; None for a rule with randomness."""
    ridge: float = 1.0
    family: str | None = None
    """For a generalised linear model, which no direct solve describes."""
    ranks: bool = True
    """Whether it has scores, and so a top k."""

    discount: float = 1.0
    tunes: bool = False
    """Whether it learns its prior, so that no fixed ridge describes it."""

    @property
    def merges(self):
        return not self.family and self.discount == 1

    def legal(self, rewards):
        """Return rewards that the rule accepts."""
        return np.clip(rewards, 0, 1) if self.family else rewards


RULES = [
    Rule("LinUCB", eluder.LinUCB, lambda model: 1.0),
    Rule("OFUL", eluder.OFUL, reference.Ridge.oful_radius),
    Rule("LinTS", eluder.LinTS),
    Rule("LinTS-given-noise", lambda dim, **kw: eluder.LinTS(dim, noise_sd=0.5, **kw)),
    Rule("LinGreedy", lambda dim, **kw: eluder.LinGreedy(dim, epsilon=0.3, **kw)),
    Rule("greedy", lambda dim, **kw: eluder.LinGreedy(dim, epsilon=0.0, **kw), lambda model: 0.0),
]
ELLIPSOID = Rule(
    "EllipsoidUCB",
    eluder.EllipsoidUCB,
    lambda model: max(np.sqrt(model.dim * np.log(model.count + 1)), 1e-300),
    ridge=0.0,
)
MIXERS = [
    Rule("IDS", eluder.IDS, ranks=False),
    Rule("IDS-given-noise", lambda dim, **kw: eluder.IDS(dim, noise_sd=0.5, **kw), ranks=False),
    # At this noise level it is never sure enough to ignore a reward.
    Rule(
        "AsymptoticIDS", lambda dim, **kw: eluder.AsymptoticIDS(dim, noise_sd=5, **kw), ranks=False
    ),
]


def _forgetting(kind, discount, **traits):
    def make(dim, **kw):
        return kind(dim, discount=discount, **kw)

    return Rule(f"{kind.__name__}-forgetting", make, discount=discount, **traits)


FORGETTERS = [
    _forgetting(eluder.LinUCB, 0.98, alpha=lambda model: 1.0),
    _forgetting(eluder.LinTS, 0.995),
    _forgetting(eluder.IDS, 0.99, ranks=False),
]
GLMS = [
    Rule("GLMUCB", eluder.GLMUCB, lambda model: 1.0, family="logistic"),
    Rule("GLMTS", eluder.GLMTS, family="logistic"),
    Rule(
        "GLMTS-poisson",
        lambda dim, **kw: eluder.GLMTS(dim, family="poisson", **kw),
        family="poisson",
    ),
]

SELF_TUNING = [
    Rule("RandUCB", eluder.RandUCB, tunes=True),
    _forgetting(eluder.RandUCB, 0.99, tunes=True),
]


def _table(count):
    return np.random.default_rng(0).uniform(0.1, 0.9, (70, count))


INDEX_RULES = {
    "FiniteUCB": lambda count, **kw: eluder.FiniteUCB(_table(count), noise_sd=0.5, **kw),
    "FiniteUCB-paper": lambda count, **kw: eluder.FiniteUCB(
        _table(count), noise_sd=0.5, confidence_set="least_squares", **kw
    ),
    "FiniteTS": lambda count, **kw: eluder.FiniteTS(_table(count), noise_sd=0.5, **kw),
    "FiniteTS-bernoulli": lambda count, **kw: eluder.FiniteTS(
        _table(count), family="bernoulli", **kw
    ),
    "UCB": eluder.UCB,
    "KLUCB": eluder.KLUCB,
    "BetaTS": eluder.BetaTS,
    "ThreePhase": lambda count, **kw: eluder.ThreePhase(
        np.vander(np.linspace(-1, 1, count), 3), 1000, **kw
    ),
}


class Features:
    """A feature policy. An offer is a matrix, and a choice is a row of it."""

    offer_name, row_name, rows_name = "actions", "action", "actions"

    def __init__(self, rule, count=12, dim=5, seed=0):
        self.rule, self.count, self.dim = rule, count, dim
        self.policy = rule.make(dim, seed=seed)
        self.model = reference.Ridge(dim, rule.ridge, rule.discount)
        if rule.tunes:
            self.model = reference.GivenPrior(self.policy, discount=rule.discount)
        self.choices = list(range(count))

    def offer(self, rng):
        return rng.standard_normal((self.count, self.dim))

    def row(self, offer, choice):
        return offer[choice]

    def key(self, choice):
        """Return what comes before the features in a call of update."""
        return ()

    def keys(self, rows):
        """Return what comes before the features in a call of update_batch."""
        return ()

    def shown(self, offer):
        """Return the arguments of select."""
        return (offer,)

    def feedback(self, offer, choice, reward):
        """Return the arguments of update."""
        return *self.key(choice), self.row(offer, choice), self.rule.legal(reward)

    def batch(self, rng, rows):
        """Return the arguments of update_batch."""
        features = rng.standard_normal((rows, self.dim))
        rewards = 0.5 + features[:, 0] + 0.3 * rng.standard_normal(rows)
        return *self.keys(rows), features, self.rule.legal(rewards)

    def expected_scores(self, offer):
        bonus = self.rule.alpha(self.model) * self.model.width(offer)
        return self.model.predict(offer) + bonus

    def learn(self, offer, choice, reward, weight=1.0):
        arguments = self.feedback(offer, choice, reward)
        self.policy.update(*arguments, weight=weight)
        self.model.update(*arguments, weight)

    def trained(self, rounds=30):
        rng = np.random.default_rng(99)
        for _ in range(rounds):
            choice = self.choices[rng.integers(self.count)]
            self.learn(self.offer(rng), choice, rng.normal())
        return self

    def preferences(self, policy, offer):
        """Return the numbers behind a decision."""
        if self.rule.ranks:
            return policy.scores(offer)
        return np.array([*policy.trade_off(offer)[:4], policy.select(offer)])

    def behaviour(self):
        """Return all that shows of the policy, its generator included, and leave it as it is."""
        twin, rng = copy.deepcopy(self.policy), np.random.default_rng(7)
        offers = [self.offer(rng) for _ in range(8)]
        values = [twin.theta, twin.width(offers[0]), *(self.preferences(twin, o) for o in offers)]
        return twin.count, twin.columns, [value.tolist() for value in values]


class Arms(Features):
    """A per-arm policy. An offer is a context, and a choice is a label."""

    offer_name, row_name, rows_name = "context", "context", "contexts"

    def __init__(self, rule, count=12, dim=5, seed=0, intercept=True):
        self.rule, self.count, self.dim = rule, count, dim
        self.choices = [f"arm {number}" for number in range(count)]
        self.policy = eluder.PerArm(rule.make(dim, seed=seed), self.choices, intercept=intercept)
        self.model = reference.Arms(self.choices, dim, intercept, rule.discount)
        if rule.tunes:
            self.model = reference.GivenPrior(self.policy, self.choices, rule.discount)

    def offer(self, rng):
        return rng.standard_normal(self.dim)

    def row(self, offer, choice):
        return offer

    def key(self, choice):
        return (choice,)

    def keys(self, rows):
        return ([self.choices[row % 3] for row in range(rows)],)

    def expected_scores(self, offer):
        alphas = self.model.for_each_arm(self.rule.alpha)
        return self.model.predict(offer) + alphas * self.model.width(offer)


class Indices:
    """An index policy. Nothing is on offer, and a choice is a number."""

    def __init__(self, name, count=12, seed=0):
        self.policy, self.count = INDEX_RULES[name](count, seed=seed), count
        self.choices, self.rule = list(range(count)), Rule(name, INDEX_RULES[name])

    def offer(self, rng):
        return None

    def shown(self, offer):
        return ()

    def feedback(self, offer, choice, reward):
        return choice, np.clip(reward, 0, 1)

    def batch(self, rng, rows):
        actions = rng.integers(self.count, size=rows)
        return actions, 1.0 * (rng.random(rows) < (1 + actions) / (self.count + 1))

    def trained(self, rounds=30):
        self.policy.update_batch(*self.batch(np.random.default_rng(99), rounds))
        return self

    def behaviour(self):
        twin = copy.deepcopy(self.policy)
        values = [twin.predict().tolist(), twin.probabilities().tolist()]
        return twin.count, None, [*values, [twin.select() for _ in range(8)]]


def refit(*subjects):
    """Have each self-tuning model learn its prior from all of its rows, as any merge does."""
    for subject in subjects:
        if subject.rule.tunes:
            subject.policy.merge(type(subject)(subject.rule, subject.count, subject.dim).policy)


def run(subject, policy, rounds, seed=3):
    """Play some rounds, one in four of them logged, and return what was chosen."""
    rng, made = np.random.default_rng(seed), []
    for number in range(rounds):
        offer = subject.offer(rng)
        if number % 4:
            made.append((policy.select(*subject.shown(offer)), None))
        else:
            made.append(policy.decide(*subject.shown(offer), explore=0.2, samples=20))
        policy.update(*subject.feedback(offer, made[-1][0], rng.random()))
    return made


def _bind(kind, rule, **fixed):
    return lambda **sizes: kind(rule, **fixed, **sizes)


SUBJECTS = {
    **{
        rule.name: _bind(Features, rule)
        for rule in [*RULES, ELLIPSOID, *MIXERS, *GLMS, *FORGETTERS, *SELF_TUNING]
    },
    **{f"PerArm-{rule.name}": _bind(Arms, rule) for rule in RULES + GLMS + FORGETTERS[:2]},
    **{f"PerArm-{rule.name}": _bind(Arms, rule) for rule in SELF_TUNING},
    **{f"PerArm-{rule.name}-textbook": _bind(Arms, rule, intercept=False) for rule in RULES[:3]},
}
EVERYONE = SUBJECTS | {name: _bind(Indices, name) for name in INDEX_RULES}
