"""A copy of a dataset's typed rows in an indexed file, which the site and its workers all read."""

import pickle
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from tidegate.connections.caller import MAX_JOINED_ROWS, TooManyRows
from tidegate.engines.program import Found
from tidegate.schema.cells import Row, Value, to_text
from tidegate.schema.columns import Schema
from tidegate.schema.errors import Failed

ROW_BYTES = 100
"""What a row is taken to cost in memory, apart from its text."""
_RECENT_BYTES = 1 << 20
_NULL = -(1 << 59)


@dataclass(frozen=True)
class Layout:
    """A copy's columns, and the key columns of each of its indexes."""

    schema: Schema
    keys: tuple[tuple[str, ...], ...]

    def positions(self, columns: tuple[str, ...]) -> list[int]:
        return [list(self.schema).index(name) for name in columns]


def size_of(row: Row) -> int:
    """Roughly how many bytes the row takes."""
    size = ROW_BYTES
    for cell in row:
        size += len(cell) if type(cell) is str else 8
    return size


def _hash(key: Iterable[Value]) -> int:
    """Gives equal keys the same number in every process. Python's own `hash` does so only for numbers."""
    parts: list[object] = []
    for part in key:
        if isinstance(part, date):
            part = to_text(part)
        if isinstance(part, str):
            part = zlib.crc32(part.encode(errors="surrogatepass"))
        parts.append(_NULL if part is None else part)
    return hash(tuple(parts))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise Failed(f"the site cannot keep a copy of a dataset in its home: {error}") from None


def _uri(path: Path) -> str:
    return f"{path.absolute().as_uri()}?mode=ro&immutable=1"


def write_copy(path: Path, layout: Layout, rows: Iterable[Row]) -> None:
    """Streams the rows into an empty file. A crash can leave it torn, since no copy outlives its site."""
    indexes = [layout.positions(columns) for columns in layout.keys]
    names = ["cells", *(f"key{number}" for number in range(len(indexes)))]
    stored = ((pickle.dumps(row), *[_hash([row[at] for at in each]) for each in indexes]) for row in rows)
    with _explained(), closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as file:
        file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        file.execute(f"CREATE TABLE copy ({', '.join(names)})")
        file.executemany(f"INSERT INTO copy VALUES ({', '.join('?' * len(names))})", stored)
        for name in names[1:]:
            file.execute(f"CREATE INDEX by_{name} ON copy ({name})")
        file.commit()


def looks_partial(path: Path, previous: Path | None, layout: Layout) -> bool:
    """Whether a copy has fewer rows than the previous one or lacks one of its keys. A first copy looks
    partial if it has no rows."""
    with _explained(), closing(sqlite3.connect(_uri(path), uri=True)) as file:
        if previous is None:
            return not file.execute("SELECT 1 FROM copy LIMIT 1").fetchall()
        file.execute("ATTACH ? AS old", [_uri(previous)])
        signs = ["(SELECT count(*) FROM main.copy) < (SELECT count(*) FROM old.copy)"] + [
            f"EXISTS (SELECT 1 FROM old.copy WHERE key{number} NOT IN (SELECT key{number} FROM main.copy))"
            for number in range(len(layout.keys))
        ]
        return bool(file.execute(f"SELECT {' OR '.join(signs)}").fetchone()[0])


class CopyFile:
    """A `FurtherInput` that holds only the rows of recent keys in memory. One thread uses it at a time.

    `find` raises `TooManyRows` rather than read more than `most_rows` or `most_bytes`.
    """

    def __init__(
        self, path: Path, layout: Layout, most_rows: int = MAX_JOINED_ROWS, most_bytes: int = 1 << 62
    ) -> None:
        self.path, self._layout = path, layout
        self.folder: Path | None = path.parent
        self._most_rows, self._most_bytes = most_rows, most_bytes
        with _explained():
            self._file = sqlite3.connect(_uri(path), uri=True, check_same_thread=False)
        self._recent: dict[tuple[str, ...], dict[Row, list[Row]]] = {each: {} for each in layout.keys}
        self._recent_bytes = 0

    def rows(self) -> Sequence[Row]:
        return list(self.stream())

    def stream(self) -> Iterator[Row]:
        with _explained():
            for (cells,) in self._file.execute("SELECT cells FROM copy"):
                yield pickle.loads(cells)

    def find(self, columns: tuple[str, ...], keys: Collection[Row]) -> Found:
        recent = self._recent[columns]
        missing = [key for key in keys if key not in recent]
        if not missing:
            return recent
        found, size = self._read(columns, missing)
        if size < _RECENT_BYTES:
            size += sum(map(size_of, missing))
        if self._recent_bytes + size <= _RECENT_BYTES:
            self._recent_bytes += size
            recent.update(found)
            return recent
        self._recent, self._recent_bytes = {each: {} for each in self._recent}, 0
        return recent | found

    def _read(self, columns: tuple[str, ...], keys: list[Row]) -> tuple[dict[Row, list[Row]], int]:
        found: dict[Row, list[Row]] = {key: [] for key in keys}
        positions, size = self._layout.positions(columns), 0
        index = f"key{self._layout.keys.index(columns)}"
        query = f"SELECT cells FROM copy WHERE {index} IN (SELECT value FROM json_each(?))"
        hashes = [str(list(map(_hash, keys)))]
        with _explained():
            stored = self._file.execute(query, hashes)
            blobs = []
            for (cells,) in stored:
                blobs.append(cells)
                size += ROW_BYTES + len(cells)
                if len(blobs) > self._most_rows or size > self._most_bytes:
                    stored.close()
                    raise TooManyRows.found(self._most_rows)
        # The index gives one hash's rows in the dataset's order. Another key may have the same hash.
        for row in map(pickle.loads, blobs):
            if (matches := found.get(tuple([row[at] for at in positions]))) is not None:
                matches.append(row)
        return found, size

    def close(self) -> None:
        self._file.close()
