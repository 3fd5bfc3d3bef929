import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Literal

from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

Country = Mapping[str, str]

_UNKNOWN, _NO_CODE = "not a known country", "the country has no such code"
_KOSOVO = {"alpha_2": "XK", "alpha_3": "XKX", "name": "Kosovo"}
_OTHER_NAMES = {
    "AE": ["UAE", "U.A.E."],
    "BN": ["Brunei"],
    "CD": ["Democratic Republic of the Congo", "DR Congo", "DRC", "Congo (Kinshasa)"],
    "CG": ["Congo (Brazzaville)", "Congo Republic"],
    "CI": ["Ivory Coast"],
    "CV": ["Cape Verde"],
    "FK": ["Falkland Islands"],
    "FM": ["Micronesia"],
    "GB": ["UK", "U.K.", "Great Britain", "England", "Scotland", "Wales", "Northern Ireland"],
    "IE": ["Republic of Ireland"],
    "MM": ["Burma"],
    "MO": ["Macau"],
    "PS": ["Palestine"],
    "RU": ["Russia"],
    "SX": ["Sint Maarten"],
    "SZ": ["Swaziland"],
    "TL": ["East Timor"],
    "TR": ["Turkey"],
    "US": ["U.S.", "U.S.A."],
    "VA": ["Vatican City", "Holy See"],
    "VI": ["US Virgin Islands"],
}
_FULLER_NAMES = {"CG": "Republic of the Congo"}
"""For a country whose name in ISO 3166 is also said of another."""
_SHORT_WORDS = {"&": "and", "st": "saint"}


def _folded(name: str) -> str:
    """Signs part words and are never just dropped, so that `N/A` is not Namibia's code."""
    letters = (each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    words = re.findall(r"\w+|&", "".join(letters).casefold())
    return " ".join(_SHORT_WORDS.get(word, word) for word in words if word != "the")


@cache
def _countries() -> tuple[dict[str, Country], dict[str, Country]]:
    """By code, and by folded name."""
    import pycountry

    codes: dict[str, Country] = {}
    names: dict[str, Country] = {}
    for fields in (_KOSOVO, *(dict(each) for each in pycountry.countries)):
        fields = {**fields, "name": _FULLER_NAMES.get(fields["alpha_2"], fields["name"])}
        country = {**fields, "name": fields.get("common_name", fields["name"])}
        codes |= {fields[key]: country for key in ("alpha_2", "alpha_3", "numeric") if key in fields}
        spellings = [fields[key] for key in ("name", "official_name", "common_name") if key in fields]
        spellings += [" ".join(fields["name"].split(", ")[::-1]), *_OTHER_NAMES.get(fields["alpha_2"], ())]
        names |= dict.fromkeys(map(_folded, spellings), country)
    return codes, names


def all_countries() -> list[Country]:
    codes = _countries()[0]
    return [codes[code] for code in sorted(codes) if len(code) == 2]


@lru_cache(4096)
def find_country(text: str) -> Country | None:
    codes, names = _countries()
    return codes.get(text.strip().upper()) or names.get(_folded(text))


def _standardize(text: str, field: str) -> str:
    country = find_country(text)
    return country.get(field, libraries.refusal(_NO_CODE)) if country else libraries.refusal(_UNKNOWN)


class StandardizeCountry(OneColumnStep):
    """Writes countries as codes or names of ISO 3166.

    It knows each country's codes and English names from the `pycountry` library, Kosovo (`XK`), and usual
    names such as `UK`, `Scotland` and `Russia`. Letter case, accents and the punctuation of a name do not
    count. A near miss is never corrected, and a name that fits two countries, such as `Korea` or `Congo`, is
    a failure. `NA` is Namibia. Blank text becomes null.
    """

    keyword = "standardize_country"

    to: Literal["alpha_2", "alpha_3", "numeric", "name"] = "alpha_2"
    """`DE`, `DEU`, `276` or `Germany`."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        answer = libraries.answer(_standardize, text, build.text(self.to))
        return libraries.result_of(answer, [_UNKNOWN, _NO_CODE])

    examples = [
        Example(
            "Names and codes",
            {"column": "country"},
            Table(
                {"country": "text"},
                [{"country": "cote d’ivoire"}, {"country": "U.S.A."}, {"country": "NA"}, {"country": "N/A"}],
            ),
            gives=[{"country": "CI"}, {"country": "US"}, {"country": "NA"}],
            rejects={3: f"country: {_UNKNOWN}"},
        ),
        Example(
            "As names",
            {"column": "country", "to": "name"},
            Table({"country": "text"}, [{"country": "DEU"}, {"country": "CG"}, {"country": "Congo"}]),
            gives=[{"country": "Germany"}, {"country": "Republic of the Congo"}],
            rejects={2: f"country: {_UNKNOWN}"},
        ),
    ]
