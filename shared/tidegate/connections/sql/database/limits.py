"""Finds the values that a column would round, cut or pad. Databases do much of that without a word."""

from collections.abc import Iterator

import polars as pl

from tidegate.connections.sql.table import Limits

Violations = Iterator[tuple[str, pl.Expr]]

_DAYS_OF_YEARS_1_TO_9999 = (-719_162, 2_932_896)
_LOOKS_NUMERIC = r"^[\t-\r ]*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[\t-\r ]*$"
_SURVIVES_AS_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"
_SURVIVES_AS_FLOAT = r"^-?(0\.0{0,3}[1-9]([0-9]*[1-9])?|[1-9][0-9]*\.[0-9]*[1-9])$"


def violations(column: pl.Expr, dtype: pl.DataType, limits: Limits) -> Violations:
    """Yields each way in which a value could break the limits: its name in a message, and its test."""
    if limits.required:
        yield "a null", column.is_null()
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        yield from _text(column.cast(pl.String), limits)
    elif dtype.is_float():
        yield from _float(column.cast(pl.Float64), limits)
    elif dtype.is_numeric():
        yield from _exact_number(column, dtype, limits)
    elif dtype.is_temporal():
        yield from _time(column, dtype, limits)
    elif dtype == pl.Binary and limits.size is not None:
        yield "another number of bytes", column.bin.size() != limits.size


def _text(column: pl.Expr, limits: Limits) -> Violations:
    if limits.length is not None:
        yield "too long a text", column.str.len_chars() > limits.length
    if limits.padded:
        yield "trailing spaces", column.str.ends_with(" ")
    if limits.no_nul:
        yield "a NUL character", column.str.contains("\0", literal=True)
    if limits.choices is not None:
        yield "a text that is none of the choices", ~column.is_in(limits.choices)
    if limits.pattern is not None:
        yield (
            "a text that is not spelt as it would be read",
            ~column.str.contains(rf"\A(?:{limits.pattern})\z"),
        )
    if limits.places is not None:
        yield "too many decimal places", _more_places(column, limits.places)
    if limits.numeric_affinity:
        survives = column.str.contains(_SURVIVES_AS_INTEGER) | (
            column.str.contains(_SURVIVES_AS_FLOAT) & (column.str.len_bytes() <= 16)
        )
        yield "a text that SQLite would change into a number", column.str.contains(_LOOKS_NUMERIC) & ~survives


def _float(column: pl.Expr, limits: Limits) -> Violations:
    if limits.no_nan:
        yield "a NaN", column.is_nan()
    if limits.no_infinity:
        yield "an infinity", column.is_infinite()
    if limits.places is not None:
        yield "too many decimal places", column.round(limits.places) != column
    if limits.single:
        # 0.1 is no float of 32 bits, but the nearest one is printed as 0.1.
        single = column.cast(pl.Float32)
        printed = single.cast(pl.String).cast(pl.Float64)
        yield "too many digits", (single.cast(pl.Float64) != column) & (printed != column)


def _exact_number(column: pl.Expr, dtype: pl.DataType, limits: Limits) -> Violations:
    digits, places = (
        (dtype.precision - dtype.scale, dtype.scale) if isinstance(dtype, pl.Decimal) else (20, 0)
    )
    text = column.cast(pl.String)
    if limits.span is not None:
        least, greatest = (pl.lit(end, pl.Int128) for end in limits.span)
        yield "too large or small a number", ~column.cast(pl.Int128).is_between(least, greatest)
    if limits.digits is not None and digits > limits.digits:
        yield "too large a number", text.str.contains(f"^-?[1-9][0-9]{{{limits.digits}}}")
    if limits.places is not None and places > limits.places:
        yield "too many decimal places", _more_places(text, limits.places)
    if limits.numeric_affinity and dtype in (pl.Decimal, pl.UInt64):
        significant = text.str.replace_all(r"[-.]", "").str.strip_chars("0").str.len_bytes()
        whole = text.str.contains(r"^-?[0-9]{1,18}(\.0*)?$")
        yield "more digits than SQLite keeps", (significant > 15) & ~whole


def _time(column: pl.Expr, dtype: pl.DataType, limits: Limits) -> Violations:
    days = ticks = column.to_physical()
    if isinstance(dtype, pl.Datetime):
        places = {"ms": 3, "us": 6, "ns": 9}[dtype.time_unit]
        days = ticks // (86_400 * 10**places)
        if (finer := places - (6 if limits.places is None else limits.places)) > 0:
            yield "too fine a fraction of a second", ticks % 10**finer != 0
    yield "a year outside 1 to 9999", ~days.is_between(*_DAYS_OF_YEARS_1_TO_9999)


def _more_places(text: pl.Expr, places: int) -> pl.Expr:
    return text.str.contains(rf"\.[0-9]{{{places}}}0*[1-9]")
