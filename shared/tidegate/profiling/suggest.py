"""Suggests a pipeline: one reading profiles the dataset, and a second tries the steps."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from tidegate.profiling import pipeline_text
from tidegate.profiling.additions import Additions, as_name
from tidegate.profiling.categories import Categories
from tidegate.profiling.duplicates import Duplicates
from tidegate.profiling.model import Advice, Profile, Suggestion
from tidegate.profiling.profile import examine
from tidegate.profiling.rows import TextRows
from tidegate.profiling.rules import RULES, Context, Rule
from tidegate.profiling.traits import ALSO_CODES, AS_FORMULA, Facts
from tidegate.profiling.trial import Trial
from tidegate.schema.columns import REJECTED_COLUMNS
from tidegate.schema.errors import BadData, Failed
from tidegate.schema.names import counted, fold, quoted
from tidegate.schema.types import TEXT
from tidegate.spec.yaml_flow import flow

MAX_COLUMNS = 200
_LONGEST_NAME = 200
"""With these two, the pipeline stays within a document's limits."""

_LONGEST_PLACEHOLDER = 20
_SPELLINGS = {"float": "number", "date": "iso", "timestamp": "iso", "timestamptz": "iso"}


def suggest(rows: TextRows) -> Advice:
    profile, facts = examine(rows)
    if not facts:
        raise BadData(f"{quoted(rows.dataset)} has no columns")
    declared = [each for each in facts if _can_declare(each)][:MAX_COLUMNS]
    texts = [each for each in declared if each.type == TEXT]
    suggestions = [
        *_of_dataset(rows, profile, facts, declared),
        *_tidying(texts),
        *_of_columns(rows, profile, declared),
    ]
    columns = {each.name: str(each.type) for each in declared}
    name = as_name(PurePosixPath(rows.dataset).name.partition(".")[0], "data")
    properties = rows.properties.as_written() | (rows.layout.needed if rows.layout else {})
    text = pipeline_text.write(name, profile, properties, columns, suggestions)
    return Advice(profile, columns, suggestions, text, properties)


def _can_declare(column: Facts) -> bool:
    """Declaring it must reject no row: a float may hold NaN, and a time nanoseconds."""
    if column.type is None or fold(column.name) in ("", *REJECTED_COLUMNS):
        return False
    spelling = _SPELLINGS.get(column.type.kind)
    is_whole = spelling is None or column.counts[spelling] == column.filled
    is_bare = column.name == column.name.strip()
    return is_whole and is_bare and len(flow(column.name)) <= _LONGEST_NAME


def _of_dataset(
    rows: TextRows, profile: Profile, facts: list[Facts], declared: list[Facts]
) -> Iterator[Suggestion]:
    closing = rows.layout.needed.get("footer_rows") if rows.layout else None
    if closing:
        found = "The table ends with totals or notes, which are not counted here."
        yield Suggestion([], f"{found} A run rejects them, unless `footer_rows` is {closing}.")
    if unsplit := rows.unreadable - rows.closing:
        found = f"{counted(unsplit, 'row')} cannot be split into the columns"
        yield Suggestion([], f"{found} ({rows.first_fault}). A run needs a dataset for rejected rows.")
    if reserved := [each.name for each in facts if fold(each.name) in REJECTED_COLUMNS]:
        yield Suggestion(reserved, "These names are kept for rejected rows, so no step can use them.")
    if others := len(facts) - len(declared) - len(reserved):
        yield Suggestion([], f"Not declared, and passed on unchanged: {counted(others, 'column')}.")
    if profile.repeated_rows:
        found = f"The same as an earlier row: {counted(profile.repeated_rows, 'row')}."
        yield Suggestion([], f"{found} Enable this to remove them.", [{"distinct": {"enabled": False}}])
    for column in declared:
        if column.profile.meaning == "identifier" and column.profile.distinct == profile.rows > 1:
            step = {"check_dataset": {"rules": [{"unique": [column.name]}]}}
            yield Suggestion([column.name], "Each row has its own. A run fails if that changes.", [step])
            break


def _tidying(texts: list[Facts]) -> Iterator[Suggestion]:
    if names := [each.name for each in texts if each.counts["padded"]]:
        cells = counted(sum(each.counts["padded"] for each in texts), "cell")
        yield Suggestion(names, f"White space at the ends of {cells}.", [{"trim": {"columns": names}}])
    if names := [each.name for each in texts if each.counts["as formula"]]:
        cells = counted(sum(each.counts["as formula"] for each in texts), "cell")
        found = f'Text that is wrapped for a spreadsheet, as ="007" is for 007, in {cells}.'
        yield Suggestion(
            names, found, [{"replace": {"columns": names, "pattern": AS_FORMULA, "with": r"\1"}}]
        )
    for column in texts:
        counts, doubtful = column.counts, column.counts["placeholder or code"]
        has_codes = column.profile.meaning == "country" or counts["few capitals"] >= 2 * doubtful
        values = [each for each in column.placeholders if len(each) <= _LONGEST_PLACEHOLDER]
        if values := [each for each in values if not (has_codes and each in ALSO_CODES)][:10]:
            cells = counted(counts["placeholder"] - (doubtful if has_codes else 0), "cell")
            found = f"{cells} may stand for no value. Enable this to make them null."
            step = {"null_if": {"columns": [column.name], "values": values, "enabled": False}}
            yield Suggestion([column.name], found, [step])


def _of_columns(rows: TextRows, profile: Profile, declared: list[Facts]) -> Iterator[Suggestion]:
    # A trial would see a wrapped cell as it is in the dataset, and not as the steps will.
    texts = [each for each in declared if each.type == TEXT and not each.counts["as formula"]]
    context = Context(Additions(rows.names), texts, rows.properties.decimal)
    rules = [
        RULES[each.profile.meaning](each, context)
        for each in sorted(texts, key=lambda each: each.profile.meaning != "country")
        if each.profile.meaning in RULES
    ]
    trials = [trial for rule in rules if (trial := next(rule))]
    categories = [Categories(each) for each in texts if Categories.may_be_in(each)]
    duplicates = Duplicates(profile, declared)
    readers: list[Trial | Categories | Duplicates] = [*trials, *categories]
    if readers := readers + ([duplicates] if duplicates.may_exist else []):
        _read_again(rows, profile, readers)
    yield from filter(None, map(_outcome, rules))
    for each in categories:
        yield from each.suggestions(context.additions)
    yield from duplicates.suggestions()


def _read_again(rows: TextRows, profile: Profile, readers: Sequence[Trial | Categories | Duplicates]) -> None:
    names, seen = rows.names, 0
    for frame in rows:
        if rows.names != names:
            break
        seen += frame.height
        for reader in readers:
            reader.take(frame)
    if seen != profile.rows:
        raise Failed(f"{quoted(rows.dataset)} changed while it was being read")


def _outcome(rule: Rule) -> Suggestion | None:
    try:
        next(rule)
    except StopIteration as end:
        suggestion: Suggestion | None = end.value
        return suggestion
    raise AssertionError("a rule yields once")
