"""Operations that order, unite, thin out or measure a whole dataset."""

from collections.abc import Iterable, Mapping

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.cells import spelt
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.sheet import Sheet
from tidegate.engines.walk import Setting
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold
from tidegate.steps.operations import Distinct, Measure, Sort, Union


def is_first(keys: Iterable[pl.Expr]) -> pl.Expr:
    return pl.struct(key.alias(str(place)) for place, key in enumerate(keys)).is_first_distinct()


def sort(flow: Flow, operation: Sort, setting: Setting[pl.LazyFrame]) -> None:
    # Two columns may be one on the sheet, and Polars refuses a key that is given twice.
    keys = {flow.columns[key.column].meta.output_name(): key for key in reversed(operation.keys)}
    order = sorted(keys, key=lambda name: operation.keys.index(keys[name]))
    flow.sheet.frame = flow.shed().sort(
        order,
        descending=[keys[name].descending for name in order],
        nulls_last=[keys[name].nulls_last for name in order],
        maintain_order=True,
    )


def distinct(flow: Flow, operation: Distinct, setting: Setting[pl.LazyFrame]) -> None:
    keys = [flow.columns[name] for name in operation.keys or flow.columns]
    flow.stop_where(~flow.sheet.let(is_first([flow.sheet.let(flow.is_live), *keys])), flow.fate("filter"))


def measure(flow: Flow, operation: Measure, setting: Setting[pl.LazyFrame]) -> None:
    for rule in operation.rules:
        passed = flow.compute(rule.condition, "clear", rule.name, is_cell=False)
        if rule.unique:
            keys = [flow.sheet.let(flow.is_live), *(flow.columns[name] for name in rule.unique)]
            passed = pl.when(passed).then(flow.sheet.let(is_first(keys))).otherwise(passed)
        flow.measure(rule, flow.is_live, passed)


def union(flow: Flow, operation: Union, setting: Setting[pl.LazyFrame]) -> None:
    other, declared = Flow(operation.other, setting.others[operation.other]), setting.schema
    there = setting.plan.schema_of(operation.other)
    extras = {
        name: each for name, each in other.columns.items() if name not in there and not declared.find(name)
    }
    other.columns = extras | {
        name: other.compute(each, "fail", name) for name, each in operation.columns.items()
    }
    flow.is_original = flow.sheet.let(pl.lit(True) if flow.is_original is None else flow.is_original)
    is_added = other.sheet.let(pl.lit(True))
    flow.settle()
    other.settle(is_added)

    both = _Stack(flow.sheet, other.sheet)
    flow.row = both.column(flow.row, other.row)
    flow.columns = both.by_name(flow.columns, other.columns, operation.other)
    flow.entered = both.by_name(flow.entered, other.entered)
    flow.is_added = both.column(flow.is_added, is_added)
    flow.sheet.frame = pl.concat([flow.settle(), both.lower_rows()], how="diagonal")


class _Stack:
    """One sheet's rows below another's. Its columns are the upper sheet's, null below unless given."""

    def __init__(self, upper: Sheet, lower: Sheet) -> None:
        self._sheets = upper, lower
        self._dtypes = upper.frame.collect_schema(), lower.frame.collect_schema()
        self._below: dict[str, str | None] = {}

    def column(self, above: pl.Expr | None, below: pl.Expr | None) -> pl.Expr:
        upper = self._sheets[0]
        if above is None:
            assert below is not None
            above = upper.let(pl.lit(None, self._dtypes[1][below.meta.output_name()]))
        name = None if below is None else below.meta.output_name()
        if self._below.get(above.meta.output_name(), name) != name:
            above = upper.let(above.alias("copy"))
        self._below[above.meta.output_name()] = name
        return above

    def by_name(
        self, upper: Mapping[str, pl.Expr], lower: Mapping[str, pl.Expr], other: str | None = None
    ) -> dict[str, pl.Expr]:
        """A column with two types becomes text, or is an error if `other` names the lower sheet."""
        left, united = {fold(name): name for name in lower}, {}
        for name, above in upper.items():
            below = lower[left.pop(fold(name))] if fold(name) in left else None
            parts = [above] if below is None else [above, below]
            dtypes = [each[part.meta.output_name()] for each, part in zip(self._dtypes, parts, strict=False)]
            if dtypes[0] == dtypes[-1]:
                united[name] = self.column(above, below)
            elif other:
                raise BadData(failures.unlike_extra(name, other))
            else:
                sides = zip(self._sheets, parts, dtypes, strict=True)
                united[name] = self.column(
                    *(sheet.let(spelt(sheet, part, dtype)) for sheet, part, dtype in sides)
                )
        return united | {name: self.column(None, lower[name]) for name in left.values()}

    def lower_rows(self) -> pl.LazyFrame:
        columns = {name: pl.col(below) for name, below in self._below.items() if below}
        return self._sheets[1].settle(*columns.values()).select(**columns)
