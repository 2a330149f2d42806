"""The TOML file of a sweep: reading it, and writing one that repeats it."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import hashlib
import itertools
import json
import math
import os
import re
import reprlib
import tomllib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import eluder
from eluder._data.readers.dialect import Dialect
from eluder._data.readers.sources import parquet_parts
from eluder.simulation import MAX_HORIZON, MAX_RUNS

_DEFAULTS = {"title": "", "runs": 32, "seed": 0, "log_x": False, "log_y": False, "version": ""}
_RANGES = {"horizon": (1, MAX_HORIZON), "runs": (2, MAX_RUNS), "seed": (0, 2**63 - 1)}
_MOST = {"environments": 100, "policies": 500, "runs in all": 10**6, "rounds in all": 10**15}
_LONGEST_NAME = 100
_FILE_KEYS = ["file", "label", "sha256", "encoding", "separator", "decimal_comma", "header"]


@dataclass(frozen=True)
class DataFile:
    """An argument that is kept in a file."""

    path: Path
    sha256: str
    label: str | None
    dialect: Dialect

    @property
    def options(self) -> dict[str, Any]:
        """What has been said about how it was written."""
        return {key: value for key, value in vars(self.dialect).items() if value is not None}


@dataclass(frozen=True)
class Variant:
    """An environment or a policy, at one point of its sweep."""

    name: str
    place: str
    """Its table in the file and its swept values, for errors."""
    class_name: str
    arguments: dict[str, Any]
    swept: dict[str, str]


@dataclass(frozen=True)
class Settings:
    """A TOML file, checked in all that needs no environment or policy to be made."""

    title: str
    horizon: int
    runs: int
    seed: int
    log_x: bool
    log_y: bool
    version: str
    """The eluder that wrote the file, if one did."""
    environments: list[Variant]
    policies: list[Variant]
    tables: dict[str, dict[str, Any]]
    """The environments and policies as they were written, by their headers."""

    def as_toml(self, folder: Path) -> str:
        """Return a file that repeats the sweep when it is kept in `folder`."""
        top = {key: getattr(self, key) for key in ("title", *_RANGES, "log_x", "log_y")}
        lines = ["# To repeat this sweep: eluder run settings.toml"]
        lines += _assignments({"version": eluder.__version__} | top, folder)
        for header, table in self.tables.items():
            lines += ["", header, *_assignments(table, folder)]
        return "\n".join(lines) + "\n"


@contextlib.contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except (OSError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def check_known(what: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is not known, and suggest one that is."""
    for name in given:
        if name not in known:
            lowered = {other.lower(): other for other in known}
            close = difflib.get_close_matches(name.lower(), lowered, 1, 0.7)
            hint = f"did you mean {lowered[close[0]]}?" if close else f"use {', '.join(known)}"
            raise ValueError(f"unknown {what} {reprlib.repr(name)}: {hint}")


def read(path: Path, dialect: Dialect | None = None) -> Settings:
    """Return the settings in a file. An absurd grid is refused before it is laid out.

    `dialect` holds for every data file, in whatever the file's own keys leave open.
    """
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise ValueError("a TOML file must be UTF-8 text: save it in that encoding") from None
    check_known("key", document, ["horizon", *_DEFAULTS, "environments", "policies"])
    top = {"horizon": None} | _DEFAULTS | {"title": path.stem} | document
    values: dict[str, Any] = {key: _checked(key, top[key]) for key in ("horizon", *_DEFAULTS)}

    sizes: dict[str, int] = {}
    tables: dict[str, dict[str, Any]] = {}
    sections = {section: _section(document, section) for section in ("environments", "policies")}
    for section, entries in sections.items():
        sweeps = (table.get("sweep", {}) for _, _, table in entries)
        sizes[section] = sum(math.prod(map(len, sweep.values())) for sweep in sweeps)
    sizes["runs in all"] = math.prod(sizes.values()) * values["runs"]
    sizes["rounds in all"] = sizes["runs in all"] * values["horizon"]
    for what, size in sizes.items():
        if size > _MOST[what]:
            raise ValueError(f"the grid must have at most {_MOST[what]:,} {what}, got {size:,}")

    for section, entries in sections.items():
        variants: dict[str, Variant] = {}
        for name, header, table in entries:
            with errors_at(header):
                tables[header] = _with_files(table, path.parent, dialect or Dialect())
                for variant in _variants(name, header, tables[header]):
                    if variants.setdefault(variant.name, variant) is not variant:
                        raise ValueError(f"{variant.name!r} comes twice")
        values[section] = [*variants.values()]
    return Settings(**values, tables=tables)


def _checked(key: str, value: Any) -> Any:
    if value is None:
        raise ValueError(f"{key} must be given, above the first [table]")
    if key in _RANGES:
        least, most = _RANGES[key]
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        if is_whole and least <= value <= most:
            return int(value)
        wanted = f"a whole number from {least} to {most:,}"
    elif type(value) is type(_DEFAULTS[key]):
        return value
    else:
        wanted = "true or false" if key.startswith("log") else "text"
    raise ValueError(f"{key} must be {wanted}, got {reprlib.repr(value)}")


def _section(document: dict[str, Any], section: str) -> list[tuple[str, str, dict[str, Any]]]:
    """Return the name, the header and the contents of each table."""
    tables, entries = document.get(section), []
    if not isinstance(tables, dict) or not tables:
        raise ValueError(f"there must be at least one table headed [{section}.NAME]")
    for name, table in tables.items():
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            wanted = f"1 to {_LONGEST_NAME} printable characters"
            raise ValueError(f"each name in {section} must be {wanted}, got {reprlib.repr(name)}")
        header = f"[{section}.{_key(name)}]"
        if not isinstance(table, dict):
            raise ValueError(f"[{section}]: {name!r} must be in a table headed [{section}.NAME]")
        sweep = table.get("sweep", {})
        if not isinstance(sweep, dict):
            raise ValueError(f"{header}: sweep must name an argument, as in sweep.alpha = [1, 2]")
        for key, options in sweep.items():
            if not isinstance(options, list) or not options:
                got = reprlib.repr(options)
                raise ValueError(f"{header}: sweep.{key} must list values to try, got {got}")
            if key in table:
                raise ValueError(f"{header}: {key} must be either fixed or swept, got both")
        entries.append((name, header, table))
    return entries


def _with_files(table: dict[str, Any], folder: Path, dialect: Dialect) -> dict[str, Any]:
    def found(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(found, value)]
        if not isinstance(value, dict | str | int | float):
            raise ValueError(f"a date or a time is not a value here, got {value}")
        return _data_file(value, folder, dialect) if isinstance(value, dict) else value

    resolved = {}
    for key, value in table.items():
        with errors_at(key):
            resolved[key] = _with_files(value, folder, dialect) if key == "sweep" else found(value)
    return resolved


def _data_file(table: dict[str, Any], folder: Path, dialect: Dialect) -> DataFile:
    if "file" not in table:
        wanted = '{ file = "PATH" } (and a name with a dot needs quotes)'
        raise ValueError(f"a table here must be {wanted}, got {reprlib.repr(table)}")
    check_known("key", table, _FILE_KEYS)
    for key, value in table.items():
        is_switch = key in ("decimal_comma", "header")
        if not isinstance(value, bool if is_switch else str):
            wanted = "true or false" if is_switch else "text"
            raise ValueError(f"{key} must be {wanted}, got {reprlib.repr(value)}")
    path = folder / table["file"]
    if not path.exists():
        raise ValueError(f"there is no file {os.fspath(path)!r}")
    digest = _sha256(path)
    if table.get("sha256", digest) != digest:
        raise ValueError(f"{path} has changed: restore it, or remove sha256 to use it as it is")
    own = {key: value for key, value in table.items() if key in vars(dialect)}
    return DataFile(path, digest, table.get("label"), dataclasses.replace(dialect, **own))


def _sha256(path: Path) -> str:
    """Return the digest of a file, or of the names and digests of a folder's Parquet files."""
    if path.is_dir():
        parts = [(part.relative_to(path).as_posix(), _sha256(part)) for part in parquet_parts(path)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    if not path.is_file():
        raise ValueError(f"{path} must be an ordinary file")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _variants(name: str, header: str, table: dict[str, Any]) -> Iterator[Variant]:
    fixed = dict(table)
    class_name, sweep = fixed.pop("class", name), fixed.pop("sweep", {})
    if not isinstance(class_name, str):
        raise ValueError(f"class must be a name, got {reprlib.repr(class_name)}")
    for picks in itertools.product(*(range(len(options)) for options in sweep.values())):
        chosen = dict(zip(sweep, picks, strict=True))
        swept = {key: _shown(sweep[key], pick) for key, pick in chosen.items()}
        values = ", ".join(f"{key}={text}" for key, text in swept.items())
        suffix = f" ({values})" if values else ""
        arguments = fixed | {key: sweep[key][pick] for key, pick in chosen.items()}
        yield Variant(name + suffix, header + suffix, class_name, arguments, swept)


def _shown(options: list[Any], pick: int) -> str:
    """Return a swept value as names show it: arrays go by their place in the list."""
    value = options[pick]
    if isinstance(value, DataFile):
        names = [other.path.name for other in options if isinstance(other, DataFile)]
        if names.count(value.path.name) == 1 and value.path.name.isprintable():
            return value.path.name
    if isinstance(value, list | DataFile):
        return f"#{pick + 1}"
    return value if isinstance(value, str) else json.dumps(value)


def _assignments(table: dict[str, Any], folder: Path) -> Iterator[str]:
    # Names depend on the order of swept keys. tomli-w would move a list of files to the end.
    for key, value in table.items():
        if key == "sweep":
            yield from (f"sweep.{line}" for line in _assignments(value, folder))
        else:
            yield f"{_key(key)} = {_toml(value, folder)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name, Path())


def _toml(value: Any, folder: Path) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_toml(item, folder) for item in value)}]"
    if isinstance(value, DataFile):
        path = os.path.relpath(value.path.parent.resolve() / value.path.name, folder.resolve())
        table = {"file": Path(path).as_posix(), "label": value.label, "sha256": value.sha256}
        table |= value.options
        given = {key: text for key, text in table.items() if text is not None}
        return f"{{ {', '.join(_assignments(given, folder))} }}"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
