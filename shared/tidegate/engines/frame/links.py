"""Links a flow's rows to an indexed master, a batch of rows at a time."""

import threading

import polars as pl

from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.expressions import NO_CODE, Translator
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.master_index import MasterIndex, open_index
from tidegate.engines.frame.outcome import collect
from tidegate.engines.frame.projection import Projection
from tidegate.engines.walk import Context
from tidegate.steps.operations import Link


def index_of(operation: Link, master: pl.LazyFrame) -> MasterIndex:
    projection = Projection(master)
    translator = Translator(projection, projection.given, lambda reason: NO_CODE)
    wanted = (*operation.there.values(), *operation.columns.values())
    values = [translator.compute(each).value for each in wanted]
    rows = projection.build(*values).select(each.alias(str(at)) for at, each in enumerate(values))
    return MasterIndex.of(operation, collect([rows])[0])


def link(flow: Flow, operation: Link, context: Context[pl.LazyFrame]) -> None:
    if operation.index_file:
        index = open_index(operation.index_file())
    else:
        index = index_of(operation, context.others[operation.other])
    here = [flow.compute(value, "fail", name) for name, value in operation.here.items()]
    is_live = flow.let(flow.is_live)
    inner, score = (
        {name: flow.projection.new_name() for name in operation.columns},
        flow.projection.new_name(),
    )
    dtypes = {inner[name]: dtype(value.type) for name, value in operation.columns.items()}
    dtypes[score] = pl.Float64()
    counts = flow.reports[flow.step] = {"rows_linked": 0, "rows_not_linked": 0}
    counting = threading.Lock()

    def add(frame: pl.DataFrame) -> pl.DataFrame:
        live = frame.select(is_live).to_series()
        found = index.find(operation, [frame.select(each).to_series().filter(live) for each in here])
        with counting:
            counts["rows_linked"] += found[-1].count()
            counts["rows_not_linked"] += found[-1].null_count()
        indexes = frame.select(pl.when(is_live).then(is_live.cum_sum() - 1)).to_series()
        return frame.hstack(
            [each.gather(indexes).alias(name) for name, each in zip(dtypes, found, strict=True)]
        )

    frame = flow.build(is_live, *here)
    flow.projection.frame = frame.map_batches(
        add,
        schema={**frame.collect_schema(), **dtypes},
        streamable=not operation.one_to_one,
        projection_pushdown=False,
        predicate_pushdown=False,
        slice_pushdown=False,
    )
    if operation.how != "anti":
        flow.columns |= {name: pl.col(each) for name, each in zip(operation.adds, dtypes, strict=True)}
    if operation.how != "left":
        goes = pl.col(score).is_null() if operation.how == "inner" else pl.col(score).is_not_null()
        flow.stop_where(goes, flow.code("filter"))
