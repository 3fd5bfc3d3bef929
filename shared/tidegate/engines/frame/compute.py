"""Hands all of a flow's rows to a Python function."""

import polars as pl
import pyarrow as pa

from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.flow import Flow
from tidegate.steps.operations import Compute


def compute(flow: Flow, operation: Compute) -> None:
    is_live = flow.sheet.let(flow.is_live)
    given = [flow.columns[name] for name in operation.columns]
    inner = {name: flow.sheet.new_name() for name in operation.adds}
    dtypes = {inner[name]: dtype(type_) for name, type_ in operation.adds.items()}

    def add(frame: pl.DataFrame) -> pl.DataFrame:
        places = frame.select(is_live.arg_true()).to_series()
        added = pl.DataFrame(schema=dtypes).clear(frame.height)
        if len(places):
            cells = (frame.select(each).to_series().gather(places).to_arrow() for each in given)
            made = operation.function(pa.table(list(cells), operation.columns))
            if made.num_rows != len(places):
                raise ValueError(f"a step gave {made.num_rows} rows for {len(places)}")
            values = pl.DataFrame(pa.table([made[name] for name in inner], list(dtypes)))
            added = values.cast(pl.Schema(dtypes)).select(
                pl.all().gather(frame.select(pl.when(is_live).then(is_live.cum_sum() - 1)).to_series())
            )
        return frame.hstack(added)

    frame = flow.settle(is_live)
    flow.sheet.frame = frame.map_batches(
        add,
        schema={**frame.collect_schema(), **dtypes},
        projection_pushdown=False,
        predicate_pushdown=False,
        slice_pushdown=False,
    )
    flow.columns |= {name: pl.col(each) for name, each in inner.items()}
