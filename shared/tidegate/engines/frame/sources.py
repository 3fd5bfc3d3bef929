"""A connection's stream of Arrow batches as a lazy frame."""

import uuid
from collections.abc import Callable, Iterator, Mapping

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from tidegate.connections.base import Source
from tidegate.engines.frame.spilling import counted, is_spilling
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.schema.types import MAX_PRECISION
from tidegate.threads import read_ahead


def scan(source: Source, on_frame: Callable[[pl.DataFrame, int], None] | None = None) -> pl.LazyFrame:
    """Returns a frame that can be collected once. UUIDs and too wide decimals become their exact text.
    `on_frame` sees each batch as a frame, with its size in bytes."""
    names = source.schema.names
    if len(set(names)) < len(names):
        raise BadData(
            f"two columns are named {quoted(next(name for name in names if names.count(name) > 1))}"
        )
    inner = _by_index(len(names))
    schema = {name: _dtype(field) for name, field in zip(inner, source.schema, strict=True)}

    def converted(batch: pa.RecordBatch) -> pl.DataFrame:
        frame = frame_of(batch)
        if on_frame:
            on_frame(frame, batch.get_total_buffer_size())
        return frame

    frames = map(converted, source.batches)
    # While it spills, Polars waits for the disk and calls a source from many threads, each with its own heap.
    rows = counted(streamed(read_ahead(frames), schema)) if is_spilling() else streamed(frames, schema)
    return rows.rename(dict(zip(inner, names, strict=True)))


def frame_of(batch: pa.RecordBatch) -> pl.DataFrame:
    """Converts a batch to a frame whose columns are named by their indexes."""
    return pl.DataFrame(pa.record_batch([*map(_holdable, batch.columns)], _by_index(batch.num_columns)))


def _by_index(width: int) -> list[str]:
    """Polars cuts an Arrow name at a NUL, which FAULT has, and takes some others for patterns."""
    return [f"source {index}" for index in range(width)]


def streamed(frames: Iterator[pl.DataFrame], schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """Returns a frame of these batches, which can be collected once."""
    return streamed_again([frames].pop, schema)


def streamed_again(
    frames: Callable[[], Iterator[pl.DataFrame]], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """Returns a frame that calls `frames` anew each time that it is read."""

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, size: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames():
            if limit is not None:
                frame, limit = frame.head(limit), max(0, limit - frame.height)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(columns)

    return register_io_source(batches, schema=schema)


def _is_too_wide(type_: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(type_) and not 0 <= type_.scale <= type_.precision <= MAX_PRECISION)


def _holdable(cells: pa.Array) -> pa.Array:
    type_ = cells.type
    if pa.types.is_run_end_encoded(type_):
        from pyarrow.compute import run_end_decode

        return _holdable(run_end_decode(cells))
    if pa.types.is_dictionary(type_):
        return _holdable(cells.dictionary_decode())
    if type_ == pa.uuid():
        texts = [None if each is None else str(uuid.UUID(bytes=each)) for each in cells.storage.to_pylist()]
        return pa.array(texts, pa.string())
    if _is_too_wide(type_):
        return pa.array([None if each is None else f"{each:f}" for each in cells.to_pylist()], pa.string())
    if pa.types.is_decimal256(type_):
        return cells.cast(pa.decimal128(type_.precision, type_.scale))
    return cells.cast(pa.date32()) if pa.types.is_date64(type_) else cells


def _dtype(field: pa.Field) -> pl.DataType:
    try:
        return pl.DataFrame(pa.record_batch([_holdable(pa.nulls(0, field.type))], ["cells"])).dtypes[0]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException):
        raise BadData(
            f"the column {quoted(field.name)} has the type {field.type}, which cannot be read"
        ) from None
