import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression
from tidegate.schema.problems import at
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.postal_words import OLDER_STATE_ABBREVIATIONS
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep
from tidegate.steps.standardize_country import find_country
from tidegate.steps.standardize_postal_code import ZIP_COUNTRIES

_UNKNOWN = "not a US state"
WRONG_ZIP = "the ZIP code is not one of its state"


@dataclass(frozen=True)
class State:
    code: str
    name: str
    zip_start: re.Pattern[str]

    def has_zip(self, code: str) -> bool:
        return self.zip_start.match(code) is not None


def _folded(text: str) -> str:
    return re.sub(r"[\s.,]", "", text).upper()


@cache
def _states() -> dict[str, State]:
    """Gives each state under each of its folded spellings."""
    import i18naddress

    data = i18naddress.load_validation_data("US")["US"]
    fields = zip(*(data[key].split("~") for key in ("sub_keys", "sub_names", "sub_zips")), strict=True)
    states = {code: State(code, name, re.compile(zips)) for code, name, zips in fields}
    older = {spelling: states[code] for spelling, code in OLDER_STATE_ABBREVIATIONS.items()}
    return states | older | {_folded(state.name): state for state in states.values()}


def find_state(text: str) -> State | None:
    return _states().get(_folded(text))


def _standardize(text: str, field: str, zip_code: str, country_text: str) -> str:
    country = find_country(country_text)
    if country and country["alpha_2"] not in ZIP_COUNTRIES:
        return text
    state = find_state(text)
    if state is None:
        return libraries.refusal(_UNKNOWN)
    if re.match("[0-9]{5}", zip_code) and not state.has_zip(zip_code):
        return libraries.refusal(WRONG_ZIP)
    return state.code if field == "code" else state.name


class StandardizeState(OneColumnStep):
    """Writes US states as postal codes or as names.

    It knows the states, territories and military regions of the `google-i18n-address` library, and older
    abbreviations such as `Calif.` and `N.Y.`, in any case. A near miss is never corrected. Blank text becomes
    null.
    """

    keyword = "standardize_state"

    to: Literal["code", "name"] = "code"
    """`OR` or `Oregon`."""
    zip_column: str | None = None
    """A text column with each row's ZIP code. Five digits that are not of the state are a failure. To check a
    code's shape, use `standardize_postal_code`."""
    country_column: str | None = None
    """A text column with each row's country. The state or province of another country is only trimmed."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        def cell(option: str) -> Expression:
            if (name := getattr(self, option)) is None:
                return texts.EMPTY
            with at(option):
                own = build.trim(scope.column(name, "text"))
            return build.coalesce(texts.sliced(own, 0, libraries.MAX_LENGTH), texts.EMPTY)

        others = cell("zip_column"), cell("country_column")
        answer = libraries.answer(_standardize, text, build.text(self.to), *others)
        return libraries.result_of(answer, [_UNKNOWN, WRONG_ZIP])

    examples = [
        Example(
            "Names and abbreviations",
            {"column": "state"},
            Table({"state": "text"}, [{"state": "new york"}, {"state": "Calif."}, {"state": "Ontario"}]),
            gives=[{"state": "NY"}, {"state": "CA"}],
            rejects={2: f"state: {_UNKNOWN}"},
        ),
        Example(
            "Names, checked against ZIP codes",
            {"column": "state", "to": "name", "zip_column": "zip"},
            Table(
                {"state": "text", "zip": "text"},
                [
                    {"state": "MA", "zip": "02134"},
                    {"state": "or", "zip": None},
                    {"state": "MA", "zip": "97201"},
                ],
            ),
            gives=[{"state": "Massachusetts", "zip": "02134"}, {"state": "Oregon", "zip": None}],
            rejects={2: f"state: {WRONG_ZIP}"},
        ),
        Example(
            "Several countries",
            {"column": "state", "country_column": "country"},
            Table(
                {"state": "text", "country": "text"},
                [{"state": "Florida", "country": "USA"}, {"state": "Florida", "country": "Uruguay"}],
            ),
            gives=[{"state": "FL", "country": "USA"}, {"state": "Florida", "country": "Uruguay"}],
        ),
    ]
