"""Stamps as text, for a table's properties, its comment or a commit's note."""

import re
from collections.abc import Iterable

import msgspec

from tidegate.connections.base import Stamp

_LEAD = "tidegate "
_IN_SECRET_WORD = re.compile(
    "(?i)(?<=u)r(?=l)|(?<=s)e(?=cret)|(?<=p)a(?=ssword)|(?<=t)o(?=ken)|(?<=a)c(?=cess)"
)
"""Spark hides a property that has one of these words, as an output's name may. So a letter is escaped."""


def format_stamps(stamps: Iterable[Stamp]) -> str:
    text = msgspec.json.encode(list(stamps)).decode()
    return _LEAD + _IN_SECRET_WORD.sub(lambda letter: f"\\u{ord(letter[0]):04x}", text)


def stamps_in(text: str | None) -> list[Stamp]:
    """Parses what `format_stamps` wrote. Any other text holds no stamps."""
    try:
        return msgspec.json.decode((text or "").removeprefix(_LEAD), type=list[Stamp])
    except msgspec.DecodeError:
        return []


def newest(stamps: Iterable[Stamp], configuration: str, output: str) -> Stamp | None:
    own = (each for each in stamps if (each.configuration, each.output) == (configuration, output))
    return max(own, key=lambda each: each.started, default=None)
