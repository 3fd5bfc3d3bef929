"""What cells look like, and what a column therefore likely means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tidegate.expressions.time_formats import MONTHS
from tidegate.profiling.model import ColumnProfile, Count, Meaning
from tidegate.schema.cells import DATE_PATTERN, NUMBER_PATTERN, TIME_PATTERN
from tidegate.schema.types import Type
from tidegate.steps.parse_time import ON_24_HOURS, WITH_AM_OR_PM
from tidegate.steps.postal_words import STREET_TYPES
from tidegate.steps.standardize_country import find_country
from tidegate.steps.standardize_state import find_state

EMAIL = r"^[^@\s,;<>]+@[^@\s,;<>.]+(?:\.[^@\s,;<>.]+)+$"
AS_FORMULA = '^="([^"]*)"$'
"""How some programs write text, so that a spreadsheet keeps its zeros."""
ALSO_CODES = ("NA", "NAN", "NIL", "TBD")
"""Words for nothing that are also codes: `NA` is Namibia, and North America."""
_NOTHING = (
    r"#?n/a|n\.a\.?|n/d|na|null|none|nil|nan|unknown|missing|empty|undefined|unavailable|unspecified|tbd|"
    "not[ _](?:available|applicable|provided|specified|known|given|stated|set|reported|recorded)|"
    "no[ _](?:data|value|answer)"
)
_MONTH = f"(?:{'|'.join(name[:3] for name in MONTHS)})[a-z]*"
_YEAR, _UP_TO_12, _PAST_12 = "(?:[0-9]{4}|[0-9]{2})", "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_DATES = (
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    f"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.]{_YEAR}",
    f"{_DAY}[-/. ]+(?:of )?{_MONTH}[-/., ]+{_YEAR}",
    f"{_MONTH}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
)
_USUAL_STREET_TYPES = [
    word
    for word, short in STREET_TYPES.items()
    if short in ("ST", "AVE", "RD", "BLVD", "DR", "LN", "CT", "PL", "WAY", "HWY", "PKWY", "CIR", "TER")
]
_SIGN = "(?:[A-Z]{0,2}\\p{Sc}|USD|EUR|GBP|CHF)"


def _begins_fraction(mark: str, other: str) -> str:
    """Where the mark cannot group thousands."""
    not_three = f"^[^{mark}]*[0-9][{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})[^0-9]*$"
    return f"{not_three}|(?:[{other}][0-9]{{3}}|[0-9]{{4}}|^-?0)[{mark}][0-9]"


TRAITS = {
    "placeholder": rf"(?i)^(?:{_NOTHING}|[(<\[](?:{_NOTHING}|blank)[)>\]]|\\N|[-–—]+|\?+)$",
    "placeholder or code": f"^(?:{'|'.join(ALSO_CODES)})$",
    "few capitals": "^[A-Z]{2,3}$",
    "as formula": AS_FORMULA,
    "number": f"^{NUMBER_PATTERN}$",
    "plain number": r"^(?:0|-?[1-9][0-9]*(?:\.[0-9]+)?|0\.[0-9]+|-0\.0*[1-9][0-9]*)$",
    "percentage": r"[0-9]\s?%\)?$",
    "typed number": rf"^[-+(]?{_SIGN}? ?-?[0-9]+(?:[.,'\s][0-9]{{3}})*(?:[.,][0-9]+)?\s?(?:{_SIGN}|%)?[-)]?$",
    "digits": "^[0-9]+$",
    "leading zero": "^[-+]?0[0-9]",
    "trailing zero": r"\.[0-9]+0$",
    "point zero": r"\.0$",
    "point": r"^-?[0-9]+\.[0-9]+$",
    "decimal point": _begins_fraction(".", ","),
    "decimal comma": _begins_fraction(",", "."),
    "true": "(?i)^(?:true|t|yes|y)$",
    "false": "(?i)^(?:false|f|no|n)$",
    "email": EMAIL,
    "url": r"(?i)^(?:https?://|www\.)\S+$",
    "uuid": "^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "dialled": r"^\+?(?:[ ().-]*[0-9]){6,17}$",
    "international": r"^\+[1-9](?:[ ().-]*[0-9]){7,14}$",
    "north american": r"^(?:\+?1[ .-]?)?\(?[2-9][0-9]{2}\)?[ .-]?[2-9][0-9]{2}[ .-]?[0-9]{4}$",
    "zip": "^[0-9]{4,5}(?:-?[0-9]{4})?$",
    "zip+4": "^[0-9]{5}-[0-9]{4}$",
    "address": r"(?i)^(?:[0-9][0-9a-z/-]* +[0-9]*[a-z]|p\.? ?o\.? box )",
    "street": rf"(?i)^[0-9].* (?:{'|'.join(_USUAL_STREET_TYPES)})(?:[ .,]|$)",
    "postal": "^(?:[A-Za-z][A-Za-z -]{0,3})?[0-9][0-9A-Za-z -]{1,9}$",
    "date": f"(?i)^(?:[a-z]{{3,9}},? )?(?:{'|'.join(_DATES)})(?:[t, ].{{0,40}})?$",
    "iso": f"^{DATE_PATTERN}(?:[T ]{TIME_PATTERN}Z?)?$",
    "compact date": "^(?:1[89]|20)[0-9]{2}[01][0-9][0-3][0-9]$",
    "time": "[0-9]:[0-9]{2}",
    "am or pm": f"(?i)^{WITH_AM_OR_PM}$",
    "24 hours": f"(?i)^{ON_24_HOURS}$",
    "utc": "(?i):[0-9.]+ ?(?:z|utc|gmt)$",
    "offset": ":[0-9.]+ ?[-+][0-9]{2}(?::?[0-9]{2})?$",
    "day first": f"^{_PAST_12}[-/. ]{_UP_TO_12}[-/. ][0-9]{{4}}",
    "month first": f"^{_UP_TO_12}[-/. ]{_PAST_12}[-/. ][0-9]{{4}}",
    "maybe day first": f"^{_PAST_12}[-/. ]{_UP_TO_12}[-/. ][0-9]{{2}}",
    "maybe month first": f"^{_UP_TO_12}[-/. ]{_PAST_12}[-/. ][0-9]{{2}}",
    "year last": "[0-9]{1,2}[-/., ]+[0-9]{1,2}[-/., ]+[0-9]{4}(?:[^0-9]|$)",
    **{f"year last {mark}": f"^[0-9]{{1,2}}[{mark}][0-9]{{1,2}}[{mark}][0-9]{{4}}" for mark in "-/."},
}
"""Each is sought in every cell, without its outer white space. A pattern must keep to the syntax that
`shapes.for_shapes` can rewrite."""

MOST = 0.8

_HINTS = {
    "email": "e?mail",
    "phone": r"\w*phone|tel|telefon\w*|mobile|cell|fax",
    "url": "url|website|link|homepage",
    "postal code": "zip|zipcode|post ?code|postal|postalcode|plz",
    "country": "country|countrycode|nation",
    "state": "state|province|statecode",
    "address": r"addr\w*|street\w*",
    "time": r"\w*time|hours?|opens|closes",
    "date": r"\w*date|dob|born|birth\w*|day",
    "identifier": "id|uuid|guid|key",
    "code": "code|no|nr|number|sku|ssn|isbn|ean|iban|account|ref|version",
}


@dataclass(frozen=True)
class Facts:
    """All that is known of a column after one reading."""

    index: int
    profile: ColumnProfile
    type: Type | None
    filled: int
    """Cells that are neither null nor blank."""
    counts: Mapping[str, int]
    """Cells with each trait, and those that are `padded` with white space."""
    most: Mapping[str, int]
    """The most `whole digits`, and digits after a last `.` or `,`; and the `fewest places` after a point."""
    placeholders: Sequence[str]

    @property
    def name(self) -> str:
        return self.profile.name

    def mostly(self, *traits: str) -> bool:
        return _share(self.counts, self.filled, *traits) >= MOST


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z0-9])", " ", name).lower())


def _share(counts: Mapping[str, int], filled: int, *traits: str) -> float:
    return sum(counts[trait] for trait in traits) / max(1, filled - counts["placeholder"])


def meaning_of(name: str, filled: int, counts: Mapping[str, int], top: Sequence[Count]) -> Meaning | None:
    """A name that suggests a meaning lowers the share of cells that must look so."""
    hints = {hint for hint, each in _HINTS.items() if re.search(rf"\b(?:{each})\b", " ".join(words(name)))}

    def fits(hint: str, *traits: str) -> bool:
        return _share(counts, filled, *traits) >= (0.5 if hint in hints else MOST)

    def share_of_top(values: Sequence[Count]) -> float:
        return sum(each.rows for each in values) / max(
            1, sum(each.rows for each in top if each.value.strip())
        )

    known = [each for each in top if not each.value.strip().isdigit() and find_country(each.value)]
    states = [each for each in top if find_state(each.value)]
    are_countries, are_states = share_of_top(known), share_of_top(states)
    are_names = sum(len(each.value) > 3 for each in known) >= 3
    punctuated = counts["north american"] > 2 * counts["digits"] and fits("", "north american")
    is_like_zips = not hints and counts["zip+4"] and counts["digits"] and fits("", "zip")
    # Among links, "yes" and "no" only say whether there is one.
    has_links = counts["url"] or counts["email"]
    guesses: dict[Meaning, object] = {
        "email": fits("email", "email"),
        "url": fits("url", "url"),
        "date": fits("date", "date") or ("date" in hints and fits("", "date", "compact date")),
        "time": fits("time", "am or pm", "24 hours"),
        "phone": fits("phone", "dialled") if "phone" in hints else fits("", "international") or punctuated,
        "postal code": fits("postal code", "postal") if "postal code" in hints else is_like_zips,
        "country": are_countries >= 0.5 if "country" in hints else are_names and are_countries >= MOST,
        "state": are_states > 0.5 if "state" in hints else len(states) >= 5 and are_states >= 0.95,
        "address": counts["street"]
        and (fits("address", "address") if "address" in hints else fits("", "street")),
        "boolean": counts["true"] and counts["false"] and fits("", "true", "false") and not has_links,
        "identifier": filled and ("identifier" in hints or fits("", "uuid")),
        "code": fits("", "typed number") and (counts["leading zero"] or "code" in hints),
        "number": fits("", "typed number") or fits("", "number"),
    }
    return next((meaning for meaning, is_likely in guesses.items() if is_likely), None)
