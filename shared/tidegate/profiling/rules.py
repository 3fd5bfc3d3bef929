"""What is suggested for a text column of each meaning.

A rule yields the trials that it needs, once, and goes on when the rows have been read. A column is changed
in place only if no value fails and the result says all that the value did.
"""

import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tidegate.profiling.additions import Additions, Steps, failures, identifier, such_as
from tidegate.profiling.model import Meaning, Suggestion
from tidegate.profiling.traits import EMAIL, Facts, words
from tidegate.profiling.trial import Trial
from tidegate.schema.names import counted, quoted
from tidegate.schema.types import MAX_PRECISION
from tidegate.steps.parse_address import ParseAddress

Rule = Generator[Trial | None, None, Suggestion | None]

_USUAL_LAYOUT = 0.9
_FEW_PLACES = 6
_PARTS_OF_ADDRESS = {"state", "province", "zip", "zipcode", "post", "postal", "postcode", "code"}


@dataclass
class Context:
    additions: Additions
    columns: list[Facts]
    decimal_mark: str | None
    codes: dict[str, tuple[str, Steps]] = field(default_factory=dict)
    """For a column of countries, the column with their codes and the steps that make it."""

    def country_of(self, column: Facts) -> Facts | None:
        """The only one, or the one whose name is most like the column's."""
        countries = [each for each in self.columns if each.profile.meaning == "country"]
        alike = [len({*words(each.name)} & {*words(column.name)} - {"code"}) for each in countries]
        best = [each for each, shared in zip(countries, alike, strict=True) if shared == max(alike)]
        return best[0] if len(best) == 1 else None

    def of_same_address(self, column: Facts, meaning: Meaning) -> Facts | None:
        """Finds the only column of that meaning that is named alike, as `ship_zip` is to `ship_state`."""
        found = [
            each
            for each in self.columns
            if each.profile.meaning == meaning
            and {*words(each.name)} ^ {*words(column.name)} <= _PARTS_OF_ADDRESS
        ]
        return found[0] if len(found) == 1 else None


def _suggestion(column: Facts, *sentences: str, steps: Steps, needs: Steps | None = None) -> Suggestion:
    return Suggestion([column.name], " ".join(filter(None, sentences)), steps, needs or [])


def _layouts(column: Facts) -> str:
    patterns, number = column.profile.patterns, column.profile.distinct_patterns
    return f" in {number:,} layouts, {such_as(each.value for each in patterns[:3])}" if number > 1 else ""


def country(column: Facts, context: Context) -> Rule:
    yield (trial := Trial.of_step(column, "standardize_country", {}))
    context.codes[column.name] = column.name, []
    if not (trial.changed or trial.failed):
        return None
    outcome, steps = context.additions.beside(column, "standardize_country", {}, "code", trial)
    context.codes[column.name] = steps[0]["standardize_country"]["into"], steps[:1]
    return _suggestion(column, "Countries, to be written as two-letter codes.", outcome, steps=steps)


def _by_country(
    column: Facts, context: Context, keyword: str, option: str, assumed: str | None, what: str, is_safe: bool
) -> Rule:
    source = context.country_of(column)
    if source and not (source.profile.nulls or source.profile.blanks):
        assumed = None
    options = ({f"{option}_column": "country"} if source else {}) | ({option: assumed} if assumed else {})
    yield (trial := Trial.of_step(column, keyword, options, source))
    if not (trial.changed or trial.failed):
        return None
    found, needs = f"{what}{_layouts(column)}.", None
    if source:
        options[f"{option}_column"], needs = context.codes[source.name]
    if assumed:
        lack = "Some rows have no country" if source else "No column gives their country"
        found += f" {lack}, and most look like those of the {assumed}."
    if is_safe and not trial.failed and not assumed:
        step = {keyword: {"column": column.name, **options, "on_error": "keep"}}
        return _suggestion(column, found, "All are valid, and get one layout.", steps=[step], needs=needs)
    outcome, steps = context.additions.beside(column, keyword, options, "standard", trial)
    return _suggestion(column, found, outcome, steps=steps, needs=needs)


def phone(column: Facts, context: Context) -> Rule:
    is_international = column.counts["international"] == column.filled
    assumed = "US" if column.mostly("north american") and not is_international else None
    if not (assumed or context.country_of(column) or column.counts["international"]):
        yield None
        found = f"Phone numbers{_layouts(column)}. To standardize them, give standardize_phone their region."
        return _suggestion(column, found, steps=[])
    only_digits = column.counts["dialled"] == column.filled
    what = "Phone numbers"
    return (
        yield from _by_country(column, context, "standardize_phone", "region", assumed, what, only_digits)
    )


def postal_code(column: Facts, context: Context) -> Rule:
    is_american = (
        "zip" in column.name.lower() or column.counts["zip+4"] or context.of_same_address(column, "state")
    )
    assumed = "US" if is_american and column.mostly("zip") else None
    if not (assumed or context.country_of(column)):
        return (yield from layout(column, context))
    keyword = "standardize_postal_code"
    return (yield from _by_country(column, context, keyword, "country", assumed, "Postal codes", True))


def state(column: Facts, context: Context) -> Rule:
    source, zips = context.country_of(column), context.of_same_address(column, "postal code")
    options = ({"country_column": "country"} if source else {}) | ({"zip_column": "zip"} if zips else {})
    yield (trial := Trial.of_step(column, "standardize_state", options, source, zips))
    if not (trial.changed or trial.failed):
        return None
    found, needs = "US states, to be written as two-letter codes.", None
    if source:
        options["country_column"], needs = context.codes[source.name]
    if zips:
        options["zip_column"] = zips.name
    outcome, steps = context.additions.beside(column, "standardize_state", options, "code", trial)
    return _suggestion(column, found, outcome, steps=steps, needs=needs)


def address(column: Facts, context: Context) -> Rule:
    """The step is slow and needs a library that may be missing, so it is offered without a trial."""
    yield None
    prefix = context.additions.new_prefix(column, ParseAddress.all_parts)
    options = {
        "column": column.name,
        "standardize": True,
        "prefix": prefix,
        "on_error": "clear",
        "enabled": False,
    }
    found = "Street addresses. If they are in the US, enable this to add their parts in the postal spelling."
    return _suggestion(column, found, "It needs tidegate[address].", steps=[{"parse_address": options}])


def _matching(column: Facts, context: Context, pattern: str, found: str) -> Rule:
    def rule(name: str) -> str:
        return f"regexp_like({identifier(name)}, '{pattern}')"

    yield (trial := Trial.of_rule(column, rule("value")))
    if not trial.failed:
        return None
    flagged, steps = context.additions.flag(column, rule(column.name))
    return _suggestion(column, found, failures(trial), flagged, steps=steps)


def email(column: Facts, context: Context) -> Rule:
    return _matching(column, context, EMAIL, "Email addresses.")


def layout(column: Facts, context: Context) -> Rule:
    """Flags the few values that are not laid out like the rest."""
    usual = next((each for each in column.profile.patterns if each.value.strip()), None)
    shape = usual.value.strip() if usual and usual.rows >= _USUAL_LAYOUT * column.filled else ""
    # Counting numbers grow longer by themselves.
    is_count = column.profile.meaning != "postal code" and column.counts["plain number"] == column.filled
    if is_count or "9" not in shape or not re.fullmatch("[9Aa ./:-]+", shape):
        yield None
        return None
    classes = {"9": "[0-9]", "A": r"\p{Lu}", "a": r"\p{L}", ".": r"\."}
    runs = ((classes.get(run[1], run[1]), len(run[0])) for run in re.finditer(r"(.)\1*", shape))
    pattern = "".join(each if size == 1 else f"{each}{{{size}}}" for each, size in runs)
    return (yield from _matching(column, context, f"^{pattern}$", f"Most values look like {quoted(shape)}."))


def _typed(
    column: Facts, context: Context, keyword: str, options: dict[str, Any], found: str, is_safe: bool
) -> Rule:
    yield (trial := Trial.of_step(column, keyword, options))
    if is_safe and not trial.failed:
        step = {keyword: {"column": column.name, **options}}
        return _suggestion(column, found, "Every value can be read.", steps=[step])
    outcome, steps = context.additions.beside(column, keyword, options, str(column.profile.meaning), trial)
    return _suggestion(column, found, outcome, steps=steps)


def boolean(column: Facts, context: Context) -> Rule:
    return _typed(column, context, "parse_boolean", {}, "Words for yes and no.", True)


def date(column: Facts, context: Context) -> Rule:
    counts, found = column.counts, f"Dates{_layouts(column)}."
    options = {}
    if counts["time"]:
        has_zones = 2 * (counts["utc"] + counts["offset"]) > counts["time"]
        options["to"] = "timestamptz" if has_zones else "timestamp"
    # What one layout shows of its order says nothing of another's.
    is_one_layout = counts["year last"] == max(counts[f"year last {mark}"] for mark in "-/.")
    first, second = ("day", "month") if counts["day first"] else ("month", "day")
    # A date with a short year, such as 10/27/76, proves no order, but it can speak against one.
    is_one_order = counts[f"{first} first"] and not counts[f"maybe {second} first"]
    if is_one_layout and is_one_order and not counts["compact date"]:
        options["order"] = "dmy" if first == "day" else "mdy"
        shown = counted(counts[f"{first} first"], "value")
        found += f" The {first} must come first in {shown}, and second in none."
    # A timestamptz forgets its offset, and a timestamp that a value had no time of day.
    is_safe = not counts["offset"] and counts["time"] in (0, column.filled)
    return _typed(column, context, "parse_date", options, found, is_safe)


def time(column: Facts, context: Context) -> Rule:
    layouts = {each.value.strip() for each in column.profile.patterns} - {""}
    if column.counts["24 hours"] == column.filled and layouts in ({"99:99"}, {"99:99:99"}):
        yield None
        return None
    # Without am or pm, 3:45 may be in the afternoon, or a length of time.
    is_safe = column.counts["am or pm"] == column.filled
    return (yield from _typed(column, context, "parse_time", {}, f"Times of day{_layouts(column)}.", is_safe))


def _number_type(whole_digits: int, places: int) -> str:
    places = min(places, MAX_PRECISION)
    if not places and whole_digits <= 18:
        return "integer"
    return f"decimal({18 if whole_digits + places <= 18 else MAX_PRECISION},{places})"


def number(column: Facts, context: Context) -> Rule:
    counts, most = column.counts, column.most
    marks = [mark for mark, trait in ((".", "decimal point"), (",", "decimal comma")) if counts[trait]]
    mark = context.decimal_mark or (marks[0] if len(marks) == 1 else None)
    places = max((most[each] for each in ([mark] if mark else marks)), default=0)
    options = {"to": _number_type(most["whole digits"], places)}
    if counts["plain number"] == column.filled and (mark == "." or not counts["point"]):
        fewest = most["fewest places"]
        if places > _FEW_PLACES and fewest < places:
            yield None
            found = f"Numbers with {fewest} to {places} places, which stay as they are written."
            step = {"convert": {"column": column.name, "to": "float", "enabled": False}}
            return _suggestion(column, found, "Enable this if they may be rounded.", steps=[step])
        # With the same number of places, 1.1 and 1.10 would become one, as would 1 and 1.0.
        may_merge = fewest < places and (counts["trailing zero"] or (counts["point zero"] and not fewest))
        if most["whole digits"] + places <= MAX_PRECISION and not may_merge:
            found = f"Numbers with up to {counted(places, 'place')}." if places else "Whole numbers."
            return (yield from _typed(column, context, "convert", options, found, True))
    options |= {"decimal_mark": mark} if mark and counts["digits"] < column.filled else {}
    found = f"Numbers{_layouts(column)}."
    # Beside bare numbers, 5% could be 5 or 0.05.
    if counts["percentage"] and not counts["plain number"]:
        options["percent"], found = "number", f"Percentages{_layouts(column)}, where 5% gives 5."
    return (yield from _typed(column, context, "parse_number", options, found, False))


RULES: Mapping[Meaning | None, Callable[[Facts, Context], Rule]] = {
    "country": country,
    "phone": phone,
    "postal code": postal_code,
    "state": state,
    "address": address,
    "email": email,
    "boolean": boolean,
    "date": date,
    "time": time,
    "number": number,
    "identifier": layout,
    "code": layout,
    None: layout,
}
