"""Turns the labelled words of any text into the parts of a US address, or into the reason for refusing it."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple

from tidegate.steps import libraries
from tidegate.steps.postal_words import DIRECTIONS, STREET_TYPES, UNIT_TYPES
from tidegate.steps.standardize_country import find_country
from tidegate.steps.standardize_postal_code import ZIP_COUNTRIES
from tidegate.steps.standardize_state import WRONG_ZIP, find_state

# Each part, and how the names of its labels in usaddress begin.
PARTS = {
    "number": ("AddressNumber",),
    "street": ("StreetName",),
    "unit": ("Occupancy", "Subaddress"),
    "box": ("USPSBox",),
    "city": ("PlaceName",),
    "state": ("StateName",),
    "zip": ("ZipCode",),
    "other": ("",),
}
_MAY_RECUR = ("unit", "other")
NOT_ONE = "not one US street address or post office box"
_ZIP = re.compile(r"(?:[0-9]{4,5}(?:[ -]?[0-9]{4})?)?")
_EMPTY_EXTENSION = re.compile(r"(?<=^[0-9]{5})-$")
"""An export that joins the two halves of a ZIP+4 code leaves this where the second is missing."""
_TWO_NUMBERS = re.compile(r"[0-9]+ +[-–/] +[0-9]+\b")
"""The library drops the sign, and takes the second number for a part of the street."""
CROSSING = "a crossing or a stretch of streets, not one address"
_ORDINAL = re.compile(r"(?i)[0-9]*(?:1st|2nd|3rd|[0-9]th)\W*")
_HOUSE_NUMBER = re.compile(r"(?i).*[0-9½].*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve")
JOINS_STREETS = re.compile(r"(?i) (?:and|at|x|to) |[&@+]|(?<![0-9])/|/(?![0-9])")
NEAR_A_STREET = re.compile(
    r"(?i)\b(?:between|btwn?|near|(?:corner|intersection|block|blk) of)\b|^(?:block|blk) "
)
FOREIGN_POSTAL_CODE = re.compile(
    r"\b(?:[A-Z]{1,2}[0-9][0-9A-Z]? [0-9][A-Z]{2}|[A-Z][0-9][A-Z] ?[0-9][A-Z][0-9])\b"
)
"""The British and the Canadian kind, which the library takes for a unit."""
PO_BOX = re.compile(r"^(?:P ?O|POST OFFICE) ?B(?:OX)?\b")
ABBREVIATIONS = {
    "StreetNamePostType": STREET_TYPES,
    "StreetNamePreDirectional": DIRECTIONS,
    "StreetNamePostDirectional": DIRECTIONS,
    "OccupancyType": UNIT_TYPES,
    "SubaddressType": UNIT_TYPES,
}


@cache
def part_of(label: str) -> str:
    return next(part for part, labels in PARTS.items() if label.startswith(labels))


class _Word(NamedTuple):
    text: str
    label: str
    start: int

    @property
    def part(self) -> str:
        return part_of(self.label)


def bare(text: str) -> str:
    """Puts text in capitals, and drops commas and the full stops of abbreviations."""
    if "." not in text:
        return " ".join(text.replace(",", " ").replace(";", " ").upper().split())
    text = re.sub(r"(?<=\b\w)\.(?=[A-Za-z]\b)", "", text)  # "N.W." is one word, and "N.Main" two.
    return " ".join(re.sub(r"[,;]|\.(?![0-9])|(?<![0-9])\.", " ", text).upper().split())


def _words(text: str, labelled: Iterable[tuple[str, str]]) -> list[_Word]:
    words, end = list[_Word](), 0
    for word, label in labelled:
        start = text.index(word, end)
        end = start + len(word)
        # The library takes the "5th" of "5th Ave" for a house number.
        if label.startswith("AddressNumber") and _ORDINAL.fullmatch(word):
            label = "StreetName"
        words.append(_Word(word, label, start))
    return _with_one_city(_with_one_state(words))


def _with_one_state(words: list[_Word]) -> list[_Word]:
    """A state's name has no comma, but the library gives it the end of a city, as in `Fe, New Mexico`."""
    state = [index for index, word in enumerate(words) if word.part == "state"]
    if len(state) < 2 or not state[0]:
        return words
    before, first, rest = words[state[0] - 1], words[state[0]], [words[index].text for index in state[1:]]
    ends_city = before.part == "city" and "," not in before.text and first.text.endswith(",")
    if ends_city and find_state(" ".join(rest)) and not find_state(first.text):
        return [word._replace(label="PlaceName") if word == first else word for word in words]
    return words


def _with_one_city(words: list[_Word]) -> list[_Word]:
    """A city's name has no comma, but the library adds a stray word to it, as in `Rear, Salem`."""
    city = [word for word in words if word.part == "city"]
    last_comma = max((index for index, word in enumerate(city[:-1]) if "," in word.text), default=None)
    if last_comma is None:
        return words
    before, after = city[: last_comma + 1], city[last_comma + 1 :]
    if find_state(" ".join(word.text for word in after)) and all(word.part != "state" for word in words):
        moved, label = after, "StateName"
    elif bare(before[0].text).removesuffix("S") in UNIT_TYPES:
        moved, label = before, "OccupancyType"
    else:
        moved, label = before, "BuildingName"
    return [word._replace(label=label) if word in moved else word for word in words]


def _is_crossing(parts: dict[str, str], labels: set[str]) -> bool:
    """A joining word is part of a name only in a numbered address such as `12 Town and Country Rd`."""
    if labels & {"IntersectionSeparator", "CornerOf"}:
        return True
    if any(NEAR_A_STREET.search(parts[part]) for part in ("number", "street", "unit")):
        return True
    first, *others = JOINS_STREETS.split(parts["street"])
    before = bare(first).split()
    ends_a_street = len(before) > 1 and before[-1] in STREET_TYPES
    return bool(others and (not parts["number"] or ends_a_street or any(map(_ORDINAL.fullmatch, before))))


def _is_foreign(text: str, parts: dict[str, str], words: list[_Word]) -> bool:
    if parts["state"]:
        state = find_state(parts["state"])
        # Four digits are a ZIP code that lost its zero, or the postcode of "Perth WA 6000".
        is_short = len(re.sub("[^0-9]", "", parts["zip"])) in (4, 8)
        return state is None or (is_short and not state.has_zip("0" + parts["zip"]))
    if FOREIGN_POSTAL_CODE.search(text) or re.fullmatch("[0-9]{4,}|[0-9]{4}-[0-9]{3}", parts["unit"]):
        return True
    for name in (" ".join(word.text for word in words if word.label == "CountryName"), text.split(",")[-1]):
        country = find_country(name) if len(name.strip()) > 3 and not find_state(name) else None
        if country:
            return country["alpha_2"] not in ZIP_COUNTRIES
    # Elsewhere a postal code may lead the city, and a house number may follow the street.
    has_type = any(word.label in ABBREVIATIONS and word.part == "street" for word in words)
    is_zip_inside = parts["zip"] and words[-1].part != "zip"
    is_number_inside = parts["number"] and words[0].part != "number" and not has_type and not parts["box"]
    return bool(is_zip_inside or is_number_inside or len(parts["zip"]) == 4)


def _standardized(parts: dict[str, str], words: list[_Word]) -> str:
    state, digits = find_state(parts["state"]), re.sub("[^0-9]", "", parts["zip"])
    if digits and (len(digits) not in (5, 9) or (state and not state.has_zip(digits))):
        return libraries.refusal(WRONG_ZIP)
    standard = {part: bare(text) for part, text in parts.items()}
    # In "12 North St", the direction is the street's name, and stays whole.
    is_named = any(word.label == "StreetName" for word in words)
    for part in ("street", "unit"):
        spellings = []
        for label, run in groupby((word for word in words if word.part == part), lambda word: word.label):
            table, text = ABBREVIATIONS.get(label, {}), bare(" ".join(word.text for word in run))
            if table is DIRECTIONS and not is_named:
                table = {}
            spellings.append(table.get(text.replace(" ", ""), text))
        standard[part] = " ".join(spellings)
    standard["box"] = PO_BOX.sub("PO BOX", standard["box"])
    standard["state"] = state.code if state else ""
    standard["zip"] = f"{digits[:5]}-{digits[5:]}".rstrip("-")
    return libraries.packed(standard.values())


def unescaped(text: str) -> str:
    return re.sub("&#38;|&amp;", "&", text)


def address_parts(text: str, labelled: Iterable[tuple[str, str]], standardize: bool) -> str:
    """Takes an `unescaped` text and what `usaddress.parse` gives for it. Packs the parts, or refuses."""
    if _TWO_NUMBERS.match(text):
        return libraries.refusal(NOT_ONE)
    words, parts, is_repeated = _words(text, labelled), dict.fromkeys(PARTS, ""), False
    for part, group in groupby(words, lambda word: word.part):
        run = list(group)
        is_repeated |= bool(parts[part]) and part not in _MAY_RECUR
        # The text itself has the signs that the library drops, such as the "/" between two streets.
        written = text[run[0].start : run[-1].start + len(run[-1].text)]
        parts[part] = " ".join(f"{parts[part]} {written}".split())
    parts = {part: written.strip(" ,;") for part, written in parts.items()}
    parts["zip"] = _EMPTY_EXTENSION.sub("", parts["zip"])
    if parts["street"] and _is_crossing(parts, {word.label for word in words}):
        return libraries.refusal(CROSSING)
    is_placed = parts["box"] or (parts["street"] and (parts["number"] or parts["state"] or parts["zip"]))
    is_numbered = not parts["number"] or _HOUSE_NUMBER.fullmatch(parts["number"])
    is_whole = is_placed and is_numbered and _ZIP.fullmatch(parts["zip"].rstrip("."))
    if is_repeated or not is_whole or _is_foreign(text, parts, words):
        return libraries.refusal(NOT_ONE)
    return _standardized(parts, words) if standardize else libraries.packed(parts.values())
