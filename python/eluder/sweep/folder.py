"""The output folder: finished runs, and files that replace only what this command wrote."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from eluder import SimulationResult
from eluder._simulate import result_file
from eluder._support.files import replacing


class Folder:
    """Keeps, in a hidden folder, blocks of finished runs and a checksum of each file written.

    Each of those is written whole or not at all, and none depends on another. So a kill at any
    moment harms nothing, and nor do two commands at once.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._hidden = path, path / ".eluder"
        self._blocks: defaultdict[str, list[SimulationResult]] = defaultdict(list)

    def open(self, outputs: Iterable[str], keys: set[str]) -> None:
        """Check that the outputs could be written, and load the finished runs of these cells."""
        for name in outputs:
            self._check_free(name)
        self._hidden.mkdir(parents=True, exist_ok=True)
        for path in sorted(self._hidden.glob("*.npz")):
            key = path.name.partition(".")[0]
            if key in keys:
                with contextlib.suppress(ValueError):  # a damaged block is run again
                    block = SimulationResult.load(path)
                    if key in block.regret:
                        self._blocks[key].append(block)

    def claim(self, experiment: Path, toml: str) -> None:
        """Record whose folder this is. Refuse if it holds the report of another experiment.

        An experiment is known by the path from here to its file, so it may be edited, or moved
        along with the folder. Another file with the same settings, `toml`, would lose nothing.
        """
        here, file = self.path.resolve(), experiment.resolve()
        if file == (kept := here / "settings.toml"):
            return
        # Windows has no relative path from one drive to another.
        own = Path(os.path.relpath(file, here) if file.anchor == here.anchor else file).as_posix()
        record, report = self._hidden / "experiment", self.path / "report.html"
        if record.exists():
            other = os.fsdecode(record.read_bytes())
            if other == own:
                return
            if report.exists() and not (kept.exists() and kept.read_bytes() == toml.encode()):
                raise FileExistsError(
                    f"{self.path} holds the report of {os.path.normpath(here / other)}: "
                    f"choose another --out, or delete {report} to replace that experiment's files"
                )
        with replacing(record) as handle:
            handle.write(os.fsencode(own))

    def keep(self, result: SimulationResult) -> None:
        """Store runs whose policies are named by the keys of their cells."""
        for key, regret in result.regret.items():
            seconds, first = {key: result.seconds[key]}, result.first_run
            block = SimulationResult(result.steps, {key: regret}, {}, seconds, first)
            block.save(self._hidden / f"{key}.{first}-{first + len(regret)}.npz")
            self._blocks[key].append(block)

    def missing(self, key: str, runs: int) -> list[range]:
        """Return the runs of a cell that are still to be made."""
        spans = sorted((block.first_run, len(block.regret[key])) for block in self._blocks[key])
        gaps, reached = [], 0
        for first, count in [*spans, (runs, 0)]:
            gaps.append(range(reached, min(first, runs)))
            reached = max(reached, first + count)
        return [gap for gap in gaps if gap]

    def result(self, keys: dict[str, str], runs: int) -> SimulationResult:
        """Return the runs of finished cells, which `keys` gives by name."""
        regret, seconds = {}, {}
        for name, key in keys.items():
            blocks = self._blocks[key]
            numbers = [block.first_run + np.arange(len(block.regret[key])) for block in blocks]
            rows = np.unique(np.concatenate(numbers), return_index=True)[1][:runs]
            regret[name] = np.concatenate([block.regret[key] for block in blocks])[rows]
            seconds[name] = np.concatenate([block.seconds[key] for block in blocks])[rows]
        return SimulationResult(blocks[0].steps, regret, {}, seconds)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        """Write an output."""
        digest = hashlib.sha256()
        with replacing(self.path / name) as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
            self._checksum_marker(name, digest.hexdigest()).touch()
            self._check_free(name)

    def write_result(self, name: str, result: SimulationResult) -> None:
        """Write an output that `SimulationResult.load` opens."""
        result_file.write(vars(result), archive := io.BytesIO())
        self.write(name, [archive.getvalue()])

    def remove_stale(self, pattern: str, outputs: Iterable[str]) -> None:
        """Remove what earlier settings wrote under names that are no longer outputs."""
        for name in {path.name for path in self.path.glob(pattern)}.difference(outputs):
            if self._is_ours(name):
                (self.path / name).unlink()

    def _check_free(self, name: str) -> None:
        if os.path.lexists(self.path / name) and not self._is_ours(name):
            raise FileExistsError(
                f"{self.path / name} was not written by eluder run, or has been changed since: "
                "move it, or choose another --out"
            )

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as file:
            return self._checksum_marker(
                name, hashlib.file_digest(file, "sha256").hexdigest()
            ).exists()

    def _checksum_marker(self, name: str, digest: str) -> Path:
        return self._hidden / f"{name}.{digest[:32]}.written"
