"""Imports of optional packages, with errors that name the extra to install."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


class MissingExtraError(ImportError):
    """An optional package is not installed."""


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Explain a failed import inside the block."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "a package").partition(".")[0]
        raise MissingExtraError(
            f"{purpose} needs {package}: install the extra eluder[{extra}], "
            f'as with pip install ".[{extra}]" in a clone'
        ) from error
