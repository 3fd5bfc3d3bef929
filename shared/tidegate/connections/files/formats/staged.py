"""The rows that a write brings, arranged as its target wants them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.connections.columns import mismatch, require_match
from tidegate.connections.files.formats.base import MIB
from tidegate.connections.files.formats.layout.names import matches
from tidegate.schema.columns import REJECTED_COLUMNS, Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted
from tidegate.schema.types import TEXT

BATCH_ROWS = 65_536


def open_parquet(source: Path | BinaryIO, **options: object) -> pq.ParquetFile:
    """Holds a few pages of each column at a time, however large the row groups are."""
    return pq.ParquetFile(source, pre_buffer=False, buffer_size=MIB, **options)


class Staged:
    def __init__(self, path: Path) -> None:
        self._path = path
        with open_parquet(path) as file:
            self.schema: pa.Schema = file.schema_arrow
            self.count: int = file.metadata.num_rows
        self._fields = {fold(field.name): field for field in self.schema}

    def field(self, name: str) -> pa.Field:
        return self._fields[fold(name)]

    def declared(self) -> Schema:
        """Returns the columns' names, by which a target's header is told from a title."""
        return Schema({name: TEXT for name in self._fields if name and fold(name) not in REJECTED_COLUMNS})

    def lacking_header(self, dataset: str) -> BadData:
        """Makes the error for a target that names none of the columns. Its first line may be a row, so it is
        not quoted."""
        lacking = ", ".join(map(quoted, self.schema.names))
        return mismatch(dataset, [f"the target lacks {lacking}: it has another header, or none"])

    def require_names(self, names: Sequence[str], dataset: str) -> None:
        """Raises unless the rows match a target that has names but no types."""
        if self.declared() and not matches(names, self.declared()):
            raise self.lacking_header(dataset)
        types = [self.field(name).type if fold(name) in self._fields else pa.string() for name in names]
        require_match(self.schema, pa.schema(zip(names, types, strict=True)), dataset)

    def require_schema(self, target: pa.Schema, dataset: str) -> None:
        require_match(self.schema, target, dataset)
        required = [field.name for field in target if not field.nullable]
        for batch in self.batches(required) if required else ():
            nulls = [name for name, column in zip(required, batch.columns, strict=True) if column.null_count]
            if nulls:
                raise mismatch(
                    dataset, [f"{quoted(name)} has nulls, which the target forbids" for name in nulls]
                )

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        ours = [self.field(name).name for name in names]
        with open_parquet(self._path) as file:
            for group in range(file.num_row_groups):  # Each fits in memory, but several may not.
                for batch in file.iter_batches(BATCH_ROWS, [group], ours):
                    yield batch.select(ours)

    def batches_as(self, target: pa.Schema) -> Iterator[pa.RecordBatch]:
        for batch in self.batches(target.names):
            columns = [column.cast(field.type) for column, field in zip(batch.columns, target, strict=True)]
            yield pa.record_batch(columns, schema=target)
