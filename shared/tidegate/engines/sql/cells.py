"""Converts a table's columns to our types, as `schema.cells` reads and formats single values."""

from typing import NamedTuple

import pyarrow as pa

from tidegate.connections.sql.types import own_type
from tidegate.connections.sql.warehouse.dialect import Dialect, when
from tidegate.engines.sql import casts
from tidegate.schema.types import FLOAT, INTEGER, TEXT, Type


class Cell(NamedTuple):
    sql: str
    type: Type | pa.DataType
    """It is an Arrow type while the column is still as its table holds it."""


class Converted(NamedTuple):
    sql: str
    """Null for a cell that no type of ours can hold, such as a list or infinity."""
    type: Type
    is_lossless: bool = True
    """False if there can be such cells."""


def to_own_type(dialect: Dialect, cell: Cell) -> Converted:
    if isinstance(cell.type, Type):
        return Converted(cell.sql, cell.type)
    type_ = own_type(cell.type)
    if type_ is None:
        if cell.type == pa.float32() or pa.types.is_time(cell.type):
            return Converted(dialect.call("foreign text", cell.sql), TEXT)
        return Converted(dialect.syntax.constant(None, TEXT), TEXT, is_lossless=False)
    match type_.kind:
        case "text":
            return Converted(dialect.call("uncollated", cell.sql), TEXT)
        case "integer":
            return Converted(dialect.cast(cell.sql, INTEGER), INTEGER)
        case "float":
            return Converted(dialect.finite(cell.sql), FLOAT, is_lossless=False)
        case "date" | "timestamp" | "timestamptz":
            time = dialect.let(dialect.call("in UTC", cell.sql) if type_.kind == "timestamptz" else cell.sql)
            fits = f"YEAR({time}) BETWEEN 1 AND 9999 AND {dialect.cast(time, type_)} = {time}"
            return Converted(dialect.cast(when(fits, time), type_), type_, is_lossless=False)
    return Converted(cell.sql, type_)


def formatted(dialect: Dialect, cell: Cell) -> str:
    """Formats any column as text. A float gets the warehouse's own digits, which read back the same."""
    value, type_, is_lossless = to_own_type(dialect, cell)
    if type_ == FLOAT:
        return dialect.call("float text", cell.sql)
    if cell.type == pa.binary():
        return dialect.call("hexadecimal", cell.sql)
    text = casts.to_text(dialect, dialect.let(value), type_)
    return text if is_lossless else f"COALESCE({text}, {dialect.call('foreign text', cell.sql)})"
