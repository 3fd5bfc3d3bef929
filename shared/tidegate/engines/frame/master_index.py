"""The indexed master of a `link`, which batches and services both ask, and its form as a file.

The file is mapped into memory and never copied, so all the workers of a site share one index.
"""

import io
import mmap
import pickle
import struct
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from tidegate.engines.frame.dtypes import series
from tidegate.schema.cells import Row
from tidegate.schema.errors import Failed
from tidegate.steps.operations import Link

if TYPE_CHECKING:
    from tidegate.matching.links import Master

_ROWS_AT_ONCE = 10_000
_ALIGNMENT = 64
_FOOTER = struct.Struct("!Q")
_LOOK_SECONDS = 1


@dataclass(frozen=True)
class MasterIndex:
    master: "Master | None"
    """None if it has no rows."""
    added: Sequence[pl.Series]
    """The master's columns that the link adds."""
    sample: pa.Table
    """Its first row, as it is compared."""

    @classmethod
    def of(cls, link: Link, rows: pl.DataFrame) -> "MasterIndex":
        """`rows` has the values of `link.there`, and then those of `link.columns`."""
        from tidegate.matching.links import Master  # It needs the extra `match`.

        columns, width = rows.rechunk().get_columns(), len(link.there)
        master = Master(_table(link, columns[:width]), link.criteria) if rows.height else None
        return cls(master, columns[width:], _table(link, [each.head(1) for each in columns[:width]]))

    def find(self, link: Link, asked: Sequence[pl.Series]) -> list[pl.Series]:
        """Takes the values of `link.here`, and gives the added columns and then the score of each row."""
        count = len(asked[0])
        if self.master is None or not count:
            return [each.clear(count) for each in (*self.added, pl.Series(dtype=pl.Float64))]
        table, step = _table(link, asked), count if link.one_to_one else _ROWS_AT_ONCE
        parts = [
            self.master.link(table.slice(start, step), one_to_one=link.one_to_one)
            for start in range(0, count, step)
        ]
        indexes = pl.Series(pa.concat_arrays([each.row for each in parts]))
        scores = pl.Series(pa.concat_arrays([each.score for each in parts]), dtype=pl.Float64)
        return [*(each.gather(indexes) for each in self.added), scores]

    def find_rows(self, link: Link, asked: Sequence[Row]) -> list[Row]:
        """Does what `find` does, for rows of Python values."""
        types = [value.type for value in link.here.values()]
        columns = [series([row[at] for row in asked], type_) for at, type_ in enumerate(types)]
        return list(zip(*(each.to_list() for each in self.find(link, columns)), strict=True))

    def save(self, path: Path) -> None:
        """Writes each array's bytes, then the pickle that refers to them, and then where that begins."""
        spans: list[tuple[int, int]] = []
        try:
            with path.open("wb") as file:

                def write(array: pickle.PickleBuffer) -> None:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append((file.tell(), file.write(array.raw())))

                outline = io.BytesIO()
                _Pickler(outline, pickle.HIGHEST_PROTOCOL, buffer_callback=write).dump(self)
                file.write(pickle.dumps((outline.getvalue(), spans)) + _FOOTER.pack(file.tell()))
        except OSError as error:
            raise Failed(
                f"the site cannot keep the index of a master in its home: {error.strerror}"
            ) from None


def _table(link: Link, columns: Sequence[pl.Series]) -> pa.Table:
    return pa.table([each.to_arrow() for each in columns], list(link.here))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Polars would copy a column into the pickle. Arrow, like NumPy, hands over its buffers."""
        if isinstance(value, pl.Series):
            return pl.Series, (value.name, value.to_arrow(compat_level=pl.CompatLevel.newest()))
        return NotImplemented


_opened: dict[Path, MasterIndex] = {}


def open_index(path: Path) -> MasterIndex:
    """The process keeps the index open until the site deletes its file."""
    if (index := _opened.get(path)) is None:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        (start,) = _FOOTER.unpack(content[-_FOOTER.size :])
        outline, spans = pickle.loads(content[start:])
        index = _opened[path] = pickle.loads(outline, buffers=(content[at : at + size] for at, size in spans))
        threading.Thread(target=_close_once_deleted, args=[path], daemon=True).start()
        if index.master:
            index.master.link(index.sample)  # A deploy, and not the first call, waits for what this loads.
    return index


def _close_once_deleted(path: Path) -> None:
    """An idle worker would otherwise keep the file's memory and disk space in use."""
    while path.exists():
        time.sleep(_LOOK_SECONDS)
    _opened.pop(path, None)
