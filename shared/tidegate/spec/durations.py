"""Lengths of time as users write them: `1h30m`, `10s`."""

import re
from typing import Annotated

from pydantic import AfterValidator

from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted

_PART = r"(?:([0-9]{1,6}(?:\.[0-9]{1,3})?) ?%s ?)?"
_DURATION = re.compile(_PART % "h" + _PART % "m" + _PART % "s")


def seconds(text: str) -> float:
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None or not any(match.groups()):
        raise Invalid(f"{quoted(text)} is not a duration: write it with h, m and s, such as 1h30m or 10s")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))


def _readable(text: str) -> str:
    seconds(text)
    return text


def _positive(text: str) -> str:
    if seconds(text) == 0:
        raise Invalid("the duration must be longer than zero")
    return text


Delay = Annotated[str, AfterValidator(_readable)]
Duration = Annotated[str, AfterValidator(_positive)]
