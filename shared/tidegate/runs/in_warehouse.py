"""A run's jobs on a warehouse's engine."""

import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from tidegate.connections.base import NoDataset, SourceChanged
from tidegate.connections.catalog import Entry
from tidegate.connections.sql.types import arrow_type
from tidegate.connections.sql.warehouse.connection import warehouse_of
from tidegate.connections.sql.warehouse.session import StagedWrite, WarehouseSession, prefix_of
from tidegate.engines.accounting import ROW
from tidegate.engines.sql.abilities import DIALECTS, refusals
from tidegate.engines.sql.flow import Flow
from tidegate.engines.sql.nodes import run_steps
from tidegate.engines.sql.reading import read
from tidegate.engines.sql.tables import Tables
from tidegate.plan.batch import for_batch
from tidegate.plan.model import Plan
from tidegate.plugins.loader import plan_of
from tidegate.runs import guards
from tidegate.runs.checkpoints import Checkpoints, Seal
from tidegate.runs.graph import Computation, Delivery
from tidegate.runs.inputs import empty_schema, of_earlier_steps
from tidegate.runs.jobs import Job, stamp_of, unchanged_check
from tidegate.runs.leftovers import note_engine, noted_session
from tidegate.runs.record import NodeRecord
from tidegate.runs.rereading import remember, table_digest
from tidegate.runs.warehouse_checkpoints import (
    StagedOutput,
    TableListing,
    causes_of,
    count_by_input,
    listing_of,
    rejected_rows,
    rows_of,
)
from tidegate.schema.errors import BadData, Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.types import INTEGER, TEXT, Type
from tidegate.spec.dataset import replaces_rows
from tidegate.workers.child import ask


@contextmanager
def _session(job: Job, entry: Entry, node: str, target: str | None = None) -> Iterator[WarehouseSession]:
    with job.checkpoints.in_use(), closing(warehouse_of(entry.open())) as warehouse:
        if target:
            warehouse.require_target(target)
        name = job.graph.batch.warehouse or ""
        note_engine(job.checkpoints, name)
        with noted_session(job.checkpoints, name, warehouse, job.order.id, node, target) as session:
            yield session


def compute(job: Job, node: Computation, entry: Entry) -> tuple[NodeRecord, Seal]:
    replan, dialect = partial(plan_of, job.graph.pipeline, job.graph.plugins), DIALECTS[entry.kind()]
    plan = for_batch(replan(), job.graph.batch)
    if refused := refusals(dialect, plan, plan.nodes):
        raise Invalid("\n".join(refused))
    # An attempt's tables are its own, since an earlier one's query may yet finish.
    prefix = f"{prefix_of(job.order.id)}{uuid.uuid4().hex[:8]}_"
    skipped = Counter[str]()
    titles = {name: each.reader for name, each in plan.inputs.items()}
    outputs = [
        each for each in job.graph.deliveries.values() if node.name in each.reads and not each.of_rejected
    ]
    target = outputs[0].target if len(outputs) == 1 and not node.is_read else None
    with _session(job, entry, node.name) as session, ExitStack() as reading:
        runner = Tables(dialect, replan if job.graph.plugins else None, session, prefix, titles, target)
        others = {name: rows_of(job, session, name, marked=len(node.origins) > 1) for name in node.reads}
        if node.input:
            for delivery in job.graph.deliveries.values():  # Before hours of work.
                session.require_atomic(delivery.target.dataset)
            if job.replaces(node.input):
                reading.enter_context(_remembered(job, node.name, node.input, session))
            flow = _read(job, plan, node.input, session, runner, skipped)
        else:
            flow = Flow(runner, node.name, others[plan.nodes[node.name].source])
        if node.name in plan.nodes:
            flow.enter(node.name)
            run_steps(plan, flow, others)
        rows, counts = flow.finish()
        reading.close()
        columns = {
            name: str(type_) if isinstance(type_, Type) else None for name, (_, type_) in rows.columns.items()
        }
        staged = (
            StagedOutput(runner.staged, target.dataset, stamp_of(job, outputs[0]))
            if runner.staged and target
            else None
        )
        kept = TableListing(runner.names, staged, columns, runner.rejects)
        job.checkpoints.listing(node.name).write_bytes(msgspec.json.encode(kept))
        seal = job.checkpoints.seal(node.name)
    record = NodeRecord(
        rows_in=counts.rows_in,
        rows_out=counts.rows_out,
        rows_rejected=counts.rows_rejected,
        rows_filtered=counts.rows_filtered,
        rejected_by_step=counts.rejected_by_step,
        cells_cleared=counts.cells_cleared,
        cells_kept=counts.cells_kept,
        rows_added=counts.rows_added,
        rows_skipped=dict(+skipped),
        checks=counts.checks,
    )
    return record, seal


@contextmanager
def _remembered(job: Job, node: str, input_: str, session: WarehouseSession) -> Iterator[None]:
    """Keeps the digest of an input that an output replaces. No query shares a snapshot with another, so the
    digest is taken before and after the node's own."""
    dataset, started = job.graph.batch.inputs[input_], time.monotonic()
    digest = table_digest(session, dataset)
    yield
    if table_digest(session, dataset) != digest:
        raise SourceChanged.during_read(dataset.dataset)
    remember(job.checkpoints, node, started, digest)


def _read(
    job: Job, plan: Plan, name: str, session: WarehouseSession, runner: Tables, skipped: Counter[str]
) -> Flow:
    dataset = job.graph.batch.inputs[name]
    try:
        path, schema = session.path(dataset.dataset), session.existing(dataset.dataset)
    except NoDataset:
        if dataset.if_missing != "empty":
            raise
        schema, syntax = empty_schema(plan, name), session.syntax
        nulls = ", ".join(f"{syntax.constant(None, TEXT)} AS {syntax.name(each)}" for each in schema.names)
        nothing = f"(SELECT {nulls} LIMIT 0) AS _none", schema, syntax.constant(None, INTEGER)
        return read(runner, plan.inputs[name], dataset, nothing, extra=False)
    path = _own_rows(session, path, schema.names, plan, name, skipped)
    without, foreign = of_earlier_steps(plan, name, schema.names)
    if doubtful := sorted(foreign - without):
        counts = ", ".join(f"COUNT({session.syntax.name(each)})" for each in doubtful)
        (filled,) = session.run(f"SELECT {counts} FROM {path}")
        without |= {each for each, count in zip(doubtful, filled, strict=True) if not count}
    table = path, schema, session.numbering(dataset.dataset)
    return read(runner, plan.inputs[name], dataset, table, extra=plan.reads_extra(name), without=without)


def _own_rows(
    session: WarehouseSession, path: str, columns: list[str], plan: Plan, input_: str, skipped: Counter[str]
) -> str:
    """Of rejected rows, skips those of other inputs, and refuses one that would go in twice."""
    syntax, spellings = session.syntax, {fold(name): name for name in columns}
    if not {"_run", "_node", ROW} <= spellings.keys():
        return path
    run, node, row = (syntax.cast(syntax.name(spellings[name]), TEXT) for name in ("_run", "_node", ROW))
    origins = {name: plan.feeders(name) & plan.inputs.keys() for name in (*plan.inputs, *plan.nodes)}
    own = ", ".join(syntax.text(name) for name, inputs in origins.items() if inputs == {input_})
    if session.run(
        f"SELECT 1 FROM {path} WHERE {node} IN ({own}) AND {row} <> '' "
        f"GROUP BY {run}, {row} HAVING COUNT(*) > 1 LIMIT 1"
    ):
        raise BadData(
            f"two of the rejected rows bound to {quoted(input_)} have the same _run and _row, "
            "and would be doubled; remove one, or clear its _row"
        )
    foreign = ", ".join(syntax.text(name) for name, inputs in origins.items() if input_ not in inputs)
    if not foreign:
        return path
    ((count,),) = session.run(f"SELECT COUNT(*) FROM {path} WHERE {node} IN ({foreign})")
    skipped["rejected from another input"] = int(count)
    return f"(SELECT * FROM {path} WHERE {node} IS NULL OR {node} NOT IN ({foreign})) AS _z"


def intact(entry: Entry, checkpoints: Checkpoints, nodes: set[str]) -> set[str]:
    """Those of the nodes whose tables are all there."""
    with closing(warehouse_of(entry.open())) as warehouse, closing(warehouse.connect()) as session:
        tables = set(session.tables())

        def is_intact(kept: TableListing) -> bool:
            has_rows = not kept.staged or kept.staged.table in tables or kept.staged.has_landed(session)
            return has_rows and tables.issuperset(kept.tables)

        return {node for node in nodes if is_intact(listing_of(checkpoints, node))}


def check(job: Job, node: Delivery, entry: Entry, counts: Mapping[str, NodeRecord]) -> str | None:
    table = node.target.dataset
    with _session(job, entry, node.name, table) as session:
        if not node.of_rejected and (
            objection := guards.objection(
                job.graph,
                node,
                counts,
                replaces_rows=replaces_rows(node.target.mode) and session.has_rows(table),
                rejected_by_input=partial(count_by_input, job, session),
                causes_of=partial(causes_of, job, session),
            )
        ):
            return objection
        session.writer(table, _staged_write(job, node, session)).check()
    return None


def write(job: Job, node: Delivery, entry: Entry) -> None:
    with _session(job, entry, node.name, node.target.dataset) as session:
        staged = _staged_output(job, node)  # It is gone if an earlier attempt has landed, unheard.
        if not (staged and replace(staged, target=node.target.dataset).has_landed(session)):
            session.writer(node.target.dataset, _staged_write(job, node, session)).run()


def _staged_output(job: Job, node: Delivery) -> StagedOutput | None:
    return None if node.of_rejected else listing_of(job.checkpoints, node.reads[0]).staged


def _staged_write(job: Job, node: Delivery, session: WarehouseSession) -> StagedWrite:
    rows = rejected_rows(job, session) if node.of_rejected else rows_of(job, session, node.reads[0])
    schema = pa.schema(
        (name, arrow_type(type_) if isinstance(type_, Type) else type_)
        for name, (_, type_) in rows.columns.items()
    )
    columns = {name: cell.sql for name, cell in rows.columns.items()}
    staged, stamp = _staged_output(job, node), stamp_of(job, node)
    table = staged.table if staged else None
    return StagedWrite(
        rows.source(),
        columns,
        schema,
        node.target.mode,
        stamp,
        lambda: ask("commit"),
        table,
        unchanged_check(job, node),
    )
