"""Saved files read and written with no help from the library, as docs/format.md describes them."""

import contextlib
import struct
import zlib

import eluder
import msgpack
import numpy as np
from subjects import run

NUMBERS = [0.0, -1.0, 1e-320, 1e-30, 0.5, 1e30, 1e49, 1e99, 1e149, -1e249, 1e308, np.inf, np.nan]
OTHERS = [None, True, 0, 1, 2, 7, -1, 300, 2**31, 2**59, 2**64 - 1, "", "LinTS", b"", [], {}]


def unpack(data):
    return msgpack.unpackb(data[24:])


def seal(body, version=2):
    return b"\x89ELUDER\n" + struct.pack("<IQI", version, len(body), zlib.crc32(body)) + body


def places(node):
    """Yield every container in a tree with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def forge(data, rng):
    """Return a file with one byte or one value changed, and a checksum to match."""

    def pick(items):
        return items[rng.integers(len(items))]

    if rng.random() < 0.25:
        body = bytearray(data[24:])
        body[rng.integers(len(body))] = rng.integers(256)
        return seal(bytes(body))
    tree = unpack(data)
    node, key = pick(list(places(tree)))
    if isinstance(node[key], bytes) and node[key] and rng.random() < 0.9:
        values = np.frombuffer(node[key], "<f8").copy()
        values[pick([slice(None), rng.integers(len(values))])] = pick(NUMBERS)
        node[key] = values.tobytes()
    else:
        node[key] = pick(NUMBERS if isinstance(node[key], float) else OTHERS)
    return seal(msgpack.packb(tree))


def try_one(subject, data, path, rng):
    """Return whether a forgery loaded. If so, use it: it may refuse a call, but never panic."""
    path.write_bytes(forge(data, rng))
    try:
        policy = eluder.load(path)
    except ValueError:
        return False
    shown, batch = subject.shown(subject.offer(rng)), subject.batch(rng, 70)
    for call in (
        lambda: policy.probabilities(*shown, samples=30),
        lambda: policy.predict(*shown),
        lambda: run(subject, policy, 6),
        lambda: policy.update_batch(*batch),
        lambda: policy.merge(policy),
        lambda: policy.merge(subject.policy, base=policy),
        lambda: run(subject, policy, 3),
        lambda: (repr(policy), getattr(policy, "theta", None)),
    ):
        with contextlib.suppress(ValueError, TypeError, IndexError):
            call()
    return True
