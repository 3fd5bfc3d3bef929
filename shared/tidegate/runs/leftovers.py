"""What a run has in warehouses: queries that may still be running, tables on their way to a target, and
tables of checkpoints.

A worker that is killed ends none of them. So each is noted in the run's folder before it begins.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tidegate.connections.base import Connection, Write
from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.sql.warehouse.connection import Warehouse, warehouse_of
from tidegate.connections.sql.warehouse.session import (
    WarehouseSession,
    beside,
    prefix_of,
    temporary_prefix_of,
)
from tidegate.disk import write_private
from tidegate.runs.checkpoints import Checkpoints
from tidegate.schema.errors import TidegateError, TimedOut
from tidegate.spec.dataset import Dataset

if TYPE_CHECKING:
    from tidegate.workers.run_workers import RunWorkers

_ENGINE, _SESSIONS = "warehouse", "session.*.json"
_SECONDS = 60


class _Note(msgspec.Struct):
    """Of a session."""

    connection: str
    handle: str
    run: str
    target: str | None


def _read(path: Path) -> _Note:
    return msgspec.json.decode(path.read_bytes(), type=_Note)


def note_engine(checkpoints: Checkpoints, connection: str) -> None:
    """Before the run keeps a checkpoint there."""
    write_private(checkpoints.folder / _ENGINE, connection.encode())


@contextmanager
def noted_session(
    checkpoints: Checkpoints, connection: str, warehouse: Warehouse, run: str, node: str, target: str | None
) -> Iterator[WarehouseSession]:
    """`target` is the table that it may write. First it ends what an earlier attempt of the node has left."""
    stem = f"session.{checkpoints.stem(node)}"
    for earlier in list(checkpoints.folder.glob(f"{stem}.*.json")):
        with suppress(TidegateError):
            if _read(earlier).connection == connection:
                _end(warehouse, earlier)
    with closing(warehouse.connect()) as session:
        note = checkpoints.folder / f"{stem}.{uuid.uuid4().hex}.json"
        write_private(note, msgspec.json.encode(_Note(connection, session.handle, run, target)))
        try:
            yield session
        except TidegateError as error:
            if not error.rerun_can_help:  # Else the link may have broken in the middle of a query.
                note.unlink()
            raise
    note.unlink()


def write(checkpoints: Checkpoints, target: Dataset, connection: Connection, rows: Write) -> None:
    """`connection.write` for a site's own engine, noted if it goes to a warehouse."""
    name, dataset = target.connection, target.dataset
    if not isinstance(connection, Warehouse):
        connection.write(dataset, rows)
        return
    with noted_session(checkpoints, name, connection, rows.stamp.run, rows.stamp.output, dataset) as session:
        connection.write_in(session, dataset, rows)


def _end(warehouse: Warehouse, path: Path) -> None:
    note = _read(path)
    warehouse.stop(note.handle)
    if note.target:
        with closing(warehouse.connect()) as session:
            session.restore(note.target)
            for near in {"", note.target.rpartition(".")[0] and note.target}:
                _drop(session, temporary_prefix_of(note.run), near)
    path.unlink()


def _drop(session: WarehouseSession, prefix: str, near: str = "") -> None:
    for table in session.tables(near):
        if table.startswith(prefix):
            session.drop(beside(near, table))


def _end_session(entry: Entry, note: Path) -> None:
    with closing(warehouse_of(entry.open())) as warehouse:
        _end(warehouse, note)


def _drop_checkpoints(entry: Entry, note: Path, run: str) -> None:
    with closing(warehouse_of(entry.open())) as warehouse, closing(warehouse.connect()) as session:
        _drop(session, prefix_of(run))
    note.unlink()


def has_tables(checkpoints: Checkpoints) -> bool:
    return (checkpoints.folder / _ENGINE).exists() or any(checkpoints.folder.glob(_SESSIONS))


async def clear(
    workers: RunWorkers, catalog: Catalog, checkpoints: Checkpoints, *, tables_of: str | None = None
) -> None:
    """Stops the run's queries and drops what they were writing. Given its id, drops its checkpoints too."""
    import asyncio  # Not sooner: every run's worker imports this module, and has no event loop.

    notes, engine = list(checkpoints.folder.glob(_SESSIONS)), checkpoints.folder / _ENGINE
    drops = tables_of and engine.exists()
    if not (notes or drops):
        return
    try:
        async with asyncio.timeout(_SECONDS), workers.worker() as worker:
            for note in notes:
                await worker.run(_end_session, catalog.entry(_read(note).connection), note)
            if tables_of and drops:
                await worker.run(_drop_checkpoints, catalog.entry(engine.read_text()), engine, tables_of)
    except TimeoutError:
        raise TimedOut(f"the warehouse did not answer within {_SECONDS} s") from None
