"""Any mix of calls leaves a policy agreeing with a plain NumPy model."""

import copy
import pickle

import eluder
import numpy as np
import pytest
import reference
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

seeds = st.integers(0, 2**32)
discounts = st.sampled_from([1.0, 1.0, 0.999, 0.97, 0.6])


class Machine(RuleBasedStateMachine):
    def keys(self, rng, rows):
        return ()

    def observations(self, seed, rows):
        rng = np.random.default_rng(seed)
        features, weights = rng.standard_normal((rows, self.model.dim)), rng.integers(4, size=rows)
        return *self.keys(rng, rows), features, rng.normal(10, 3, rows), weights / 2

    def teach(self, policy, seed, rows):
        *columns, weights = observations = self.observations(seed, rows)
        policy.update_batch(*columns, weights=weights)
        for observation in zip(*observations, strict=True):
            self.model.update(*observation)

    @rule(seed=seeds)
    def update(self, seed):
        *observation, weight = (column[0] for column in self.observations(seed, 1))
        self.policy.update(*observation, weight=weight)
        self.model.update(*observation, weight)

    @rule(seed=seeds, rows=st.sampled_from([0, 3, 70, 260]))
    def update_batch(self, seed, rows):
        self.teach(self.policy, seed, rows)

    @rule(seed=seeds, rows=st.sampled_from([3, 100]))
    def fail(self, seed, rows):
        *keys, features, rewards, _ = self.observations(seed, rows)
        features[-1, -1] = np.nan
        with pytest.raises(ValueError, match="finite"):
            self.policy.update_batch(*keys, features, rewards)

    @rule(count=st.integers(0, 5))
    def add_features(self, count):
        self.policy.add_features(count)
        self.model.add_features(count)
        self.catalogue = None

    @precondition(lambda self: self.model.discount == 1)
    @rule(seed=seeds, own=st.integers(0, 9), other=st.integers(0, 90))
    def fork_and_merge(self, seed, own, other):
        base, shard = copy.copy(self.policy), copy.copy(self.policy)
        self.teach(self.policy, seed, own)
        self.teach(shard, seed + 1, other)
        self.policy.merge(shard, base=base)

    @rule()
    def restart(self):
        self.policy = pickle.loads(pickle.dumps(self.policy))

    def check(self, offer, given, choices):
        means, widths = self.model.predict(offer), self.model.width(offer)
        assert self.policy.count == self.model.count
        np.testing.assert_allclose(self.policy.predict(given), means, atol=1e-8)
        np.testing.assert_allclose(self.policy.width(given), widths, rtol=1e-8)
        scores = means + 3 * widths
        for choice in (self.policy.select(given), self.policy.decide(given).choice):
            assert scores[choices.index(choice)] >= scores.max() - 1e-8


class Shared(Machine):
    @initialize(dim=st.integers(1, 10), discount=discounts, count=st.sampled_from([7, 200, 3000]))
    def start(self, dim, discount, count):
        self.policy = eluder.LinUCB(dim, alpha=3, discount=discount)
        self.model, self.count, self.catalogue = reference.Ridge(dim, 1, discount), count, None

    @invariant()
    def agrees(self):
        if self.catalogue is None:
            rows = np.random.default_rng(0).standard_normal((self.count, self.model.dim))
            self.catalogue = eluder.ActionSet(rows)
        for given in (self.catalogue, self.catalogue.features):
            self.check(self.catalogue.features, given, range(self.count))


class Arms(Machine):
    @initialize(
        dim=st.integers(1, 8),
        discount=discounts,
        count=st.sampled_from([1, 3, 21]),
        intercept=st.booleans(),
    )
    def start(self, dim, discount, count, intercept):
        template, self.made = eluder.LinUCB(dim, alpha=3, discount=discount), count
        self.policy = eluder.PerArm(template, range(count), intercept=intercept)
        self.model = reference.Arms(range(count), dim, intercept, discount)

    def keys(self, rng, rows):
        return (rng.choice([*self.model.histories][-4:], rows),)

    @rule(seed=seeds, copies=st.booleans())
    def add_arm(self, seed, copies):
        like = self.observations(seed, 1)[0][0] if copies else None
        self.policy.add_arm(self.made, like=like)
        self.model.histories[self.made] = list(self.model.histories.get(like, []))
        self.made += 1

    @precondition(lambda self: len(self.model.histories) > 1)
    @rule(seed=seeds)
    def remove_arm(self, seed):
        arm = self.observations(seed, 1)[0][0]
        self.policy.remove_arm(arm)
        del self.model.histories[arm]

    @invariant()
    def agrees(self):
        context = np.random.default_rng(self.model.count).standard_normal(self.model.dim)
        assert self.policy.arms == [*self.model.histories]
        self.check(context, context, self.policy.arms)


TestShared, TestArms = Shared.TestCase, Arms.TestCase
TestShared.settings = TestArms.settings = settings(max_examples=40, stateful_step_count=20)
