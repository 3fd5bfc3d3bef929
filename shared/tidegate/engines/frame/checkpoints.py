"""Reads and writes a run's Parquet files as lazy frames, in bounded memory however long the rows are.

Polars' own sink is the quickest. But it gathers a fixed number of rows, and a source with several readers
runs at the fastest one's pace. So rows that may be long go through Arrow's writer, which sources wait for.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl
import pyarrow as pa

from tidegate.engines.frame.backlog import Backlog, Window, reporting
from tidegate.engines.frame.sources import streamed_again

Piece = TypeVar("Piece")

_GROUP_ROWS, _GROUP_BYTES = 122_880, 32 << 20
_MARK = "tidegate.long_rows"
_IDLE_SECONDS = 0.003
"""A writer that has been idle for so long has nothing waiting for it."""
_LEVEL = 1
"""A new Parquet target is such a file, or a copy of it. Level 1 is quicker, and only a little larger."""
_PAGE_BYTES = 128 << 10
"""Such pages are written a tenth faster than those of a megabyte, and are hardly larger."""


class StreamingPass:
    """One streaming pass: `scan` what it reads, then run its `sinks`, and `finish`."""

    def __init__(self, source: Path | None = None, *, compresses: bool = True) -> None:
        """`source` is the file whose rows go through the steps, unless a step also looks in it. Files that
        are read once and then deleted are quicker if it `compresses` none."""
        self._compresses = compresses
        self.has_long_rows, self._source = False, source
        self.window: Window | None = None
        """It is set if the source has long rows, and must then be told of the rows that have passed."""
        self.backlog = Backlog()
        """It must be told of the rows that are on their way to the sink of the live rows."""
        self._writers: list[_Writer] = []
        self._writing, self._idle_at = threading.Lock(), 0.0

    def scan(self, file: Path) -> pl.LazyFrame:
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        if _MARK not in pl.read_parquet_metadata(file):
            return frame
        import pyarrow.parquet as pq  # Not sooner: most runs need none of it.

        self.has_long_rows, metadata = True, pq.read_metadata(file)

        def groups() -> Iterator[pl.DataFrame]:
            start = 0
            for group in self.paced(range(metadata.num_row_groups)):
                yield frame.slice(start, rows := metadata.row_group(group).num_rows).collect()
                start += rows

        if file != self._source:
            return streamed_again(groups, frame.collect_schema())
        window = self.window = Window()
        return streamed_again(
            lambda: window.admitted(self.backlog.admitted(groups())), frame.collect_schema()
        )

    def paced(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            while self._writers and (wait := self._until_idle()) > 0:
                time.sleep(wait)
            yield piece

    def _until_idle(self) -> float:
        with self._writing:
            return self._idle_at - time.monotonic()

    def sinks(self, frames: Mapping[Path, pl.LazyFrame]) -> list[pl.LazyFrame]:
        return [self._sink(file, frame) for file, frame in frames.items()]

    def _sink(self, file: Path, frame: pl.LazyFrame) -> pl.LazyFrame:
        if not (self.has_long_rows or self._compresses):
            return frame.sink_parquet(
                file, compression="uncompressed", statistics=False, data_page_size=_PAGE_BYTES, lazy=True
            )
        if not self.has_long_rows:
            return frame.sink_parquet(
                file, compression="zstd", compression_level=_LEVEL, data_page_size=_PAGE_BYTES, lazy=True
            )
        self._writers.append(writer := _Writer(file, frame.collect_schema()))

        def take(rows: pl.DataFrame) -> None:
            with self._writing:
                writer.write(rows)
                self._idle_at = time.monotonic() + _IDLE_SECONDS
            self.backlog.queued(file, -len(rows))

        return reporting(frame, partial(self.backlog.queued, file)).sink_batches(take, lazy=True)

    def finish(self) -> None:
        for writer in self._writers:
            writer.close()


def row_bytes(file: Path) -> float:
    """Estimates the size of a checkpoint's rows, in the part where they are longest."""
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(file)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return max((each.total_byte_size / each.num_rows for each in groups if each.num_rows), default=0)


class _Writer:
    def __init__(self, file: Path, schema: pl.Schema) -> None:
        import pyarrow.parquet as pq

        arrow = _arrow(pl.DataFrame(schema=schema)).schema
        self._file = pq.ParquetWriter(file, arrow, compression="zstd", compression_level=_LEVEL)
        self._held: list[pa.Table] = []
        self._rows = self._bytes = 0

    def write(self, rows: pl.DataFrame) -> None:
        """Rows may share a text until they are converted, so that is done a few at a time."""
        step = int(len(rows) * _GROUP_BYTES / max(1, rows.estimated_size()))
        for part in rows.iter_slices(max(1, min(step, _GROUP_ROWS))):
            self._held.append(table := _arrow(part))
            self._rows, self._bytes = self._rows + len(table), self._bytes + table.nbytes
            if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
                self._flush()

    def _flush(self) -> None:
        if self._held:
            self._file.write_table(pa.concat_tables(self._held))
        self._held, self._rows, self._bytes = [], 0, 0

    def close(self) -> None:
        self._flush()
        self._file.add_key_value_metadata({_MARK: ""})
        self._file.close()


def _arrow(rows: pl.DataFrame) -> pa.Table:
    """Converts column by column, since Polars would cut a name at a NUL."""
    columns = [each.alias("").to_arrow() for each in rows.get_columns()]
    return pa.Table.from_arrays(columns, rows.columns)
