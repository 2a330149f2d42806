"""A progress bar that appears only once a job has proved slow."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0


class ProgressBar:
    """Shows on standard error: at once if `show`, and by default after a second, to a person."""

    def __init__(self, description: str, total: int, show: bool | None) -> None:
        self._description, self._total = description, total
        watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self._wanted = watched if show is None else show
        self._due = time.monotonic() + (_DELAY_SECONDS if show is None else 0.0)
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, done: int) -> None:
        """Report how much of the total is done."""
        if self._bar is None and self._wanted and time.monotonic() >= self._due:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), auto_refresh=False)
            self._bar.add_task(self._description, total=self._total)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done, refresh=True)


@contextlib.contextmanager
def busy(description: str) -> Iterator[None]:
    """Show a spinner in a terminal, for a job whose length is not known."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(description)):
        yield
