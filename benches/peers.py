"""Other bandit libraries behind one interface, each set up as close to textbook LinUCB or LinTS
(ridge 1, an intercept, float64, one thread) as it allows, and called in its own fastest way.
"""  # noqa: D205

import bayesianbandits
import contextualbandits.online
import eluder
import mabwiser.mab
import numpy as np
import river.bandit
import vowpalwabbit

NOISE_SD = 0.5


class Peer:
    """By default a round is a batch of one row."""

    def encode(self, contexts):
        """Return contexts in the library's own form. This is not timed."""
        return np.column_stack([contexts, np.ones(len(contexts))])

    def select(self, context):
        return self.select_batch(context[None])[0]

    def update(self, arm, context, reward):
        self.update_batch(np.array([arm]), context[None], np.array([reward]))


class OneAtATime(Peer):
    def select_batch(self, contexts):
        return [self.select(context) for context in contexts]

    def update_batch(self, arms, contexts, rewards):
        for observation in zip(arms.tolist(), contexts, rewards.tolist(), strict=True):
            self.update(*observation)


class Eluder(Peer):
    def __init__(self, rule, arms, dim):
        template = eluder.LinUCB(dim) if rule == "UCB" else eluder.LinTS(dim, noise_sd=NOISE_SD)
        bandit = eluder.PerArm(
            eluder.GLMTS(dim) if rule == "GLM" else template, range(arms), seed=0
        )
        self.select, self.select_batch = bandit.select, bandit.select_batch
        self.update, self.update_batch = bandit.update, bandit.update_batch

    def encode(self, contexts):
        return contexts


class MABWiser(Peer):
    def __init__(self, rule, arms, dim):
        rules = mabwiser.mab.LearningPolicy
        self.mab = mabwiser.mab.MAB(
            list(range(arms)), rules.LinUCB() if rule == "UCB" else rules.LinTS(NOISE_SD)
        )
        self.mab.fit(np.zeros(0, int), np.zeros(0), np.zeros((0, dim + 1)))

    def select_batch(self, contexts):
        return np.atleast_1d(self.mab.predict(contexts))

    def update_batch(self, arms, contexts, rewards):
        self.mab.partial_fit(arms, rewards, contexts)


class ContextualBandits(Peer):
    def __init__(self, rule, arms, dim):
        settings = {"use_float": False, "method": "sm", "random_state": 1}
        if rule == "UCB":
            policy = contextualbandits.online.LinUCB(arms, **settings)
        else:
            policy = contextualbandits.online.LinTS(
                arms, v_sq=NOISE_SD**2, sample_from="ci", **settings
            )
        self.policy, self.select_batch = policy, policy.predict

    def encode(self, contexts):
        return contexts

    def update_batch(self, arms, contexts, rewards):
        self.policy.partial_fit(contexts, arms, rewards)


class BayesianBandits(Peer):
    def __init__(self, rule, arms, dim):
        library, precision = bayesianbandits, 1.0 if rule == "UCB" else NOISE_SD**-2
        learners = [library.NormalRegressor(precision, precision) for _ in range(arms)]
        if rule == "GLM":
            learners = [library.BayesianGLM(1.0, link="logit") for _ in range(arms)]
        # The quantile 0.84 is one standard deviation above the mean.
        policy = library.UpperConfidenceBound(0.84) if rule == "UCB" else library.ThompsonSampling()
        named = [library.Arm(arm, learner=learner) for arm, learner in enumerate(learners)]
        self.agent = library.ContextualAgent(named, policy, random_seed=0)
        self.select_batch = self.agent.pull

    def update(self, arm, context, reward):
        self.agent.select_for_update(arm).update(context[None], np.array([reward]))

    def update_batch(self, arms, contexts, rewards):
        for arm in np.unique(arms):
            self.agent.select_for_update(arm).update(contexts[arms == arm], rewards[arms == arm])


class River(OneAtATime):
    def __init__(self, rule, arms, dim):
        self.policy, self.arms = river.bandit.LinUCBDisjoint(seed=0), list(range(arms))
        self.update = self.policy.update

    def encode(self, contexts):
        return [dict(enumerate(row)) for row in super().encode(contexts).tolist()]

    def select(self, context):
        return self.policy.pull(self.arms, context)


class VowpalWabbit(OneAtATime):
    """It has neither rule: this is its default, epsilon-greedy with online gradient steps."""

    def __init__(self, rule, arms, dim):
        self.workspace = vowpalwabbit.Workspace(f"--cb_explore {arms} --quiet")
        self.rng, self.chances = np.random.default_rng(0), {}

    def encode(self, contexts):
        return ["| " + " ".join(f"f{at}:{x:.7g}" for at, x in enumerate(row)) for row in contexts]

    def select(self, context):
        chances = self.workspace.predict(context)
        arm = min(int(np.searchsorted(np.cumsum(chances), self.rng.random())), len(chances) - 1)
        self.chances[context] = chances[arm]
        return arm

    def update(self, arm, context, reward):
        self.workspace.learn(f"{arm + 1}:{-reward}:{self.chances.pop(context)} {context}")


PEERS = {
    "eluder": Eluder,
    "MABWiser": MABWiser,
    "contextualbandits": ContextualBandits,
    "bayesianbandits": BayesianBandits,
    "river": River,
    "Vowpal Wabbit": VowpalWabbit,
}
