"""What a function is, and the checks of its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tidegate.expressions import build
from tidegate.expressions.meaning import COMPARISONS
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.types import TEXT, Type

_KINDS = {
    **dict.fromkeys(("text", "separator", "old", "new", "sought"), ("text",)),
    **dict.fromkeys(("start", "length", "place", "count", "year", "month", "day"), ("integer",)),
    **dict.fromkeys(("time", "since", "until"), build.TIMES),
    "condition": ("boolean",),
}
_RELATIONS = {"<": "less than ", ">": "more than ", "=": ""}


@dataclass(frozen=True)
class Function:
    usage: str
    """The name of a parameter says what it takes: see `_KINDS`. One in quotes must be written out."""
    summary: str
    make: Callable[..., Expression]
    aliases: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]

    def checked(self, arguments: Sequence[Expression]) -> list[Any]:
        """The arguments for `make`, with those in quotes as Python's text."""
        names = [each.strip(" [])") for each in self.usage.partition("(")[2].split(",")]
        checked: list[Any] = list(arguments)
        for index, (name, argument) in enumerate(zip(names, arguments, strict=False)):
            if name[0] == "'":
                checked[index] = written(argument, f"the {name[1:-1]} of {self.name}")
            elif name in _KINDS:
                is_quoted_time = (
                    _KINDS[name] == build.TIMES and argument.is_constant and argument.type == TEXT
                )
                if is_quoted_time and not argument.is_untyped:
                    argument = build.cast(argument, Type("timestamp" if ":" in argument.option else "date"))
                checked[index] = build.expect(argument, self.name, *_KINDS[name])
        return checked


def written(value: Expression, what: str, type_: Type = TEXT) -> Any:
    """The value of an argument that must be known before any row is."""
    if not value.is_constant or value.is_untyped or value.type != type_:
        raise Invalid(f"{what} must be written out as {'quoted text' if type_ == TEXT else 'a whole number'}")
    return value.option


def bounded(value: Expression, what: str, symbol: str, bound: int) -> Expression:
    """The integer, or a failure where it stands in that relation to the bound."""
    reason = f"{what} must not be {_RELATIONS[symbol]}{bound}"
    if not value.is_constant:
        return build.refusing(value, (build.compare(symbol, value, build.integer(bound)), reason))
    if value.option is not None and COMPARISONS[symbol](value.option, bound):
        raise Invalid(reason)
    return value
