"""Builds the conversion of a cell to a declared type. Every engine reads its inputs through this."""

from collections.abc import Callable
from datetime import date
from functools import cache

from tidegate.expressions import build, texts, written_times
from tidegate.expressions.evaluation import evaluator
from tidegate.expressions.tree import ARGUMENT, Expression
from tidegate.schema.cells import BadCell, Value, reader, to_text
from tidegate.schema.types import TEXT, Type

_GROUPED = r"^\s*[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,12}(?:\.[0-9]{3}|,[0-9]*)\s*$"
"""Points surely group thousands if there are several, or a comma follows. `1.234` may be a fraction."""
_HAS_POINT = 'has a point, but the property "decimal" is a comma'


def _with_decimal_point(text: Expression) -> Expression:
    """Respells a number that has a decimal comma."""
    pointed = build.case([(texts.matches(text, r"\."), text)])
    is_doubtful = build.all_of(
        texts.matches(pointed, r"\.[0-9]|[0-9]\."), build.not_(texts.matches(pointed, _GROUPED))
    )
    # A point that is left becomes a comma, which no number has.
    ungrouped = build.case([(texts.matches(pointed, _GROUPED), texts.replaced(text, ".", ""))], text)
    return build.refusing(texts.translated(ungrouped, {",": ".", ".": ","}), (is_doubtful, _HAS_POINT))


def declared(cell: Expression, type_: Type, has_decimal_comma: bool = False) -> Expression:
    """Reads a dataset's cell, which has the type that the dataset stores it in."""
    if cell.type == TEXT and has_decimal_comma and type_.kind in build.NUMBERS:
        cell = _with_decimal_point(cell)
    elif cell.type != type_ and not {cell.type.kind, type_.kind} <= set(build.NUMBERS):
        cell = build.cast(cell, TEXT)
    if cell.type == TEXT and type_.kind in build.TIMES:
        return written_times.read(cell, type_)
    return build.cast(cell, type_)


@cache
def declared_reader(type_: Type, has_decimal_comma: bool = False) -> Callable[[object], Value]:
    """Returns a function that does to one cell what `declared` does, and raises `BadCell` for a failure."""
    read = reader(type_)
    if type_.kind not in (*build.TIMES, *(build.NUMBERS if has_decimal_comma else ())):
        return read
    from_text = cache(lambda: evaluator(declared(ARGUMENT, type_, has_decimal_comma)))

    def read_number(cell: object) -> Value:
        return from_text()(cell) if isinstance(cell, str) else read(cell)

    def read_time(cell: object) -> Value:
        try:
            return read(cell)
        except BadCell:
            if not isinstance(cell, str | int | date):
                raise
        return from_text()(to_text(cell))

    return read_time if type_.kind in build.TIMES else read_number
