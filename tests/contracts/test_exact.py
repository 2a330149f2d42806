"""Contract 1: the choice is the float64 argmax, and exact ties go to the lowest index."""

import copy

import numpy as np
import pytest
from subjects import Features, refit

SHAPES = [(1, 1), (3, 2), (10, 5), (65, 9), (203, 31), (1003, 17)]


def ranked(scores):
    return np.argsort(-scores, kind="stable")


@pytest.mark.parametrize(("count", "dim"), SHAPES[:5])
def test_decisions_equal_a_direct_solve(make, count, dim, rng):
    subject = make(count=count, dim=dim)
    for _ in range(40 if isinstance(subject, Features) and count < 100 else 12):
        offer = subject.offer(rng)
        policy, model = subject.policy, subject.model
        if subject.rule.family and policy.count:
            break  # test_glm.py holds these to an exact fit, within a stated error
        prior_mean = {None: 0, "logistic": 0.5, "poisson": 1}[subject.rule.family]
        np.testing.assert_allclose(
            policy.predict(offer), prior_mean + model.predict(offer), atol=1e-8
        )
        if policy.count > 1 or not subject.rule.tunes:  # which has no scales until rows differ
            np.testing.assert_allclose(policy.width(offer), model.width(offer), rtol=1e-8)
        choice = policy.select(offer)
        if subject.rule.alpha and not subject.rule.family:
            expected = subject.expected_scores(offer)
            np.testing.assert_allclose(policy.scores(offer), expected, rtol=1e-8, atol=1e-8)
            assert expected[subject.choices.index(choice)] >= expected.max() - 1e-9
        subject.learn(offer, choice, 3 + rng.normal(), weight=rng.uniform(0.1, 3))


@pytest.mark.parametrize(("count", "dim"), SHAPES)
@pytest.mark.parametrize("scales", [(0, 0), (-3, 9), (-30, -25), (30, 45)])
def test_no_shortcut_changes_the_argmax_of_the_scores(make_ranker, count, dim, scales, rng):
    subject, scale = make_ranker(count=count, dim=dim), np.logspace(*scales, dim)
    for _ in range(60):
        offer = subject.offer(rng) * scale
        scores = copy.copy(subject.policy).scores(offer)
        choice = subject.policy.select(offer)
        best = scores.max()
        # A per-arm score has the pooled mean added last, which can round two scores into a tie.
        assert scores[subject.choices.index(choice)] == best
        row = subject.row(offer, choice)
        subject.policy.update(
            *subject.key(choice), row, subject.rule.legal((row / scale).sum() + rng.normal())
        )


@pytest.mark.parametrize(("count", "dim"), SHAPES[2:])
def test_top_k_and_available_follow_the_scores(make_ranker, count, dim, rng):
    subject = make_ranker(count=count, dim=dim).trained(3 * dim)
    for k, share in [(1, 0.5), (2, 0.01), (7, 0.5), (count, 1.0)]:
        offer, mask = subject.offer(rng), rng.random(count) < share
        mask[rng.permutation(count)[:k]] = True
        listed = [subject.choices[at] for at in rng.permutation(np.flatnonzero(mask))]
        scores = copy.copy(subject.policy).scores(offer)
        expected = [subject.choices[at] for at in ranked(scores) if mask[at]][:k]
        for available in (mask, mask.tolist(), listed, np.array(listed)):
            best = list(copy.copy(subject.policy).top_k(offer, k, available=available))
            assert copy.copy(subject.policy).select(offer, available=available) in listed
            if subject.rule.name == "LinGreedy":  # its random order is drawn among the available
                assert len(set(best) & set(listed)) == k
            elif subject.rule.tunes:  # its exact ties go at random
                assert len(set(best) & set(listed)) == k
                places = [[subject.choices.index(item) for item in top] for top in (best, expected)]
                assert list(scores[places[0]]) == list(scores[places[1]])
            else:
                assert best == expected


@pytest.mark.parametrize("count", [5, 300])
def test_exact_ties_go_to_the_lowest_index(make_ranker, count, rng):
    subject = make_ranker(count=count, dim=11)
    if isinstance(subject.choices[0], int):
        subject.trained()
        offer = np.tile(subject.offer(rng)[0], (count, 1))
    else:
        offer = subject.offer(rng)
    scores = copy.copy(subject.policy).scores(offer)
    if subject.rule.tunes:
        assert len(set(scores)) == 1
        pytest.skip("its ties go at random, as test_rand_ucb.py checks")
    if subject.rule.alpha or (subject.offer_name == "actions" and "TS" in subject.rule.name):
        assert len(set(scores)) == 1
        assert list(subject.policy.top_k(offer, 3)) == subject.choices[:3]
        assert subject.policy.select(offer, available=subject.choices[:1:-1]) == subject.choices[2]
    else:
        assert subject.policy.select(offer) == subject.choices[scores.argmax()]


@pytest.mark.parametrize(("count", "dim"), SHAPES[1:5])
def test_batched_decisions_equal_single_ones(make_ranker, count, dim, rng):
    subject = make_ranker(count=count, dim=dim).trained(3 * dim)
    policy, offers = subject.policy, np.array([subject.offer(rng) for _ in range(77)])
    masks = rng.random((77, count)) < 0.5
    masks[:, [0, -1]] = True
    for available in (None, masks[0], masks):
        chosen, pairs = (
            policy.select_batch(offers, available=available),
            policy.top_k_batch(offers, 2, available=available),
        )
        each = np.broadcast_to(True if available is None else available, masks.shape)
        for offer, mask, choice, pair in zip(offers, each, chosen, pairs, strict=True):
            assert mask[[subject.choices.index(item) for item in (choice, *pair)]].all()
            assert pair[0] != pair[1]
            if subject.rule.alpha:
                assert choice == policy.select(offer, available=mask)
                assert list(pair) == list(policy.top_k(offer, 2, available=mask))
    assert len(policy.select_batch(offers[:0])) == 0


def test_batched_decisions_are_distributed_as_single_ones(make, rng):
    subject = make(count=4, dim=3).trained(8)
    offer, draws = subject.offer(rng), 4000
    batched = list(subject.policy.select_batch(np.array([offer] * draws)))
    single = [subject.policy.select(offer) for _ in range(draws)]
    for choice in subject.choices:
        assert abs(batched.count(choice) - single.count(choice)) < 4 * np.sqrt(draws / 2)


@pytest.mark.parametrize("rows", [0, 5, 3000])
@pytest.mark.parametrize("dim", [3, 19])
def test_a_batch_update_equals_its_rows_in_order(make, rows, dim, rng):
    batched, streamed = make(dim=dim), make(dim=dim)
    features, weights = rng.standard_normal((rows, dim)), rng.integers(0, 4, rows) / 2
    rewards, keys = 5 + features[:, 0] + 0.1 * rng.standard_normal(rows), batched.keys(rows)
    rewards = batched.rule.legal(rewards - 5) if batched.rule.family else rewards
    batched.policy.update_batch(*keys, features, rewards, weights=weights)
    for *arguments, weight in zip(*keys, features, rewards, weights, strict=True):
        streamed.policy.update(*arguments, weight=weight)
    if batched.rule.tunes and not batched.rule.merges:
        pytest.skip("it learns its prior once a batch; test_self_tuning.py checks the posterior")
    refit(batched, streamed)
    (count, _, values), (_, _, expected) = batched.behaviour(), streamed.behaviour()
    assert count == streamed.policy.count == np.count_nonzero(weights)
    for value, other in zip(values, expected, strict=True):
        np.testing.assert_allclose(value, other, rtol=1e-9, atol=1e-10)


def test_only_available_actions_are_played(make, rng):
    subject = make(count=70).trained()
    offers, masks = np.array([subject.offer(rng) for _ in range(50)]), rng.random((50, 70)) < 0.2
    batched = subject.policy.select_batch(offers, available=masks)
    for offer, mask, choice in zip(offers, masks, batched, strict=True):
        assert mask[subject.choices.index(choice)]
        assert mask[subject.choices.index(subject.policy.select(offer, available=mask))]


def test_each_decision_of_a_batch_may_list_its_own_choices(subject, rng):
    offers, masks = np.array([subject.offer(rng) for _ in range(40)]), rng.random((40, 12)) < 0.3
    masks[:, 4] = True
    lists = [[subject.choices[at] for at in np.flatnonzero(mask)[::-1]] for mask in masks]
    expected = list(copy.copy(subject.policy).select_batch(offers, available=masks))
    for form in (list, tuple, set, np.array):
        chosen = copy.copy(subject.policy).select_batch(offers, available=[*map(form, lists)])
        assert list(chosen) == expected
    with pytest.raises(ValueError, match=r"length of available\[1\] must be at least 1, got 0"):
        subject.policy.select_batch(offers[:2], available=[lists[0], []])
    with pytest.raises(ValueError, match=r"available\[1\]\[0\] must be .*, got 99"):
        subject.policy.select_batch(offers[:2], available=[lists[0], [99]])
    with pytest.raises(ValueError, match="length of available must be 2, got 40"):
        subject.policy.select_batch(offers[:2], available=lists)


def test_feedback_may_come_in_any_order(make, rng):
    early, late = make(), make()
    if not early.rule.merges:
        pytest.skip("forgetting depends on the order, and a GLM does within its stated error")
    feedback = list(zip(*early.batch(rng, 90), strict=True))
    for at, shuffled in enumerate(rng.permutation(90)):
        early.policy.update(*feedback[at])
        late.policy.update(*feedback[shuffled])
    refit(early, late)
    for value, other in zip(early.behaviour()[2], late.behaviour()[2], strict=True):
        np.testing.assert_allclose(value, other, rtol=1e-8, atol=1e-10)
