import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.problems import at
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep
from tidegate.steps.standardize_country import find_country

_INVALID = "not a valid postal code of its country"
_TOO_SHORT = 'too short for its country; if leading zeros were lost, set "restore_zeros"'
_NO_COUNTRY = "its country is missing or not known"
_NO_CODES = "no postal codes are known for its country"

_SEPARATORS = re.compile(r"[\s‐‑–-]+")
ZIP_COUNTRIES = ("US", "PR", "VI", "GU", "AS", "MP", "FM", "MH", "PW")
_MORE_EXAMPLES = {"SE": "114 55", **dict.fromkeys(ZIP_COUNTRIES, "00000-0000")}


def _gaps(code: str) -> set[int]:
    """For each separator, how many characters follow it."""
    return set(accumulate(map(len, _SEPARATORS.split(code)[:0:-1])))


@dataclass(frozen=True)
class _Rules:
    pattern: re.Pattern[str]
    layouts: tuple[tuple[str, int], ...]
    """Each separator that the country's examples have, and how many characters follow it."""
    prefixes: tuple[str, ...]
    """What may lead a code on international mail."""

    def standard(self, code: str) -> str | None:
        """Separators may be missing or of the wrong kind, but not in the wrong place."""
        bare, gaps = _SEPARATORS.sub("", code), _gaps(code)
        is_valid = self.pattern.fullmatch(code) is not None
        layouts = [bare[:-size] + separator + bare[-size:] for separator, size in self.layouts]
        for layout in (*layouts, bare, code):
            if self.pattern.fullmatch(layout) and (is_valid or gaps <= _gaps(layout)):
                return layout
        return None


@cache
def _rules(country: str) -> _Rules | None:
    import i18naddress

    data = i18naddress.load_validation_data(country)[country]
    if "zip" not in data:
        return None
    examples = f"{_MORE_EXAMPLES.get(country, '')},{data.get('zipex', '')}"
    layouts = dict.fromkeys((mark, len(end)) for mark, end in re.findall(r"([ -])(\w+)(?=,|$)", examples))
    prefixes = (f"{country}-", *filter(None, [data.get("postprefix")]))
    return _Rules(re.compile(data["zip"], re.ASCII), tuple(layouts), prefixes)


@lru_cache(1 << 15)
def _standardize(text: str, country_text: str, restore_zeros: bool) -> str:
    country = find_country(country_text)
    rules = country and _rules(country["alpha_2"])
    if not (country and rules):
        return libraries.refusal(_NO_CODES if country else _NO_COUNTRY)
    code = text.upper().rstrip("- ")
    for each in (code, *(code.removeprefix(prefix) for prefix in rules.prefixes)):
        if not _SEPARATORS.match(each) and (standard := rules.standard(each)):
            return standard
    if re.fullmatch("[1-9][0-9]*(?:[ -][0-9]+)?", code):
        for zeros in ("0", "00") if country["alpha_2"] in ZIP_COUNTRIES else ("0",):
            if standard := rules.standard(zeros + code):
                return standard if restore_zeros else libraries.refusal(_TOO_SHORT)
    return libraries.refusal(_INVALID)


class StandardizePostalCode(OneColumnStep):
    """Checks postal codes, and writes them in their country's layout.

    The result is text in upper case, with its leading zeros and the country's space or hyphen, and without a
    prefix such as `CH-`. The `google-i18n-address` library says which shapes a country has; whether a code is
    in use is not checked. Blank text becomes null.
    """

    keyword = "standardize_postal_code"
    kinds = ("text", "integer")

    country: str | None = None
    """As `standardize_country` reads it. Beside `country_column`, it serves where that is blank."""
    country_column: str | None = None
    """A text column with each row's country."""
    restore_zeros: bool = False
    """Puts back a leading zero that a spreadsheet lost, or two in a ZIP code. Without this, a short code is a
    failure, since any of its digits may be the missing one."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        if self.country is None and self.country_column is None:
            raise Invalid('set "country" or "country_column"')
        if self.country is not None:
            found = find_country(self.country)
            if found is None or _rules(found["alpha_2"]) is None:
                raise Invalid(f"no postal codes are known for {quoted(self.country)}", "country")
        country = build.text(self.country or "")
        if self.country_column is not None:
            with at("country_column"):
                own = build.trim(scope.column(self.country_column, "text"))
            country = build.case([(build.is_blank(own), country)], texts.sliced(own, 0, libraries.MAX_LENGTH))
        restore_zeros = build.TRUE if self.restore_zeros else build.FALSE
        answer = libraries.answer(_standardize, text, country, restore_zeros)
        return libraries.result_of(answer, [_INVALID, _TOO_SHORT, _NO_COUNTRY, _NO_CODES])

    examples = [
        Example(
            "Each row's country",
            {"column": "code", "country_column": "country"},
            Table(
                {"code": "text", "country": "text"},
                [
                    {"code": "sw1a1aa", "country": "UK"},
                    {"code": "021341001", "country": "United States"},
                    {"code": "1067", "country": "DE"},
                ],
            ),
            gives=[{"code": "SW1A 1AA", "country": "UK"}, {"code": "02134-1001", "country": "United States"}],
            rejects={2: f"code: {_TOO_SHORT}"},
        ),
        Example(
            "ZIP codes that were stored as numbers",
            {"column": "zip", "country": "US", "restore_zeros": True},
            Table({"zip": "integer"}, [{"zip": 2134}, {"zip": 501}, {"zip": 12}]),
            gives=[{"zip": "02134"}, {"zip": "00501"}],
            rejects={2: f"zip: {_INVALID}"},
        ),
    ]
