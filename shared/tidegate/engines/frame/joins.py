"""Adds columns from the matching rows of another input or node."""

from typing import Literal

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.outcome import collect
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.spilling import compacted, is_too_large_to_hold
from tidegate.engines.walk import Context
from tidegate.steps.operations import Join


def join(flow: Flow, operation: Join, context: Context[pl.LazyFrame], *, in_memory: bool = False) -> None:
    projection, other = flow.projection, Projection(context.others[operation.other])
    values = [flow.compute(value, "fail", name) for name, value in operation.keys.items()]
    here = {projection.new_name(): pl.when(flow.is_live).then(value) for value in values}
    there = {projection.new_name(): other.given[name] for name in operation.keys}
    added = {name: projection.new_name() for name in operation.columns}
    taken = {added[name]: other.given[value.option] for name, value in operation.columns.items()}
    side, mark, index = other.frame.select(**there, **taken), projection.new_name(), projection.new_name()
    is_large, side = is_too_large_to_hold(side), side.drop_nulls(list(there))

    # The mark is null without a match. Else it is the match's index among its key's, or how many those are.
    multiplies = operation.many and operation.how != "anti"
    without_keys = flow.build(*values)
    rows = without_keys.with_columns(**here)
    if multiplies and in_memory:
        rows = collect([rows])[0].lazy()
        counts = side.group_by(list(there)).agg(pl.len().cast(pl.Int64).alias(mark))
        matched = rows.join(counts, left_on=list(here), right_on=list(there)).select(pl.len(), pl.sum(mark))
        failures.require_few_matches(flow.name, flow.step, *collect([matched])[0].row(0))
    if multiplies:
        side = side.with_columns(pl.int_range(pl.len()).over(list(there)).alias(mark))
    elif is_large and not _may_repeat(side, list(there)):
        side = side.with_columns(pl.lit(1).alias(mark))
    else:
        first = pl.col(list(taken)).min_by(index)
        side = side.with_row_index(index).group_by(list(there)).agg(first, pl.count(index).alias(mark))

    def joined(left: pl.LazyFrame, order: Literal["none", "left", "left_right"]) -> pl.LazyFrame:
        # Left to choose the side for its hash table, Polars would first load millions of rows of both.
        return left.join(
            side,
            how="left",
            left_on=list(here),
            right_on=list(there),
            maintain_order=order,
            build_side="force_right" if is_large else "auto",
        )

    if not is_large:
        projection.frame = joined(rows, "left_right" if multiplies else "left")
    elif multiplies:  # A join that keeps its order cannot spill, so a sort restores the order.
        projection.frame = compacted(joined(rows.with_row_index(index), "none").sort(index, mark).drop(index))
    else:  # Only the keys go through the join and the sort, and the other columns wait.
        waiting = without_keys.cache()
        found = joined(waiting.select(**here).with_row_index(index), "none").select(index, *taken, mark)
        projection.frame = pl.concat([waiting, compacted(found.sort(index).drop(index))], how="horizontal")

    flow.columns |= {name: pl.col(inner) for name, inner in added.items()}
    if multiplies:
        flow.multiplied(pl.col(mark).fill_null(0) == 0)
    elif operation.refuses_repeats:
        flow.stop_where(pl.col(mark) > 1, flow.code("fail", failures.repeated_key(operation.other)))
    if operation.how != "left":
        goes = pl.col(mark).is_null() if operation.how == "inner" else pl.col(mark).is_not_null()
        flow.stop_where(goes, flow.code("filter"))


def _may_repeat(side: pl.LazyFrame, keys: list[str]) -> bool:
    """Says whether two rows have the same hash of their keys. That is quicker than to group the rows."""
    hashes, each = side.select(pl.struct(keys).hash().alias("hash")).sort("hash"), pl.col("hash")
    return bool(collect([hashes.select((each == each.shift()).any())])[0].item())
