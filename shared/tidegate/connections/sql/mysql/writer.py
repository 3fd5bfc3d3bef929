"""Writes to MySQL, where `TRUNCATE` and every change of a table's definition commit at once.

So rows are replaced by `DELETE` in a transaction. A table is replaced by loading another, stamping a copy of
the ledger, and swapping both in with one `RENAME TABLE`.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import polars as pl
import pymysql
from pymysql.constants import ER

from tidegate.connections.base import Write
from tidegate.connections.sql import ledger
from tidegate.connections.sql.database.output import Output
from tidegate.connections.sql.database.sequences import Sequence
from tidegate.connections.sql.database.writer import DatabaseWriter, require_column_name
from tidegate.connections.sql.mysql import catalog, privileges
from tidegate.connections.sql.mysql.columns import MysqlColumn, new_column
from tidegate.connections.sql.mysql.errors import CHANGED_VALUE, code, explain
from tidegate.connections.sql.mysql.locked_rename import renaming
from tidegate.connections.sql.mysql.session import NAME_RULE, OWN_KEY, MysqlSession, is_name
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table
from tidegate.connections.sql.target import Target
from tidegate.schema.errors import Failed
from tidegate.schema.names import quoted
from tidegate.schema.types import TIMESTAMPTZ, Type
from tidegate.spec.dataset import Mode

_STATEMENT_CHARACTERS = 500_000
_LOCK_SECONDS = 7 * 86_400
_SCRATCH = ("new", "old", "new_writes", "old_writes")


class MysqlWriter(DatabaseWriter[MysqlSession, MysqlColumn]):
    def write(self, dataset: str, write: Write) -> None:
        super().write(dataset, write)
        # A comment cannot be changed in a transaction. If this fails, the rerun comes straight back here.
        table, wanted = self.session.locate(dataset), write.properties.description
        if table.exists and wanted not in (None, catalog.comment(self.session, table)):
            self.session.run(f"ALTER TABLE {self.session.path(table)} COMMENT = ?", wanted)

    def claim(self, table: Table) -> None:
        self._lock(table, table.name)
        self._clear_scratch(table)
        if not self.session.has_ledger(table):
            columns = ledger.definition("varchar(250) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin")
            self.session.run(
                f"CREATE TABLE IF NOT EXISTS {LEDGER} {columns} ENGINE=InnoDB ROW_FORMAT=DYNAMIC"
            )

    def begin(self, table: Table, write: Write) -> None:
        # At this level a DELETE also keeps others from inserting.
        self.session.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self.session.hold(table)

    def require_unchanged(self, table: Table, write: Write) -> None:
        if write.require_unchanged and table.exists:
            if write.mode == "drop":
                return  # It is checked as the table is renamed.
            self.session.run(f"SELECT COUNT(*) FROM {self.session.path(table)} FOR UPDATE")
        super().require_unchanged(table, write)

    def missing_grants(self, table: Table, output: Output, write: Write) -> Iterable[str]:
        return privileges.missing_grants(self.session, table, write)

    def require_writable(self, table: Table, write: Write) -> None:
        self.session.run("START TRANSACTION READ WRITE")  # A read-only server refuses this.
        self.session.run("ROLLBACK")

    def describe(self, table: Table) -> Target:
        return catalog.describe(self.session, table)

    def dependants(self, table: Table, mode: Mode) -> Iterable[str]:
        return catalog.dependants(self.session, table, mode)

    def sequences(self, table: Table) -> Iterable[Sequence]:
        return catalog.sequences(self.session, table)

    def new_column(self, name: str, type_: Type | None, table: Table) -> MysqlColumn:
        require_column_name(name, table, fits=is_name(name), rule=NAME_RULE)
        return new_column(name, type_)

    def advance(self, sequence: Sequence, value: int) -> None:
        self.session.run(f"DO SETVAL({sequence.path}, ?)", value)  # MariaDB ignores a step back.

    def insert(self, table: Table, columns: list[MysqlColumn], output: Output) -> int:
        return self._insert(table, table.name, columns, output)

    def finish(self, table: Table, write: Write) -> None:
        self._lock(table, LEDGER)
        self.commit(table, write)
        self._unlock(table, LEDGER)

    def replace(self, table: Table, columns: list[MysqlColumn], output: Output, write: Write) -> None:
        session, new = self.session, _scratch(table, "new")
        definition = self.definition(columns)
        if catalog.demands_primary_key(session):
            definition += f", {OWN_KEY} bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
        try:
            session.run(
                f"CREATE TABLE {new} ({definition}) ENGINE=InnoDB CHARSET=utf8mb4 COMMENT = ?",
                write.properties.description or "",
            )
            session.run("BEGIN")
            self._insert(table, new, columns, output)
            session.run("COMMIT")
            while not self._swap(table, write):
                pass
        finally:
            with suppress(pymysql.MySQLError):
                session.run("ROLLBACK")
                self._clear_scratch(table)

    def _swap(self, table: Table, write: Write) -> bool:
        """False if a reader is in the way. Other writes wait for the ledger, so it is not held for long."""
        session, name = self.session, self.session.quote(table.name)
        new, old, new_ledger, old_ledger = (_scratch(table, role) for role in _SCRATCH)
        self._lock(table, LEDGER)
        session.run(f"DROP TABLE IF EXISTS {new_ledger}")
        session.run(f"CREATE TABLE {new_ledger} LIKE {LEDGER}")
        session.run(f"INSERT INTO {new_ledger} SELECT * FROM {LEDGER}")
        ledger.record(session, table, write.stamp, new_ledger)
        moves = [f"{name} TO {old}"] if table.exists else []
        moves += [f"{new} TO {name}", f"{LEDGER} TO {old_ledger}", f"{new_ledger} TO {LEDGER}"]
        session.run("SET lock_wait_timeout = 2")
        swapped = True
        try:
            with renaming(session, table, write) as rename:
                write.before_commit()
                rename(f"RENAME TABLE {', '.join(moves)}")
        except pymysql.OperationalError as error:
            if code(error) != ER.LOCK_WAIT_TIMEOUT:
                raise
            swapped = False
        session.run("SET lock_wait_timeout = DEFAULT")
        self._unlock(table, LEDGER)
        return swapped

    def _insert(self, table: Table, name: str, columns: list[MysqlColumn], output: Output) -> int:
        head = f"INSERT INTO {self.session.path(table, name)} ({self.names(columns)}) VALUES "
        cursor, done, stored = self.session.driver.cursor(), 0, 0
        for rows in self._literals(columns, output):
            try:
                stored += cursor.execute(head + ",".join(rows))
                # Even in strict mode, some values are changed with no more than a note.
                for _, number, message in self.session.run("SHOW WARNINGS") if cursor.warning_count else ():
                    if number in CHANGED_VALUE:
                        raise pymysql.DataError(number, message)
            except pymysql.MySQLError as error:
                raise explain(error, table.dataset, [each.name for each in columns], done) or error from None
            done += len(rows)
        return stored

    def _literals(self, columns: list[MysqlColumn], output: Output) -> Iterator[list[str]]:
        """The rows as the driver spells them, a statement's worth at a time."""
        spell, marks = self.session.driver.cursor().mogrify, f"({','.join(['%s'] * len(columns))})"
        rows, size = list[str](), 0
        for frame in output.frames(columns):
            # The session is in UTC, and the server takes no zone in the text of a timestamp.
            instants = [
                cells.str.strip_suffix("Z")
                for column, cells in zip(columns, frame.get_columns(), strict=True)
                if column.type == TIMESTAMPTZ and cells.dtype == pl.String
            ]
            for row in frame.with_columns(instants).iter_rows():
                rows.append(spell(marks, row))
                size += len(rows[-1])
                if size >= _STATEMENT_CHARACTERS:
                    yield rows
                    rows, size = [], 0
        if rows:
            yield rows

    def _lock(self, table: Table, name: str) -> None:
        """Held until it is unlocked or the session ends, which is after its last statement has."""
        if self.session.run("SELECT GET_LOCK(?, ?)", _digest(table, name), _LOCK_SECONDS)[0][0] != 1:
            raise Failed(f"another write kept {quoted(table.dataset)} locked")

    def _unlock(self, table: Table, name: str) -> None:
        self.session.run("DO RELEASE_LOCK(?)", _digest(table, name))

    def _clear_scratch(self, table: Table) -> None:
        for name in {_scratch(table, role) for role in _SCRATCH} & self.session.tables().keys():
            self.session.run(f"DROP TABLE {name}")


def _digest(table: Table, name: str) -> str:
    return hashlib.sha256(f"tidegate\0{table.schema}\0{name}".lower().encode()).hexdigest()[:24]


def _scratch(table: Table, role: str) -> str:
    """The same name each time, so that the next write clears what a killed one left."""
    return f"{OWN_PREFIX}{role}_{_digest(table, table.name)}"
