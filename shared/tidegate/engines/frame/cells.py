"""Converts columns of any Polars type to ours, as `schema.cells` reads and formats single values."""

import json
from datetime import date
from typing import NamedTuple

import polars as pl
from polars.datatypes import DataTypeClass

from tidegate.engines.frame.expressions import NO_CODE, Translator
from tidegate.engines.frame.projection import Projection
from tidegate.expressions import build
from tidegate.expressions.tree import column
from tidegate.schema import types
from tidegate.schema.cells import BadCell, to_text
from tidegate.schema.types import TEXT, Type

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_DAYS = ((date.min - date(1970, 1, 1)).days, (date.max - date(1970, 1, 1)).days)


class Converted(NamedTuple):
    value: pl.Expr
    """Null for a cell that no type of ours can hold, such as a list or a time with nanoseconds."""
    type: Type
    is_lossless: bool = True
    """False if there can be such cells."""


def to_own_type(value: pl.Expr, dtype: pl.DataType | DataTypeClass) -> Converted:
    match dtype:
        case pl.String():
            return Converted(value, TEXT)
        case pl.Boolean():
            return Converted(value, types.BOOLEAN)
        case pl.Decimal():
            return Converted(value, types.decimal(dtype.precision, dtype.scale))
        case pl.Float64():
            return Converted(pl.when(value.is_finite()).then(value), types.FLOAT, False)
        case pl.Int64():
            return Converted(value, types.INTEGER)
        case pl.Int8() | pl.Int16() | pl.Int32() | pl.UInt8() | pl.UInt16() | pl.UInt32():
            return Converted(value.cast(pl.Int64), types.INTEGER)
        case pl.Date():
            return Converted(pl.when(value.to_physical().is_between(*_DAYS)).then(value), types.DATE, False)
        case pl.Datetime():
            return _converted_time(
                value.to_physical(), _PER_SECOND[dtype.time_unit], dtype.time_zone is not None
            )
        case pl.Time():
            return Converted(value.dt.to_string("%H:%M:%S%.9f").str.replace(r"(?:\.0{6})?000\z", ""), TEXT)
        case pl.BaseExtension():
            return to_own_type(value.ext.storage(), dtype.ext_storage())
    if dtype.is_numeric() or isinstance(dtype, pl.Categorical | pl.Enum | pl.Null):
        return Converted(value.cast(pl.String), TEXT)
    return Converted(pl.lit(None, pl.String), TEXT, False)


def _converted_time(ticks: pl.Expr, per_second: int, has_zone: bool) -> Converted:
    if per_second > 10**6:
        microseconds = pl.when(ticks % 1000 == 0).then(ticks // 1000)
    else:
        in_range = (ticks // (86400 * per_second)).is_between(*_DAYS)
        microseconds = pl.when(in_range).then(ticks * (10**6 // per_second))
    value = microseconds.cast(pl.Datetime("us", "UTC" if has_zone else None))
    return Converted(value, types.TIMESTAMPTZ if has_zone else types.TIMESTAMP, False)


def formatted(projection: Projection, value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Formats any column as text: bytes in hexadecimal, and lists and records as JSON."""
    converted = to_own_type(value, dtype)
    translator = Translator(projection, {"": projection.let(converted.value)}, lambda reason: NO_CODE)
    text = translator.compute(build.cast(column("", converted.type), TEXT)).value
    if converted.is_lossless:
        return text
    if converted.type == TEXT:
        return value.map_batches(_described, pl.String, is_elementwise=True)
    return pl.coalesce(text, value.cast(pl.String, strict=False))


def _single(cell: object) -> str:
    try:
        return to_text(cell)
    except BadCell:
        return cell.hex() if isinstance(cell, bytes) else str(cell)


def _described(cells: pl.Series) -> pl.Series:
    def describe(cell: object) -> str:
        nested = isinstance(cell, list | dict)
        return json.dumps(cell, ensure_ascii=False, default=_single) if nested else _single(cell)

    return pl.Series([None if cell is None else describe(cell) for cell in cells.to_list()], dtype=pl.String)
