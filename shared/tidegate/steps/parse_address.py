import re
from itertools import groupby
from typing import NamedTuple

from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.postal_words import DIRECTIONS, STREET_TYPES, UNIT_TYPES
from tidegate.steps.shapes import PartsStep
from tidegate.steps.standardize_country import find_country
from tidegate.steps.standardize_postal_code import ZIP_COUNTRIES
from tidegate.steps.standardize_state import WRONG_ZIP, find_state

# Each part, and how the names of its labels in usaddress begin.
_PARTS = {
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
_NOT_ONE = "not one US street address or post office box"
_ZIP = re.compile(r"(?:[0-9]{4,5}(?:[ -]?[0-9]{4})?)?")
_TWO_NUMBERS = re.compile(r"[0-9]+ +[-–/] +[0-9]+\b")
"""The library drops the sign, and takes the second number for a part of the street."""
_CROSSING = "a crossing or a stretch of streets, not one address"
_ORDINAL = re.compile(r"(?i)[0-9]*(?:1st|2nd|3rd|[0-9]th)\W*")
_HOUSE_NUMBER = re.compile(r"(?i).*[0-9½].*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve")
_JOINS_STREETS = re.compile(r"(?i) (?:and|at|x|to) |[&@+]|(?<![0-9])/|/(?![0-9])")
_NEAR_A_STREET = re.compile(
    r"(?i)\b(?:between|btwn?|near|(?:corner|intersection|block|blk) of)\b|^(?:block|blk) "
)
_FOREIGN_POSTAL_CODE = re.compile(
    r"\b(?:[A-Z]{1,2}[0-9][0-9A-Z]? [0-9][A-Z]{2}|[A-Z][0-9][A-Z] ?[0-9][A-Z][0-9])\b"
)
"""The British and the Canadian kind, which the library takes for a unit."""
_ABBREVIATIONS = {
    "StreetNamePostType": STREET_TYPES,
    "StreetNamePreDirectional": DIRECTIONS,
    "StreetNamePostDirectional": DIRECTIONS,
    "OccupancyType": UNIT_TYPES,
    "SubaddressType": UNIT_TYPES,
}


class _Word(NamedTuple):
    text: str
    label: str
    start: int

    @property
    def part(self) -> str:
        return next(part for part, labels in _PARTS.items() if self.label.startswith(labels))


def _bare(text: str) -> str:
    """Puts text in capitals, and drops commas and the full stops of abbreviations."""
    text = re.sub(r"(?<=\b\w)\.(?=[A-Za-z]\b)", "", text)  # "N.W." is one word, and "N.Main" two.
    return " ".join(re.sub(r"[,;]|\.(?![0-9])|(?<![0-9])\.", " ", text).upper().split())


def _words(text: str) -> list[_Word]:
    import usaddress

    words, end = list[_Word](), 0
    for word, label in usaddress.parse(text):
        start = text.index(word, end)
        end = start + len(word)
        # The library takes the "5th" of "5th Ave" for a house number.
        if label.startswith("AddressNumber") and _ORDINAL.fullmatch(word):
            label = "StreetName"
        words.append(_Word(word, label, start))
    return _with_one_city(words)


def _with_one_city(words: list[_Word]) -> list[_Word]:
    """A city's name has no comma, but the library adds a stray word to it, as in `Rear, Salem`."""
    city = [word for word in words if word.part == "city"]
    last_comma = max((index for index, word in enumerate(city[:-1]) if "," in word.text), default=None)
    if last_comma is None:
        return words
    before, after = city[: last_comma + 1], city[last_comma + 1 :]
    if find_state(" ".join(word.text for word in after)) and all(word.part != "state" for word in words):
        moved, label = after, "StateName"
    elif _bare(before[0].text).removesuffix("S") in UNIT_TYPES:
        moved, label = before, "OccupancyType"
    else:
        moved, label = before, "BuildingName"
    return [word._replace(label=label) if word in moved else word for word in words]


def _is_crossing(parts: dict[str, str], labels: set[str]) -> bool:
    """A joining word is part of a name only in a numbered address such as `12 Town and Country Rd`."""
    if labels & {"IntersectionSeparator", "CornerOf"}:
        return True
    if any(_NEAR_A_STREET.search(parts[part]) for part in ("number", "street", "unit")):
        return True
    first, *others = _JOINS_STREETS.split(parts["street"])
    before = _bare(first).split()
    ends_a_street = len(before) > 1 and before[-1] in STREET_TYPES
    return bool(others and (not parts["number"] or ends_a_street or any(map(_ORDINAL.fullmatch, before))))


def _is_foreign(text: str, parts: dict[str, str], words: list[_Word]) -> bool:
    if parts["state"]:
        state = find_state(parts["state"])
        # Four digits are a ZIP code that lost its zero, or the postcode of "Perth WA 6000".
        is_short = len(re.sub("[^0-9]", "", parts["zip"])) in (4, 8)
        return state is None or (is_short and not state.has_zip("0" + parts["zip"]))
    if _FOREIGN_POSTAL_CODE.search(text) or re.fullmatch("[0-9]{4,}|[0-9]{4}-[0-9]{3}", parts["unit"]):
        return True
    for name in (" ".join(word.text for word in words if word.label == "CountryName"), text.split(",")[-1]):
        country = find_country(name) if len(name.strip()) > 3 and not find_state(name) else None
        if country:
            return country["alpha_2"] not in ZIP_COUNTRIES
    # Elsewhere a postal code may lead the city, and a house number may follow the street.
    has_type = any(word.label in _ABBREVIATIONS and word.part == "street" for word in words)
    is_zip_inside = parts["zip"] and words[-1].part != "zip"
    is_number_inside = parts["number"] and words[0].part != "number" and not has_type and not parts["box"]
    return bool(is_zip_inside or is_number_inside or len(parts["zip"]) == 4)


def _standardized(parts: dict[str, str], words: list[_Word]) -> str:
    state, digits = find_state(parts["state"]), re.sub("[^0-9]", "", parts["zip"])
    if digits and (len(digits) not in (5, 9) or (state and not state.has_zip(digits))):
        return libraries.refusal(WRONG_ZIP)
    standard = {part: _bare(text) for part, text in parts.items()}
    # In "12 North St", the direction is the street's name, and stays whole.
    is_named = any(word.label == "StreetName" for word in words)
    for part in ("street", "unit"):
        spellings = []
        for label, run in groupby((word for word in words if word.part == part), lambda word: word.label):
            table, text = _ABBREVIATIONS.get(label, {}), _bare(" ".join(word.text for word in run))
            if table is DIRECTIONS and not is_named:
                table = {}
            spellings.append(table.get(text.replace(" ", ""), text))
        standard[part] = " ".join(spellings)
    standard["box"] = re.sub(r"^(?:P ?O|POST OFFICE) ?B(?:OX)?\b", "PO BOX", standard["box"])
    standard["state"] = state.code if state else ""
    standard["zip"] = f"{digits[:5]}-{digits[5:]}".rstrip("-")
    return libraries.packed(standard.values())


def _parse(text: str, standardize: bool) -> str:
    if _TWO_NUMBERS.match(text):
        return libraries.refusal(_NOT_ONE)
    text = re.sub("&#38;|&amp;", "&", text)
    words, parts, is_repeated = _words(text), dict.fromkeys(_PARTS, ""), False
    for part, group in groupby(words, lambda word: word.part):
        run = list(group)
        is_repeated |= bool(parts[part]) and part not in _MAY_RECUR
        # The text itself has the signs that the library drops, such as the "/" between two streets.
        written = text[run[0].start : run[-1].start + len(run[-1].text)]
        parts[part] = " ".join(f"{parts[part]} {written}".split())
    parts = {part: written.strip(" ,;") for part, written in parts.items()}
    if parts["street"] and _is_crossing(parts, {word.label for word in words}):
        return libraries.refusal(_CROSSING)
    is_placed = parts["box"] or (parts["street"] and (parts["number"] or parts["state"] or parts["zip"]))
    is_numbered = not parts["number"] or _HOUSE_NUMBER.fullmatch(parts["number"])
    is_whole = is_placed and is_numbered and _ZIP.fullmatch(parts["zip"].rstrip("."))
    if is_repeated or not is_whole or _is_foreign(text, parts, words):
        return libraries.refusal(_NOT_ONE)
    return _standardized(parts, words) if standardize else libraries.packed(parts.values())


class ParseAddress(PartsStep):
    """Adds the parts of a US address as columns.

    The parts are `number`, `street`, `unit`, `box`, `city`, `state`, `zip` and `other` (such as a recipient
    or a building), in their own spelling. The `usaddress` library finds them with a statistical model, so it
    can misplace a word of an unusual address, and it does not know whether an address exists.

    An address has a box, or a street with a number, a state or a ZIP code. Any other text is a failure, as is
    a crossing or a block of streets, and an address with another country's name, state or kind of postal
    code. The step needs `pip install 'tidegate[address]'`.
    """

    keyword = "parse_address"
    needs = {"usaddress": "tidegate[address]"}
    all_parts = tuple(_PARTS)
    reasons = (_NOT_ONE, _CROSSING, WRONG_ZIP)

    standardize: bool = False
    """Writes the parts as the Postal Service does: in capitals, with the state's code and the abbreviations
    of street types, directions and unit types. A ZIP code that is not of its state is then a failure."""

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(_parse, text, build.TRUE if self.standardize else build.FALSE)

    examples = [
        Example(
            "One line",
            {"column": "line", "parts": ["number", "street", "unit", "zip"], "prefix": ""},
            Table(
                {"line": "text"}, [{"line": "12 N Main St Apt 4, Boston, MA 02134"}, {"line": "ask at desk"}]
            ),
            gives=[
                {
                    "line": "12 N Main St Apt 4, Boston, MA 02134",
                    "number": "12",
                    "street": "N Main St",
                    "unit": "Apt 4",
                    "zip": "02134",
                }
            ],
            rejects={1: f"line: {_NOT_ONE}"},
        ),
        Example(
            "In the Postal Service's spelling",
            {"column": "line", "standardize": True, "parts": ["street", "unit", "state"], "prefix": ""},
            Table(
                {"line": "text"},
                [
                    {"line": "12 North Main Street, Suite 4, Salem, Oregon 97301"},
                    {"line": "12 Main St, Salem, MA 97301"},
                    {"line": "5th Ave & 42nd St"},
                ],
            ),
            gives=[
                {
                    "line": "12 North Main Street, Suite 4, Salem, Oregon 97301",
                    "street": "N MAIN ST",
                    "unit": "STE 4",
                    "state": "OR",
                }
            ],
            rejects={1: f"line: {WRONG_ZIP}", 2: f"line: {_CROSSING}"},
        ),
    ]
