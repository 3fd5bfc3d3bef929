"""Column types as Polars has them."""

from collections.abc import Sequence

import polars as pl

from tidegate.schema.cells import Value
from tidegate.schema.types import Type

_PLAIN: dict[str, pl.DataType] = {
    "text": pl.String(),
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
}


def dtype(type_: Type) -> pl.DataType:
    return pl.Decimal(type_.precision, type_.scale) if type_.kind == "decimal" else _PLAIN[type_.kind]


def series(values: Sequence[Value], type_: Type, name: str = "") -> pl.Series:
    return pl.Series(name, values, dtype(type_))


def literal(value: Value, type_: Type) -> pl.Expr:
    return pl.lit(value, dtype(type_))
