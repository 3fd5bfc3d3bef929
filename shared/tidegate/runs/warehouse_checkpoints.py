"""The checkpoints of a run on a warehouse's engine: tables there, and a listing of them at the site."""

from collections import Counter
from collections.abc import Mapping

import msgspec

from tidegate.connections.base import Stamp, already_written
from tidegate.connections.sql.warehouse.session import WarehouseSession
from tidegate.engines.failures import PLACES
from tidegate.engines.sql.cells import Cell
from tidegate.engines.sql.legs import ORDER, ROW, Rows, going_on, inner_name
from tidegate.engines.sql.tables import Rejects
from tidegate.runs.causes import FIRST_ROWS, OWN_REASON, Cause
from tidegate.runs.checkpoints import Checkpoints
from tidegate.runs.graph import Computation
from tidegate.runs.jobs import Job
from tidegate.schema.names import fold
from tidegate.schema.types import INTEGER, TEXT, parse_type


class Spare(msgspec.Struct):
    """A table that has a node's rows until it becomes their target."""

    table: str
    target: str
    stamp: Stamp

    def has_landed(self, session: WarehouseSession) -> bool:
        last = session.last_write(self.target, self.stamp.configuration, self.stamp.output)
        return already_written(last, self.stamp, self.target)


class Listing(msgspec.Struct):
    tables: list[str]
    """The last has the rows that go on, unless there is a spare."""
    spare: Spare | None
    columns: dict[str, str | None]
    """Each with its type, if it is declared."""
    rejects: list[Rejects]


def listing_of(checkpoints: Checkpoints, node: str) -> Listing:
    return msgspec.json.decode(checkpoints.listing(node).read_bytes(), type=Listing)


def _marked(place: str, node: Computation, job: Job) -> str:
    """Adds its input's multiple of `PLACES` to the place of each of the node's rows that lacks one."""
    if node.input is None and len(node.origins) > 1:
        return place
    mark = PLACES * (1 + sorted(job.graph.batch.inputs).index(node.input or min(node.origins)))
    return f"CASE WHEN {place} < {PLACES} THEN {place} + {mark} ELSE {place} END"


def rows_of(job: Job, session: WarehouseSession, node: str, *, marked: bool = False) -> Rows:
    kept = listing_of(job.checkpoints, node)
    if kept.spare:
        spare = kept.spare.table
        cells = {
            each.name: Cell(session.syntax.name(each.name), each.type) for each in session.existing(spare)
        }
        return Rows(lambda: session.path(spare), cells)
    stored = {field.name.lower(): field.type for field in session.existing(kept.tables[-1])}
    cells = {
        name: Cell(inner_name(name), parse_type(type_) if type_ else stored[inner_name(name)])
        for name, type_ in kept.columns.items()
    }
    place = _marked(ROW, job.graph.computations[node], job) if marked else ROW
    columns = ", ".join([*(cell.sql for cell in cells.values()), ORDER, f"{place} AS {ROW}"])
    return Rows(lambda: f"(SELECT {columns} FROM {going_on(session.path(kept.tables[-1]))} AS _m)", cells)


def rejected_rows(job: Job, session: WarehouseSession) -> Rows:
    """Nodes that rejected nothing give their columns too, so that every run has the same ones."""
    nodes, syntax = job.graph.computations.values(), session.syntax
    delivered = {name for node in nodes if node.is_output for name in node.origins}
    in_order = sorted(nodes, key=lambda node: not node.origins <= delivered)
    parts = [part for node in in_order for part in listing_of(job.checkpoints, node.name).rejects]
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


def causes_of(job: Job, session: WarehouseSession, node: Computation) -> list[Cause]:
    """The reasons for the node's rejected rows. No cell leaves the warehouse."""
    text, selects = session.syntax.text, []
    for part in listing_of(job.checkpoints, node.name).rejects:
        step, reason = part.columns["_step"], part.columns["_reason"]
        if plugins := ", ".join(map(text, node.plugin_steps)):
            reason = f"CASE WHEN {step} IN ({plugins}) THEN {text(OWN_REASON)} ELSE {reason} END"
        if part.query:
            place = f"MOD({part.columns[ROW]}, {PLACES})"
            selects.append(f"SELECT {step} AS _s, {reason} AS _r, {place} AS _p FROM ({part.query}) AS _w")
    ranked = (
        "SELECT _s, _r, _p, COUNT(*) OVER (PARTITION BY _s, _r) AS _n, "
        "ROW_NUMBER() OVER (PARTITION BY _s, _r ORDER BY _p NULLS LAST) AS _k "
        f"FROM ({' UNION ALL '.join(selects)}) AS _a"
    )
    places: dict[tuple[str, str, int], set[int]] = {}
    for step, reason, rows, place in session.run(
        f"SELECT _s, _r, _n, _p FROM ({ranked}) AS _b WHERE _k <= {FIRST_ROWS}"
    ):
        places.setdefault((step, reason, int(rows)), set()).update([int(place)] if place else [])
    return [Cause(node, *key, sorted(first)) for key, first in places.items()]


def count_by_input(job: Job, session: WarehouseSession) -> Counter[frozenset[str]]:
    """As `rejected_rows.count_by_input`."""
    inputs, found, places = sorted(job.graph.batch.inputs), Counter[frozenset[str]](), []
    for node in job.graph.computations.values():
        for part in listing_of(job.checkpoints, node.name).rejects:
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
