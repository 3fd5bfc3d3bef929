"""Reads text as a type. The usual spelling takes a short way; `schema.cells` decides about every other."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal

from tidegate.expressions.meaning import Meaning
from tidegate.schema.cells import Value
from tidegate.schema.types import Type


def _date(otherwise: Meaning) -> Callable[[str], Value]:
    parse = date.fromisoformat

    def cast(text: str) -> Value:
        if len(text) == 10 and text[4] == text[7] == "-":
            try:
                return parse(text)
            except ValueError:
                pass
        return otherwise(text)

    return cast


def _matching(pattern: str, parse: Callable[[str], Value], otherwise: Meaning) -> Callable[[str], Value]:
    is_usual = re.compile(pattern).fullmatch
    return lambda text: parse(text) if is_usual(text) else otherwise(text)


def with_fast_path(type_: Type, otherwise: Meaning) -> Meaning:
    """Returns a function that gives the same for a text as `otherwise`, but sooner for the usual form."""
    match type_.kind:
        case "date":
            return _date(otherwise)
        case "integer":
            return _matching("-?[0-9]{1,18}", int, otherwise)
        case "float":
            return _matching(r"-?[0-9]{1,20}(?:\.[0-9]+)?", float, otherwise)
        case "decimal" if type_.precision > type_.scale:
            # It has exactly the type's places, and is no zero with a sign.
            places = rf"\.[0-9]{{{type_.scale}}}" if type_.scale else ""
            whole = f"[0-9]{{1,{type_.precision - type_.scale}}}"
            return _matching(f"(?:-(?=[0.]*[1-9]))?{whole}{places}", Decimal, otherwise)
    return otherwise
