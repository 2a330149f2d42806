"""The same per-arm job in other libraries, with regret beside time. Needs `make bench-peers`.

An arm pays 1 with chance (1 + theta·x) / 2, for its own theta and a context x on the unit sphere.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import REGRETS, TIMES
from problems import features

pytestmark = pytest.mark.filterwarnings("ignore")
peers = pytest.importorskip("peers", exc_type=ImportError)

SWEEP = [(3, 10), (10, 10), (30, 10), (100, 10), (300, 10), (1000, 10)]
IMPLEMENTATIONS = [("UCB", name) for name in peers.PEERS] + [
    ("TS", name) for name in list(peers.PEERS)[:4]
]


def problem(arms, dim, rows):
    contexts = features("sphere", (rows, dim))
    means = (1 + contexts @ features("sphere", (arms, dim), seed=2).T) / 2
    return contexts, means, 1.0 * (np.random.default_rng(3).random((rows, 1)) < means)


def round_job(rule, arms, dim):
    return f"peers: {rule} round, {arms:,} x {dim}"


def play_rounds(peer, rounds):
    chosen, select, update = [], peer.select, peer.update
    for context, paid in rounds:
        arm = select(context)
        update(arm, context, paid[arm])
        chosen.append(arm)
    return chosen


def measure_peer(measure, job, name, play, start, means):
    repeats = 5 if name == "eluder" or means.shape[1] <= 10 else 1
    chosen = measure(job, name, play, setup=lambda: [start()], units=len(means), repeats=repeats)
    REGRETS[job, name] = (means.max(axis=1) - means[np.arange(len(means)), chosen]).sum()


@pytest.mark.parametrize(("rule", "name"), IMPLEMENTATIONS)
@pytest.mark.parametrize(("arms", "dim"), [*SWEEP, (100, 32)])
def test_rounds(measure, arms, dim, rule, name):
    contexts, means, rewards = problem(arms, dim, 2000 if arms <= 100 else 200)
    rounds = list(
        zip(peers.PEERS[name](rule, arms, dim).encode(contexts), rewards.tolist(), strict=True)
    )

    play = partial(play_rounds, rounds=rounds)
    measure_peer(
        measure,
        round_job(rule, arms, dim),
        name,
        play,
        lambda: peers.PEERS[name](rule, arms, dim),
        means,
    )


@pytest.mark.parametrize(("rule", "name"), IMPLEMENTATIONS)
@pytest.mark.parametrize(("arms", "dim"), [(10, 10), (100, 32)])
def test_batches(measure, arms, dim, rule, name):
    """Twenty batches of 500 decisions, each followed by its feedback."""
    contexts, means, rewards = problem(arms, dim, 10_000)
    encoded = peers.PEERS[name](rule, arms, dim).encode(contexts)

    def play(peer):
        chosen = []
        for start in range(0, 10_000, 500):
            batch = encoded[start : start + 500]
            chosen.append(np.asarray(peer.select_batch(batch)))
            peer.update_batch(chosen[-1], batch, rewards[start + np.arange(500), chosen[-1]])
        return np.concatenate(chosen)

    job = f"peers: {rule} batches, {arms:,} x {dim}"
    measure_peer(measure, job, name, play, lambda: peers.PEERS[name](rule, arms, dim), means)


@pytest.fixture(scope="module", autouse=True)
def figure():
    """Redraw the manual's figure after a whole sweep."""
    yield
    times = [TIMES.get(round_job("UCB", *shape), {}) for shape in SWEEP]
    if all(len(row) == len(peers.PEERS) for row in times):
        from matplotlib.figure import Figure

        axes = Figure(figsize=(7, 4.2), layout="constrained").add_subplot()
        for name in peers.PEERS:
            axes.loglog(
                [arms for arms, _ in SWEEP], [row[name] * 1e6 for row in times], "o-", label=name
            )
        axes.set(
            xlabel="arms", ylabel="µs per round", title="Select and update, 10 features, one core"
        )
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        axes.figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "peers.png", dpi=110)


@pytest.mark.parametrize("name", ["eluder", "bayesianbandits"])
def test_logistic_thompson_sampling(measure, name):
    contexts, means, rewards = problem(10, 10, 2000)
    encoded = peers.PEERS[name]("GLM", 10, 10).encode(contexts)
    play = partial(play_rounds, rounds=list(zip(encoded, rewards.tolist(), strict=True)))
    measure_peer(
        measure,
        round_job("GLM", 10, 10),
        name,
        play,
        lambda: peers.PEERS[name]("GLM", 10, 10),
        means,
    )
