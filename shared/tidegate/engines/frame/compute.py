"""Hands all of a flow's rows to a Python function."""

from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from tidegate.engines import failures
from tidegate.engines.accounting import ROW
from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.outcome import collect
from tidegate.engines.frame.projection import Projection
from tidegate.engines.walk import Context
from tidegate.schema.errors import BadData
from tidegate.steps.operations import Compute, OtherRows


def compute(flow: Flow, operation: Compute, context: Context[pl.LazyFrame]) -> None:
    is_live, node, step = flow.let(flow.is_live), flow.name, flow.step
    given = [*(flow.columns[name] for name in operation.columns), _number(flow.row)]
    others = [_read(each, context.others[each.name]) for each in operation.others]
    inner = {name: flow.projection.new_name() for name in operation.adds}
    dtypes = {inner[name]: dtype(type_) for name, type_ in operation.adds.items()}

    def add(frame: pl.DataFrame) -> pl.DataFrame:
        indexes = frame.select(is_live.arg_true()).to_series()
        added = pl.DataFrame(schema=dtypes).clear(frame.height)
        if len(indexes):
            cells = [frame.select(each).to_series().gather(indexes) for each in given]
            try:
                made, counts = operation.function(_table(cells, operation.columns), *others)
            except BadData as error:
                raise BadData(f"{failures.location(node, step, None)}: {error}") from None
            if made.num_rows != len(indexes):
                raise ValueError(f"a step gave {made.num_rows} rows for {len(indexes)}")
            if counts:
                flow.reports[step] = dict(counts)
            values = pl.DataFrame(pa.table([made[name] for name in inner], list(dtypes)))
            added = values.cast(pl.Schema(dtypes)).select(
                pl.all().gather(frame.select(pl.when(is_live).then(is_live.cum_sum() - 1)).to_series())
            )
        return frame.hstack(added)

    frame = flow.build(is_live)
    flow.projection.frame = frame.map_batches(
        add,
        schema={**frame.collect_schema(), **dtypes},
        projection_pushdown=False,
        predicate_pushdown=False,
        slice_pushdown=False,
    )
    flow.columns |= {name: pl.col(each) for name, each in inner.items()}


def _number(row: pl.Expr) -> pl.Expr:
    return row.abs() % failures.ROW_LIMIT


def _table(cells: Sequence[pl.Series], names: Sequence[str]) -> pa.Table:
    return pa.table([each.to_arrow() for each in cells], [*names, ROW])


def _read(other: OtherRows, rows: pl.LazyFrame) -> pa.Table:
    projection, names = Projection(rows), [*other.keys, *other.columns]
    wanted = [*(projection.given[name] for name in names), _number(projection.given[ROW])]
    return _table(collect([projection.frame.select(wanted)])[0].get_columns(), names)
