"""Streams a Parquet file, whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa

from tidegate.connections.base import Read, Source
from tidegate.connections.columns import select_columns
from tidegate.connections.files.formats.parquet.batches import Parquet
from tidegate.connections.files.formats.parquet.dates import without_far_years
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted


@contextmanager
def as_parquet(dataset: str) -> Iterator[None]:
    """Turns Arrow's errors into Tidegate's, since Arrow's messages may quote the file's bytes."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise BadData(f"{quoted(dataset)} is damaged, cut short, or not a Parquet file") from None


def read(file: BinaryIO, request: Read) -> Source:
    with as_parquet(request.dataset):
        parquet = Parquet(file, request.dataset)
        whole = parquet.schema
    indexes = select_columns(whole.names, request.declared, extra=request.extra, dataset=request.dataset)
    if request.only:
        indexes = [index for index in indexes if fold(whole.names[index]) == fold(request.only)]
    names = [whole.names[index] for index in indexes]
    with as_parquet(request.dataset):
        overflowed, far = parquet.settle_int96(names), parquet.far_columns(names)
    schema = pa.schema([parquet.schema.field(index) for index in indexes])

    def batches() -> Iterator[pa.RecordBatch]:
        with as_parquet(request.dataset):
            for batch in parquet.batches(schema.names):
                yield batch.replace_schema_metadata()

    def may_swell() -> bool:
        with as_parquet(request.dataset):
            return parquet.may_swell(schema.names)

    return without_far_years(
        Source(schema, batches(), may_swell=may_swell), far, request.declared, overflowed
    )
