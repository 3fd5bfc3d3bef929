"""A batch's legs as tables. No row leaves the warehouse."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
from msgspec import Struct

from tidegate.connections.sql.warehouse.dialect import Dialect, when
from tidegate.connections.sql.warehouse.session import Batched, Part, WarehouseSession
from tidegate.engines.sql.cells import Cell, spelt
from tidegate.engines.sql.legs import (
    FATE,
    REASON,
    ROW,
    Kept,
    Leg,
    Store,
    Tally,
    going_on,
    measured_tallies,
    tallies_of,
    tally_measures,
    tally_query,
)
from tidegate.engines.sql.sheet import Sheet
from tidegate.plan.model import NOTHING_HIDDEN, Plan
from tidegate.plan.secrets import MASKED
from tidegate.schema.names import fold
from tidegate.schema.types import BOOLEAN, INTEGER, TEXT
from tidegate.spec.batch import Target


class Rejects(Struct):
    """The rows that one leg rejected in one input or node."""

    query: str | None
    """None if there were none."""
    columns: dict[str, str]
    """`_node`, `_step`, `_row` and `_reason`, then the row as it entered, as text: the SQL for each."""


class Tables(Store):
    counts_cells = True

    def __init__(
        self,
        dialect: type[Dialect],
        replan: Callable[[], Plan] | None,
        session: WarehouseSession,
        prefix: str,
        titles: Mapping[str, str],
        target: Target | None = None,
    ) -> None:
        """`titles` says what rejected rows call an input. `target` is given if only it needs the rows."""
        super().__init__(dialect, replan)
        self._session, self._prefix, self._titles = session, prefix, titles
        self._target = target
        self.names: list[str] = []
        self.spare: str | None = None
        """A table of just the rows and columns for the target. Without it, the last named has them."""
        self.rejects: list[Rejects] = []

    def register(self, function: Batched, returns: pa.DataType) -> str:
        return self._session.register(function, returns)

    def ask(self, query: str) -> Sequence[object]:
        return self._session.run(query)[0]

    def keep(self, leg: Leg) -> Kept:
        self.names.append(table := f"{self._prefix}{len(self.names)}")
        source = path = self._session.path(table)
        if split := self._split(leg, table):
            leg, source, tallies = split
        else:
            self._session.create(table, leg.query)
            tallies = tallies_of(self._session.run(tally_query(leg, path)))
        met = {each.fate: leg.fates[each.fate] for each in tallies if each.fate is not None}
        for node in leg.entered:
            codes = [code for code, fate in met.items() if (fate.kind, fate.node) == ("reject", node)]
            self.rejects.append(self._rejects(leg, source, node, codes))
        return Kept(lambda: going_on(path), tallies)

    def _split(self, leg: Leg, table: str) -> tuple[Leg, str, list[Tally]] | None:
        """Leaves only the rejected rows in the table, and writes the others as the target will have them.
        Gives the leg as it is in those rejected rows, and their source."""
        carrier = next((name for name, cell in leg.outgoing.items() if cell.type == TEXT), None)
        target, spare = self._target, f"{table}_out"
        if not (target and leg.is_last and carrier):
            return None
        if not self._session.can_adopt(target.dataset, list(leg.outgoing), target.mode):
            return None
        sheet = Sheet(f"({leg.query}) AS _l")
        dialect, given = self.dialect(sheet.let), {name: sheet.given(name) for name in leg.columns}
        codes = ", ".join(str(code) for code, fate in enumerate(leg.fates) if fate.kind == "reject")
        is_rejected = f"{{}} IN ({codes or 'NULL'})"
        # Counting rows as they pass slows the query. Often the rejected ones tell all that is to be known.
        is_told = leg.foregone.keys() >= set(leg.counters) and all(
            each.kind == "reject" for each in leg.fates
        )
        types = {ROW: INTEGER, FATE: INTEGER, **dict.fromkeys(leg.counters if is_told else (), BOOLEAN)}
        needed = {*types, REASON, *(cell.sql for row in leg.entered.values() for cell in row.values())}
        texts = {
            name: spelt(dialect, Cell(sheet.let(when(is_rejected.format(given[FATE]), given[name])), type_))
            for name, (_, type_) in leg.columns.items()
            if name in needed
        }
        split = self._session.split_write(
            sheet.select(given | {f"_t{name}": sql for name, sql in texts.items()}),
            Part(spare, f"{FATE} IS NULL", {name: cell.sql for name, cell in leg.outgoing.items()}),
            Part(table, is_rejected.format(FATE), {name: f"_t{name}" for name in texts}),
            carrier,
            [] if is_told else tally_measures(leg),
        )
        if split is None:
            return None
        self.spare = spare
        listed = (f"{dialect.cast(name, types.get(name, TEXT))} AS {name}" for name in texts)
        entered = {
            node: {name: Cell(cell.sql, TEXT) for name, cell in row.items()}
            for node, row in leg.entered.items()
        }
        source = f"(SELECT {', '.join(listed)} FROM {split.rest} AS _r)"
        if is_told:
            live = Tally(
                None, split.rows, None, None, [split.rows * leg.foregone[each] for each in leg.counters]
            )
            tallies = [live, *tallies_of(self._session.run(tally_query(leg, source)))]
        else:
            tallies = measured_tallies(leg, split.rows, split.measures)
        return replace(leg, entered=entered), source, tallies

    def _rejects(self, leg: Leg, source: str, node: str, codes: list[int]) -> Rejects:
        sheet = Sheet(f"(SELECT * FROM {source} AS _w WHERE {FATE} IN ({', '.join(map(str, codes))})) AS _x")
        dialect = self.dialect(sheet.let)

        def by_fate(field: str) -> str:
            texts = (f"WHEN {code} THEN {dialect.text(getattr(leg.fates[code], field))}" for code in codes)
            return f"CASE {sheet.given(FATE)} {' '.join(texts)} END"

        own_reason = sheet.given(REASON) if REASON in leg.columns else dialect.cast("NULL", TEXT)
        cells = {
            "_node": dialect.text(self._titles.get(node, node)),
            "_step": by_fate("step"),
            "_row": sheet.given(ROW),
            "_reason": f"COALESCE({own_reason}, {by_fate('reason')})",
        }
        hidden = leg.hidden.get(node, NOTHING_HIDDEN)
        for name, cell in leg.entered[node].items():
            text = cells[name] = spelt(dialect, cell._replace(sql=sheet.given(cell.sql)))
            if fold(name) in hidden.masked - hidden.secret:
                marked = f"{dialect.text(MASKED + ' ')} || {text}"
                cells[name] = f"CASE WHEN {text} <> '' THEN {marked} ELSE {text} END"
        columns = {name: f"_x{place}" for place, name in enumerate(cells)}
        query = sheet.select({columns[name]: sql for name, sql in cells.items()})
        return Rejects(query if codes else None, columns)
