"""The comparisons that every kind of connection makes: of columns, of types and of stamps.

Arrow is imported inside the functions that need it, so that a site which only looks rows up never loads it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tidegate.connections.base import Stamp
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Conflict
from tidegate.schema.names import fold, quoted, unknown

if TYPE_CHECKING:
    import pyarrow as pa


def select_columns(names: Sequence[str], declared: Schema, *, extra: bool, dataset: str) -> list[int]:
    """The positions to read, in the dataset's order. Only a column that is read must have a unique name."""
    positions = [place for place, name in enumerate(names) if extra or declared.find(name) is not None]
    found = _by_name([names[place] for place in positions], dataset)
    missing = [unknown("column", name, names) for name in declared if fold(name) not in found]
    if missing:
        raise BadData("\n".join(f"{quoted(dataset)} has {problem}" for problem in missing))
    return positions


def require_match(rows: pa.Schema, target: pa.Schema, dataset: str) -> None:
    """The target has the same columns, by name and in any order, and its types hold every such value."""
    columns = [(field.name, type_name(field.type)) for field in target]
    pair_columns(rows, columns, lambda ours, theirs: holds(target[theirs].type, rows[ours].type), dataset)


def pair_columns(
    rows: pa.Schema, target: Sequence[tuple[str, str]], fits: Callable[[int, int], bool], dataset: str
) -> list[int]:
    """The place in `target`, a list of names and types, of each column of `rows`. `fits` judges a pair."""
    ours, theirs = _by_name(rows.names, dataset), _by_name([name for name, _ in target], dataset)
    problems = [f"the output lacks {quoted(target[theirs[name]][0])}" for name in theirs if name not in ours]
    for name, field in zip(ours, rows, strict=True):
        if name not in theirs:
            problems.append(f"the target lacks {quoted(field.name)}")
        elif not fits(ours[name], theirs[name]):
            problems.append(
                f"{quoted(field.name)} is {type_name(field.type)} in the output"
                f" but {target[theirs[name]][1]} in the target"
            )
    if problems:
        raise mismatch(dataset, problems)
    return [theirs[name] for name in ours]


def mismatch(dataset: str, problems: Sequence[str]) -> BadData:
    return BadData(
        f"the output does not match {quoted(dataset)}: {'; '.join(problems)}."
        " Change the pipeline or the target, or replace the target with `mode: drop`"
    )


def holds(target: pa.DataType, source: pa.DataType) -> bool:
    """Whether every value of `source` keeps its meaning in `target`. A number is never taken for text."""
    import pyarrow as pa

    target, source = _decoded(target), _decoded(source)
    if pa.types.is_null(source):
        return True
    if pa.types.is_integer(source) and pa.types.is_integer(target):
        if pa.types.is_signed_integer(source) == pa.types.is_signed_integer(target):
            return bool(target.bit_width >= source.bit_width)
        return bool(pa.types.is_signed_integer(target) and target.bit_width > source.bit_width)
    if pa.types.is_integer(source) and pa.types.is_decimal(target):
        largest = 2 ** (source.bit_width - pa.types.is_signed_integer(source))
        return bool(target.precision - target.scale >= len(str(largest)))
    if pa.types.is_decimal(source) and pa.types.is_decimal(target):
        return bool(
            target.scale >= source.scale
            and target.precision - target.scale >= source.precision - source.scale
        )
    if pa.types.is_floating(source) and pa.types.is_floating(target):
        return bool(target.bit_width >= source.bit_width)
    if pa.types.is_timestamp(source) and pa.types.is_timestamp(target):
        units = ("s", "ms", "us", "ns")
        finer = units.index(target.unit) >= units.index(source.unit)
        return finer and (source.tz is None) == (target.tz is None)
    return type_name(source) == type_name(target)


def type_name(arrow_type: pa.DataType) -> str:
    """Tidegate's name for the type. Other widths and foreign types get a name that tells them apart."""
    import pyarrow as pa

    type_ = _decoded(arrow_type)
    if pa.types.is_decimal(type_):
        return f"decimal({type_.precision},{type_.scale})"
    if pa.types.is_timestamp(type_):
        kind = "timestamp" if type_.tz is None else "timestamptz"
        return kind if type_.unit == "us" else f"{kind}({type_.unit})"
    if pa.types.is_list(type_) or pa.types.is_large_list(type_):
        return f"list of {type_name(type_.value_type)}"
    if pa.types.is_struct(type_):
        return f"record of ({', '.join(f'{field.name}: {type_name(field.type)}' for field in type_)})"
    return _NAMES.get(str(type_), str(type_))


_NAMES = {
    **dict.fromkeys(("string", "large_string", "string_view"), "text"),
    **dict.fromkeys(("binary", "large_binary", "binary_view"), "binary"),
    **dict.fromkeys(("date32[day]", "date64[ms]"), "date"),
    "int64": "integer",
    "double": "float",
    "float": "float32",
    "halffloat": "float16",
    "bool": "boolean",
}


def already_written(recorded: Stamp | None, stamp: Stamp, dataset: str) -> bool:
    """Whether the target has this run's write. If it has a later run's, that is a `Conflict`."""
    if recorded is None:
        return False
    if recorded.run == stamp.run:
        return True
    if recorded.started > stamp.started:
        raise Conflict(
            f"{quoted(dataset)} has been written by a later run, {recorded.run}; this run leaves it as it is"
        )
    return False


def _decoded(type_: pa.DataType) -> pa.DataType:
    import pyarrow as pa

    return type_.value_type if pa.types.is_dictionary(type_) else type_


def _by_name(names: Sequence[str], dataset: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for place, name in enumerate(names):
        if positions.setdefault(fold(name), place) != place:
            raise BadData(f"two columns of {quoted(dataset)} are named {quoted(name)}")
    return positions
