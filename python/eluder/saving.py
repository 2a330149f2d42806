"""Reading a saved policy."""

from __future__ import annotations

import os
from typing import Any

from eluder import _native
from eluder._policy import CLASSES
from eluder._support.files import StrPath
from eluder.tabular import Input, Tabular


def load(path: StrPath) -> Any:
    """Return the policy that `save` wrote to `path`.

    If it was given a seed, it continues exactly as the saved one would, and otherwise it draws
    afresh. Loading runs no code from the file. One that is truncated, corrupt or from a newer
    format raises `ValueError`.
    """
    path = os.fspath(path)
    with open(path, "rb") as file:
        try:
            _native.check_header(file.read(_native.HEADER), os.fstat(file.fileno()).st_size)
            file.seek(0)
            return _native.decode_policy(file.read(), _blank, None)
        except ValueError as error:
            raise ValueError(f"cannot load {path!r}: {error}") from None


def _blank(name: str, inputs: list[Any] | None) -> Any:
    kind = CLASSES[name] if inputs is None else Tabular
    policy = kind.__new__(kind)
    if inputs is not None:
        policy._raw_inputs = tuple(Input(*column) for column in inputs)
    return policy
