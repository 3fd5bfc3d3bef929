"""Reads an agent's `settings/*.json` into tables.

A fault costs every table whose results it could change, and no other.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import fold, quoted
from tidegate.settings_tables.table import SettingsTable, WrittenTable, find, table_of

FOLDER = "settings"
MAX_BYTES = 16 << 20
MAX_TABLES = 1000

_EXTENSIONS = "PipelineExtensions"
_MAX_DEPTH = 32
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])", re.DOTALL)


@dataclass
class SettingsFiles:
    tables: dict[str, SettingsTable] = field(default_factory=dict)
    """By identifier."""
    problems: list[Problem] = field(default_factory=list)

    def sections(self) -> dict[str, dict[str, Any]]:
        return {fold(table.written.key): table.settings for table in self.tables.values()}


def read_settings(home: Path) -> SettingsFiles:
    """Files count in the order of their names. Where two set a value, the later holds."""
    found, merged, written, broken = SettingsFiles(), dict[str, Any](), list[WrittenTable](), list[str]()
    for file in sorted((home / FOLDER).glob("[!.]*.[jJ][sS][oO][nN]")):
        name = f"{FOLDER}/{file.name}"
        try:
            content = _read(file, name)
            written += list(_tables_in(content, name))
            merged = _merged(merged, content)
        except Invalid as error:
            found.problems += (Problem(each.message, place=each.place or name) for each in error.problems)
            broken.append(name)
    keys, identifiers = defaultdict[str, list[WrittenTable]](list), defaultdict[str, list[WrittenTable]](list)
    tables = []
    for each in written:
        keys[fold(each.key)].append(each)
        with _leaving_out(each, found):
            tables.append(table_of(each, merged))
            identifiers[tables[-1].identifier].append(each)
    for table in tables:
        with _leaving_out(table.written, found):
            _require_alone(table, "the same table is in", keys[fold(table.written.key)])
            _require_alone(
                table,
                f"the identifier {quoted(table.identifier)} is also that of",
                identifiers[table.identifier],
            )
            if table.settings and broken:
                raise Invalid(f"its sections may have values in {broken[0]}, which is broken")
            if len(found.tables) >= MAX_TABLES:
                raise Invalid(f"an agent has at most {MAX_TABLES:,} tables")
            found.tables[table.identifier] = table
    return found


@contextmanager
def _leaving_out(table: WrittenTable, found: SettingsFiles) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        found.problems += map(table.locate, error.problems)


def _require_alone(table: SettingsTable, what: str, claims: list[WrittenTable]) -> None:
    """Refuses a table that shares its name with another, since callers may mean either."""
    if other := next((each for each in claims if each is not table.written), None):
        raise Invalid(f"a duplicate: {what} {other.place}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if fold(key) in seen:
            raise Invalid(f"the key {quoted(key)} is given twice in one object")
        seen.add(fold(key))
    return dict(pairs)


def _require_plain(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid("a number is NaN, or too large")
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            _require_plain(each, depth + 1)


def _strict(text: str) -> str:
    """Removes the comments and trailing commas that .NET allows. Lines keep their numbers."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: " " + "\n" * found[1].count("\n") if found[1] else found[0], text)
    return text


def _read(file: Path, name: str) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Invalid(f"the file is over {MAX_BYTES >> 20} MiB")
        text = _strict(content.decode(json.detect_encoding(content)))
        if not text.strip():
            raise Invalid("the file is empty")
        data = json.loads(text, object_pairs_hook=_object)
        _require_plain(data)
    except Invalid:
        raise
    except OSError as error:
        raise Invalid(f"cannot be read: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise Invalid([Problem(f"not valid JSON: {error.msg}", place=f"{name}:{error.lineno}")]) from None
    except UnicodeError:
        raise Invalid("is not UTF-8 text; save it as UTF-8") from None
    except ValueError:
        raise Invalid("a number has too many digits") from None
    except RecursionError:
        raise Invalid(f"the file is nested more than {_MAX_DEPTH} deep") from None
    return _members(data, "the file")


def _members(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid(f"{what} must be a JSON object")
    return value


def _tables_in(content: dict[str, Any], file: str) -> Iterator[WrittenTable]:
    for silo in (content, *content.values()):
        if isinstance(silo, dict) and (extensions := find(silo, _EXTENSIONS)) is not None:
            for pipeline, tables in _members(extensions, quoted(_EXTENSIONS)).items():
                for table, entry in _members(tables, f"the pipeline {quoted(pipeline)}").items():
                    yield WrittenTable(file, pipeline, table, entry)


def _merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    merged, spellings = dict(earlier), {fold(key): key for key in earlier}
    for key, value in later.items():
        before = merged.get(key := spellings.get(fold(key), key))
        merged[key] = (
            _merged(before, value) if isinstance(before, dict) and isinstance(value, dict) else value
        )
    return merged
