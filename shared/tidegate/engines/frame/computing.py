"""Computes one node with Polars, in one streaming pass from its source or checkpoints to its own."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

import polars as pl
import pyarrow as pa

from tidegate.connections.base import LONG_ROW_BYTES, Source
from tidegate.connections.catalog import Entry
from tidegate.connections.upsert import lacking_column, written_columns
from tidegate.engines.accounting import ROW, Counts
from tidegate.engines.base import Job
from tidegate.engines.batch import mending
from tidegate.engines.batch.checkpoints import NO_ROWS, Checkpoints, Part
from tidegate.engines.batch.graph import Computation, Graph
from tidegate.engines.batch.incremental.reading import open_new
from tidegate.engines.batch.input_columns import InputReport
from tidegate.engines.batch.inputs import open_input
from tidegate.engines.frame.backlog import Window
from tidegate.engines.frame.checkpoints import StreamingPass, row_bytes
from tidegate.engines.frame.measuring import ColumnMeter
from tidegate.engines.frame.nodes import read_and_run, run_node
from tidegate.engines.frame.outcome import Outcome, execute
from tidegate.engines.frame.projection import Projection, named
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.rejected_rows import rows_for
from tidegate.engines.frame.row_files import naming_files
from tidegate.engines.frame.sources import frame_of, scan
from tidegate.engines.frame.spilling import expect_rows_of, is_spilling, spilling
from tidegate.engines.frame.text_bytes import LARGE_BATCH_ROWS, expecting_batches_of
from tidegate.expressions.arguments import Arguments
from tidegate.plan.batch import for_batch
from tidegate.plan.model import READ, Plan
from tidegate.plugins.loader import plan_of
from tidegate.plugins.step import processes, running
from tidegate.schema.columns import output_name
from tidegate.spec.pipeline import Pipeline
from tidegate.threads import lent

_SLICE_ROWS = 5000
_TELL_SECONDS = 0.5


@lru_cache(1)
def _plan(pipeline: str, arguments: Arguments) -> Plan:
    return plan_of(Pipeline.model_validate_json(pipeline), None, arguments)


def plan_for(graph: Graph) -> Plan:
    if graph.plugins:
        return plan_of(graph.pipeline, graph.plugins, graph.arguments)
    return _plan(graph.pipeline.model_dump_json(exclude_unset=True), graph.arguments)


def compute(job: Job, node: Computation, entry: Entry | None, on_read: Callable[[int], None]) -> Counts:
    """Writes the node's checkpoints. `on_read` is told now and then how many rows have been read."""
    graph, checkpoints = job.graph, job.checkpoints
    plan = for_batch(plan_for(graph), graph.batch)
    streaming = StreamingPass(_source_file(plan, checkpoints, node), compresses=not checkpoints.kept_inputs)
    frames = {name: rows_for(node, graph, checkpoints, name, streaming) for name in node.reads}
    skipped, cleared = Counter[str](), Counter[str]()
    report, marks = InputReport(), graph.marks_lacking
    meter = ColumnMeter([])
    outcomes: Sequence[Outcome]
    with ExitStack() as stack:
        planned = [plan.nodes[node.name]] if node.name in plan.nodes else []
        stack.enter_context(naming_files(job, node, report.file_rows))
        stack.enter_context(running(planned))
        stack.enter_context(spilling(planned, frames, checkpoints.spill))
        for name in node.reads if is_spilling() else ():
            expect_rows_of(row_bytes(checkpoints.file(name, "rows")))
        if node.input and entry:
            dataset = graph.batch.inputs[node.input]
            connection = stack.enter_context(closing(entry.open()))
            on_digest = partial(checkpoints.keep_digest, node.name, time.monotonic())
            open_ = open_new if dataset.read == "new" else open_input
            source = stack.enter_context(open_(connection, job, plan, node.input, report))
            source = digested(source, on_digest) if job.replaces(node.input) else source
            first, skipped, cleared = list(islice(source.batches, 1)), source.skipped, source.cleared
            is_long = any(each.nbytes > LONG_ROW_BYTES * len(each) for each in first)
            streaming.has_long_rows |= is_long or source.may_swell()
            # A query that fails returns while another thread still reads, and a driver that is closed under
            # that thread can crash.
            batches = streaming.paced(chain(first, stack.enter_context(lent(source.batches))))
            window = Window() if is_long else None
            source = Source(source.schema, window.admitted(batches) if window else batches)
            decimal, on_rows = dataset.properties.decimal, window.passed if window else None
            meter = ColumnMeter(source.schema.names, plan.inputs[node.input].file_column)
            first_rows = sum(map(len, first))
            expect_rows_of(sum(each.nbytes for each in first) / max(1, first_rows))
            if any(processes(planned)):
                source = _sliced(source)
            elif first_rows >= LARGE_BATCH_ROWS or streaming.has_long_rows:
                source = Source(source.schema, streaming.backlog.admitted(source.batches))
                stack.enter_context(expecting_batches_of(first_rows))
            rows = scan(_counted(source, on_read), meter.take)
            if node.name in plan.nodes:
                outcomes = read_and_run(plan, node.name, rows, frames, decimal, on_rows, marks_lacking=marks)
            else:
                outcomes = [read_input(plan.inputs[node.input], rows, decimal, on_rows)]
        else:
            outcomes = [
                run_node(
                    plan,
                    node.name,
                    frames,
                    on_rows=streaming.window.passed if streaming.window else None,
                    marks_lacking=marks,
                )
            ]
        outcomes[-1].watchers.append(streaming.backlog.passed)
        parts: dict[Part, pl.LazyFrame] = {
            "rejected" if each.name in plan.nodes else "unread": each.rejected for each in outcomes
        }
        for each in outcomes if graph.batch.warnings else ():
            warned = (
                pl.LazyFrame(schema=each.rejected.collect_schema()) if each.warned is None else each.warned
            )
            parts["warnings" if each.name in plan.nodes else "read_warnings"] = warned
        if node.is_read or mending.is_fed_back(job, node.origins):  # The writes then need the rows' numbers.
            parts["rows"] = outcomes[-1].rows
        if graph.deliveries_of(node.name):
            parts |= _as_outputs(outcomes[-1].rows)
        files = {checkpoints.file(node.name, part): frame for part, frame in parts.items()}
        counts = execute(outcomes, streaming.sinks(files))
        streaming.finish()
    if report.file_rows.names:
        report.file_rows.keep(checkpoints, node.name)
    return Counts(
        rows_in=counts[0].rows_in + sum(each.rows_added for each in counts[1:]),
        rows_out=counts[-1].rows_out,
        rows_rejected=sum(each.rows_rejected for each in counts),
        rows_filtered=sum(each.rows_filtered for each in counts),
        rejected_by_step=_added(each.rejected_by_step for each in counts),
        cells_cleared=_added([{READ: cleared.total()}, *(each.cells_cleared for each in counts)]),
        cells_kept=_added(each.cells_kept for each in counts),
        rows_warned=counts[-1].rows_warned,
        warned_by_step=_added(each.warned_by_step for each in counts),
        rows_added=counts[-1].rows_added,
        rows_skipped=dict(+skipped),
        columns_dropped=[*report.reported(report.dropped), *sorted(outcomes[0].accounts.dropped)],
        columns_lacking=report.lacking,
        rows_measured=meter.rows,
        columns=dict(zip(report.reported(shares := meter.shares()), shares.values(), strict=True)),
        checks=counts[-1].checks,
        matches=counts[-1].matches,
    )


def _source_file(plan: Plan, checkpoints: Checkpoints, node: Computation) -> Path | None:
    """Returns the checkpoint that the node's rows come from, unless a step also looks in it."""
    if node.input or (planned := plan.nodes[node.name]).source in planned.others:
        return None
    return checkpoints.file(planned.source, "rows")


def _as_outputs(rows: pl.LazyFrame) -> dict[Part, pl.LazyFrame]:
    given = Projection(rows)
    names = written_columns(name for name in given.given if name != ROW)
    cells = {output_name(name): given.given[name] for name in names}
    marks = {
        lacking_column(output_name(name)): given.given[mark].fill_null(False) & given.given[name].is_null()
        for name in names
        if (mark := lacking_column(name)) in given.given
    }
    parts: dict[Part, pl.LazyFrame] = {"output": named(given.frame, cells)}
    return {**parts, "marked": named(given.frame, cells | marks)} if marks else parts


def _added(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter[str]()))


def digested(source: Source, on_end: Callable[[str], None]) -> Source:
    """Passes the rows on. After the last, `on_end` gets a digest that does not depend on their order."""

    def batches() -> Iterator[pa.RecordBatch]:
        rows, total = 0, 0
        for batch in source.batches:
            rows += batch.num_rows
            if batch.num_columns:
                total += int(frame_of(batch).hash_rows().cast(pl.Int128).sum())
            yield batch
        on_end(f"{rows} {total} {source.schema.names}" if rows else NO_ROWS)

    return replace(source, batches=batches())


def _sliced(source: Source) -> Source:
    """Cuts the batches small, since Polars reads dozens ahead of a record step, however large they are."""
    slices = (
        batch.slice(start, _SLICE_ROWS)
        for batch in source.batches
        for start in range(0, len(batch), _SLICE_ROWS)
    )
    return Source(source.schema, slices)


def _counted(source: Source, on_read: Callable[[int], None]) -> Source:
    def batches() -> Iterator[pa.RecordBatch]:
        rows, due = 0, 0.0
        for batch in source.batches:
            rows += batch.num_rows
            if time.monotonic() >= due:
                due = time.monotonic() + _TELL_SECONDS
                on_read(rows)
            yield batch

    return Source(source.schema, batches())
