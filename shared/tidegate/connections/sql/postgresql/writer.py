"""Writes to PostgreSQL with `COPY`, in one transaction. Readers see the old rows until it commits."""

import hashlib
import io
import selectors
from collections.abc import Iterable

import polars as pl
import psycopg
from psycopg import sql

from tidegate.connections.base import Write
from tidegate.connections.sql import ledger
from tidegate.connections.sql.database.output import Output
from tidegate.connections.sql.database.sequences import Sequence
from tidegate.connections.sql.database.writer import DatabaseWriter, keeps_table, require_column_name
from tidegate.connections.sql.postgresql import catalog, privileges, sequences
from tidegate.connections.sql.postgresql.columns import PostgresColumn, new_column
from tidegate.connections.sql.postgresql.errors import explain
from tidegate.connections.sql.postgresql.session import LONGEST_NAME, PostgresSession
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table
from tidegate.connections.sql.target import Target
from tidegate.schema.errors import BadData, Failed
from tidegate.schema.names import quoted
from tidegate.schema.types import Type
from tidegate.spec.dataset import Mode

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


class PostgresWriter(DatabaseWriter[PostgresSession, PostgresColumn]):
    def claim(self, table: Table) -> None:
        session = self.session
        if not session.has_ledger(table):
            # In a transaction of its own, so that writes to other tables do not wait for this one.
            self._begin_alone(table.schema, LEDGER)
            session.run(
                f"CREATE TABLE IF NOT EXISTS {session.path(table, LEDGER)} {ledger.definition('text')}"
            )
            session.run("COMMIT")
        self._begin_alone(table.schema, table.name)

    def _begin_alone(self, schema: str, name: str) -> None:
        """An advisory lock serves for a table that does not exist yet."""
        self.session.run("BEGIN")
        self.session.run("SELECT pg_advisory_xact_lock(?::bigint)", _number(schema, name))

    def begin(self, table: Table, write: Write) -> None:
        mode = "SHARE ROW EXCLUSIVE" if write.mode == "truncate" else "ROW EXCLUSIVE"
        self.session.run(f"LOCK TABLE {self.session.path(table)} IN {mode} MODE")
        self.session.run("SET CONSTRAINTS ALL DEFERRED")

    def require_unchanged(self, table: Table, write: Write) -> None:
        if write.require_unchanged and table.exists:
            self.session.run(f"LOCK TABLE {self.session.path(table)} IN SHARE ROW EXCLUSIVE MODE")
        super().require_unchanged(table, write)

    def missing_grants(self, table: Table, output: Output, write: Write) -> Iterable[str]:
        return privileges.missing_grants(self.session, table, output, write)

    def require_writable(self, table: Table, write: Write) -> None:
        session, path = self.session, self.session.path(table)
        if session.run("SHOW transaction_read_only")[0][0] == "on":
            raise Failed(f"{quoted(table.dataset)} cannot be written, since the session is read-only")
        if keeps_table(table, write) and self._changes_comment(path, write):
            is_ours = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = ?::regclass"
            if not session.run(is_ours, path)[0][0]:
                raise BadData(
                    f"the comment of {quoted(table.dataset)} cannot be changed, since only its owner may;"
                    " leave out `description`"
                )

    def describe(self, table: Table) -> Target:
        return catalog.describe(self.session, table)

    def dependants(self, table: Table, mode: Mode) -> Iterable[str]:
        return catalog.dependants(self.session, table, mode)

    def sequences(self, table: Table) -> Iterable[Sequence]:
        return sequences.sequences(self.session, table)

    def row_count(self, table: Table) -> int | None:
        return catalog.net_inserts(self.session, table)

    def new_column(self, name: str, type_: Type | None, table: Table) -> PostgresColumn:
        rule = f"a name has 1 to {LONGEST_NAME} bytes, and no NUL"
        require_column_name(name, table, fits=len(name.encode()) <= LONGEST_NAME, rule=rule)
        return new_column(name, type_)

    def advance(self, sequence: Sequence, value: int) -> None:
        sequences.advance(self.session, sequence, value)

    def insert(self, table: Table, columns: list[PostgresColumn], output: Output) -> int:
        return self._copy(table, self.session.path(table), columns, output)

    def run_deferred(self) -> None:
        self.session.run("SET CONSTRAINTS ALL IMMEDIATE")

    def finish(self, table: Table, write: Write) -> None:
        self._set_comment(self.session.path(table), write)
        self.commit(table, write)

    def replace(self, table: Table, columns: list[PostgresColumn], output: Output, write: Write) -> None:
        # Loading under another name keeps the old table readable until the last moment.
        session = self.session
        staging = session.path(table, f"{OWN_PREFIX}new_{_number(table.schema, table.name):x}")
        session.run(f"CREATE TABLE {staging} ({self.definition(columns)})")
        self._copy(table, staging, columns, output)
        self._set_comment(staging, write)
        if catalog.lacking_replica_identity(session, staging):  # Else no later `truncate` could delete.
            session.run(f"ALTER TABLE {staging} REPLICA IDENTITY FULL")
        if table.exists:
            session.run(f"LOCK TABLE {session.path(table)} IN ACCESS EXCLUSIVE MODE")
            self.allowed_target(table, write)  # Its owner may have changed it during the load.
            privileges.copy_access(session, session.path(table), staging, output.schema.names)
            session.run(f"DROP TABLE {session.path(table)}")
        session.run(f"ALTER TABLE {staging} RENAME TO {session.quote(table.name)}")
        self.commit(table, write)

    def check_on_server(self, table: Table, columns: list[PostgresColumn], output: Output) -> None:
        if not any(column.may_round for column in columns):
            return
        done = 0
        for frame in output.frames(columns):
            for column, cells in zip(columns, frame.get_columns(), strict=True):
                if column.may_round and (row := self._first_rounded(column, cells)):
                    raise BadData(
                        f"{quoted(table.dataset)} cannot hold the output: row {done + row} would be rounded"
                        f" or cut for {quoted(column.name)} ({column.spelling})"
                    )
            done += frame.height

    def _first_rounded(self, column: PostgresColumn, cells: pl.Series) -> int:
        """Counts from 1; 0 is none."""
        stored = f"cell::{column.spelling}"
        if column.base == "money":
            changed = f"{stored}::text <> cell AND {stored}::numeric <> cell::numeric"
        elif column.base in ("name", '"char"'):
            changed = f"{stored}::text <> cell"
        else:
            changed = f"{stored}::{column.base} <> cell::{column.base}"
        statement = (
            f"SELECT min(n) FROM unnest($1::text[]) WITH ORDINALITY AS cells (cell, n) WHERE {changed}"
        )
        ((first,),) = self.session.driver.execute(statement, [cells.cast(pl.String).to_list()])
        return int(first or 0)

    def _copy(self, table: Table, path: str, columns: list[PostgresColumn], output: Output) -> int:
        cursor = self.session.driver.cursor()
        try:
            with cursor.copy(f"COPY {path} ({self.names(columns)}) FROM STDIN") as copy:
                for frame in output.frames(columns):
                    copy.write(_lines(frame))
                    self._drain()
        except psycopg.Error as error:
            raise explain(error, table.dataset, [column.name for column in columns]) or error from None
        return cursor.rowcount

    def _drain(self) -> None:
        """Waits until the server has taken what was written. libpq would buffer the whole table."""
        server = self.session.driver.pgconn
        with selectors.DefaultSelector() as selector:
            selector.register(server.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while server.flush():
                selector.select()
                server.consume_input()

    def _changes_comment(self, path: str, write: Write) -> bool:
        if write.properties.description is None:
            return False
        ((current,),) = self.session.run("SELECT obj_description(?::regclass, 'pg_class')", path)
        return write.properties.description != (current or "")

    def _set_comment(self, path: str, write: Write) -> None:
        if self._changes_comment(path, write):
            comment = sql.quote(write.properties.description, self.session.driver)
            self.session.run(f"COMMENT ON TABLE {path} IS {comment}")


def _number(schema: str, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"tidegate\0{schema}\0{name}".lower().encode()).digest()[:7])


def _lines(frame: pl.DataFrame) -> bytes:
    """`COPY`'s text format, in which a line is a row: the server's errors then count rows."""
    cells = []
    for name, dtype in frame.schema.items():
        cell = pl.col(name)
        if dtype == pl.String:
            cell = cell.str.replace_many(_ESCAPES)
        elif dtype == pl.Binary:
            cell = ("\\\\x" + cell.bin.encode("hex")).alias(name)
        cells.append(cell)
    buffer = io.BytesIO()
    frame.select(cells).write_csv(
        buffer, include_header=False, separator="\t", quote_style="never", null_value="\\N"
    )
    return buffer.getvalue()
