from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal, cast, get_args

from pydantic import Field, PlainValidator

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted, unknown
from tidegate.schema.problems import Problems, at
from tidegate.schema.types import BOOLEAN, TEXT
from tidegate.steps.address_columns import addresses_among
from tidegate.steps.base import ColumnList, Example, Step, Table
from tidegate.steps.group import Aggregates
from tidegate.steps.operations import Aggregate, AggregateFunction, Choice, Group, Operation
from tidegate.steps.scope import Scope

Plain = Literal[
    "first_not_null",
    "last_not_null",
    "most_common",
    "longest",
    "shortest",
    "min",
    "max",
    "sum",
    "first",
    "last",
]
Dated = dict[Literal["newest", "oldest"], str]

_ORDERED: dict[str, AggregateFunction] = {
    "longest": "max_by",
    "shortest": "min_by",
    "newest": "max_by",
    "oldest": "min_by",
}
_ENDS: dict[str, AggregateFunction] = {"first": "first_not_null", "last": "last_not_null"}
_BY_ROW = ("first_not_null", "last_not_null", "newest", "oldest")
"""The rules that rank rows without comparing the column's own values."""


def _rule(written: object) -> tuple[str, str | None]:
    """Its name, and the column that dates a row."""
    rule, by = (
        next(iter(written.items())) if isinstance(written, dict) and len(written) == 1 else (written, None)
    )
    if rule in ("newest", "oldest"):
        if not isinstance(by, str):
            raise ValueError(f"{rule} needs the column that dates a row: {{{rule}: updated_at}}")
    elif rule not in get_args(Plain):
        raise ValueError(unknown("rule", str(rule), [*get_args(Plain), "newest", "oldest"]))
    elif by is not None:
        raise ValueError(f"{rule} takes no column; write it by itself")
    return str(rule), by


Rule = Annotated[tuple[str, str | None], PlainValidator(_rule, json_schema_input_type=Plain | Dated)]


class Consolidate(Step):
    """Merges the rows of each group into one best record.

    Each column's value is chosen by its own rule. Of rows that tie, the first wins. A row whose key is null or
    blank in any column is never merged. Records come in the order of their first rows, whose undeclared
    columns they take. The other rows count as filtered.
    A run [spills to disk](limits.md#steps-over-a-whole-dataset) when the rows do not fit in memory.

    | rule | takes |
    | --- | --- |
    | `first_not_null`, `last_not_null` | The first or last value. |
    | `most_common` | The most frequent value. |
    | `longest`, `shortest` | The text with the most or fewest characters. |
    | `{newest: COLUMN}`, `{oldest: COLUMN}` | The value of the row with the greatest or least date, time or number there. Rows with null there come last. |
    | `min`, `max`, `sum` | As in `group`. |
    | `first`, `last` | What the first or last row has, even a null. |

    Except under `first` and `last`, a null or blank text is taken only if the group has nothing else. A list
    is the first that is not null.

    The columns of a list in `together` come from one row, blanks included. The rule of any one of them chooses
    that row, or else the default rule does, by the first column that has a value in the group.

    Without `together`, two addresses are still not mixed. The street is chosen first, by its own rule, or
    else by a `newest`, `oldest`, `first_not_null` or `last_not_null` on another part. Each part then follows
    its rule among the rows with that street, whatever its case, spaces, commas and full stops. A group with
    no street takes all the parts from one row. An address is recognised by English column names with one
    prefix: `street`, `address` or `address_line_1`, beside such names as `unit`, `city`, `state`, `zip`,
    `postal_code` and `country`. `together: []` turns this off.
    """  # noqa: E501

    keyword = "consolidate"

    by: ColumnList
    """The columns that name a group, such as the `match_group` of `match`."""
    rules: dict[str, Rule] = {}
    """Each column, and its rule."""
    default: Rule | None = None
    """The rule of the other columns. Without it, `first_not_null`."""
    together: list[Annotated[list[str], Field(min_length=2)]] | None = None
    """Lists of columns that come from one row, such as `[[street, unit, zip]]`."""

    def operations(self, scope: Scope) -> Sequence[Operation]:
        with at("by"):
            keys = scope.columns(self.by)
        problems, aggregates, rules = Problems(), Aggregates(), dict[str, Rule]()
        for name, rule in self.rules.items():
            with problems.at("rules", name):
                value = scope.column(name)
                if value.option in keys or value.option in rules:
                    raise Invalid(f"{quoted(name)} is a key, or has a rule already")
                _survivor(Aggregates(), value, rule, scope)
                rules[value.option] = rule
        problems.raise_any()
        default = self.default or ("first_not_null", None)
        whole = [name for name, type_ in scope.schema.items() if type_.kind in ("object", "list")]
        free = [name for name in scope.schema if name not in keys and name not in whole]
        cells = {name: aggregates.add(name, "first", value) for name, value in keys.items()}
        cells |= {name: aggregates.add(name, "first_not_null", scope.stored(name)) for name in whole}
        for index, names in enumerate(self.together or ()):
            with problems.at("together", index):
                columns = scope.columns(names)
                if taken := [name for name in columns if name in cells]:
                    raise Invalid(f'{quoted(taken[0])} is a key, or is in "together" already')
                choice = _one_row(list(columns.values()), rules, default, scope)
                for name, value in columns.items():
                    cells[name] = aggregates.add(name, "first_not_null", value, among=choice)
        problems.raise_any()
        with at("default"):
            choices = {} if self.together == [] else _one_street(free, cells, rules, default, scope)
            for name in free:
                if name not in cells:
                    rule = rules.get(name, default)
                    cells[name] = _survivor(aggregates, scope.column(name), rule, scope, choices.get(name))
        alone = build.any_of(*map(_is_missing, keys.values()))
        return [
            Group(tuple(keys), aggregates.found, {name: cells[name] for name in scope.schema}, alone=alone)
        ]

    examples = [
        Example(
            "One record for each person",
            {"by": "match_group", "rules": {"name": "longest", "city": {"newest": "seen"}, "seen": "max"}},
            Table(
                {"match_group": "integer", "name": "text", "city": "text", "seen": "date"},
                [
                    {"match_group": 1, "name": "Ada King", "city": "Leeds", "seen": "2023-05-01"},
                    {"match_group": None, "name": "Bo", "city": None, "seen": None},
                    {"match_group": 1, "name": "A. King", "city": "York", "seen": "2024-01-09"},
                    {"match_group": 1, "name": None, "city": "", "seen": "2024-06-30"},
                    {"match_group": None, "name": "Cy", "city": None, "seen": None},
                ],
            ),
            gives=[
                {"match_group": 1, "name": "Ada King", "city": "York", "seen": "2024-06-30"},
                {"match_group": None, "name": "Bo", "city": None, "seen": None},
                {"match_group": None, "name": "Cy", "city": None, "seen": None},
            ],
        ),
        Example(
            "A number and its extension come from one row",
            {"by": "id", "together": [["phone", "extension"]], "rules": {"phone": "last_not_null"}},
            Table(
                {"id": "integer", "phone": "text", "extension": "text"},
                [
                    {"id": 1, "phone": "555 0101", "extension": "12"},
                    {"id": 1, "phone": "555 0188", "extension": None},
                    {"id": 1, "phone": None, "extension": "7"},
                ],
            ),
            gives=[{"id": 1, "phone": "555 0188", "extension": None}],
        ),
        Example(
            "An address is filled in only from rows with its street",
            {"by": "id"},
            Table(
                {"id": "integer", "street": "text", "unit": "text", "zip": "text"},
                [
                    {"id": 1, "street": "9 New Rd", "unit": None, "zip": None},
                    {"id": 1, "street": "2 Old St", "unit": "Apt 4", "zip": "01970"},
                    {"id": 1, "street": "9 NEW RD.", "unit": None, "zip": "02139"},
                ],
            ),
            gives=[{"id": 1, "street": "9 New Rd", "unit": None, "zip": "02139"}],
        ),
    ]


def _is_missing(value: Expression) -> Expression:
    return build.is_blank(value) if value.type == TEXT else build.is_null(value)


def _filled(column: Expression) -> Expression:
    return build.case([(build.not_(build.is_blank(column)), column)]) if column.type == TEXT else column


def _order(column: Expression, rule: Rule, scope: Scope) -> Expression | None:
    """Gives what ranks the rows, for the rules in `_ORDERED`."""
    name, by = rule
    if by is not None:
        return build.expect(scope.column(by), name, *build.TIMES, *build.NUMBERS)
    return texts.length(build.trim(build.expect(column, name, "text"))) if name in _ORDERED else None


def _survivor(
    aggregates: Aggregates, column: Expression, rule: Rule, scope: Scope, among: Choice | None = None
) -> Expression:
    name, order = column.option, _order(column, rule, scope)
    function = _ORDERED.get(rule[0]) or cast(AggregateFunction, rule[0])
    if function == "sum":
        return aggregates.total(name, column)
    if function in _ENDS:
        return aggregates.add(name, _ENDS[function] if among else function, column, among=among)
    best = aggregates.add(name, function, _filled(column), order=order, among=among)
    if column.type != TEXT:
        return best
    return build.coalesce(best, aggregates.add(name, "first_not_null", column, among=among))


def _pick(column: Expression, rule: Rule, scope: Scope) -> Aggregate:
    """Gives the aggregate that finds the row from which the rule takes the column's value."""
    name, value = rule[0], _filled(column)
    if name == "sum":
        raise Invalid("a sum comes from no one row; give these columns another rule")
    if name in _ENDS:
        return Aggregate(_ENDS[name], build.is_null(column), BOOLEAN, column.option)
    if name in ("min", "max"):
        return Aggregate("min_by" if name == "min" else "max_by", value, value.type, column.option, value)
    function = _ORDERED.get(name) or cast(AggregateFunction, name)
    return Aggregate(function, value, value.type, column.option, _order(column, rule, scope))


def _choice(columns: Sequence[Expression], rule: Rule, scope: Scope) -> Choice:
    """The rule chooses by the first column, or by the next one in a group where that is blank throughout."""
    later = rule if rule[0] in _BY_ROW else ("first_not_null", None)
    return Choice((_pick(columns[0], rule, scope), *(_pick(each, later, scope) for each in columns[1:])))


def _one_row(columns: Sequence[Expression], rules: Mapping[str, Rule], default: Rule, scope: Scope) -> Choice:
    ruled = [each for each in columns if each.option in rules]
    rule = rules[ruled[0].option] if ruled else default
    if other := next((each for each in ruled if rules[each.option] != rule), None):
        raise Invalid(
            f"{quoted(ruled[0].option)} and {quoted(other.option)} come from one row, "
            "so they cannot have different rules"
        )
    return _choice([*ruled, *(each for each in columns if each not in ruled)], rule, scope)


def _one_street(
    names: Sequence[str], settled: Collection[str], rules: Mapping[str, Rule], default: Rule, scope: Scope
) -> dict[str, Choice]:
    """Gives each column of an address the rows that have the surviving street.

    An address of which `together` has settled a column is left as the user put it.
    """
    choices = dict[str, Choice]()
    for address in addresses_among(names):
        own = [rules.get(name, default) for name in address]
        columns = [scope.column(name) for name in address]
        if columns[0].type != TEXT or ("sum", None) in own or any(name in settled for name in address):
            continue
        if len(set(own)) == 1 and own[0][0] in _ENDS:  # All come from one row already.
            continue
        # "The newest city" asks for the newest address, unless the street has a rule of its own.
        stated = (rules[name] for name in address if name in rules and rules[name][0] in _BY_ROW)
        rule = rules.get(address[0]) or next(stated, default)
        street = _filled(texts.lower(texts.translated(columns[0], dict.fromkeys(" .,", ""))))
        choices |= dict.fromkeys(address, replace(_choice(columns, rule, scope), alike=street))
    return choices
