"""Contract 4: a saved and restored policy continues identically. No file can crash the reader."""

import copy

import eluder
import forgery
import pandas as pd
import pytest
from subjects import run


@pytest.mark.parametrize("rounds", [0, 3, 150])
def test_a_restored_policy_continues_identically(make_any, duplicate, rounds, rng):
    subject = make_any()
    run(subject, subject.policy, rounds)
    for _ in range(3):  # still awaiting their feedback
        subject.policy.select(*subject.shown(subject.offer(rng)))
    original, twin = subject.policy, duplicate(subject.policy)
    assert (type(twin), repr(twin)) == (type(original), repr(original))
    assert run(subject, twin, 80, seed=4) == run(subject, original, 80, seed=4)
    expected, subject.policy = subject.behaviour(), twin
    assert subject.behaviour() == expected


def test_names_and_added_features_are_restored(subject, duplicate, rng):
    *keys, rows, rewards = subject.batch(rng, 9)
    subject.policy.update_batch(*keys, pd.DataFrame(rows, columns=[*"abcdé"]), rewards)
    subject.policy.add_features(["f"])
    subject.policy.add_features(2)
    subject.dim += 3
    expected, subject.policy = subject.behaviour(), duplicate(subject.policy)
    assert subject.policy.columns == (*"abcdéf", None, None)
    assert subject.behaviour() == expected


def test_a_damaged_file_is_refused(make_any, tmp_path, rng):
    path = tmp_path / "policy"
    make_any(count=4).trained(9).policy.save(path)
    whole = path.read_bytes()
    for _ in range(40):
        damaged, at = bytearray(whole), rng.integers(len(whole))
        damaged[at] ^= rng.integers(1, 256)
        for data in (damaged, whole[:at], whole[:at] + b"\r" + whole[at:]):
            path.write_bytes(data)
            with pytest.raises(ValueError, match=r"^cannot load '.*policy': it (is|has format) "):
                eluder.load(path)


def test_a_forged_file_is_refused_or_harmless(make_any, tmp_path, rng):
    subject, path = make_any(count=4), tmp_path / "policy"
    run(subject, subject.policy, rng.choice([2, 45]))
    subject.policy.save(path)
    outcomes = [
        forgery.try_one(subject, path.read_bytes(), tmp_path / "forged", rng) for _ in range(150)
    ]
    assert 0 < sum(outcomes) < len(outcomes)


def test_reseeding_parts_copies_and_repeats_for_a_seed(make_any):
    subject = make_any().trained()

    def after(*seed):
        twin = copy.copy(subject.policy)
        twin.reseed(*seed)
        return run(subject, twin, 300)

    assert after(1) == after(1) != after(2)
    assert after() != after()
