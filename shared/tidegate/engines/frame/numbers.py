"""Arithmetic and rounding.

Polars' integers wrap around, and its decimals round products and raise on overflow. So exact numbers are
computed as 128-bit counts of their last place.
"""

from decimal import Decimal

import polars as pl

from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.native import IN_PYTHON, Native, or_python
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.meaning import OPERATORS
from tidegate.expressions.tree import Expression
from tidegate.schema.types import MAX_PRECISION, Type

_SAFE_DIGITS = 37
"""Two counts this long can be doubled and added within 128 bits."""


def _power(exponent: int) -> pl.Expr:
    return pl.lit(10**exponent, pl.Int128)


def _units(
    projection: Projection, value: pl.Expr, type_: Type, shift: int = 0, digits: int = _SAFE_DIGITS
) -> pl.Expr:
    """Returns the count times `10 ** shift`, or null where that has more than so many digits."""
    if shift > digits:
        return pl.lit(None, pl.Int128)
    count = value.to_physical()
    if type_.precision + shift > digits:
        count = pl.when(count.abs() < _power(digits - shift)).then(count)
    return projection.let(count * _power(shift) if shift else count)


def of_units(count: pl.Expr, type_: Type) -> pl.Expr:
    unit = pl.lit(Decimal(f"1e-{type_.scale}"), pl.Decimal(MAX_PRECISION, type_.scale))
    return (count.cast(pl.Decimal(MAX_PRECISION, 0), strict=False) * unit).cast(dtype(type_), strict=False)


def _rounded_quotient(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    size = (top.abs() * 2 + bottom.abs()) // (bottom.abs() * 2)
    return pl.when((top < 0) != (bottom < 0)).then(0 - size).otherwise(size)


def _divide(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    """Polars divides a column by a constant by multiplying with its reciprocal, which is not exact.
    Adding `top * 0` makes the divisor a column."""
    return top / (bottom + top * 0.0)


def arithmetic(projection: Projection, expression: Expression, left: pl.Expr, right: pl.Expr) -> Native:
    symbol, type_ = expression.option, expression.type
    if type_.kind == "float":
        result = projection.let(_divide(left, right) if symbol == "/" else OPERATORS[symbol](left, right))
        return Native(pl.when(result == 0).then(0.0).when(result.is_finite()).then(result))
    if type_.kind == "integer":
        left, right = left.cast(pl.Int128), right.cast(pl.Int128)
        if symbol == "%":
            result = (left.abs() % right.abs()) * left.sign()
        elif symbol == "div":
            result = (left.abs() // right.abs()) * left.sign() * right.sign()
        else:
            result = OPERATORS[symbol](left, right)
        return Native(result.cast(pl.Int64, strict=False))
    one, other = (argument.type for argument in expression.arguments)
    if symbol == "/":
        top = _units(projection, left, one, type_.scale - one.scale + other.scale)
        count = _rounded_quotient(top, _units(projection, right, other))
    elif symbol == "*":
        digits = min(other.precision, max(_SAFE_DIGITS - one.precision, _SAFE_DIGITS // 2))
        count = _units(projection, left, one, 0, _SAFE_DIGITS - digits) * _units(
            projection, right, other, 0, digits
        )
    else:
        left = _units(projection, left, one, type_.scale - one.scale)
        count = OPERATORS[symbol](left, _units(projection, right, other, type_.scale - other.scale))
    return or_python(projection, of_units(count, type_))


def square_root(projection: Projection, expression: Expression, value: pl.Expr) -> Native:
    return Native(pl.when(value == 0).then(0.0).when(value > 0).then(value.sqrt()))


def rounded(projection: Projection, expression: Expression, value: pl.Expr) -> Native:
    places, given = expression.option, expression.arguments[0].type
    if given.scale - places > _SAFE_DIGITS or (given.kind == "float" and places > 15):
        return IN_PYTHON
    if given.kind == "decimal":
        count = _rounded_quotient(_units(projection, value, given), _power(given.scale - places))
        return or_python(projection, of_units(count, expression.type))
    scaled = projection.let(value * 10.0**places)
    whole = projection.let(scaled.round())
    # Close to a half, the error of scaling could decide the direction.
    unsure = (scaled.abs() > 1e11) | ((scaled - whole).abs() > 0.499)
    return Native(pl.when(whole == 0).then(0.0).otherwise(_divide(whole, pl.lit(10.0**places))), unsure)
