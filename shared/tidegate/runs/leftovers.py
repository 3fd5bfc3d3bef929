"""Clears what a run has in warehouses: queries that may still be running, tables on their way to a target,
and tables of checkpoints.

A worker that is killed ends none of them. So the engine notes each in the run's folder before it begins.
"""

from tidegate.connections.catalog import Catalog
from tidegate.engines.batch.checkpoints import Checkpoints, SessionNote
from tidegate.runs import jobs
from tidegate.tasks import within
from tidegate.workers.run_workers import RunWorkers

_SECONDS = 60


def has_tables(checkpoints: Checkpoints) -> bool:
    return checkpoints.engine_note.exists() or bool(checkpoints.session_notes())


async def clear(
    workers: RunWorkers, catalog: Catalog, checkpoints: Checkpoints, *, tables_of: str | None = None
) -> None:
    """Stops the run's queries and drops what they were writing. Given its id, drops its checkpoints too."""
    notes, engine = checkpoints.session_notes(), checkpoints.engine_note
    drops = tables_of and engine.exists()
    if not (notes or drops):
        return
    async with within(_SECONDS, "the warehouse did not answer"), workers.worker() as worker:
        for note in notes:
            await worker.run(jobs.end_session, catalog.entry(SessionNote.read(note).connection), note)
        if tables_of and drops:
            await worker.run(jobs.drop_checkpoints, catalog.entry(engine.read_text()), engine, tables_of)
