"""A CSV, TSV or Parquet file as rows of cells. DuckDB does all of the parsing."""

from __future__ import annotations

import contextlib
import glob
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder._extras import needs_extra
from eluder._native import MAX_MAGNITUDE
from eluder.tabular import level_of

with needs_extra("cli", "Reading a table"):
    import duckdb

# Every line comes through as text, the header and titles included. Left to itself the reader skips
# lines that it takes for notes or comments, and rounds late decimals in a column of whole numbers.
_CSV = """read_csv($path, header = false, all_varchar = true, null_padding = true,
    comment = '', quote = '"', escape = '"', parallel = false, hive_partitioning = false)"""
_PARQUET = "read_parquet($path, hive_partitioning = false)"
_SETTINGS: Any = {"autoinstall_known_extensions": False, "temp_directory": ""}
_SAMPLE = 2000


class Sheet:
    """The rows of a file that are not empty. Columns go by position, so no name enters a query.

    Attributes:
        names: The columns' names, if the format keeps them apart from the rows.
        sample: The first rows, as stripped text, with "" for an empty cell.
    """

    def __init__(self, path: Path, decimal_comma: bool = False) -> None:
        if not path.is_file():
            raise ValueError(f"{path} must be a file that exists")
        self.path, self._decimal_comma = path, decimal_comma
        self._is_parquet = path.suffix.lower() in (".parquet", ".pq")
        self._database = duckdb.connect(config=_SETTINGS)
        self._database.execute("SET enable_progress_bar = false")
        self._where = {"path": glob.escape(str(path.resolve()))}
        source = _PARQUET if self._is_parquet else _CSV
        with self._explained():
            columns = self._database.execute(f"FROM {source} LIMIT 0", self._where).description
        self.names = [column[0] for column in columns] if self._is_parquet else None
        cells = [f"c{at}" for at in range(len(columns))]
        filled = " OR ".join(f"trim({cell}::VARCHAR) <> ''" for cell in cells)
        self._rows = f"(FROM {source} AS t({', '.join(cells)}) WHERE {filled})"
        self.sample, self._skipped = self._text_rows(0, _SAMPLE), 0
        if not self.sample:
            raise ValueError(f"{path} has no rows")

    def _text_rows(self, first: int, count: int) -> list[list[str]]:
        query = f"SELECT COLUMNS(*)::VARCHAR FROM {self._rows} LIMIT {count} OFFSET {first}"
        with self._explained():
            rows = self._database.execute(query, self._where).fetchall()
        return [[(cell or "").strip() for cell in row] for row in rows]

    def load(self, skipped: int, numbers: Collection[int], texts: Collection[int]) -> int:
        """Read these columns of all rows but the first `skipped`. Return how many rows that is."""
        cells = [f"{self._number(f'c{at}')} AS c{at}" for at in numbers]
        cells += [f"coalesce(c{at}::VARCHAR, '') AS c{at}" for at in texts]
        query = f"CREATE TABLE data AS SELECT {', '.join(cells)} FROM {self._rows} OFFSET {skipped}"
        self._skipped = skipped
        with self._explained():
            (rows,) = self._database.execute(query, self._where).fetchall()[0]
        if not rows:
            raise ValueError(f"{self.path} has no rows below its header")
        return int(rows)

    def _number(self, cell: str) -> str:
        text = f"{cell}::VARCHAR"
        if self._decimal_comma and not self._is_parquet:
            cell = f"translate({cell}, ',.', '.?')"
        truth = f"CASE lower(trim({text})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
        return f"coalesce(TRY_CAST({cell} AS DOUBLE), {truth}, 'nan'::DOUBLE)"

    def _fetch(self, expression: str) -> NDArray[Any]:
        with self._explained():
            return np.asarray(
                self._database.sql(f"SELECT {expression} AS x FROM data").fetchnumpy()["x"]
            )

    def numbers(self, column: int, name: str, advice: str = "") -> NDArray[np.float64]:
        """Return a loaded column of numbers, or raise an error that names the first bad cell."""
        values = self._fetch(f"c{column}")
        if not (values.min() >= -MAX_MAGNITUDE and values.max() <= MAX_MAGNITUDE):
            row = int(np.argmin(abs(values) <= MAX_MAGNITUDE))
            cell = self._text_rows(self._skipped + row, 1)[0][column]
            got = f"{cell[:40]!r}" if cell else "an empty cell"
            if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell):
                advice = ". If that is a decimal comma, pass --decimal-comma"
            raise ValueError(f"{self.place(row, name)} must be a finite number, got {got}{advice}")
        return values

    def count_levels(self, column: int) -> int:
        """Return how many different cells a loaded column of text has."""
        return int(self._fetch(f"count(DISTINCT c{column})")[0])

    def levels(
        self, column: int, key: Callable[[str], str] = level_of
    ) -> tuple[list[str], NDArray[np.intp]]:
        """Return the sorted categories in a loaded column of text, and each row's position."""
        query = f"SELECT DISTINCT hash(c{column}), c{column} FROM data ORDER BY 1"
        hashes, cells = zip(*self._database.execute(query).fetchall(), strict=True)
        levels, places = np.unique(np.array([*map(key, cells)], object), return_inverse=True)
        found = np.searchsorted(np.array(hashes, np.uint64), self._fetch(f"hash(c{column})"))
        return levels.tolist(), places[found]

    def place(self, row: int, name: str) -> str:
        """Describe a cell for an error."""
        return f"{self.path}: {name} in data row {row + 1:,}"

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Cut the reader's page-long errors down to their cause."""
        try:
            yield
        except duckdb.Error as error:
            cause = re.split(r"Possible (?:fixes|Solution)|The search space|\n\n", str(error))[0]
            lines = [line[:160] for line in cause.splitlines() if not line.startswith("Original")]
            is_plain = self._is_parquet or "Number of Columns" in cause
            advice = (
                "" if is_plain else " It must be CSV or TSV in UTF-8, with one kind of line end."
            )
            raise ValueError(
                f"cannot read {self.path}: {' '.join(lines).rstrip('. ')}.{advice}"
            ) from None
