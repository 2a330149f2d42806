"""The query with which DuckDB reads each format: Parquet, JSON lines and separated text."""

from __future__ import annotations

import csv
import glob
import gzip
import itertools
import json
import re
import shutil
import statistics
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from eluder._data.readers.dialect import Dialect

if TYPE_CHECKING:
    import duckdb

SAMPLE = 2000
"""The first rows, from which the layout of a file is judged."""

_PARQUET, _GZIP = b"PAR1", b"\x1f\x8b"
_NOT_READ = {
    b"PK\x03\x04": "an xlsx workbook or another zip archive",
    b"\xd0\xcf\x11\xe0": "an xls workbook",
    b"ARRO": "an Arrow or Feather file",
    b"\x93NUM": "a NumPy array",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zX": "compressed with xz",
    b"BZh9": "compressed with bzip2",
}
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_VOWPAL_WABBIT = re.compile(
    r"\s*((shared|\d+:\S+:(0?\.\d+|1|1\.0))\s.*\||[^|,;\t]*\|\S* +\S+:-?\.?\d)"
)
_FLATTENED = "recursive := true, keep_parent_names := true"

# Only the serial reader takes both short rows and cells of several lines, so it reads any text that
# has quotes. It drops, with no error, a quote that is still open at the end, and all that follows.
# This last line is a blank row where no quote is open, and a syntax error where one is.
_LAST_LINE = '\n"\u00a0"\n'
_CSV = """read_csv($path, auto_detect = false, header = false, columns = $columns, delim = $delim,
    quote = '"', escape = '"', null_padding = true, parallel = $parallel,
    hive_partitioning = false)"""


class _LineError(ValueError):
    """A fault in the text of a file, whose name the message lacks."""


class Source(NamedTuple):
    """A file as something to select from.

    Attributes:
        query: What follows FROM.
        parameters: The values that it takes.
        separator: For separated text, in which every line is a row and every cell is text.
        has_quotes: Whether such text may have quoted cells.
        index_names: The columns that pandas marked as the index.
    """

    query: str
    parameters: dict[str, Any]
    separator: str | None = None
    has_quotes: bool = False
    index_names: Sequence[str] = ()


def open_source(
    path: Path, dialect: Dialect, database: duckdb.DuckDBPyConnection, scratch: Path
) -> Source:
    """Return the source for a file, or for a folder of Parquet files.

    Text is first copied into the folder `scratch`, as DuckDB by itself reads neither Windows-1252
    nor mixed line ends.
    """
    if path.is_dir():
        return _parquet(path, parquet_parts(path), database)
    if not path.is_file():
        raise ValueError(f"{path} must be a file that exists")
    if (magic := _magic(path)) == _PARQUET:
        return _parquet(path, [path], database)
    if magic in _NOT_READ:
        raise ValueError(f"cannot read {path}, as it is {_NOT_READ[magic]}: save it as CSV")
    opener: Any = gzip.open if magic.startswith(_GZIP) else open
    copy, encoding = scratch / "text", dialect.encoding or "UTF-8"
    try:
        with (
            opener(path, "rt", encoding=encoding) as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            head = [text.readline().removeprefix("\ufeff"), *itertools.islice(text, SAMPLE)]
            start = "".join(head[:20])
            if "\0" in start[:4]:  # UTF-16 with no byte-order mark is valid UTF-8
                raise UnicodeError
            if _VOWPAL_WABBIT.match(start[:1000]):
                raise ValueError(
                    f"cannot read {path}, as it is in Vowpal Wabbit's text format: "
                    "save it as CSV, with a column for each field"
                )
            if not (_JSON.match(start) or re.search(r"\.(nd)?jsonl?(\.gz)?$", path.name, re.I)):
                separator = dialect.delimiter or _separator(head, dialect.decimal_comma)
                return _separated(head, text, out, separator)
            out.writelines(head)
            shutil.copyfileobj(text, out)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text: name its encoding with --encoding, "
            "such as cp1252 or utf-16 for a file from Windows"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, _LineError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    return _json(path, copy, database)


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _separator(head: Sequence[str], decimal_comma: bool | None) -> str:
    """Return what splits the most lines. A comma loses a tie, as numbers and text hold commas."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in re.findall(r'(?:"[^"]*"|.)+', "".join(head))]
    lines = [line for line in lines if not line.isspace() and not line.startswith("# ")]
    words = " ".join(lines[1:] or lines).split()
    if decimal_comma and words and all(re.fullmatch(r"-?[\d.]+(,\d+)?", word) for word in words):
        return "\t" if "\t" in lines[-1] else " " if " " in lines[-1].strip() else ";"
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    best = max(counts, key=counts.__getitem__)
    spaced = sum(" " in line.strip() for line in lines)
    return " " if spaced > max(2 * counts[best], len(lines) / 2) else best if counts[best] else ","


def _separated(head: list[str], rest: TextIO, out: TextIO, separator: str) -> Source:
    csv.field_size_limit(2**31 - 1)
    rows, has_quotes = [*filter(None, csv.reader(head, delimiter=separator))], False
    if separator == " " and rows and not _is_singly_spaced(rows):
        rows, has_quotes = [*filter(None, _words(head))], True
        words = _words(itertools.chain(head, rest), statistics.mode(map(len, rows or [[]])))
        csv.writer(out, delimiter=" ", lineterminator="\n").writerows(words)
    else:
        for part in itertools.chain(head, iter(lambda: rest.read(2**16), "")):
            has_quotes |= '"' in part
            out.write(part)
    out.write(_LAST_LINE)
    columns = {f"c{at}": "VARCHAR" for at in range(max(map(len, rows), default=1))}
    where = {"path": glob.escape(out.name), "columns": columns, "delim": separator}
    return Source(_CSV, where | {"parallel": not has_quotes}, separator, has_quotes)


def _is_singly_spaced(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether two spaces stand around an empty cell, as pandas writes, and align nothing."""
    corner, *names = rows[0]
    is_full = all(names) and corner != "#" and bool(corner or names[-1][0].isalpha())
    return is_full and len({*map(len, rows)}) == 1


def _words(lines: Iterable[str], usual: int = 0) -> Iterator[list[str]]:
    """Split lines at runs of spaces. The # with which NumPy starts a header is no cell.

    Given the `usual` number of cells, a shorter row of data is an error, as its cells have slipped.
    """
    trimmed = (line.strip() + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=" ", skipinitialspace=True, strict=bool(usual))
    line, has_begun = 1, False
    try:
        for cells in reader:
            row = [" ".join(cells[:2]), *cells[2:]] if cells[:1] == ["#"] else cells
            if has_begun and 0 < len(row) < usual:
                raise _LineError(f"line {line:,} must have {usual} cells, got {len(row)}")
            has_begun |= len(row) == usual and any(cell[-1:].isdigit() for cell in row[1:])
            has_begun &= cells[:1] != ["#"]
            yield row
            line = reader.line_num + 1
    except csv.Error:
        raise _LineError(unclosed_quote(f"line {line:,}")) from None


def unclosed_quote(place: str) -> str:
    """Describe that fault."""
    return f"a cell in {place} starts with a quote and does not end with one: close or remove it"


def _json(name: Path, path: Path, database: duckdb.DuckDBPyConnection) -> Source:
    """Read every value as text. DuckDB's own types would respell what looks like a date."""

    def merged(shapes: list[Any]) -> Any:
        objects = [shape for shape in shapes if isinstance(shape, dict)]
        keys = dict.fromkeys(key for shape in objects for key in shape)
        if not keys or any(not isinstance(shape, dict) and shape != "NULL" for shape in shapes):
            return "VARCHAR"
        return {key: merged([shape[key] for shape in objects if key in shape]) for key in keys}

    objects = "read_json_objects($path, format = 'auto', hive_partitioning = false)"
    where = {"path": glob.escape(str(path))}
    query = f"""SELECT shape FROM (
        SELECT json_structure(json) AS shape, row_number() OVER () AS row FROM {objects}
        ) GROUP BY shape ORDER BY min(row)"""
    shape = merged([json.loads(own) for (own,) in database.execute(query, where).fetchall()])
    if not isinstance(shape, dict):
        raise ValueError(f"{name} must hold a JSON object for each row")
    query = f"SELECT unnest(json_transform(json, $shape), {_FLATTENED}) FROM {objects}"
    database.execute(f"CREATE TABLE records AS {query}", where | {"shape": json.dumps(shape)})
    return Source("records", {})


def parquet_parts(folder: Path) -> list[Path]:
    """Return the Parquet files in a folder, with part.9 before part.10."""

    def order(path: Path) -> list[Any]:
        return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", str(path)))]

    if (folder / "_delta_log").exists():
        reason = "it is a Delta table, whose files include deleted rows"
        raise ValueError(f"cannot read {folder}, as {reason}: export it as plain Parquet")
    # Writers keep their own records and unfinished parts under names that start with _ or a dot.
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (folder / path for path in found if not any(part[0] in "._" for part in path.parts))
    parts = [path for path in shown if path.suffix == ".parquet" or _magic(path) == _PARQUET]
    if not parts:
        raise ValueError(f"{folder} must be a file, or a folder that holds Parquet files")
    return sorted(parts, key=order)


def _parquet(root: Path, parts: list[Path], database: duckdb.DuckDBPyConnection) -> Source:
    paths = [glob.escape(str(part.absolute())) for part in parts]
    query = "SELECT value FROM parquet_kv_metadata($paths) WHERE key = 'pandas'"
    notes = database.execute(query, {"paths": paths}).fetchall()
    index = [name for (note,) in notes for name in json.loads(note).get("index_columns", ())]
    is_partitioned = "=" in str(parts[0].relative_to(root).parent)
    # DuckDB would also make columns of the folders above the one that was named.
    above = [name.partition("=")[0] for name in root.absolute().parts if "=" in name]
    query = f"""(SELECT unnest(struct_pack(*COLUMNS(lambda name: name NOT IN $above)), {_FLATTENED})
        FROM read_parquet($paths, union_by_name = true, hive_partitioning = {is_partitioned},
            hive_types_autocast = false))"""
    parameters = {"paths": paths, "above": above if is_partitioned else []}
    return Source(query, parameters, index_names=[name for name in index if isinstance(name, str)])
