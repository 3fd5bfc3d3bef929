"""Operations that order, unite, thin out or measure a whole dataset."""

from collections.abc import Iterable, Mapping

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.cells import formatted
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.spilling import compacted, is_spilling
from tidegate.engines.walk import Context, prepare_for_union
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold
from tidegate.steps.operations import Distinct, Measure, Sort, Union


def names_of(columns: Iterable[pl.Expr]) -> list[str]:
    """Two columns may be one on the projection, and Polars refuses a key that is given twice."""
    return list(dict.fromkeys(each.meta.output_name() for each in columns))


def is_first(keys: Iterable[pl.Expr], index: pl.Expr | None = None) -> pl.Expr:
    """Is true for the first row that has each value of these columns. It can spill if the rows' `index` is
    given."""
    if index is not None and is_spilling():
        return (index == index.min()).over(names_of(keys))
    return pl.struct(key.alias(str(number)) for number, key in enumerate(keys)).is_first_distinct()


def _is_first_live(flow: Flow, columns: Iterable[str], *kept: pl.Expr) -> pl.Expr:
    """Compares live rows only with each other. `kept` are values that the caller needs afterwards."""
    keys, index = [flow.let(flow.is_live), *(flow.columns[name] for name in columns)], None
    if is_spilling():
        index = pl.col(name := flow.projection.new_name())
        flow.projection.frame = flow.build(*keys, *kept).with_row_index(name)
    return flow.let(is_first(keys, index))


def _is_text(dtype: pl.DataType) -> bool:
    """An undeclared nested value of a JSON file is text too, under Arrow's type for JSON."""
    return (dtype.ext_storage() if isinstance(dtype, pl.BaseExtension) else dtype) == pl.String


def sort(flow: Flow, operation: Sort, context: Context[pl.LazyFrame]) -> None:
    # Two columns may be one on the projection, and Polars refuses a key that is given twice.
    keys = {flow.columns[key.column].meta.output_name(): key for key in reversed(operation.keys)}
    order = sorted(keys, key=lambda name: operation.keys.index(keys[name]))
    rows = flow.materialise().sort(
        order,
        descending=[keys[name].descending for name in order],
        nulls_last=[keys[name].nulls_last for name in order],
        maintain_order=True,
    )
    flow.projection.frame = compacted(rows)


def distinct(flow: Flow, operation: Distinct, context: Context[pl.LazyFrame]) -> None:
    flow.stop_where(~_is_first_live(flow, operation.keys or flow.columns), flow.code("filter"))


def measure(flow: Flow, operation: Measure, context: Context[pl.LazyFrame]) -> None:
    for rule in operation.rules:
        passed = flow.compute(rule.condition, "clear", rule.name, is_cell=False)
        if rule.unique:
            passed = pl.when(passed).then(_is_first_live(flow, rule.unique, passed)).otherwise(passed)
        flow.measure(rule, flow.is_live, passed)


def union(flow: Flow, operation: Union, context: Context[pl.LazyFrame]) -> None:
    other = Flow(operation.other, context.others[operation.other])
    prepare_for_union(other, operation, context)
    # The two sides may nest a column differently, so rejected rows hold it as text from here on.
    flow.entered = flow.shown_as_entered()
    other.schemas[other.name] = context.plan.schema_of(operation.other)
    other.entered = other.shown_as_entered()
    flow.is_original = flow.let(pl.lit(True) if flow.is_original is None else flow.is_original)
    is_added = other.projection.let(pl.lit(True))
    flow.build()
    other.build(is_added)

    both = _Stack(flow.projection, other.projection)
    flow.row = both.column(flow.row, other.row)
    flow.columns = both.by_name(flow.columns, other.columns, operation.other)
    flow.entered = both.by_name(flow.entered, other.entered)
    flow.is_added = both.column(flow.is_added, is_added)
    flow.projection.frame = pl.concat([flow.build(), both.lower_rows()], how="diagonal")


class _Stack:
    """Puts one projection's rows below another's. A column is null below unless it is given for both."""

    def __init__(self, upper: Projection, lower: Projection) -> None:
        self._projections = upper, lower
        self._dtypes = upper.frame.collect_schema(), lower.frame.collect_schema()
        self._below: dict[str, str | None] = {}

    def column(self, above: pl.Expr | None, below: pl.Expr | None) -> pl.Expr:
        upper = self._projections[0]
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
        """A column with two types becomes text, or is an error if `other` names the lower projection."""
        left, united = {fold(name): name for name in lower}, {}
        for name, above in upper.items():
            below = lower[left.pop(fold(name))] if fold(name) in left else None
            parts = [above] if below is None else [above, below]
            dtypes = [each[part.meta.output_name()] for each, part in zip(self._dtypes, parts, strict=False)]
            if dtypes[0] == dtypes[-1]:
                united[name] = self.column(above, below)
            elif other and not all(map(_is_text, dtypes)):
                raise BadData(failures.unlike_extra(name, other))
            else:
                sides = zip(self._projections, parts, dtypes, strict=True)
                united[name] = self.column(
                    *(projection.let(formatted(projection, part, dtype)) for projection, part, dtype in sides)
                )
        return united | {name: self.column(None, lower[name]) for name in left.values()}

    def lower_rows(self) -> pl.LazyFrame:
        columns = {name: pl.col(below) for name, below in self._below.items() if below}
        return self._projections[1].build(*columns.values()).select(**columns)
