"""Closes the record of a run whose work has stopped."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

from tidegate.connections.catalog import Catalog
from tidegate.plan.batch import targets_of
from tidegate.runs import leftovers
from tidegate.runs.record import WRITE, RunStatus
from tidegate.runs.saved_run import SavedRun
from tidegate.runs.targets import last_write, mark_landed
from tidegate.schema.errors import TidegateError
from tidegate.schema.names import quoted
from tidegate.spec.batch import Batch
from tidegate.workers.run_workers import RunWorkers


class Ending(NamedTuple):
    status: RunStatus
    reason: str


async def conclude(saved: SavedRun, ending: Ending, workers: RunWorkers, catalog: Catalog) -> None:
    """A run that has outputs and has made all its writes has succeeded, whatever `ending` says."""
    record = saved.record
    try:
        await _clear(saved, workers, catalog, "a query may still be running in the warehouse")
        await _settle_doubts(saved, workers, catalog)
        writes = [node for name, node in record.nodes.items() if name.startswith(WRITE)]
        has_outputs = bool(saved.state.order.configuration.get("outputs"))
        has_written = has_outputs and bool(writes) and all(node.status == "succeeded" for node in writes)
        if succeeded := has_written or ending.status == "succeeded":
            await _clear(saved, workers, catalog, "its tables of checkpoints are dropped later", record.id)
    finally:
        await workers.close()
        await asyncio.to_thread(saved.checkpoints.discard_spill)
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
    if succeeded and not leftovers.has_tables(saved.checkpoints):
        await asyncio.to_thread(saved.checkpoints.discard_all)
    record.status, record.error = ("succeeded", None) if succeeded else ending
    record.ended = now
    await saved.publish()


async def _clear(
    saved: SavedRun, workers: RunWorkers, catalog: Catalog, outcome: str, run: str | None = None
) -> None:
    try:
        await leftovers.clear(workers, catalog, saved.checkpoints, tables_of=run)
    except TidegateError as error:
        saved.record.notes.append(f"{outcome} ({error})")


async def _settle_doubts(saved: SavedRun, workers: RunWorkers, catalog: Catalog) -> None:
    order = saved.state.order
    for name in sorted(saved.state.in_doubt):
        try:
            output = name.removeprefix(WRITE)
            target = targets_of(Batch.parse(order.configuration))[output]
            stamp = await last_write(workers, catalog, order, output, target)
        except TidegateError as error:
            saved.record.nodes[name].in_doubt = True
            saved.record.notes.append(
                f"whether {quoted(name)} committed is not known ({error}); "
                "a resume finds out, and writes no row twice"
            )
            continue
        if stamp and stamp.run == order.id:
            mark_landed(saved.state, name)
