"""Tries a step on a column, with the engine that would run it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import polars as pl

from tidegate.engines.frame.expressions import NO_CODE, Translator
from tidegate.engines.frame.projection import Projection
from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.profiling.traits import Facts
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.columns import Schema
from tidegate.schema.types import TEXT
from tidegate.steps.base import CellStep
from tidegate.steps.catalog import built_in_steps
from tidegate.steps.scope import Scope

_SCOPE = Scope(Schema({"value": TEXT, "country": TEXT, "zip": TEXT}))
ENOUGH_ROWS = 100_000
"""Once a value has failed, more rows change no suggestion, so its failures are counted in about this many."""
_EXAMPLES = 3
_VALUE = pl.col("value")


def _result(keyword: str, options: Mapping[str, Any], column: str = "value") -> Expression:
    step = built_in_steps()[keyword].parse({**options, "column": column})
    assert isinstance(step, CellStep)
    return build.cast(step.cells(_SCOPE)[column], TEXT)


class Trial:
    """The step sees the column, trimmed, as `value`. It sees the code of the row's country as `country`, and
    the row's ZIP code as `zip`."""

    def __init__(
        self, column: Facts, result: Expression, country: Facts | None = None, zips: Facts | None = None
    ) -> None:
        self._result = result
        self._indexes = column.index, country and country.index, zips and zips.index
        self.tried = 0
        """Rows, from the first on."""
        self.is_cut_short = False
        self.changed = 0
        self.reasons = Counter[str]()
        self.failures = Counter[str | None]()
        """By country."""
        self.examples = defaultdict[str | None, list[str]](list)
        """The first values that failed, by country."""

    @classmethod
    def of_step(
        cls,
        column: Facts,
        keyword: str,
        options: Mapping[str, Any],
        country: Facts | None = None,
        zips: Facts | None = None,
    ) -> "Trial":
        return cls(column, _result(keyword, options), country, zips)

    @classmethod
    def of_rule(cls, column: Facts, rule: str) -> "Trial":
        return cls(column, build.refusing(_SCOPE.column("value"), (build.not_(_SCOPE.condition(rule)), "")))

    @property
    def failed(self) -> int:
        return self.reasons.total()

    def take(self, frame: pl.DataFrame) -> None:
        if self.failed and self.tried >= ENOUGH_ROWS:
            self.is_cut_short = True
            return
        self.tried += frame.height
        value, country, zips = (
            pl.lit(None, pl.String) if index is None else pl.col(str(index)) for index in self._indexes
        )
        cells = frame.select(value=value.str.strip_chars(WHITESPACE), country=country, zip=zips)
        distinct = cells.filter(_VALUE != "").group_by(*cells.columns, maintain_order=True).len("rows")
        projection, reasons = Projection(distinct.lazy()), dict[str, int]()
        columns = dict(projection.given)
        if self._indexes[1] is not None:
            code = Translator(projection, projection.given, lambda _: pl.lit(0, pl.Int32)).compute(
                _result("standardize_country", {}, "country")
            )
            assert code.failure is not None
            columns["country"] = projection.let(pl.when(code.failure.is_null()).then(code.value))
        result, failure = Translator(
            projection, columns, lambda reason: pl.lit(reasons.setdefault(reason, len(reasons)), pl.Int32)
        ).compute(self._result)
        columns |= {"result": result, "failure": NO_CODE if failure is None else failure}
        tried = projection.build(*columns.values()).select(**columns).collect()
        changed = tried.filter(pl.col("failure").is_null(), pl.col("result").ne_missing(_VALUE))
        self.changed += int(changed["rows"].sum())
        failed = tried.drop_nulls("failure").group_by("country", "failure", maintain_order=True)
        for where, number, rows, values in failed.agg(pl.sum("rows"), _VALUE.head(_EXAMPLES)).rows():
            self.reasons[list(reasons)[number]] += rows
            self.failures[where] += rows
            self.examples[where] = list(dict.fromkeys([*self.examples[where], *values]))[:_EXAMPLES]
