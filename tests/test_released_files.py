"""What a release saved opens whole, and goes on as it did in that release."""

import copy
import json
import pickle
from pathlib import Path

import eluder
import numpy as np
import pytest
from eluder import environments
from released_pickles.make import play
from saved import make_fixtures
from subjects import EVERYONE

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*/*.eluder"))
FOLDERS = sorted({path.parent for path in FILES})


def unpickled(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("way", ["file", "pickle", "saved again"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_policy_goes_on_as_it_did(path, way, tmp_path):
    policy = unpickled(path.parent, "policies")[path.stem] if way == "pickle" else eluder.load(path)
    if way == "saved again":
        policy.save(tmp_path / "again")
        policy = eluder.load(tmp_path / "again")
    expected = json.loads(path.with_suffix(".json").read_text())
    shown = make_fixtures.describe(path.stem, policy)
    for key in ("predictions", "chances", "draws"):
        np.testing.assert_allclose(shown.pop(key), expected.pop(key), rtol=0, atol=1e-9)
    assert shown == expected


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_class_has_a_file(folder):
    saved = {type(eluder.load(path)) for path in folder.glob("*.eluder")}
    classes = {type(make().policy) for make in EVERYONE.values()} | {eluder.Tabular}
    newer = {eluder.RandUCB} if folder.name == "1" else set()
    assert saved == classes - newer


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_policies_that_were_saved_with_no_seed_draw_afresh(folder):
    first, second = (unpickled(folder, "others")["unseeded"] for _ in range(2))
    for pair in zip(first, second, strict=True):
        if folder.name == "1" and not isinstance(pair[0], eluder.LinTS):
            pair[0].reseed()  # Version 1 does not say whether these had a seed.
            pair = pair[0], copy.copy(pair[0])
        shown = make_fixtures.shown_in(type(pair[0]).__name__, pair[0], 0)
        draws = [[policy.decide(*shown, explore=1).choice for _ in range(40)] for policy in pair]
        assert draws[0] != draws[1]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_saved_shards_merge_once(folder):
    base, first, second = unpickled(folder, "others")["shards"]
    first.merge(second, base=base)
    with pytest.raises(ValueError, match="merged already"):
        first.merge(unpickled(folder, "others")["shards"][2], base=base)
    # Two workers that load one file go on from the same rows.
    worker = unpickled(folder, "others")["shards"][0]
    for policy in (worker, base):
        policy.update(np.ones(4), 1)
    with pytest.raises(ValueError, match=r"^base must be given"):
        worker.merge(base)
    assert first.count == 33


def test_a_pickled_action_set_opens():
    catalogue = unpickled(SAVED / "1", "others")["catalogue"]
    assert (catalogue.columns, catalogue.features.tolist()) == (("a", "b"), [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (environments.GeneralizedLinear([[1.0]], [1.0], "poisson"), [2, 4, 5, 3, 6, 2]),
        # Large means take another algorithm.
        (environments.GeneralizedLinear([[1.0]], [5.0], "poisson"), [134, 163, 161, 140, 157, 150]),
        (environments.Linear([[1.0]], [0.0], 1.0), [-0.2928032986, -0.7131206168, -0.1053211604]),
    ],
)
def test_a_seed_gives_an_environment_the_draws_of_the_first_release(environment, expected):
    episode = environment.start(0)
    for reward in expected:
        episode.observe()
        assert episode.play(0)[0] == pytest.approx(reward, abs=1e-9)


def test_a_seed_gives_the_random_order_of_the_first_release():
    order = eluder.LinGreedy(1, epsilon=1, seed=0).top_k(np.ones((50, 1)), 6)
    assert order.tolist() == [17, 16, 0, 23, 1, 42]


PICKLES = Path(__file__).parent / "released_pickles"


@pytest.mark.parametrize("path", sorted(PICKLES.glob("*.pickle")), ids=lambda path: path.stem)
def test_pickled_adapters_and_environments_go_on_as_they_did(path):
    played = {name: play(name, thing) for name, thing in pickle.loads(path.read_bytes()).items()}
    assert played == json.loads(path.with_suffix(".json").read_text())
