"""Saved files: bad ones are named, and a crash never spoils one."""

import os
import pickle
import stat

import eluder
import forgery
import numpy as np
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, links and permissions")


@pytest.fixture
def path(tmp_path):
    eluder.LinUCB(3).save(tmp_path / "policy")
    return tmp_path / "policy"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:9], "it is truncated, to 9 bytes"),
        (lambda data: data[:-1], r"it is truncated, to \d+ bytes of \d+"),
        (lambda data: data[:-1] + b"?", "it is corrupt: its checksum does not match"),
        (lambda data: forgery.seal(data[24:], 3), "it has format version 3, .* upgrade eluder"),
        (lambda data: pickle.dumps(eluder.LinUCB(3)), "it is not a policy that eluder saved"),
        (lambda data: forgery.seal(b"\x81\xa1x" + b"\x91" * 10**6), "it is corrupt"),
        (lambda data: forgery.seal(b"\x81\xa7columns\xdd\xff\xff\xff\xff"), "it is corrupt"),
        (lambda data: forgery.seal(b"\x81\xa9generator\xc6\xff\xff\xff\xff"), "it is corrupt"),
    ],
)
def test_the_error_names_the_cause(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"^cannot load .*: {message}"):
        eluder.load(path)


def test_labels_keep_their_types_or_are_refused(path):
    arms = [1, "1", -(2**63), 2**64 - 1, "ünï\n"]
    eluder.PerArm(eluder.LinUCB(1), [*arms, np.int8(5), np.str_("x")]).save(path)
    assert [(arm, type(arm)) for arm in eluder.load(path).arms] == [
        (a, type(a)) for a in [*arms, 5, "x"]
    ]
    before = path.read_bytes()
    for label in (True, 1.5, ("a", 1), None, 2**64, np.datetime64(1, "ns")):
        policy = eluder.PerArm(eluder.LinUCB(1), ["a", label])
        with pytest.raises(TypeError, match="each arm must be a string or a 64-bit integer"):
            policy.save(path)
        assert pickle.loads(pickle.dumps(policy)).arms == ["a", label]
    assert path.read_bytes() == before


class Noted(eluder.LinTS):
    def __init__(self, note):
        super().__init__(2, prior_mean=[1, 2], seed=0)
        self.note = note


def test_pickle_keeps_a_subclass_and_a_file_keeps_its_base(path):
    twin = pickle.loads(pickle.dumps(Noted("mine")))
    assert (type(twin), twin.note) == (Noted, "mine")
    twin.save(path)
    assert (
        repr(eluder.load(path))
        == "LinTS(2, noise_sd=None, ridge=1.0, inflation=1.0, prior_mean=...)"
    )
    assert list(eluder.load(path).prior_mean) == [1, 2]


@posix
def test_saving_keeps_links_and_permissions_and_leaves_nothing_else(path, tmp_path):
    (tmp_path / "link").symlink_to(path)
    path.chmod(0o640)
    eluder.UCB(2).save(tmp_path / "link")
    assert type(eluder.load(path)) is eluder.UCB
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    with pytest.raises(FileNotFoundError, match="missing/policy"):
        eluder.UCB(2).save(tmp_path / "missing" / "policy")
    with pytest.raises(OSError, match="must be an ordinary file"):
        eluder.UCB(2).save(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["link", "policy"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_root_leaves_a_file_with_its_owner(path):
    os.chown(path, 1234, 5678)
    path.chmod(0o600)
    eluder.UCB(2).save(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, 0o600)


@posix
def test_a_file_that_may_not_be_written_is_not_replaced(python):
    code = """
    import os, tempfile, eluder
    if os.geteuid() == 0:
        os.seteuid(1234)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        eluder.LinUCB(2).save(path := folder + "/policy")
        os.chmod(path, 0o444)
        try:
            eluder.UCB(2).save(path)
        except PermissionError as error:
            print(error.filename == path, type(eluder.load(path)).__name__)
    """
    assert python(code) == "True LinUCB"


def test_a_large_array_is_stored_in_pieces(path, rng):
    policy = eluder.LinUCB(300)
    policy.update_batch(rng.random((5, 300)), rng.random(5))
    policy.save(path)
    upper = forgery.unpack(path.read_bytes())["learnt"]["shared"]["model"]["regression"]["upper"]
    assert [len(piece) // 8 for piece in upper] == [2**15, 300 * 299 // 2 - 2**15]
    assert (eluder.load(path).width(np.eye(300)) == policy.width(np.eye(300))).all()


@posix
def test_a_full_disk_leaves_the_old_file(path, python):
    code = f"""
    import resource, signal, eluder
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    try:
        eluder.LinUCB(300).save({str(path)!r})
    except OSError as error:
        print(error.filename)
    """
    assert python(code) == str(path)
    assert (eluder.load(path).dim, os.listdir(path.parent)) == (3, ["policy"])


@posix
def test_a_kill_during_save_always_leaves_a_whole_file(path, python):
    code = f"""
    import os, random, signal, time, warnings, numpy as np, eluder
    warnings.simplefilter("ignore")
    path, pauses = {str(path)!r}, random.Random(0)
    eluder.LinUCB(300).save(path)
    for _ in range(150):
        policy = eluder.load(path)
        assert np.isclose(policy.width(np.eye(300)[:1]) ** -2, 1 + policy.count)
        if (child := os.fork()) == 0:
            while True:
                policy.update(np.eye(1, 300)[0], 1.0)
                policy.save(path)
        time.sleep(pauses.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        os.wait()
    print(eluder.load(path).count)
    """
    saves, interrupted = int(python(code)), len(os.listdir(path.parent)) - 1
    print(f"{saves} saves, and {interrupted} kills in the middle of one")
    assert saves > 0
    assert interrupted > 0
