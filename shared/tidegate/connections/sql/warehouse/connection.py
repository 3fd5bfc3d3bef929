"""A warehouse as a connection. No driver is imported until a session is opened."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, ClassVar, TypeVar

from tidegate.connections.base import Connection, Read, Source, Stamp, Write
from tidegate.connections.columns import select_columns
from tidegate.connections.kinds import KINDS, kind_of
from tidegate.connections.sql.warehouse.session import OWN, SessionLost, StagedWrite, WarehouseSession
from tidegate.schema.errors import Failed, Invalid
from tidegate.schema.names import fold, quoted
from tidegate.spec.dataset import Properties

if TYPE_CHECKING:
    import pyarrow as pa

    from tidegate.connections.sql.warehouse.dialect import Dialect

Result = TypeVar("Result")
_BATCH_ROWS = 50_000
_MOST_IDLE = 4


class Warehouse(Connection):
    """A connection in which a pipeline can also run, if its `Kind` sets `is_engine`."""

    dialect: ClassVar[type[Dialect]]

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.kind = kind_of(url).name
        self._idle: list[WarehouseSession] = []
        self._lock = threading.Lock()

    @abstractmethod
    def _connect(self) -> WarehouseSession: ...

    @abstractmethod
    def stop(self, handle: str) -> None:
        """Stops what a session of another process is running."""

    def require_target(self, dataset: str) -> None:
        """Raises `Invalid` for a name that no output can have. It connects to nothing."""
        require_not_own(dataset)

    def connect(self) -> WarehouseSession:
        """A session that its caller closes."""
        try:
            return self._connect()
        except ModuleNotFoundError as error:
            raise Invalid(
                f"{self.kind} connections need {error.name}: pip install 'tidegate[{self.kind}]'"
            ) from None

    def pooled(self, work: Callable[[WarehouseSession], Result]) -> Result:
        """Work that can safely be done twice, on an idle session, or on a new one if that has expired."""
        with self._lock:
            session = self._idle.pop() if self._idle else None
        if session:
            try:
                return self._using(session, work)
            except SessionLost:
                pass
        return self._using(self.connect(), work)

    def _using(self, session: WarehouseSession, work: Callable[[WarehouseSession], Result]) -> Result:
        is_sound = True
        try:
            return work(session)
        except Failed:
            is_sound = False
            raise
        finally:
            with self._lock:
                if is_kept := is_sound and len(self._idle) < _MOST_IDLE:
                    self._idle.append(session)
            if not is_kept:
                session.close()

    def check(self) -> None:
        self.datasets()

    def datasets(self) -> list[str]:
        names = self.pooled(lambda session: session.tables())
        return sorted(name for name in names if not fold(name).startswith(OWN))

    @contextmanager
    def read(self, request: Read) -> Iterator[Source]:
        import pyarrow as pa

        from tidegate.connections.files.parquet_dates import dated_columns, without_far_years

        dataset = request.dataset
        require_not_own(dataset)
        with closing(self.connect()) as session:
            whole = session.existing(dataset)
            places = select_columns(whole.names, request.declared, extra=request.extra, dataset=dataset)
            schema = pa.schema([whole.field(place) for place in places])
            columns = ", ".join(map(session.syntax.name, schema.names)) or "1"
            source = Source(schema, session.batches(f"SELECT {columns} FROM {session.path(dataset)}", schema))
            # In a declared column, a year outside 1 to 9999 is a bad cell already.
            undeclared = [name for name in dated_columns(schema) if request.declared.find(name) is None]
            yield without_far_years(source, undeclared, request.declared, {})

    def identity(self, dataset: str) -> tuple[str, str]:
        return self.pooled(lambda session: session.place(dataset))

    def identities_read(self, dataset: str) -> set[Hashable]:
        return self.pooled(lambda session: {*map(session.place, session.tables_behind(dataset))})

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        return self.pooled(lambda session: session.has_rows(dataset))

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        return self.pooled(lambda session: session.last_write(dataset, configuration, output))

    def check_write(self, dataset: str, write: Write) -> None:
        self.require_target(dataset)
        if write.require_unchanged:
            self.pooled(lambda session: session.require_in_place(dataset, write.mode))
        self.pooled(lambda session: session.is_due(dataset, _schema_of(write), write.mode, write.stamp))

    def write(self, dataset: str, write: Write) -> None:
        with closing(self.connect()) as session:
            self.write_in(session, dataset, write)

    def write_in(self, session: WarehouseSession, dataset: str, write: Write) -> None:
        import pyarrow as pa

        self.require_target(dataset)
        schema = _schema_of(write)
        if not session.is_due(dataset, schema, write.mode, write.stamp):
            return
        inner = [f"c{place}" for place in range(len(schema))]
        batches = (batch.rename_columns(inner) for batch in _batches_of(write))
        sent = pa.schema(zip(inner, schema.types, strict=True))
        with session.uploaded(sent, batches, write.stamp.run) as source:
            columns = dict(zip(schema.names, inner, strict=True))
            delivery = StagedWrite(source, columns, schema, write.mode, write.stamp, write.before_commit)
            session.deliver(dataset, delivery._replace(require_unchanged=write.require_unchanged))

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for session in idle:
            session.close()


def require_not_own(dataset: str) -> None:
    if fold(dataset.rpartition(".")[2]).lstrip('"').startswith(OWN):
        raise Invalid(f"{quoted(dataset)} begins with {OWN}, which is kept for Tidegate's own tables")


def warehouse_kinds() -> dict[str, type[Warehouse]]:
    """Returns the class of each kind that is an engine, by the kind's name."""
    return {kind.name: kind.load() for kind in KINDS.all().values() if kind.is_engine}


def warehouse_of(connection: Connection) -> Warehouse:
    if not isinstance(connection, Warehouse):
        raise Invalid(f"a {kind_of(connection.url).name} connection is no engine: only a warehouse is")
    return connection


def _schema_of(write: Write) -> pa.Schema:
    import pyarrow.parquet as pq

    return pq.read_schema(write.rows)


def _batches_of(write: Write) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(write.rows) as file:
            for group in range(file.num_row_groups):  # Each fits in memory, but several may not.
                yield from file.iter_batches(_BATCH_ROWS, [group])
    except (OSError, pa.ArrowException):
        raise Failed("the rows to write cannot be read from the run's checkpoint") from None
