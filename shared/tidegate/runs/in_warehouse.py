"""A run's jobs on a warehouse's engine. A checkpoint is tables there, and a list of them at the site."""

import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial

import msgspec
import pyarrow as pa

from tidegate.connections.catalog import Entry
from tidegate.connections.sql.batches import arrow_type
from tidegate.connections.warehouse.connection import warehouse_of
from tidegate.connections.warehouse.session import Delivery as Staged
from tidegate.connections.warehouse.session import Session, prefix_of
from tidegate.engines.failures import PLACES
from tidegate.engines.sql.abilities import DIALECTS, refusals
from tidegate.engines.sql.cells import Cell
from tidegate.engines.sql.flow import Flow
from tidegate.engines.sql.legs import ORDER, ROW, Rows, going_on, inner_name
from tidegate.engines.sql.nodes import run_steps
from tidegate.engines.sql.reading import read
from tidegate.engines.sql.tables import Rejects, Tables
from tidegate.plan.model import Plan
from tidegate.plugins.loader import plan_of
from tidegate.runs import guards
from tidegate.runs.checkpoints import Checkpoints, Seal
from tidegate.runs.graph import Computation, Delivery
from tidegate.runs.inputs import of_earlier_steps
from tidegate.runs.jobs import Job, stamp_of
from tidegate.runs.leftovers import noted_session
from tidegate.runs.record import NodeRecord
from tidegate.schema.errors import BadData, Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.types import INTEGER, TEXT, Type, parse_type
from tidegate.workers.child import ask


class _Checkpoint(msgspec.Struct):
    tables: list[str]
    """The last has the rows that go on."""
    columns: dict[str, str | None]
    """Each with its type, if it is declared."""
    rejects: list[Rejects]


def _checkpoint(checkpoints: Checkpoints, node: str) -> _Checkpoint:
    return msgspec.json.decode(checkpoints.listing(node).read_bytes(), type=_Checkpoint)


@contextmanager
def _session(job: Job, entry: Entry, node: str, target: str | None = None) -> Iterator[Session]:
    with job.checkpoints.in_use(), closing(warehouse_of(entry.open())) as warehouse:
        if target:
            warehouse.require_target(target)
        with noted_session(job.checkpoints, job.graph.batch.warehouse or "", warehouse, node) as session:
            yield session


def _marked(place: str, node: Computation, job: Job) -> str:
    """Adds its input's multiple of `PLACES` to the place of each of the node's rows that lacks one."""
    if node.input is None and len(node.origins) > 1:
        return place
    mark = PLACES * (1 + sorted(job.graph.batch.inputs).index(node.input or min(node.origins)))
    return f"CASE WHEN {place} < {PLACES} THEN {place} + {mark} ELSE {place} END"


def _rows(job: Job, session: Session, node: str, *, marked: bool = False) -> Rows:
    kept = _checkpoint(job.checkpoints, node)
    stored = {field.name.lower(): field.type for field in session.existing(kept.tables[-1])}
    cells = {
        name: Cell(inner_name(name), parse_type(type_) if type_ else stored[inner_name(name)])
        for name, type_ in kept.columns.items()
    }
    place = _marked(ROW, job.graph.computations[node], job) if marked else ROW
    columns = ", ".join([*(cell.sql for cell in cells.values()), ORDER, f"{place} AS {ROW}"])
    return Rows(lambda: f"(SELECT {columns} FROM {going_on(session.path(kept.tables[-1]))} AS _m)", cells)


def compute(job: Job, node: Computation, entry: Entry) -> tuple[NodeRecord, Seal]:
    replan, dialect = partial(plan_of, job.graph.pipeline, job.graph.plugins), DIALECTS[entry.kind()]
    plan = replan()
    if refused := refusals(dialect, plan, plan.nodes):
        raise Invalid("\n".join(refused))
    # An attempt's tables are its own, since an earlier one's query may yet finish.
    prefix = f"{prefix_of(job.order.id)}{uuid.uuid4().hex[:8]}_"
    skipped = Counter[str]()
    titles = {name: each.reader for name, each in plan.inputs.items()}
    with _session(job, entry, node.name) as session:
        store = Tables(dialect, replan if job.graph.plugins else None, session, prefix, titles)
        others = {name: _rows(job, session, name, marked=len(node.origins) > 1) for name in node.reads}
        if node.input:
            for delivery in job.graph.deliveries.values():  # Before hours of work.
                session.require(delivery.target.dataset, delivery.target.mode)
            flow = _read(job, plan, node.input, session, store, skipped)
        else:
            flow = Flow(store, node.name, others[plan.nodes[node.name].source])
        if node.name in plan.nodes:
            flow.enter(node.name)
            run_steps(plan, flow, others)
        rows, counts = flow.finish()
        columns = {
            name: str(type_) if isinstance(type_, Type) else None for name, (_, type_) in rows.columns.items()
        }
        kept = _Checkpoint(store.names, columns, store.rejects)
        job.checkpoints.listing(node.name).write_bytes(msgspec.json.encode(kept))
        seal = job.checkpoints.seal(node.name)
    record = NodeRecord(
        rows_in=counts.rows_in,
        rows_out=counts.rows_out,
        rows_rejected=sum(counts.rejects.values()),
        rows_filtered=counts.rows_filtered,
        rejected_by_step=counts.rejects,
        rows_added=counts.rows_added,
        rows_skipped=dict(+skipped),
        checks=counts.checks,
    )
    return record, seal


def _read(job: Job, plan: Plan, name: str, session: Session, store: Tables, skipped: Counter[str]) -> Flow:
    dataset = job.graph.batch.inputs[name]
    path, schema = session.path(dataset.dataset), session.existing(dataset.dataset)
    path = _own_rows(session, path, schema.names, plan, name, skipped)
    without, foreign = of_earlier_steps(plan, name, schema.names)
    if doubtful := sorted(foreign - without):
        counts = ", ".join(f"COUNT({session.syntax.name(each)})" for each in doubtful)
        (filled,) = session.run(f"SELECT {counts} FROM {path}")
        without |= {each for each, count in zip(doubtful, filled, strict=True) if not count}
    table = path, schema, session.numbering(dataset.dataset)
    return read(store, plan.inputs[name], dataset, table, extra=plan.reads_extra(name), without=without)


def _own_rows(
    session: Session, path: str, columns: list[str], plan: Plan, input_: str, skipped: Counter[str]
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
    with closing(warehouse_of(entry.open())) as warehouse:
        tables = set(warehouse.pooled(lambda session: session.tables()))
    return {node for node in nodes if tables.issuperset(_checkpoint(checkpoints, node).tables)}


def check(job: Job, node: Delivery, entry: Entry, counts: Mapping[str, NodeRecord]) -> str | None:
    table = node.target.dataset
    with _session(job, entry, node.name, table) as session:
        if not node.of_rejected and (
            objection := guards.objection(
                job.graph,
                node,
                counts,
                replaces_rows=node.target.mode != "append" and session.has_rows(table),
                rejected_by_input=partial(_count_by_input, job, session),
            )
        ):
            return objection
        staged = _staged(job, node, session)
        session.is_due(table, staged.schema, staged.mode, staged.stamp)
    return None


def write(job: Job, node: Delivery, entry: Entry) -> None:
    with _session(job, entry, node.name, node.target.dataset) as session:
        session.deliver(node.target.dataset, _staged(job, node, session))


def _staged(job: Job, node: Delivery, session: Session) -> Staged:
    rows = _rejected(job, session) if node.of_rejected else _rows(job, session, node.reads[0])
    schema = pa.schema(
        (name, arrow_type(type_) if isinstance(type_, Type) else type_)
        for name, (_, type_) in rows.columns.items()
    )
    columns = {name: cell.sql for name, cell in rows.columns.items()}
    return Staged(
        rows.source(), columns, schema, node.target.mode, stamp_of(job, node), lambda: ask("commit")
    )


def _rejected(job: Job, session: Session) -> Rows:
    """Nodes that rejected nothing give their columns too, so that every run has the same ones."""
    nodes, syntax = job.graph.computations.values(), session.syntax
    delivered = {name for node in nodes if node.is_output for name in node.origins}
    in_order = sorted(nodes, key=lambda node: not node.origins <= delivered)
    parts = [part for node in in_order for part in _checkpoint(job.checkpoints, node.name).rejects]
    spellings = {"_run": "_run"}
    for part in parts:
        for name in part.columns:
            spellings.setdefault(fold(name), name)
    cells = {
        name: Cell(f"_y{place}", INTEGER if name == "_row" else TEXT)
        for place, name in enumerate(spellings.values())
    }

    def widened(columns: Mapping[str, str]) -> str:
        given = {"_run": syntax.text(job.order.id), **{fold(name): sql for name, sql in columns.items()}}
        if ROW in given:
            given[ROW] = syntax.cast(f"MOD({given[ROW]}, {PLACES})", INTEGER)
        values = (
            f"{given.get(fold(name)) or syntax.constant(None, type_)} AS {sql}"
            for name, (sql, type_) in cells.items()
        )
        return f"SELECT {', '.join(values)}"

    queries = [f"{widened(part.columns)} FROM ({part.query}) AS _w" for part in parts if part.query]
    source = " UNION ALL ".join(queries) or f"{widened({})} LIMIT 0"
    return Rows(lambda: f"({source})", cells)


def _count_by_input(job: Job, session: Session) -> Counter[frozenset[str]]:
    """As `rejected_rows.count_by_input`."""
    inputs, found, places = sorted(job.graph.batch.inputs), Counter[frozenset[str]](), []
    for node in job.graph.computations.values():
        for part in _checkpoint(job.checkpoints, node.name).rejects:
            if part.query:
                place, source = _marked(part.columns[ROW], node, job), f"({part.query}) AS _w"
                places.append(f"SELECT {place} AS _p FROM {source}")
                found[node.origins] += int(
                    session.run(f"SELECT COUNT(*) - COUNT({place}) FROM {source}")[0][0]
                )
    marks = f"SELECT _p, _p - MOD(_p, {PLACES}) AS _m FROM ({' UNION ALL '.join(places)}) AS _a WHERE _p > 0"
    for mark, rows in session.run(f"SELECT _m, COUNT(DISTINCT _p) FROM ({marks}) AS _b GROUP BY _m"):
        found[frozenset([inputs[int(mark) // PLACES - 1]])] += int(rows)
    return found
