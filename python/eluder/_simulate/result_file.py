"""The file of a `SimulationResult`. Every later release must open it: see docs/experiments.md."""

from __future__ import annotations

import io
import json
import os
import zipfile
from typing import IO, Any

import numpy as np

from eluder._support.files import StrPath

_FORMAT, _VERSION = "eluder.SimulationResult", 1
_TYPES = {"steps": "<i8", "regret": "<f8", "plays": "<i8", "seconds": "<f8"}


def write(fields: dict[str, Any], file: IO[bytes]) -> None:
    """Write the fields of a result."""
    regret, names = fields["regret"], list(fields["regret"])
    header = {"format": _FORMAT, "version": _VERSION, "policies": names}
    given = {
        "steps": fields["steps"],
        "regret": [regret[name] for name in names],
        "plays": [fields["plays"].get(name, regret[name][:, :0]) for name in names],
        "seconds": [fields["seconds"][name] for name in names],
    }
    arrays: dict[str, Any] = {key: np.asarray(given[key], kind) for key, kind in _TYPES.items()}
    np.savez(file, header=json.dumps(header | {"first_run": fields["first_run"]}), **arrays)


def read(path: StrPath) -> dict[str, Any]:
    """Return the fields of a result."""
    with open(os.fspath(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _fields(archive)
        except MemoryError:
            raise
        except Exception as error:  # zipfile has half a dozen ways to say that a file is damaged
            reason = f"cannot load {os.fspath(path)!r} as a SimulationResult: {error}"
            raise ValueError(reason) from None


def _fields(archive: zipfile.ZipFile) -> dict[str, Any]:
    def member(key: str) -> Any:
        # Reading it whole checks its CRC before NumPy believes its shape.
        return np.load(io.BytesIO(archive.read(f"{key}.npy")), allow_pickle=False)

    header = json.loads(member("header").item())
    if header["format"] != _FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    if header["version"] != _VERSION:
        raise ValueError(f"its format has version {header['version']!r}: upgrade eluder")
    names, first_run = header["policies"], header["first_run"]
    steps, regret, plays, seconds = (
        member(key).astype(kind, casting="equiv", copy=False) for key, kind in _TYPES.items()
    )
    if not (
        all(isinstance(name, str) for name in names)
        and isinstance(first_run, int)
        and regret.ndim == plays.ndim == 3
        and regret.size
        and regret.shape == (*seconds.shape, *steps.shape)
        and plays.shape[:2] == seconds.shape
        and len(set(names)) == len(regret)
    ):
        raise ValueError("its parts do not fit together")
    return {
        "steps": steps,
        "regret": dict(zip(names, regret, strict=True)),
        "plays": dict(zip(names, plays, strict=True)) if plays.size else {},
        "seconds": dict(zip(names, seconds, strict=True)),
        "first_run": first_run,
    }
