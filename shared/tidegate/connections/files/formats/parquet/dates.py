"""Finds the dates in a Parquet file that cannot be read as they are, and rejects only their rows.

Parquet can hold years outside 1 to 9999, which Tidegate cannot. Its old INT96 timestamps, which Spark, Hive
and Impala write, can also hold both nanoseconds and years that a count of nanoseconds cannot reach.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tidegate.connections.base import FAULT, Source
from tidegate.schema.columns import Schema
from tidegate.schema.names import quoted

_EPOCH = datetime(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = ((each - _EPOCH.date()).days for each in (date.min, date.max))
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
_DAYS_OF_400_YEARS = 146_097
_MOST_NANOSECONDS = 2**63 - 1


def _is_moment(type_: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(type_) or pa.types.is_date32(type_))


def _ticks(cells: pa.Array) -> pa.Array:
    return cells.view(pa.int32() if pa.types.is_date32(cells.type) else pa.int64())


def _per_day(type_: pa.DataType) -> int:
    return 1 if pa.types.is_date32(type_) else _PER_DAY[type_.unit]


def _as_list(cells: pa.Array) -> pa.Array:
    return cells.view(pa.list_(cells.type.field(0))) if pa.types.is_map(cells.type) else cells


def _moments(cells: pa.Array) -> Iterator[pa.Array]:
    """Gives the dates and timestamps of a column, at any depth."""
    if pa.types.is_struct(cells.type):
        for field in cells.flatten():
            yield from _moments(field)
    elif pa.types.is_nested(cells.type):
        yield from _moments(_as_list(cells).flatten())
    elif _is_moment(cells.type):
        yield cells


def dated_columns(schema: pa.Schema) -> list[str]:
    """Names the columns that have dates or timestamps, at any depth."""

    def is_dated(type_: pa.DataType) -> bool:
        return _is_moment(type_) or any(is_dated(type_.field(at).type) for at in range(type_.num_fields))

    return [field.name for field in schema if is_dated(field.type)]


def _rows_where(cells: pa.Array, test: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Tells for each row whether a date or timestamp in it, at any depth, meets the test."""
    if pa.types.is_struct(cells.type):
        return reduce(pc.or_, [_rows_where(field, test) for field in cells.flatten()])
    if pa.types.is_nested(cells.type):
        lists = _as_list(cells)
        rows = pc.list_parent_indices(lists).filter(_rows_where(lists.flatten(), test))
        return pc.is_in(pa.arange(0, len(cells)), rows)
    return test(cells).fill_null(False) if _is_moment(cells.type) else pa.repeat(False, len(cells))


def _outside(ticks: pa.Array, least: int, greatest: int) -> pa.Array:
    least, greatest = max(least, -_MOST_NANOSECONDS - 1), min(greatest, _MOST_NANOSECONDS)
    return pc.or_(pc.less(ticks, least), pc.greater(ticks, greatest))


def _is_far(cells: pa.Array) -> pa.Array:
    per_day = _per_day(cells.type)
    return _outside(_ticks(cells), _FIRST_DAY * per_day, (_LAST_DAY + 1) * per_day - 1)


def may_have_far_year(metadata: pq.FileMetaData, leaf: int) -> bool:
    """The footer's statistics usually show that a column has no year outside 1 to 9999."""
    logical = metadata.schema.column(leaf).logical_type
    if logical.type not in ("DATE", "TIMESTAMP"):
        return False
    unit = json.loads(logical.to_json()).get("timeUnit")
    per_day = _PER_DAY[_UNITS[unit]] if unit else 1
    groups = (metadata.row_group(group).column(leaf) for group in range(metadata.num_row_groups))
    for known, count in ((each.statistics, each.num_values) for each in groups):
        if known is None or not known.has_min_max:
            if known is None or known.null_count != count:
                return True
        elif known.min_raw // per_day < _FIRST_DAY or known.max_raw // per_day > _LAST_DAY:
            return True
    return False


def has_far_year(cells: pa.Array) -> bool:
    return any(pc.any(_is_far(each)).as_py() for each in _moments(cells))


def past_nanoseconds(microseconds: pa.Array) -> pa.Array:
    """Tells for each row whether it has a timestamp before 1677 or after 2262."""
    most = _MOST_NANOSECONDS // 1000 - 1

    def test(cells: pa.Array) -> pa.Array:
        is_fine = pa.types.is_timestamp(cells.type) and cells.type.unit == "us"
        return _outside(_ticks(cells), -most, most) if is_fine else pa.repeat(False, len(cells))

    return _rows_where(microseconds, test)


def has_nanoseconds(microseconds: pa.Array, nanoseconds: pa.Array) -> bool:
    """Compares two readings of the same INT96 cells. Where the second has overflowed, so does the product."""
    pairs = zip(_moments(microseconds), _moments(nanoseconds), strict=True)
    return any(
        pc.any(pc.not_equal(pc.multiply(_ticks(coarse), 1000), _ticks(fine))).as_py()
        for coarse, fine in pairs
    )


def _format_date(ticks: int, type_: pa.DataType) -> str:
    """Formats a date of any year as ISO 8601. The calendar repeats itself every 400 years."""
    days, rest = divmod(ticks, _per_day(type_))
    cycles, days = divmod(days, _DAYS_OF_400_YEARS)
    moment = _EPOCH + timedelta(days, microseconds=rest * _PER_DAY["us"] // _per_day(type_))
    year = moment.year + 400 * cycles
    text = (f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}") + moment.isoformat()[4:]
    return text.partition("T")[0] if pa.types.is_date32(type_) else text + "Z" * bool(type_.tz)


def without_far_years(
    source: Source, names: Collection[str], declared: Schema, overflowed: Mapping[str, pa.Array]
) -> Source:
    """`names` are the columns that may have a year outside 1 to 9999, and `overflowed` has, by column,
    the numbers of the rows whose timestamps were read wrongly.

    As from a database, a declared column of far dates is given as text, which makes each a bad cell unless
    text is wanted. Any other such cell is left out, and its row is rejected.
    """
    if not names and not overflowed:
        return source
    given = source.schema
    texts = {name for name in names if declared.find(name) and _is_moment(given.field(name).type)}
    fields = [
        each.with_type(pa.string()) if each.name in texts else each.with_nullable(True) for each in given
    ]
    schema = pa.schema([*fields, (FAULT, pa.string())])

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in source.batches:
            columns, faults = [], pa.nulls(len(batch), pa.string())
            for name, cells in zip(given.names, batch.columns, strict=True):
                if name in texts:
                    ticks = _ticks(cells).to_pylist()
                    cells = pa.array(
                        [None if n is None else _format_date(n, cells.type) for n in ticks], pa.string()
                    )
                elif name in overflowed or (name in names and has_far_year(cells)):
                    unfit, what = _rows_where(cells, _is_far), "a year outside 1 to 9999"
                    if name in overflowed:
                        unfit = pc.or_(unfit, pc.is_in(pa.arange(done, done + len(batch)), overflowed[name]))
                        what = "a timestamp before 1677 or after 2262, though others have nanoseconds"
                    faults = pc.coalesce(faults, pc.if_else(unfit, f"{quoted(name)} holds {what}", None))
                    cells = cells.take(pc.if_else(unfit, None, pa.arange(0, len(batch))))
                columns.append(cells)
            done += len(batch)
            yield pa.record_batch([*columns, faults], schema=schema)

    return replace(source, schema=schema, batches=batches())
