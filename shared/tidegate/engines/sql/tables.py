"""A batch's legs as tables. No row leaves the warehouse."""

from collections.abc import Callable, Mapping

import pyarrow as pa
from msgspec import Struct

from tidegate.connections.warehouse.session import Batched, Session
from tidegate.engines.sql.cells import spelt
from tidegate.engines.sql.dialect import Dialect
from tidegate.engines.sql.legs import FATE, REASON, ROW, Kept, Leg, Store, going_on, tallies_of, tally_query
from tidegate.engines.sql.sheet import Sheet
from tidegate.plan.model import Plan
from tidegate.schema.types import TEXT


class Rejects(Struct):
    """The rows that one leg rejected in one input or node."""

    query: str | None
    """None if there were none."""
    columns: dict[str, str]
    """`_node`, `_step`, `_row` and `_reason`, then the row as it entered, as text: the SQL for each."""


class Tables(Store):
    def __init__(
        self,
        dialect: type[Dialect],
        replan: Callable[[], Plan] | None,
        session: Session,
        prefix: str,
        titles: Mapping[str, str],
    ) -> None:
        """`titles` says what rejected rows call an input."""
        super().__init__(dialect, replan)
        self._session, self._prefix, self._titles = session, prefix, titles
        self.names: list[str] = []
        self.rejects: list[Rejects] = []

    def register(self, function: Batched, returns: pa.DataType) -> str:
        return self._session.register(function, returns)

    def keep(self, leg: Leg) -> Kept:
        self.names.append(table := f"{self._prefix}{len(self.names)}")
        self._session.create(table, leg.query)
        path = self._session.path(table)
        tallies = tallies_of(self._session.run(tally_query(leg, path)))
        met = {each.fate: leg.fates[each.fate] for each in tallies if each.fate is not None}
        for node in leg.entered:
            codes = [code for code, fate in met.items() if (fate.kind, fate.node) == ("reject", node)]
            self.rejects.append(self._rejects(leg, path, node, codes))
        return Kept(lambda: going_on(path), tallies)

    def _rejects(self, leg: Leg, path: str, node: str, codes: list[int]) -> Rejects:
        sheet = Sheet(f"(SELECT * FROM {path} WHERE {FATE} IN ({', '.join(map(str, codes))})) AS _x")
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
        for name, cell in leg.entered[node].items():
            cells[name] = spelt(dialect, cell._replace(sql=sheet.given(cell.sql)))
        columns = {name: f"_x{place}" for place, name in enumerate(cells)}
        query = sheet.select({columns[name]: sql for name, sql in cells.items()})
        return Rejects(query if codes else None, columns)
