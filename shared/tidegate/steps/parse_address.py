import re
from functools import cache

from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import PartsStep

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


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).upper()


@cache
def _states() -> dict[str, str]:
    """Each postal abbreviation, with the letters of its name."""
    import i18naddress

    data = i18naddress.load_validation_data("US")["US"]
    return dict(zip(data["sub_keys"].split("~"), map(_letters, data["sub_names"].split("~")), strict=True))


def _is_state(text: str) -> bool:
    """By its code, its name, or its name with letters left out: `Calif.`, `Fla`."""
    letters = _letters(text)
    if len(letters) <= 2:
        return letters in _states()
    shortened = re.compile(".*".join(letters[:30]))
    return any(shortened.match(name) for name in _states().values())


def _parse(text: str) -> str:
    import usaddress

    if _TWO_NUMBERS.match(text):
        return libraries.refusal(_NOT_ONE)
    words: dict[str, list[str]] = {part: [] for part in _PARTS}
    previous = None
    for word, label in usaddress.parse(text):
        part = next(part for part, labels in _PARTS.items() if label.startswith(labels))
        if part != previous and words[part] and part not in _MAY_RECUR:
            return libraries.refusal(_NOT_ONE)
        words[part].append(word.strip())
        previous = part
    parts = {part: " ".join(each).strip(" ,;") for part, each in words.items()}
    is_placed = parts["box"] or (parts["street"] and (parts["number"] or parts["state"] or parts["zip"]))
    if not (is_placed and _ZIP.fullmatch(parts["zip"].rstrip("."))):
        return libraries.refusal(_NOT_ONE)
    if parts["state"] and not _is_state(parts["state"]):
        return libraries.refusal(_NOT_ONE)
    return libraries.packed(parts.values())


class ParseAddress(PartsStep):
    """Adds the parts of a US address as columns.

    The parts are `number`, `street`, `unit`, `box`, `city`, `state`, `zip` and `other` (such as a recipient
    or a building), in their own spelling. The `usaddress` library finds them with a statistical model, so it
    can misplace a word of an unusual address, and it does not know whether an address exists.

    An address has a box, or a street with a number, a state or a ZIP code. Any other text is a failure, as is
    a crossing of two streets, or a state that is not of the US. A foreign address without a state can pass,
    so filter by country first. The step needs `pip install 'tidegate[address]'`.
    """

    keyword = "parse_address"
    needs = {"usaddress": "tidegate[address]"}
    all_parts = tuple(_PARTS)
    reasons = (_NOT_ONE,)

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(_parse, text)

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
    ]
