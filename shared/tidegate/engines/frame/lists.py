"""The operations on lists: `for_each` and `explode`."""

from functools import partial

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.noting import noting
from tidegate.engines.frame.outcome import collect
from tidegate.engines.row.steps import over_items
from tidegate.engines.walk import Context
from tidegate.schema.shapes import item_of
from tidegate.schema.types import OBJECT
from tidegate.steps.operations import Explode, ForEach


def for_each(flow: Flow, operation: ForEach, context: Context[pl.LazyFrame]) -> None:
    """Runs the function that the row engine compiles, so that items have one meaning on both engines."""
    make, name = partial(over_items, operation), operation.column
    cells = [flow.columns[each] for each in (name, *operation.reads)]
    flow.columns |= noting(flow, make, cells, {name: operation.after}, warns=operation.can_warn)


def explode(
    flow: Flow, operation: Explode, context: Context[pl.LazyFrame], *, in_memory: bool = False
) -> None:
    projection, name = flow.projection, operation.column
    items = flow.let(pl.when(flow.is_live).then(flow.columns[name]))
    rows, index, item = flow.build(items), projection.new_name(), projection.new_name()
    if in_memory:
        count = items.list.len().fill_null(0).clip(1).cast(pl.Int64)
        rows = collect([rows])[0].lazy()
        made = collect([rows.select(pl.len(), count.sum())])[0].row(0)
        failures.require_few_items(flow.name, flow.step, *made)
    lists = rows.with_columns(items.alias(item), pl.int_ranges(items.list.len()).alias(index))
    projection.frame = lists.explode(item, index, empty_as_null=True, keep_nulls=True)
    if item_of(operation.items.type).type == OBJECT:
        parts = {each: flow.let(pl.col(item).struct[at]) for at, each in enumerate(operation.parts)}
    else:
        parts = {name: pl.col(item)}
    flow.columns = operation.applied(flow.columns, parts)
    flow.multiplied(pl.col(index).fill_null(0) == 0)
