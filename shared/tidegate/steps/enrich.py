from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from tidegate.expressions import build, texts
from tidegate.expressions.table_search import TableSearch
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.problems import at
from tidegate.schema.types import BOOLEAN, TEXT
from tidegate.spec.model import Name
from tidegate.steps import join, operations
from tidegate.steps.base import Example, Step, Table
from tidegate.steps.reference_data import BUILT_IN, Cells, ReferenceData, unpack
from tidegate.steps.scope import Scope


def _key(parts: Cells) -> str | None:
    """Lengths keep the parts of a key apart, whatever they hold."""
    if None in parts:
        return None
    return parts[0] if len(parts) == 1 else "".join(f"{len(part or '')}:{part}" for part in parts)


def _key_of_row(parts: Sequence[Expression]) -> Expression:
    if len(parts) == 1:
        return parts[0]
    return build.concat([each for part in parts for each in (texts.length(part), build.text(":"), part)])


class Enrich(Step):
    """Adds columns from a reference dataset that the gateway holds.

    `countries` and `subdivisions` are built in, and `tidegate reference add` adds others. Each run or deploy
    takes the newest data; see [reference data](reference-data.md). A batch on an agent cannot use this step.

    Keys are text, and match as in `join`: exactly, and never on a null. A row without a match gets nulls. If
    a row meets a key that the dataset has twice, the run or call fails.
    """

    keyword = "enrich"

    reference: Name
    """The reference dataset."""
    on: join.Pairs = Field(min_length=1)
    """Each key column here, and its name there. A list, where the names are the same."""
    columns: join.Pairs | None = Field(None, min_length=1)
    """Each column to add, and its name there, or a list. The default is all of them, less the keys."""
    data: SkipJsonSchema[str | None] = None
    """The dataset, packed. The gateway sets it in the copy of a pipeline that it gives to a site."""

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        built_in = BUILT_IN.get(fold(str(options.get("reference"))))
        others = {"": Scope(built_in().schema)} if built_in else {}
        return join.Join.might_set(options, Scope(scope.schema, others=others))

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        with at("reference"):
            data = self._data()
        as_join = join.Join.parse({"with": self.reference, "on": self.on, "columns": self.columns})
        (joined,) = as_join.operations(
            Scope(scope.schema, scope.doubtful, {self.reference: Scope(data.schema)})
        )
        assert isinstance(joined, operations.Join)
        if not joined.columns:
            raise Invalid(f"{quoted(self.reference)} has no columns to add beside the keys", "on")
        indexes = {name: index for index, name in enumerate(data.schema)}
        keys = [_key([row[indexes[name]] for name in joined.keys]) for row in data.rows]
        key = _key_of_row(list(joined.keys.values()))

        def found(index: int) -> Expression:
            entries = {
                each: row[index] for each, row in zip(keys, data.rows, strict=True) if each is not None
            }
            return Expression("lookup", TEXT, (key,), TableSearch(entries, False, False, "entry"))

        cells = {name: found(indexes[value.option]) for name, value in joined.columns.items()}
        if repeated := {each: None for each, rows in Counter(keys).items() if rows > 1 and each is not None}:
            is_repeated = Expression("lookup", BOOLEAN, (key,), TableSearch(repeated, False, False, "found"))
            reason = f"{quoted(self.reference)} has this row's key more than once; remove the repeats"
            first = next(iter(cells))
            cells[first] = build.refusing(cells[first], (is_repeated, reason))
        return [operations.Assign(cells, "fail")]

    def _data(self) -> ReferenceData:
        if self.data is not None:
            return unpack(self.data)
        if fold(self.reference) in BUILT_IN:
            return BUILT_IN[fold(self.reference)]()
        raise Invalid(
            f"{quoted(self.reference)} is not built in, and without a gateway there are only "
            f"{' and '.join(BUILT_IN)}; `tidegate apply --dry-run` checks the pipeline against the gateway's"
        )

    examples = [
        Example(
            "A country's name",
            {"reference": "countries", "on": {"country": "alpha_2"}, "columns": {"country_name": "name"}},
            Table({"country": "text"}, [{"country": "NA"}, {"country": "XX"}, {"country": None}]),
            gives=[
                {"country": "NA", "country_name": "Namibia"},
                {"country": "XX", "country_name": None},
                {"country": None, "country_name": None},
            ],
        ),
        Example(
            "A key of two columns",
            {
                "reference": "subdivisions",
                "on": {"country": "country", "state": "local_code"},
                "columns": ["name", "type"],
            },
            Table(
                {"country": "text", "state": "text"},
                [{"country": "US", "state": "WA"}, {"country": "AU", "state": "WA"}, {"state": "WA"}],
            ),
            gives=[
                {"country": "US", "state": "WA", "name": "Washington", "type": "State"},
                {"country": "AU", "state": "WA", "name": "Western Australia", "type": "State"},
                {"country": None, "state": "WA", "name": None, "type": None},
            ],
        ),
    ]
