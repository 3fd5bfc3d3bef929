"""Reads Parquet in batches that are bounded in bytes.

A repeated value is stored once, so a few rows of a small file can fill any memory.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.connections.base import LONG_ROW_BYTES
from tidegate.connections.files.formats.base import LONGEST_ROW, MIB
from tidegate.connections.files.formats.parquet import dates
from tidegate.connections.files.formats.staged import BATCH_ROWS, open_parquet
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted

_BATCH_BYTES = 16 * MIB
_FEW_ROWS = _BATCH_BYTES // LONG_ROW_BYTES
_WARY_ROWS = 64
"""Where the footer allows for very long values, and does not say in which rows."""
_USUAL_COMPRESSION = 16


class Parquet:
    def __init__(self, source: Path | BinaryIO, dataset: str | None = None) -> None:
        """A file that is read as a `dataset` is held to the limit on a row's size."""
        self._source, self._dataset = source, dataset
        self._file = open_parquet(source)
        self.schema: pa.Schema = self._file.schema_arrow
        self.metadata: pq.FileMetaData = self._file.metadata
        self._is_coarse = False
        self._longest: dict[tuple[int, int], int] = {}
        """By row group and column."""

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        leaves = self._leaves(names)
        # A dictionary's values count once here, and swell later.
        may_join = not any("dictionary<" in str(self.schema.field(name).type) for name in names)
        for group, rows in enumerate(self.batch_sizes(names)):
            batches = self._file.reader.iter_batches(rows, [group], leaves, use_threads=False)
            for batch in _joined(batches) if may_join and rows < _FEW_ROWS else batches:
                yield batch.select(names)

    def settle_int96(self, names: Sequence[str]) -> dict[str, pa.Array]:
        """Arrow reads INT96 timestamps as nanoseconds, which overflow in silence at a year such as 9999. If
        any would, this makes the file's unit microseconds, and `schema` changes.

        Where that would lose digits too, the unit stays, and the result has the numbers of the rows that
        overflow, by column.
        """
        paths = self._file.reader.column_paths
        leaves = [
            at for at in self._leaves(names) if self.metadata.schema.column(at).physical_type == "INT96"
        ]
        if not leaves:
            return {}
        coarse = open_parquet(self._source, metadata=self.metadata, coerce_int96_timestamp_unit="us")
        overflowing, has_nanoseconds = defaultdict[str, list[pa.Array]](list), False
        for leaf in leaves:
            done = 0
            for rough, fine in zip(self._leaf(coarse, leaf), self._leaf(self._file, leaf), strict=True):
                if len(rows := pa.arange(done, done + len(rough)).filter(dates.past_nanoseconds(rough))):
                    overflowing[paths[leaf][0]].append(rows)
                has_nanoseconds = has_nanoseconds or dates.has_nanoseconds(rough, fine)
                done += len(rough)
        if overflowing and not has_nanoseconds:
            self._file, self.schema, self._is_coarse = coarse, coarse.schema_arrow, True
            return {}
        return {name: pa.concat_arrays(rows) for name, rows in overflowing.items()}

    def far_columns(self, names: Sequence[str]) -> set[str]:
        """Finds the columns with a year outside 1 to 9999. It reads only those that may."""
        paths, found = self._file.reader.column_paths, set()
        for leaf in self._leaves(names):
            is_int96 = self.metadata.schema.column(leaf).physical_type == "INT96"
            may_be_far = self._is_coarse if is_int96 else dates.may_have_far_year(self.metadata, leaf)
            if may_be_far and any(map(dates.has_far_year, self._leaf(self._file, leaf))):
                found.add(paths[leaf][0])
        return found

    def _leaf(self, file: pq.ParquetFile, leaf: int) -> Iterator[pa.Array]:
        for group in range(self.metadata.num_row_groups):
            described = self.metadata.row_group(group)
            rows = max(1, BATCH_ROWS * described.num_rows // max(1, described.column(leaf).num_values))
            for batch in file.reader.iter_batches(rows, [group], [leaf], use_threads=False):
                yield batch.column(0)

    def batch_sizes(self, names: Sequence[str]) -> Iterator[int]:
        """Says for each row group how many rows of these columns can be read at once."""
        leaves = self._leaves(names)
        coded = open_parquet(self._source, metadata=self.metadata, read_dictionary=leaves)
        return (self._rows_at_once(coded, group, leaves) for group in range(self.metadata.num_row_groups))

    def may_swell(self, names: Sequence[str]) -> bool:
        return any(rows < _FEW_ROWS for rows in self.batch_sizes(names))

    def _leaves(self, names: Sequence[str]) -> list[int]:
        wanted = set(names)
        return [at for at, path in enumerate(self._file.reader.column_paths) if path[0] in wanted]

    def _rows_at_once(self, coded: pq.ParquetFile, group: int, leaves: list[int]) -> int:
        described = self.metadata.row_group(group)
        rows, chunks = max(1, described.num_rows), {leaf: described.column(leaf) for leaf in leaves}
        unpacked = sum(each.total_uncompressed_size for each in chunks.values())
        usual = _USUAL_COMPRESSION * sum(each.total_compressed_size for each in chunks.values())
        widths = {leaf: max(8, self.metadata.schema.column(leaf).length) for leaf in leaves}
        row = (1 + unpacked + sum(each.num_values * widths[leaf] for leaf, each in chunks.items())) / rows
        self._require_short(row, usual)
        texts = {leaf: each for leaf, each in chunks.items() if each.physical_type == "BYTE_ARRAY"}
        shares_prefixes = any("DELTA_BYTE_ARRAY" in each.encodings for each in texts.values())
        is_wary = shares_prefixes or (texts and unpacked > max(16 * _BATCH_BYTES, usual))
        most = max(1, min(_WARY_ROWS if is_wary else BATCH_ROWS, int(_BATCH_BYTES / row)))
        for leaf, chunk in texts.items():
            if any(each.endswith("_DICTIONARY") for each in chunk.encodings):
                if (group, leaf) not in self._longest:
                    first = coded.reader.iter_batches(min(most, 1024), [group], [leaf], use_threads=False)
                    self._longest[group, leaf] = _longest_entry(first)
                self._require_short(longest := self._longest[group, leaf], usual)
                row += chunk.num_values / rows * longest
        return max(1, min(most, int(_BATCH_BYTES / row)))

    def _require_short(self, size: float, usual: int) -> None:
        """Refuses a row that is too long, unless the file itself is about as large."""
        if self._dataset and size > max(LONGEST_ROW, usual):
            raise BadData(f"a row of {quoted(self._dataset)} swells to more than {LONGEST_ROW // MIB} MiB")


def _longest_entry(batches: Iterator[pa.RecordBatch]) -> int:
    """Measures the longest value in a column's dictionary. Reading the first value loads the whole
    dictionary."""
    for batch in batches:
        cells = batch.column(0)
        while pa.types.is_nested(cells.type) or isinstance(cells, pa.ExtensionArray):
            if isinstance(cells, pa.ExtensionArray):
                cells = cells.storage
            else:
                cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
        if not pa.types.is_dictionary(cells.type):
            return 0 if pa.types.is_decimal(cells.type) else _BATCH_BYTES // _WARY_ROWS
        if len(cells.dictionary):
            import polars as pl  # Not sooner: listing a file's columns needs none of it.

            return cast(int, pl.Series(cells.dictionary).cast(pl.Binary).bin.size().max())
    return 0


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small batches, so that one long value does not leave all its neighbours in small batches."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        more = batch.get_total_buffer_size()
        if held and (rows + len(batch) > BATCH_ROWS or size + more > _BATCH_BYTES):
            yield held[0] if len(held) == 1 else pa.concat_batches(held)
            held, rows, size = [], 0, 0
        held.append(batch)
        rows, size = rows + len(batch), size + more
    if held:
        yield held[0] if len(held) == 1 else pa.concat_batches(held)
