"""A short cut past `address_parts`, for an address of plain words whose parts come in the usual order.

It gives exactly what `address_parts` gives. Wherever one of that module's rules for awkward addresses could
apply, it gives None instead, and leaves the address to that module.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from tidegate.steps.address_parts import (
    ABBREVIATIONS,
    FOREIGN_POSTAL_CODE,
    JOINS_STREETS,
    NEAR_A_STREET,
    PARTS,
    PO_BOX,
    bare,
    part_of,
)
from tidegate.steps.address_tagger.labels import Labels
from tidegate.steps.libraries import SEPARATOR, refusal
from tidegate.steps.postal_words import DIRECTIONS
from tidegate.steps.standardize_state import WRONG_ZIP, find_state

_WORD = r"[A-Za-z0-9][A-Za-z0-9.'/-]*+,?+"
_PLAIN = re.compile(rf"{_WORD}(?: ++(?:# ?)?+{_WORD})*+")
_USUAL_ORDER = re.compile(r"(?:number street(?: unit)?|box)(?: city)?(?: state)?(?: zip)?(?: other)?")
_ZIP = re.compile(r"[0-9]{5}(?:-[0-9]{4})?")

_bare_word = lru_cache(4096)(bare)
_find_state = lru_cache(1024)(find_state)


class _Layout(NamedTuple):
    """What follows from an address's labels alone."""

    pack: Callable[..., str]
    """Takes the words, and packs them as parts."""
    abbreviations: list[tuple[int, dict[str, str]]]
    """The index of each word that has a standard abbreviation, and the table to find it in."""


@lru_cache(4096)
def _layout(labels: Labels) -> _Layout | None:
    parts = list(map(part_of, labels))
    if not _USUAL_ORDER.fullmatch(" ".join(part for part, _ in groupby(parts))):
        return None
    if {"IntersectionSeparator", "CornerOf"} & set(labels):
        return None
    tables = [(index, ABBREVIATIONS[label]) for index, label in enumerate(labels) if label in ABBREVIATIONS]
    # Two words such as "North West" are abbreviated together, and the "North" of "North St" is not at all.
    if any(labels[index] == labels[index - 1] for index, _ in tables):
        return None
    if "StreetName" not in labels:
        tables = [(index, table) for index, table in tables if table is not DIRECTIONS]
    fields = (" ".join(f"{{{index}}}" for index, each in enumerate(parts) if each == part) for part in PARTS)
    return _Layout(SEPARATOR.join(fields).format, tables)


def plain_words(text: str) -> list[str] | None:
    """Gives what `usaddress.tokenize` gives, if spaces separate the words and they have no unusual sign."""
    return text.replace("#", "# ").split() if _PLAIN.fullmatch(text) else None


@lru_cache(16384)
def _may_be_crossing(text: str) -> bool:
    return bool(JOINS_STREETS.search(text) or NEAR_A_STREET.search(text))


def _may_be_foreign(text: str, unit: str) -> bool:
    """Without a state, a country could follow a comma, and a postal code could pass for a unit."""
    return "," in text or unit[:4].isdigit() or bool(FOREIGN_POSTAL_CODE.search(text))


def _standard(words: list[str], layout: _Layout) -> list[str]:
    """Gives each word in the Postal Service's spelling."""
    spelt = [_bare_word(word) if "." in word else word.upper().rstrip(",") for word in words]
    for index, table in layout.abbreviations:
        spelt[index] = table.get(spelt[index].replace(" ", ""), spelt[index])
    return spelt


def usual_parts(text: str, words: list[str], labels: Labels, standardize: bool) -> str | None:
    """Takes a text, its `plain_words` and their labels."""
    if (layout := _layout(labels)) is None:
        return None
    packed = layout.pack(*words).replace("," + SEPARATOR, SEPARATOR).rstrip(",")
    if "#" in text and "# " not in text:
        packed = packed.replace("# ", "#")
    number, street, unit, box, city, written_state, zip_code, other = packed.split(SEPARATOR)
    if not (box or number.isdigit()) or "," in city or (zip_code and not _ZIP.fullmatch(zip_code)):
        return None
    if "#" in text and (text.count("#") > 1 or "#" not in unit):
        return None
    if _may_be_crossing(street) or (unit and _may_be_crossing(unit)):
        return None
    state = _find_state(written_state)
    if state is None and (written_state or other or not street or _may_be_foreign(text, unit)):
        return None
    if not standardize:
        return packed
    if state and zip_code and not state.has_zip(zip_code.replace("-", "")):
        return refusal(WRONG_ZIP)
    number, street, unit, box, city, _, _, other = layout.pack(*_standard(words, layout)).split(SEPARATOR)
    box, code = box and PO_BOX.sub("PO BOX", box), state.code if state else ""
    return SEPARATOR.join((number, street, unit, box, city, code, zip_code, other))
