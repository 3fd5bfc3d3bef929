import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Literal

import phonenumbers
from phonenumbers import PhoneNumberFormat

from tidegate.expressions import build, texts
from tidegate.expressions.quick_paths import QuickPath
from tidegate.expressions.tree import Expression, fail
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.problems import Problems
from tidegate.schema.types import TEXT
from tidegate.steps.base import Example, Table
from tidegate.steps.common_phones import CALLING_CODE, PUNCTUATION, e164_shapes, known_region
from tidegate.steps.libraries import MAX_LENGTH
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

_LAYOUTS = {
    "e164": PhoneNumberFormat.E164,
    "international": PhoneNumberFormat.INTERNATIONAL,
    "national": PhoneNumberFormat.NATIONAL,
    "rfc3966": PhoneNumberFormat.RFC3966,
}
_HAS_EXTENSION = ""
_LONGEST = 250
"""phonenumbers refuses longer text, so the cache need not hold any."""
_CACHED = 1 << 15

_DIALLED = re.compile(r"\d.*[^\W_]", re.DOTALL).search
_WORD_APART = re.compile(r"[\s(][A-Za-z]").search
_SECOND_NUMBER = re.compile(r"[\\/] *x").search


def _would_be_misread(text: str) -> bool:
    """The library dials a note such as "fax" on the keypad, and cuts off what follows "/ x"."""
    dialled = found[0] if (found := _DIALLED(text)) else ""
    return bool(_SECOND_NUMBER(dialled) or (_WORD_APART(dialled) and phonenumbers.is_alpha_number(dialled)))


@lru_cache(_CACHED)
def _by_library(layout: str, drop_extension: bool, text: str, region: str | None) -> str | None:
    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_valid_number(number) or _would_be_misread(text):
        return None
    if drop_extension:
        number.extension = None
    if number.extension and layout == "e164":
        return _HAS_EXTENSION
    return phonenumbers.format_number(number, _LAYOUTS[layout])


def _standardized(layout: str, drop_extension: bool, text: str, region: str) -> str | None:
    return None if len(text) > _LONGEST else _by_library(layout, drop_extension, text, known_region(region))


def standardizer(layout: str, drop_extension: bool) -> Callable[[str, str], str | None]:
    """Gives the function of a text and its region. Only `e164` has a quick path."""
    library = partial(_standardized, layout, drop_extension)
    return QuickPath(library, e164_shapes, PUNCTUATION, CALLING_CODE) if layout == "e164" else library


class StandardizePhone(OneColumnStep):
    """Writes valid phone numbers in one layout.

    A number is valid if its country's numbering plan has it, by the `phonenumbers` library; any other is a
    failure. A number without `+` and a country code is read as dialled in the region. Letters stand for
    digits in `1-800-FLOWERS`, but never after a space, where they may be a note. Blank text becomes null.
    """

    keyword = "standardize_phone"

    region: str | None = None
    """A two-letter country code, such as `US`. Beside `region_column`, it serves where that is blank."""
    region_column: str | None = None
    """A text column with each row's two-letter code, in any case."""
    format: Literal["e164", "international", "national", "rfc3966"] = "e164"
    """The layout. `e164` is `+14155552671`."""
    drop_extension: bool = False
    """Leaves out an extension. Without this, a number that has one is a failure in `e164`."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        problems = Problems()
        with problems.at("region"):
            region = build.text((self.region or "").upper())
            if self.region is not None and region.option not in phonenumbers.SUPPORTED_REGIONS:
                raise Invalid(f"no region {quoted(self.region)}; use a two-letter code such as US or GB")
        if self.region_column is not None:
            with problems.at("region_column"):
                own = scope.column(self.region_column, "text")
                region = build.case([(build.is_blank(own), region)], texts.sliced(own, 0, MAX_LENGTH))
        problems.raise_any()
        number = Expression("function", TEXT, (text, region), standardizer(self.format, self.drop_extension))
        has_extension = build.compare("=", number, build.text(_HAS_EXTENSION))
        too_much = fail('has an extension, which E.164 cannot hold; set "drop_extension" or "format"', TEXT)
        valid = build.or_fail(number, "not a valid phone number", build.is_blank(text))
        return build.case([(has_extension, too_much)], valid)

    examples = [
        Example(
            "One region",
            {"column": "phone", "region": "US"},
            Table(
                {"phone": "text"},
                [{"phone": "(415) 555-2671"}, {"phone": "+44 20 7946 0958"}, {"phone": "555-2671"}],
            ),
            gives=[{"phone": "+14155552671"}, {"phone": "+442079460958"}],
            rejects={2: "phone: not a valid phone number"},
        ),
        Example(
            "Each row's region, keeping what is not valid",
            {"column": "phone", "region_column": "country", "format": "international", "on_error": "keep"},
            Table(
                {"phone": "text", "country": "text"},
                [{"phone": "020 7946 0958", "country": "gb"}, {"phone": "ask at desk", "country": "US"}],
            ),
            gives=[{"phone": "+44 20 7946 0958", "country": "gb"}, {"phone": "ask at desk", "country": "US"}],
        ),
    ]
