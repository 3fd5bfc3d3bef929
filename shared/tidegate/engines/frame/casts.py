"""Conversions between types. Polars' own are lenient, so each is used only on cells of a plain shape."""

from datetime import date

import polars as pl

from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.native import IN_PYTHON, Native, or_python
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.shapes import contains_where, roughly_shaped, shaped, whole
from tidegate.expressions.tree import Expression
from tidegate.schema.cells import BOOLEANS, DATE_PATTERN
from tidegate.schema.types import Type

_DAY = "[1-8][0-9]{3}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_ZONE = "(?:Z|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])"


def _time(text: pl.Expr, layout: str, type_: Type) -> pl.Expr:
    if type_.kind == "date":
        return text.str.to_date(layout, strict=False, cache=False)
    return text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)


def _from_text(projection: Projection, text: pl.Expr, type_: Type) -> pl.Expr:
    """Reads text as the type, and gives null where Polars cannot be sure."""
    match type_.kind:
        case "integer":
            return text.cast(pl.Int64, strict=False)
        case "float":
            number = projection.let(text.cast(pl.Float64, strict=False))
            return pl.when(number.is_finite()).then(number)
        case "decimal":
            units = f"[0-9]{{1,{type_.precision - type_.scale}}}" if type_.precision > type_.scale else "0"
            return roughly_shaped(text, rf"-?{units}(?:\.[0-9]{{0,{type_.scale}}}0?)?").cast(
                dtype(type_), strict=False
            )
        case "boolean":
            words = {
                case(word): value for word, value in BOOLEANS.items() for case in (str, str.upper, str.title)
            }
            yes, no = ([word for word in words if words[word] is value] for value in (True, False))
            return pl.when(text.is_in(yes)).then(True).when(text.is_in(no)).then(False)
        case "date":
            day = projection.let(_time(roughly_shaped(text, _DAY), "%Y-%m-%d", type_))
            return pl.when(day >= date.min).then(day)
    zone, directive, utc = (_ZONE, "%#z", "Z") if type_.kind == "timestamptz" else ("", "", "")
    plain = projection.let(shaped(text, _DAY + _CLOCK + zone).str.replace(" ", "T", literal=True))
    # Polars reads a layout of fixed width five times as fast, and most cells have no fraction or offset.
    is_fixed = projection.let(plain.str.len_bytes() == len("2024-01-01T00:00:00" + utc))
    fixed = _time(pl.when(is_fixed).then(plain), "%Y-%m-%dT%H:%M:%S" + utc, type_)
    other = _time(pl.when(~is_fixed).then(plain), "%Y-%m-%dT%H:%M:%S%.f" + directive, type_)
    return pl.coalesce(fixed.cast(dtype(type_)), other)


def _to_text(value: pl.Expr, type_: Type) -> Native:
    if type_.kind == "float":
        plain = (value == 0) | value.abs().is_between(1e-4, 1e15)
        return Native(value.cast(pl.String), ~plain)
    if type_.kind in ("timestamp", "timestamptz"):
        text = value.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f").str.strip_suffix(".000000")
        return Native(text + "Z" if type_.kind == "timestamptz" else text)
    return Native(value.cast(pl.String))


def cast(projection: Projection, expression: Expression, value: pl.Expr) -> Native:
    given, type_ = expression.arguments[0].type, expression.type
    if type_.kind == "text":
        return _to_text(value, given)
    if type_.kind == "json":
        return IN_PYTHON
    match given.kind, type_.kind:
        case "text", "date" | "timestamp" | "timestamptz":
            time = projection.let(_from_text(projection, value, type_))
            return Native(time, contains_where(time.is_null(), value, DATE_PATTERN))
        case "text", _:
            return or_python(projection, _from_text(projection, value, type_))
        case ("integer", "float" | "decimal") | ("date", "timestamp"):
            return Native(value.cast(dtype(type_), strict=False))
        case "decimal", "decimal" if given.scale <= type_.scale:
            return Native(value.cast(dtype(type_), strict=False))
        case "timestamp", "date":
            return Native(pl.when(value == value.dt.truncate("1d")).then(value.dt.date()))
        case "decimal", "integer" | "decimal":
            near = projection.let(value.cast(dtype(type_), strict=False))
            return or_python(projection, pl.when(near.cast(dtype(given), strict=False) == value).then(near))
        case "float", "integer":
            return or_python(
                projection,
                pl.when(value.abs() < 1e15, value == value.floor()).then(value.cast(pl.Int64, strict=False)),
            )
    text = _to_text(value, given)
    assert text.value is not None
    sure = text.value if text.unsure is None else pl.when(~text.unsure).then(text.value)
    return or_python(projection, _from_text(projection, projection.let(sure), type_))


def parse_time(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    format_, type_ = expression.option, expression.type
    clock = set(format_.directives) - {"%Y", "%m", "%d", "%b", "%B"}
    is_plain = not clock or (type_.kind == "timestamp" and clock == {"%H", "%M", "%S"})
    if not (
        is_plain and format_.layout.isascii() and format_.layout.isprintable() and "%%" not in format_.layout
    ):
        return IN_PYTHON._replace(unsure=text.str.contains(whole(format_.pattern)))
    # Polars refuses a month or a day that does not exist, but it takes a 60th second.
    plain = projection.let((shaped if clock else roughly_shaped)(text, format_.pattern))
    time = projection.let(_time(plain, format_.layout, type_))
    is_unread = projection.let(plain.is_not_null() & (time.cast(pl.Date) < date.min).fill_null(True))
    return Native(pl.when(~is_unread).then(time), contains_where(is_unread, text, whole(format_.pattern)))
