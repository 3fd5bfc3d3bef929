"""Closes the record of a run whose work has stopped."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

from tidegate.connections.catalog import Catalog
from tidegate.plan.batch import targets_of
from tidegate.runs import leftovers
from tidegate.runs.logbook import Logbook
from tidegate.runs.record import WRITE, RunStatus
from tidegate.runs.targets import last_write, mark_landed
from tidegate.schema.errors import TidegateError
from tidegate.schema.names import quoted
from tidegate.spec.batch import Batch
from tidegate.workers.crew import Crew


class Ending(NamedTuple):
    status: RunStatus
    reason: str


async def conclude(book: Logbook, ending: Ending, crew: Crew, catalog: Catalog) -> None:
    """A run that has made all its writes has succeeded, whatever `ending` says."""
    record = book.record
    try:
        await _clear(book, crew, catalog, "a query may still be running in the warehouse")
        await _settle_doubts(book, crew, catalog)
        writes = [node for name, node in record.nodes.items() if name.startswith(WRITE)]
        if succeeded := bool(writes) and all(node.status == "succeeded" for node in writes):
            await _clear(book, crew, catalog, "its tables of checkpoints are dropped later", record.id)
    finally:
        await crew.close()
    now = datetime.now(UTC)
    for node in record.nodes.values():
        if succeeded:
            node.status = "succeeded"
        elif node.status == "pending":
            node.status = "skipped"
        elif node.status in ("running", "waiting"):
            node.status = "failed" if ending.status == "failed" else "stopped"
        for attempt in node.history:
            if attempt.ended is None:
                attempt.ended, attempt.error = now, ending.reason
    if succeeded and not leftovers.has_tables(book.checkpoints):
        await asyncio.to_thread(book.checkpoints.discard_all)
    record.status, record.error = ("succeeded", None) if succeeded else ending
    record.ended = now
    await book.publish()


async def _clear(book: Logbook, crew: Crew, catalog: Catalog, outcome: str, run: str | None = None) -> None:
    try:
        await leftovers.clear(crew, catalog, book.checkpoints, tables_of=run)
    except TidegateError as error:
        book.record.notes.append(f"{outcome} ({error})")


async def _settle_doubts(book: Logbook, crew: Crew, catalog: Catalog) -> None:
    order = book.state.order
    for name in sorted(book.state.in_doubt):
        try:
            output = name.removeprefix(WRITE)
            target = targets_of(Batch.parse(order.configuration))[output]
            stamp = await last_write(crew, catalog, order, output, target)
        except TidegateError as error:
            book.record.nodes[name].in_doubt = True
            book.record.notes.append(
                f"whether {quoted(name)} committed is not known ({error}); "
                "a resume finds out, and writes no row twice"
            )
            continue
        if stamp and stamp.run == order.id:
            mark_landed(book.state, name)
