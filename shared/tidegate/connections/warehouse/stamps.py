"""Stamps as text, for a table's properties, its comment or a commit's note."""

from collections.abc import Iterable

import msgspec

from tidegate.connections.base import Stamp

_LEAD = "tidegate "


def spelt(stamps: Iterable[Stamp]) -> str:
    return _LEAD + msgspec.json.encode(list(stamps)).decode()


def stamps_in(text: str | None) -> list[Stamp]:
    """None in text that others wrote."""
    try:
        return msgspec.json.decode((text or "").removeprefix(_LEAD), type=list[Stamp])
    except msgspec.DecodeError:
        return []


def newest(stamps: Iterable[Stamp], configuration: str, output: str) -> Stamp | None:
    own = (each for each in stamps if (each.configuration, each.output) == (configuration, output))
    return max(own, key=lambda each: each.started, default=None)
