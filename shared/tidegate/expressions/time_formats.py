"""Layouts of dates and times such as `%d %b %Y`. They do not depend on the machine's locale."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from tidegate.expressions.pattern_reader import literal
from tidegate.schema.cells import ZONE_PATTERN
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import DATE, TIMESTAMPTZ, Type

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}


def _any_case(words: list[str]) -> str:
    return "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)


def _offset(text: str) -> timedelta:
    digits = text[1:].replace(":", "")
    size = timedelta(hours=int(digits[:2] or 0), minutes=int(digits[2:] or 0))
    return -size if text[0] == "-" else size


# The field that each directive gives, its pattern, and how that is read. `0?` is an optional leading zero.
_DIRECTIVES: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "%Y": ("year", "[0-9]{4}", int),
    "%y": ("year", "[0-9]{2}", int),
    "%m": ("month", "1[0-2]|0?[1-9]", int),
    "%b": ("month", _any_case(list(_MONTH_NUMBERS)), lambda text: _MONTH_NUMBERS[text.lower()]),
    "%B": ("month", _any_case(MONTHS), lambda text: _MONTH_NUMBERS[text[:3].lower()]),
    "%d": ("day", "[12][0-9]|3[01]|0?[1-9]", int),
    "%H": ("hour", "1[0-9]|2[0-3]|0?[0-9]", int),
    "%I": ("hour", "1[0-2]|0?[1-9]", lambda text: int(text) % 12),
    "%p": ("half", _any_case(["am", "pm"]), lambda text: 12 * (text[0] in "pP")),
    "%M": ("minute", "[0-5][0-9]", int),
    "%S": ("second", "[0-5][0-9]", int),
    "%f": ("microsecond", "[0-9]{1,6}", lambda text: int(text.ljust(6, "0"))),
    "%z": ("offset", ZONE_PATTERN, _offset),
}
_DIGITS = {"%Y", "%y", "%m", "%d", "%H", "%I", "%M", "%S", "%f", *"0123456789"}


class TimeFormat:
    """`first_year` is the earliest year that `%y` can stand for."""

    def __init__(self, layout: str, type_: Type, first_year: int | None = None) -> None:
        self.layout, self.type, self.first_year = layout, type_, first_year
        pieces = re.findall(r"%.?|.", layout, re.DOTALL)
        self.directives = [piece for piece in pieces if piece[0] == "%" and piece != "%%"]
        if problem := self._problem():
            raise Invalid(f"the format {quoted(layout)} {problem}")
        self.pattern = "".join(self._piece(pieces, index) for index in range(len(pieces)))
        """What a text in this layout matches in whole."""
        self._match = re.compile(self.pattern).fullmatch
        self._fields = [_DIRECTIVES[directive][::2] for directive in self.directives]

    def _problem(self) -> str | None:
        given = self.directives
        if strange := [each for each in given if each not in _DIRECTIVES]:
            return f"has {strange[0]}; choose from {' '.join(_DIRECTIVES)} %%"
        fields = [_DIRECTIVES[each][0] for each in given]
        problems = {
            "gives a field twice": len(set(fields)) < len(fields),
            "needs a year, a month and a day": not {"year", "month", "day"} <= set(fields),
            "needs both %I and %p, or neither": ("%I" in given) != ("%p" in given),
            "needs %z if the type is timestamptz, and only then": ("%z" in given)
            != (self.type == TIMESTAMPTZ),
            'has %y, which leaves the century open; set "first_year"': "%y" in given and not self.first_year,
        }
        return next((problem for problem, found in problems.items() if found), None)

    @staticmethod
    def _piece(pieces: list[str], index: int) -> str:
        if pieces[index] not in _DIRECTIVES:
            return literal(pieces[index][0])
        pattern = _DIRECTIVES[pieces[index]][1]
        # Between other digits, a field without its leading zero could be read in two ways.
        if _DIGITS & {*pieces[max(index - 1, 0) : index], *pieces[index + 1 : index + 2]}:
            pattern = pattern.replace("0?", "0")
        return f"({pattern})"

    def parse(self, text: str) -> date | None:
        match = self._match(text)
        if match is None:
            return None
        fields = {field: read(part) for (field, read), part in zip(self._fields, match.groups(), strict=True)}
        if self.first_year and "%y" in self.directives:
            fields["year"] = self.first_year + (fields["year"] - self.first_year) % 100
        if "half" in fields:
            fields["hour"] += fields.pop("half")
        offset: timedelta | None = fields.pop("offset", None)
        try:
            time = datetime(**fields)
            if offset is not None:
                return (time - offset).replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            return None
        if self.type != DATE:
            return time
        return time.date() if time.time() == datetime.min.time() else None
