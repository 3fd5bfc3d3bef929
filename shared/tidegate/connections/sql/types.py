"""Converts between Tidegate's column types and Arrow's."""

import pyarrow as pa

from tidegate.schema.types import Type

_ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def arrow_type(type_: Type | None) -> pa.DataType:
    """Returns the Arrow type that holds the values of one of Tidegate's. None stands for binary."""
    if type_ is None:
        return pa.binary()
    return (
        pa.decimal128(type_.precision, type_.scale) if type_.kind == "decimal" else _ARROW_TYPES[type_.kind]
    )


def own_type(stored: pa.DataType) -> Type | None:
    """Returns the type of Tidegate's that stands for an Arrow type, or None if there is none."""
    if pa.types.is_decimal(stored):
        return Type("decimal", stored.precision, stored.scale)
    if pa.types.is_timestamp(stored):
        return Type("timestamptz" if stored.tz else "timestamp")
    if pa.types.is_integer(stored) and stored != pa.uint64():
        return Type("integer")
    if stored in (pa.large_string(), pa.string_view(), pa.null()):
        return Type("text")
    plain = (Type("text"), Type("float"), Type("boolean"), Type("date"))
    return next((each for each in plain if arrow_type(each) == stored), None)
