"""A file as rows of cells, and its columns as arrays. DuckDB parses and holds them."""

from __future__ import annotations

import contextlib
import itertools
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eluder._data.readers import numerals
from eluder._data.readers.dialect import Dialect
from eluder._data.readers.sources import SAMPLE, open_source, unclosed_quote
from eluder._native import MAX_MAGNITUDE
from eluder._support.extras import needs_extra
from eluder.tabular import level_of

with needs_extra("cli", "Reading a table"):
    import duckdb

_SETTINGS: Any = {"autoinstall_known_extensions": False, "temp_directory": ""}
_SAVETXT = re.compile(r"-?\d\.\d{18}e[-+]\d+")  # as NumPy writes every number, a label included
_TOTALS = re.compile(r"((grand )?total[es]?|sum(me)?|gesamt|average|mean):?", re.I)

UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
"""What pandas and Dask call the column of an index that had no name."""


class CellReader:
    """The rows of a file that are not empty. Columns go by position, so no name enters a query.

    Attributes:
        names: The columns' names, if the format keeps them apart from the rows.
        index: The positions of the columns that pandas marked as the index.
        sample: The first rows, as stripped text, with "" for an empty cell.
    """

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path, scratch = path, tempfile.mkdtemp(prefix="eluder-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._database = duckdb.connect(config=_SETTINGS)
        self._run("SET enable_progress_bar = false")
        with self._short_errors():
            source = open_source(path, dialect, self._database, Path(scratch))
        self._where, self._separator = source.parameters, source.separator
        self._has_quotes = source.has_quotes
        self._decimal_comma = dialect.decimal_comma if source.separator else None
        names = [row[0] for row in self._run(f"DESCRIBE FROM {source.query}", self._where)]
        self.names = None if source.separator else names
        self.index = [at for at, name in enumerate(names) if name in source.index_names]
        cells = [f"c{at}" for at in range(len(names))]
        filled = " OR ".join(f"trim({cell}::VARCHAR) <> ''" for cell in cells)
        filled = f"ascii(c0::VARCHAR) BETWEEN 33 AND 126 OR {filled}"  # much quicker than trim
        self._rows = f"(FROM {source.query} AS t({', '.join(cells)}) WHERE {filled})"
        self.sample, self._skipped = self._text_rows(0, SAMPLE), 0
        self._ambiguous: list[int] = []
        self._has_points = False
        self._codes: dict[int, tuple[list[str], NDArray[np.unsignedinteger]]] = {}
        if not self.sample:
            raise ValueError(f"{path} has no rows")

    def _text_rows(self, first: int, count: int) -> list[list[str]]:
        query = f"SELECT COLUMNS(*)::VARCHAR FROM {self._rows} LIMIT {count} OFFSET {first}"
        return [[(cell or "").strip() for cell in row] for row in self._run(query, self._where)]

    def header(self, row: int) -> list[str]:
        """Return the columns' names, given the row that holds them, if they are in one."""
        names = [name.strip() for name in self.names or self.sample[row]]
        if self.names is None:
            # NumPy writes a header as a comment. R writes one with no cell above the row numbers.
            names[0] = re.sub(r"^# (?!of )", "", names[0])
            below = self.sample[row + 1 :]
            numbers = [[str(at + first) for at in range(len(below))] for first in (0, 1)]
            is_short = len(names) > 1 and all(names[:-1]) and not names[-1]
            is_numbered = len(below) > 2 and [own[0] for own in below] in numbers
            if is_short and is_numbered and all(own[-1] for own in below):
                names = ["", *names[:-1]]
        return names

    def load(self, skipped: int, numbers: Collection[int], texts: Collection[int]) -> int:
        """Read these columns of all rows but the first `skipped`. Return how many rows that is."""
        sample = {at: [row[at] for row in self.sample[skipped:]] for at in numbers}
        if self._separator and self._decimal_comma is None:
            self._ambiguous = [at for at in numbers if numerals.may_be_grouped(sample[at])]
        self._has_points = len(self._ambiguous) < len(numbers)
        cells = [
            f"{numerals.as_number(f'c{at}', sample[at], self._decimal_comma)} AS c{at}"
            for at in numbers
        ]
        cells += [f"CASE WHEN '.' IN c{at} THEN trim(c{at}) END AS d{at}" for at in self._ambiguous]
        cells += [f"coalesce(c{at}::VARCHAR, '') AS c{at}" for at in texts]
        cells.append(f"{self._holds_rows()} AS holds_rows")
        query = f"CREATE TABLE data AS SELECT {', '.join(cells)} FROM {self._rows}"
        rows, self._skipped = self._run(query, self._where)[0][0] - skipped, skipped
        # With OFFSET in place of this, the file would be read on one thread.
        self._run(f"DELETE FROM data WHERE rowid < {skipped}")
        if not rows:
            raise ValueError(f"{self.path} has no rows below its header")
        if (row := self._run("SELECT min(rowid) FROM data WHERE holds_rows")[0][0]) is not None:
            cause = unclosed_quote(f"data row {row - skipped + 1:,}")
            raise ValueError(f"cannot read {self.path}: {cause}")
        return int(rows)

    def _holds_rows(self) -> str:
        """Return SQL for whether a cell of text has several whole rows of the file inside it.

        That is an unclosed quote which a later one, such as that of 55", happened to close.
        """
        if not (self._separator and self._has_quotes):
            return "false"
        mark, last = f"\\x{{{ord(self._separator):x}}}", self.sample[-1]
        line = f"([^\\n{mark}]*{mark}){{{min(len(last) - 1, 1000)}}}[^\\n{mark}]*\\n"
        texts = [f"c{at}" for at, cell in enumerate(last) if not numerals.count_numbers([cell])]
        cases = [
            f"WHEN chr(10) IN {cell} THEN regexp_full_match({cell}, '.*\\n{line}({line})+.*')"
            for cell in texts
        ]
        return f"CASE {' '.join(cases)} END" if cases and len(last) > 1 else "false"

    def _run(self, query: str, parameters: dict[str, Any] | None = None) -> list[tuple[Any, ...]]:
        with self._short_errors():
            return self._database.execute(query, parameters).fetchall()

    def _fetch(self, expression: str) -> NDArray[Any]:
        query = f"SELECT {expression} AS x FROM data"
        with self._short_errors():
            return np.asarray(self._database.sql(query).fetchnumpy()["x"])

    def numbers(self, column: int, name: str, advice: str = "") -> NDArray[np.float64]:
        """Return a loaded column of numbers, or raise an error that names the first bad cell."""
        values = self._fetch(f"c{column}")
        if not (values.min() >= -MAX_MAGNITUDE and values.max() <= MAX_MAGNITUDE):
            row = int(np.argmin(abs(values) <= MAX_MAGNITUDE))
            cell = self._text_rows(self._skipped + row, 1)[0][column]
            got = f"{cell[:40]!r}" if cell else "an empty cell"
            if self._separator and np.isnan(values[row]):
                advice = numerals.advice_on(cell, self._decimal_comma) or advice
            raise ValueError(f"{self.place(row, name)} must be a finite number, got {got}{advice}")
        if column in self._ambiguous:
            self._ambiguous.remove(column)
            self._check_points(column, name)
        return values

    def _check_points(self, column: int, name: str) -> None:
        """Refuse a column whose points may all mark thousands, if anything suggests so."""
        cell, value = f"d{column}", f"abs(c{column})"
        query = f"""SELECT
            bool_and(regexp_full_match({cell}, $pattern)) AND max({value}) < 1000,
            max({value}) FILTER ({cell} IS NULL),
            bool_or(suffix({cell}, '0')),
            min(rowid) FILTER ({cell} IS NOT NULL) - min(rowid),
            arg_min({cell}, rowid)
            FROM data"""
        ((fits, whole, is_padded, row, got),) = self._run(query, {"pattern": numerals.THOUSANDS})
        # A program that writes a plain 959 does not pad 1.65 to 1.650.
        is_odd = whole is not None and (is_padded or whole >= 100)
        is_continental = self._separator == ";" or (self._separator == "\t" and whole is not None)
        if fits and (is_odd or (is_continental and not self._has_points)):
            raise ValueError(
                f"{self.place(row, name)} is {got!r}, which could be {got.replace('.', '')} or "
                f"{float(got):g}: pass --decimal-comma for the first, or --decimal-point"
            )

    def count_levels(self, column: int) -> int:
        """Return how many different cells a loaded column of text has."""
        return int(self._fetch(f"count(DISTINCT c{column})")[0])

    def levels(
        self, column: int, key: Callable[[str], str] = level_of
    ) -> tuple[list[str], NDArray[np.intp]]:
        """Return the sorted categories in a loaded column of text, and each row's position."""
        cells, codes = self._encoded(column)
        levels, places = np.unique(np.array([*map(key, cells)], object), return_inverse=True)
        return levels.tolist(), places[codes]

    def _encoded(self, column: int) -> tuple[list[str], NDArray[np.unsignedinteger]]:
        """Return the different cells of a loaded column, and each row's position among them."""
        if column not in self._codes:
            cell, kind = f"c{column}", f"levels{column}"
            self._run(f"CREATE TYPE {kind} AS ENUM (SELECT DISTINCT {cell} FROM data)")
            cells = self._run(f"SELECT enum_range(NULL::{kind})")[0][0]
            cells = [str(float(own)) if _SAVETXT.fullmatch(own) else own for own in cells]
            self._codes[column] = cells, self._fetch(f"enum_code({cell}::{kind})")
        return self._codes[column]

    def check_empty(self, columns: Collection[int]) -> None:
        """Check loaded columns that have no name. A cell in one means that its row has slipped."""
        for column in columns:
            levels, found = self.levels(column)
            if levels != [""]:
                row = int(np.argmax(found >= ("" in levels)))
                place, got = self.place(row, f"column {column + 1}"), levels[found[row]][:40]
                raise ValueError(f"{place} must be empty, as the column has no name, got {got!r}")

    def check_no_totals(self, column: int) -> None:
        """Refuse a last row that a loaded column of text labels as a spreadsheet's totals."""
        cells, codes = self._encoded(column)
        label = cells[codes[-1]]
        if _TOTALS.fullmatch(label.strip()) and codes[-1] not in codes[:-1]:
            place = self.place(len(codes) - 1, f"column {column + 1}")
            raise ValueError(f"{place} is {label!r}: remove that row, or rename it if it is data")

    def place(self, row: int, name: str) -> str:
        """Describe a cell for an error."""
        return f"{self.path}: {name} in data row {row + 1:,}"

    @contextlib.contextmanager
    def _short_errors(self) -> Iterator[None]:
        """Cut the reader's page-long errors down to their cause."""
        try:
            yield
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            text = re.sub(r' in file "[^"]*eluder-[^"]*text"', "", str(error))
            line = re.search(r"CSV Error on Line: (\d+)", text)
            if line and "Value with unterminated quote" in text:
                cause = unclosed_quote(f"line {int(line[1]):,}")
            elif line and "Maximum line size" in text:
                cause = f"line {int(line[1]):,} is longer than 2 MB, or leaves a quote open"
            else:
                lines = itertools.takewhile(_is_cause, text.splitlines())
                cause = " ".join(own[:160] for own in lines if not own.startswith("Original"))
            raise ValueError(f"cannot read {self.path}: {cause.rstrip('. ')}.") from None


def _is_cause(line: str) -> bool:
    return bool(line) and not line.startswith("Possible")
