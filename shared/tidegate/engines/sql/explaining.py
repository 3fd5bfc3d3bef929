"""The queries that a plan takes, with none of them run."""

from collections.abc import Callable, Collection, Mapping

import pyarrow as pa

from tidegate.connections.sql.warehouse.dialect import Dialect
from tidegate.connections.sql.warehouse.session import Batched, WarehouseSession
from tidegate.engines.sql.cells import Cell
from tidegate.engines.sql.flow import Flow
from tidegate.engines.sql.legs import Kept, Leg, Rows, Store, Tally, going_on, inner_name
from tidegate.engines.sql.nodes import run_steps
from tidegate.engines.sql.reading import read
from tidegate.plan.model import Plan
from tidegate.spec.dataset import Dataset


class _Noted(Store):
    def __init__(self, dialect: type[Dialect], replan: Callable[[], Plan] | None) -> None:
        super().__init__(dialect, replan)
        self.legs: dict[str, Leg] = {}
        self.node, self._functions = "", 0

    def register(self, function: Batched, returns: pa.DataType) -> str:
        self._functions += 1
        return f"tidegate_python_{self._functions}"

    def keep(self, leg: Leg) -> Kept:
        name = self.node if leg.is_last else f"{self.node}#{len(self.legs) + 1}"
        self.legs[name] = leg
        some = Tally(None, 1, None, None, [0] * len(leg.counters))
        return Kept(lambda: going_on(self.dialect.syntax.name(name)), [some])


def legs_of(
    plan: Plan,
    wanted: Collection[str],
    session: WarehouseSession,
    dialect: type[Dialect],
    bound: Mapping[str, Dataset],
    replan: Callable[[], Plan] | None,
) -> dict[str, Leg]:
    """By the name that later queries call each. An input that is not bound is a service's request."""
    store, rows, needed = _Noted(dialect, replan), dict[str, Rows](), plan.needs(*wanted)
    is_batch = plan.inputs.keys() <= bound.keys()

    def reading(name: str) -> Flow:
        table = bound[name].dataset
        found = session.path(table), session.existing(table), session.numbering(table)
        return read(store, plan.inputs[name], bound[name], found, extra=is_batch and plan.reads_extra(name))

    for name in (each for each in plan.inputs if each in needed):
        store.node = name
        if name not in bound:
            cells = {key: Cell(inner_name(key), type_) for key, type_ in plan.schema_of(name).items()}
            rows[name] = Rows(lambda name=name: dialect.syntax.name(name), cells)  # type: ignore[misc]
        elif not is_batch or plan.inputs[name].reader == name:
            rows[name] = reading(name).end(is_last=True)
    for name in (each for each in plan.nodes if each in needed):
        store.node, source = name, plan.nodes[name].source
        flow = Flow(store, name, rows[source]) if source in rows else reading(source)
        flow.enter(name)
        run_steps(plan, flow, rows)
        rows[name] = flow.end(is_last=True)
    return store.legs


def annotated(leg: Leg, dialect: type[Dialect]) -> str:
    """The query with its values in place, below a key to its fates."""
    notes = (
        f"-- _fate {code}: {fate.kind}, by {fate.step}" + (f": {fate.reason}" if fate.reason else "")
        for code, fate in enumerate(leg.fates)
    )
    return "\n".join([*(" ".join(note.split()) for note in notes), dialect.syntax.shown(leg.query)])
