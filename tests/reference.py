"""The policies' mathematics by direct float64 solves, sharing no code with the library."""

import numpy as np
from scipy.special import expit


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def longest_period(discount):
    """Return the most updates that a ridge may go without falling a tenth short."""
    return 1 + int(np.log(1.1) / -np.log(discount))


class Ridge:
    def __init__(self, dim, ridge=1.0, discount=1.0):
        self.dim, self.ridge, self.discount, self.count = dim, ridge, discount, 0
        self.data, self.moment = np.zeros((dim, dim)), np.zeros(dim)
        self.ridges, self.cursor = np.full(dim, float(ridge)), 0

    @property
    def gram(self):
        return self.data + np.diag(self.ridges)

    def update(self, action, reward, weight=1.0):
        if weight == 0:
            return
        if self.discount < 1:
            for part in (self.data, self.moment, self.ridges):
                part *= self.discount
            for _ in range(-(-self.dim // longest_period(self.discount))):
                self.ridges[self.cursor], self.cursor = self.ridge, (self.cursor + 1) % self.dim
        self.data += weight * np.outer(action, action)
        self.moment += weight * reward * np.asarray(action)
        self.count += 1

    def add_features(self, count):
        self.data, self.moment = np.pad(self.data, (0, count)), np.pad(self.moment, (0, count))
        self.ridges, self.dim = np.append(self.ridges, [self.ridge] * count), self.dim + count

    @property
    def theta(self):
        return np.linalg.lstsq(self.gram, self.moment, rcond=1e-12)[0]

    def predict(self, actions):
        return actions @ self.theta

    def width(self, actions):
        solved = np.linalg.lstsq(self.gram, actions.T, rcond=1e-12)[0]
        outside = ~np.isclose(self.gram @ solved, actions.T, atol=1e-7).all(axis=0)
        return np.where(outside, np.inf, np.sqrt(np.abs((actions * solved.T).sum(axis=1))))

    def oful_radius(self, noise_sd=1.0, theta_bound=1.0, delta=0.01):
        gain = np.linalg.slogdet(self.gram)[1] - self.dim * np.log(self.ridge)
        return noise_sd * np.sqrt(gain + 2 * np.log(1 / delta)) + np.sqrt(self.ridge) * theta_bound


class Arms:
    """With an intercept, each arm is a ridge regression of the rewards less their pooled mean."""

    def __init__(self, arms, dim, intercept, discount=1.0):
        self.dim, self.intercept, self.discount, self.age = dim, intercept, discount, 0
        self.histories, self.pooled = {arm: [] for arm in arms}, []

    @property
    def count(self):
        return len(self.pooled)

    def update(self, arm, context, reward, weight=1.0):
        if weight == 0:
            return
        self.pooled.append((self.count + 1, np.array(context), reward, weight))
        self.histories[arm].append(self.pooled[-1])
        if self.discount < 1:
            size = len(self.histories) * (self.dim + self.intercept)
            self.age = (self.age + 1) * (self.age + 1 < min(size, longest_period(self.discount)))

    def add_features(self, count):
        self.dim += count

    def extend(self, context):
        return np.concatenate([context, [0.0] * (self.dim - len(context)), [1.0] * self.intercept])

    def faded(self, history):
        return [(x, y, w * self.discount ** (self.count - time)) for time, x, y, w in history]

    @property
    def centre(self):
        if not (self.intercept and self.pooled):
            return 0.0
        _, rewards, weights = zip(*self.faded(self.pooled), strict=True)
        return np.average(rewards, weights=weights)

    def for_each_arm(self, read):
        """Return `read` of each arm's model. The arms that have no data share one solve."""
        centre = self.centre

        def model(history):
            fitted = Ridge(self.dim + self.intercept, self.discount**self.age)
            for context, reward, weight in self.faded(history):
                fitted.update(self.extend(context), reward - centre, weight)
            return fitted

        untried = read(model([]))
        return np.array([read(model(own)) if own else untried for own in self.histories.values()])

    def predict(self, context):
        row = self.extend(context)
        return self.centre + self.for_each_arm(lambda model: model.predict(row))

    def width(self, context):
        rows = self.extend(context)[None]
        return self.for_each_arm(lambda model: model.width(rows)[0])


class GivenPrior:
    """A ridge regression for each arm, under whatever prior a self-tuning policy has by now."""

    def __init__(self, policy, arms=(None,), discount=1.0):
        self.policy, self.arms, self.discount = policy, arms, discount
        self.history = []

    def update(self, *arguments):
        *arm, row, reward, weight = arguments
        if weight:
            self.history.append((arm[0] if arm else None, row, reward, weight))

    def moments(self, rows):
        centres, baseline, variances, scale = map(np.array, self.policy._learnt_prior())
        assert 1 <= scale <= 1.1  # forgetting may weigh all rows up by this much

        def scaled(rows):
            offsets = np.reshape(rows, (-1, len(centres))) - centres
            # A column that has never varied has no scale yet, and its reference leaves it out.
            return np.column_stack([offsets, np.ones(len(offsets))]) * np.sqrt(variances)

        probes, means, widths = scaled(rows), [], []
        for arm in self.arms:
            precision, moment = np.eye(len(variances)), np.zeros(len(variances))
            for time, (played, row, reward, weight) in enumerate(self.history, 1):
                if played == arm:
                    z = scaled(row)[0]
                    weight = weight * scale * self.discount ** (len(self.history) - time)
                    precision += weight * np.outer(z, z)
                    moment += weight * (reward - baseline) * z
            pulled = np.linalg.solve(precision, probes.T).T
            means.append(baseline + pulled @ moment)
            widths.append(np.sqrt((pulled * probes).sum(axis=1)))
        return np.concatenate(means), np.concatenate(widths)

    def predict(self, rows):
        return self.moments(rows)[0]

    def width(self, rows):
        return self.moments(rows)[1]


class Glm:
    """The penalised maximum-likelihood estimate, by damped Newton steps from zero."""

    def __init__(self, dim, ridge=1.0, family="logistic"):
        self.dim, self.ridge, self.family = dim, ridge, family
        self.history, self.data, self.fitted = [], None, None

    def update(self, action, reward, weight=1.0):
        self.history.append((action, reward, weight))
        self.fitted = None

    def mean(self, levels):
        return expit(levels) if self.family == "logistic" else np.exp(levels)

    def fit(self):
        """Return the estimate, and the Hessian there."""
        self.fitted = self.fitted or self.solve()
        return self.fitted

    def solve(self):
        rows, rewards, weights = self.data or map(np.array, zip(*self.history, strict=True))
        theta = np.zeros(self.dim)
        while True:
            means = self.mean(rows @ theta)
            slopes = weights * (means * (1 - means) if self.family == "logistic" else means)
            hessian = self.ridge * np.eye(self.dim) + rows.T @ (rows * slopes[:, None])
            gradient = self.ridge * theta + rows.T @ (weights * (means - rewards))
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 1e-14:
                return theta, hessian
            theta = theta - step / max(1, min(np.abs(rows @ step).max() / 2, gradient @ step))

    def distance(self, other):
        """Return how many posterior standard deviations another estimate is from this one."""
        theta, hessian = self.fit()
        return np.sqrt((other - theta) @ hessian @ (other - theta))

    def width(self, actions):
        return np.sqrt((actions * np.linalg.solve(self.fit()[1], actions.T).T).sum(axis=1))
