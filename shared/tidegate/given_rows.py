"""Recognises the rows that a Python caller gives: a Polars or pandas frame, an Arrow table, or dictionaries.

It imports none of those libraries unless the caller's rows are already of it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from tidegate.schema.errors import BadArgument
from tidegate.schema.json_text import is_finite
from tidegate.schema.names import quoted

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal["polars", "pandas", "arrow", "records"]
Record = dict[str, Any]

_KINDS: dict[tuple[str, str], Kind] = {
    ("builtins", "list"): "records",
    ("builtins", "tuple"): "records",
    ("polars", "DataFrame"): "polars",
    ("pandas", "DataFrame"): "pandas",
    ("pyarrow", "Table"): "arrow",
}
_PLAIN = frozenset([str, int, bool, type(None), date, datetime])
_ADVICE = {"dict": "; put one record in a list", "LazyFrame": "; collect it first"}


def kind_of(rows: object) -> Kind:
    for each in type(rows).__mro__:
        if kind := _KINDS.get((each.__module__.partition(".")[0], each.__name__)):
            return kind
    name = type(rows).__name__
    raise BadArgument(
        f"rows are a Polars or pandas frame, an Arrow table or a list of dictionaries, not a {name}"
        + _ADVICE.get(name, "")
    )


def column_names(frame: Any) -> list[str]:
    """Returns the names of a pandas frame's columns, which must be text."""
    for name in frame.columns:
        if not isinstance(name, str):
            raise BadArgument(f"the frame has a column that is labelled {name!r}; name its columns with text")
    if frame.columns.has_duplicates:
        raise BadArgument(f"two columns are named {quoted(frame.columns[frame.columns.duplicated()][0])}")
    return list(frame.columns)


def pandas_cells(column: Any) -> pa.Array | list[Any]:
    """Returns a pandas column as Arrow, or as a list if its cells are of several types. NaN is null, as it
    is in pandas."""
    import pyarrow as pa

    if column.dtype != object:
        try:
            return pa.array(column, from_pandas=True)
        except pa.ArrowException:
            message = f"the column {quoted(column.name)} has the dtype {column.dtype}, which cannot be read"
            raise BadArgument(message) from None
    cells: list[Any] = column.where(column.notna(), None).tolist()
    return cells


def records_of(rows: Any) -> Iterator[Record]:
    """Yields the rows as dictionaries, and converts a frame a few thousand rows at a time."""
    match kind_of(rows):
        case "records":
            yield from (checked(record, index) for index, record in enumerate(rows))
        case "polars":
            yield from rows.iter_rows(named=True)
        case "arrow":
            for batch in rows.to_batches(5000):
                yield from batch.to_pylist()
        case "pandas":
            names = column_names(rows)
            for start in range(0, len(rows), 5000):
                part = rows.iloc[start : start + 5000]
                columns = (pandas_cells(part[name]) for name in names)
                lists = [each if isinstance(each, list) else each.to_pylist() for each in columns]
                for at in range(len(part)):
                    yield {name: cells[at] for name, cells in zip(names, lists, strict=True)}


def plain(cell: Any) -> Any:
    """Replaces the values of NumPy and pandas, at any depth, with Python's. Their times become text, which
    keeps nanoseconds, and so does a UUID."""
    if type(cell) in _PLAIN:
        return cell
    if isinstance(cell, dict):
        return {key: plain(each) for key, each in cell.items()}
    if isinstance(cell, list | tuple) or getattr(cell, "shape", None):
        return [*map(plain, cell)]
    match type(cell).__name__:
        case "NAType" | "NaTType":
            return None
        case "datetime64" | "timedelta64":
            return None if str(cell) == "NaT" else str(cell)
    if isinstance(cell, date | UUID):
        return cell.isoformat() if isinstance(cell, date) else str(cell)
    return cell.tolist() if hasattr(cell, "tolist") else cell


def checked(record: object, index: int) -> Record:
    """Returns one of a list's records as a plain dictionary."""
    if type(record) is not dict:
        if not isinstance(record, Mapping):
            raise BadArgument(f"record {index} is a {type(record).__name__}, and not a dictionary")
        record = dict(record)
    for name in record:
        if not isinstance(name, str):
            raise BadArgument(f"record {index} has a key that is a {type(name).__name__}, and not text")
    return record


def with_plain_cells(record: Record, names: Iterable[str], index: int) -> Record:
    """Returns the record, or a copy in which these cells are `plain`. It refuses NaN, which must not pass
    for the text `nan`, and an infinity, which must not pass for null."""
    for name in names:
        if type(cell := record.get(name)) is not str and not _is_plain(cell):
            if not is_finite(cell := plain(cell)):
                raise BadArgument(
                    f"record {index}: {quoted(name)} is NaN or infinite; give None for a missing value"
                )
            record = record | {name: cell}
    return record


def _is_plain(cell: object) -> bool:
    if type(cell) is dict or type(cell) is list:
        return all(map(_is_plain, cell.values() if isinstance(cell, dict) else cell))
    return type(cell) in _PLAIN or (type(cell) in (float, Decimal) and is_finite(cell))
