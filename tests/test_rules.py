"""What is particular to OFUL, EllipsoidUCB and LinGreedy."""

import eluder
import numpy as np
import pytest
import reference


def test_oful_on_a_worked_example():
    policy = eluder.OFUL(2, noise_sd=0.5, delta=0.05)
    policy.update_batch([[1, 0], [0, 1], [0.6, 0.8]], [1, 0, 0.5])
    np.testing.assert_allclose(policy.theta, [0.54, 0.0533333333], atol=1e-10)
    (score,), (width,) = policy.scores([[1, 0]]), policy.width([[1, 0]])
    assert score == pytest.approx(2.1286112066433605, rel=1e-14)
    assert (score - 0.54) / width == pytest.approx(2.3949215046317156, rel=1e-14)


@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_oful_covers_theta_in_all_rounds_at_its_stated_rate(delta, rng):
    """The bound on theta is tight and small, so that the radius has little slack."""
    runs, misses, halved_misses = 400, 0, 0
    for _ in range(runs):
        theta, actions = 0.01 * reference.unit(rng.standard_normal(2)), rng.standard_normal((6, 2))
        policy, gram = eluder.OFUL(2, theta_bound=0.01, delta=delta), np.eye(2)
        worst = 0.0
        for noise in rng.standard_normal(150):
            x = actions[policy.select(actions)]
            policy.update(x, x @ theta + noise)
            gram += np.outer(x, x)
            radius = (policy.scores([x]) - policy.predict([x])) / policy.width([x])
            error = policy.theta - theta
            worst = max(worst, np.sqrt(error @ gram @ error) / radius[0])
        misses += worst > 1
        halved_misses += worst > 0.5
    print(f"delta {delta}: missed in {misses / runs:.1%} of runs")
    assert misses <= delta * runs < halved_misses


def test_ellipsoid_ucb_first_spans_the_actions_lowest_row_first():
    actions = np.array([[0, 0, 0], [1, 1, 0], [2, 2, 0], [0, 1, 0], [1, 0, 0], [1, 1, 1.0]])
    policy, played = eluder.EllipsoidUCB(3), []
    for _ in range(3):
        played.append(policy.select(actions))
        policy.update(actions[played[-1]], actions[played[-1]] @ [1, 2, 3])
    assert played == [1, 3, 5]
    np.testing.assert_allclose(policy.theta, [1, 2, 3])


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(("dim", "rank"), [(6, 3), (21, 20), (40, 11)])
def test_ellipsoid_ucb_is_least_squares_within_a_subspace(dim, rank, batch, rng):
    basis = rng.standard_normal((rank, dim))
    rows, rewards = rng.standard_normal((900, rank)) @ basis, rng.standard_normal(900)
    policy = eluder.EllipsoidUCB(dim)
    if batch:
        policy.update_batch(rows, rewards)
    else:
        for row, reward in zip(rows, rewards, strict=True):
            policy.update(row, reward)
    inverse = np.linalg.pinv(rows, rcond=1e-10)
    np.testing.assert_allclose(policy.theta, inverse @ rewards, atol=1e-10)
    np.testing.assert_allclose(policy.width(basis), np.linalg.norm(basis @ inverse, axis=1))
    outside = np.vstack([basis, rng.standard_normal(dim)])
    assert policy.width(outside)[-1] == np.inf
    assert policy.select(outside) == rank


def test_ellipsoid_ucb_does_not_depend_on_the_scales_of_columns(rng):
    scale, plain, scaled = np.logspace(-8, 9, 7), eluder.EllipsoidUCB(7), eluder.EllipsoidUCB(7)
    for _ in range(100):
        actions, reward = rng.standard_normal((20, 7)), rng.normal()
        row = plain.select(actions)
        assert scaled.select(actions * scale) == row
        plain.update(actions[row], reward)
        scaled.update(actions[row] * scale, reward)


@pytest.mark.parametrize("available", [None, [1, 2, 4], np.arange(5) % 2 == 0])
def test_lin_greedy_explores_uniformly_with_chance_epsilon(available):
    policy, draws = eluder.LinGreedy(5, epsilon=0.3, seed=0), 50_000
    policy.update(np.eye(5)[2], 1.0)
    allowed = np.arange(5)[slice(None) if available is None else available]
    expected = 0.3 * np.isin(np.arange(5), allowed) / len(allowed) + 0.7 * np.eye(5)[2]
    chosen = policy.select_batch(np.broadcast_to(np.eye(5), (draws, 5, 5)), available=available)
    np.testing.assert_allclose(np.bincount(chosen, minlength=5) / draws, expected, atol=0.01)


@pytest.mark.parametrize("rule", [eluder.LinUCB, eluder.OFUL, eluder.LinGreedy])
def test_only_thompson_sampling_has_draws(rule):
    with pytest.raises(TypeError, match=f"{rule.__name__} draws no theta"):
        rule(2).sample(1)
