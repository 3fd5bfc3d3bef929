"""What a run has in a warehouse: queries that may still be running, and tables of checkpoints.

A worker that is killed stops neither. So each is noted in the run's folder before it begins.
"""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.warehouse.connection import Warehouse, warehouse_of
from tidegate.connections.warehouse.session import Session, prefix_of
from tidegate.disk import write_private
from tidegate.runs.checkpoints import Checkpoints
from tidegate.schema.errors import TidegateError, TimedOut
from tidegate.workers.crew import Crew

_CONNECTION = "warehouse"
_SECONDS = 60


@contextmanager
def noted_session(checkpoints: Checkpoints, name: str, warehouse: Warehouse, node: str) -> Iterator[Session]:
    """`name` is the connection's. First it stops what an earlier attempt of the node has left running."""
    write_private(checkpoints.folder / _CONNECTION, name.encode())
    with suppress(TidegateError):
        _stop(warehouse, checkpoints.folder.glob(f"session.{checkpoints.stem(node)}.*"))
    with closing(warehouse.connect()) as session:
        note = checkpoints.folder / f"session.{checkpoints.stem(node)}.{uuid.uuid4().hex}"
        write_private(note, session.handle.encode())
        try:
            yield session
        except TidegateError as error:
            if not error.rerun_can_help:  # Else the link may have broken in the middle of a query.
                note.unlink()
            raise
    note.unlink()


def _stop(warehouse: Warehouse, notes: Iterator[Path]) -> None:
    for note in list(notes):
        warehouse.stop(note.read_text())
        note.unlink()


def _clear(entry: Entry, checkpoints: Checkpoints, run: str | None) -> None:
    with closing(warehouse_of(entry.open())) as warehouse:
        if not run:
            _stop(warehouse, checkpoints.folder.glob("session.*"))
        else:
            with closing(warehouse.connect()) as session:
                for table in session.tables():
                    if table.startswith(prefix_of(run)):
                        session.drop(table)
            (checkpoints.folder / _CONNECTION).unlink()


def has_tables(checkpoints: Checkpoints) -> bool:
    return (checkpoints.folder / _CONNECTION).exists()


async def clear(
    crew: Crew, catalog: Catalog, checkpoints: Checkpoints, *, tables_of: str | None = None
) -> None:
    """Stops the run's queries or, given its id, drops its tables."""
    if not has_tables(checkpoints) or not (tables_of or any(checkpoints.folder.glob("session.*"))):
        return
    entry = catalog.entry((checkpoints.folder / _CONNECTION).read_text())
    try:
        async with asyncio.timeout(_SECONDS), crew.worker() as worker:
            await worker.run(_clear, entry, checkpoints, tables_of)
    except TimeoutError:
        raise TimedOut(f"the warehouse did not answer within {_SECONDS} s") from None
