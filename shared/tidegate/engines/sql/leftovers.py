"""Notes each warehouse session before it begins, and ends one that a killed worker has left."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from tidegate.connections.sql.warehouse.connection import Warehouse
from tidegate.connections.sql.warehouse.session import WarehouseSession, beside, temporary_prefix_of
from tidegate.disk import write_private
from tidegate.engines.batch.checkpoints import Checkpoints, SessionNote
from tidegate.schema.errors import TidegateError


@contextmanager
def noted_session(
    checkpoints: Checkpoints, connection: str, warehouse: Warehouse, run: str, node: str, target: str | None
) -> Iterator[WarehouseSession]:
    """Ends what an earlier attempt of the node has left, and opens a session that may write `target`."""
    for earlier in checkpoints.session_notes(node):
        with suppress(TidegateError):
            if SessionNote.read(earlier).connection == connection:
                end_session(warehouse, earlier)
    with closing(warehouse.connect()) as session:
        note = checkpoints.folder / f"session.{checkpoints.stem(node)}.{uuid.uuid4().hex}.json"
        write_private(note, msgspec.json.encode(SessionNote(connection, session.handle, run, target)))
        try:
            yield session
        except TidegateError as error:
            if not error.rerun_can_help:  # Else the link may have broken in the middle of a query.
                note.unlink()
            raise
    note.unlink()


def end_session(warehouse: Warehouse, path: Path) -> None:
    note = SessionNote.read(path)
    warehouse.stop(note.handle)
    if note.target:
        with closing(warehouse.connect()) as session:
            session.restore(note.target)
            for near in {"", note.target.rpartition(".")[0] and note.target}:
                drop_tables(session, temporary_prefix_of(note.run), near)
    path.unlink()


def drop_tables(session: WarehouseSession, prefix: str, near: str = "") -> None:
    for table in session.tables(near):
        if table.startswith(prefix):
            session.drop(beside(near, table))
