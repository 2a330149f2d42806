"""The policies' mathematics by direct float64 solves, sharing no code with the library."""

import numpy as np
from scipy.special import expit


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


class Ridge:
    def __init__(self, dim, ridge=1.0):
        self.dim, self.ridge, self.count = dim, ridge, 0
        self.gram, self.moment = ridge * np.eye(dim), np.zeros(dim)

    def update(self, action, reward, weight=1.0):
        self.gram += weight * np.outer(action, action)
        self.moment += weight * reward * np.asarray(action)
        self.count += 1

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

    def __init__(self, arms, dim, intercept):
        self.arms, self.dim, self.intercept, self.history = list(arms), dim, intercept, []

    def update(self, arm, context, reward, weight=1.0):
        self.history.append((arm, self.extend(context), reward, weight))

    def extend(self, context):
        return np.append(context, 1.0) if self.intercept else np.asarray(context)

    @property
    def centre(self):
        if not (self.intercept and self.history):
            return 0.0
        _, _, rewards, weights = zip(*self.history, strict=True)
        return np.average(rewards, weights=weights)

    def models(self):
        models, centre = {arm: Ridge(self.dim + self.intercept) for arm in self.arms}, self.centre
        for arm, context, reward, weight in self.history:
            models[arm].update(context, reward - centre, weight)
        return list(models.values())

    def predict(self, context):
        return self.centre + np.array([m.predict(self.extend(context)) for m in self.models()])

    def width(self, context):
        return np.array([m.width(self.extend(context)[None])[0] for m in self.models()])


class Glm:
    """The penalised maximum-likelihood estimate, by damped Newton steps from zero."""

    def __init__(self, dim, ridge=1.0, family="logistic"):
        self.dim, self.ridge, self.family = dim, ridge, family
        self.history, self.data = [], None

    def update(self, action, reward, weight=1.0):
        self.history.append((action, reward, weight))

    def mean(self, levels):
        return expit(levels) if self.family == "logistic" else np.exp(levels)

    def fit(self):
        """Return the estimate, and the Hessian there."""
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
