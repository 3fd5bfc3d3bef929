"""A connection to one database of a MySQL or MariaDB server."""

from __future__ import annotations

import json
import re
import secrets
import subprocess
import sys
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import pymysql
from pymysql.constants import ER

from tidegate.connections.sql.database.session import DatabaseSession
from tidegate.connections.sql.mysql import guard
from tidegate.connections.sql.mysql.columns import MysqlColumn, column
from tidegate.connections.sql.mysql.errors import code, refusal
from tidegate.connections.sql.mysql.skipped_tables import LIST_WARNINGS, until_not_skipped
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table, matching_name, require_name
from tidegate.schema.columns import Schema
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted

NAME_RULE = "a name has 1 to 64 characters, no emoji, and no space at its end"
PATIENCE_SECONDS = 10
OWN_KEY = f"{OWN_PREFIX}row_id"
"""The invisible primary key of a table that Tidegate makes on a server that demands one."""

_SETTINGS = f"""
SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00',
    sql_safe_updates = 0, sql_notes = 1, sql_select_limit = 18446744073709551615, net_write_timeout = 86400
    {LIST_WARNINGS}"""
_VIEW_TEXT = "SELECT view_definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?"
_REFERRED = """
SELECT referenced_table_schema, referenced_table_name FROM information_schema.key_column_usage
WHERE table_schema = ? AND table_name = ? AND referenced_table_name IS NOT NULL"""
_NAME = r"`((?:[^`]|``)+)`"


def is_name(name: str) -> bool:
    return 0 < len(name) <= 64 and max(name) <= "\uffff" and not name[-1].isspace()


class MysqlSession(DatabaseSession[MysqlColumn]):
    quote_mark = "`"

    def __init__(self, options: dict[str, Any], *, guarded: bool = False) -> None:
        super().__init__()
        self._options = options = {
            **options,
            "connect_timeout": PATIENCE_SECONDS,
            "read_timeout": PATIENCE_SECONDS,
        }
        try:
            self.driver = pymysql.connect(**options, charset="utf8mb4", autocommit=True)
        except (pymysql.MySQLError, OSError) as error:
            raise refusal(error) from None
        self.on_close = ExitStack()
        self.on_close.callback(self._hang_up)
        try:
            self.run(_SETTINGS)
            self.database, self.version, self._id = self.run("SELECT DATABASE(), VERSION(), CONNECTION_ID()")[
                0
            ]
            self._is_maria = "MariaDB" in self.version
            if guarded:
                self._guard(options)
                # A server's own default could show uncommitted rows, or lock the rows that are read.
                self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._wait_at_most(None)
        except BaseException:
            self.close()
            raise

    def another(self) -> MysqlSession:
        """Opens a second session of the same user."""
        return MysqlSession(self._options)

    def _guard(self, options: dict[str, Any]) -> None:
        lock = f"tidegate {secrets.token_hex(16)}"
        self.run("DO GET_LOCK(?, 0)", lock)
        # In a session of its own, so that it outlives a kill of this whole process group.
        process = self.on_close.enter_context(
            subprocess.Popen(
                [sys.executable, "-P", guard.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        )
        self.on_close.callback(process.kill)
        assert process.stdin is not None
        process.stdin.write(json.dumps([options, lock]).encode())

    def run(self, statement: str, *values: object) -> Sequence[Cells]:
        marked = "%s".join(statement.replace("%", "%%").rsplit("?", len(values)))
        cursor = self.driver.cursor()
        cursor.execute(marked, values)
        rows: Sequence[Cells] = cursor.fetchall()
        return rows

    def look_up(self, statement: str, *values: object) -> Sequence[Cells]:
        """Runs a statement that reads one table's definition. With `run`, its answer could be incomplete."""
        return until_not_skipped(lambda: self.run(statement, *values), self.run)

    def close(self) -> None:
        self.on_close.close()

    def interrupt(self) -> None:
        with suppress(pymysql.MySQLError, OSError), pymysql.connect(**self._options) as other:
            other.cursor().execute("KILL QUERY %s", [self._id])

    def _hang_up(self) -> None:
        with suppress(pymysql.MySQLError):
            self.driver.close()

    def tables(self) -> dict[str, str]:
        """Maps each name to its kind, such as `BASE TABLE` or `VIEW`."""
        return dict(self.run("SHOW FULL TABLES"))

    def datasets(self) -> list[str]:
        return [
            f"{self.database}.{name}" if "." in name else name
            for name in self.tables()
            if not name.startswith(OWN_PREFIX)
        ]

    def locate(self, dataset: str) -> Table:
        name = dataset.removeprefix(f"{self.database}.")
        if name == dataset and "." in name:
            raise Invalid(f"{quoted(dataset)} is outside the connection's database")
        require_name(name, dataset)
        if not is_name(name):
            raise Invalid(f"{quoted(dataset)} is not the name of a MySQL table: {NAME_RULE}")
        tables = self.tables()
        name = matching_name(name, tables)
        exists = name in tables or self._exists(name)
        is_view = tables.get(name, "").endswith(("VIEW", "SEQUENCE"))
        return Table(dataset, self.database, name, exists, is_view)

    def has_ledger(self, table: Table) -> bool:
        return LEDGER in self.tables() or self._exists(LEDGER)

    def _exists(self, name: str) -> bool:
        """A listing can miss a table in the middle of a `RENAME TABLE`. A query waits for its end."""
        try:
            self.run(f"SELECT 1 FROM {self.quote(name)} LIMIT 0")
        except pymysql.MySQLError as error:
            if code(error) in (ER.NO_SUCH_TABLE, ER.TABLEACCESS_DENIED_ERROR):
                return False
            raise
        return True

    def columns(self, table: Table) -> list[MysqlColumn]:
        return [
            column(
                name,
                sql_type,
                collation=collation,
                comment=comment,
                required=nullable == "NO",
                computed=" GENERATED" in extra,
            )
            for name, sql_type, collation, nullable, _, _, extra, _, comment in self.look_up(
                f"SHOW FULL COLUMNS FROM {self.path(table)}"
            )
        ]

    def selected(self, table: Table, declared: Schema, *, extra: bool) -> list[MysqlColumn]:
        """Leaves out an invisible key that the server or Tidegate has added, unless it is declared."""
        columns = super().selected(table, declared, extra=extra)
        keys = {each.name for each in columns if declared.find(each.name) is None} & {"my_row_id", OWN_KEY}
        if keys:
            described = self.look_up(f"SHOW COLUMNS FROM {self.path(table)}")
            keys &= {name for name, *_, notes in described if "INVISIBLE" in notes}
        return [each for each in columns if each.name not in keys]

    def select(self, table: Table, columns: list[MysqlColumn]) -> str:
        """Returns the query for the columns. It casts `float`, which the server would print with six digits,
        and `time` and `bit`, which the driver would give as a duration and as bytes."""
        forms = {"float": "CAST({} AS DOUBLE)", "time": "CAST({} AS CHAR)", "bit": "CAST({} AS UNSIGNED)"}
        cells = (forms.get(column.base, "{}").format(self.quote(column.name)) for column in columns)
        return f"SELECT {', '.join(cells)} FROM {self.path(table)}"

    def _location(self) -> Hashable:
        return tuple(self.run("SELECT @@hostname, @@port, @@datadir, @@server_id"))

    def _tables_referred(self, table: Table) -> Sequence[Cells]:
        return self.look_up(_REFERRED, table.schema, table.name)

    def _tables_behind(self, table: Table) -> set[tuple[str, str]]:
        """A view's text names each table with its database. The server shows it only with `SHOW VIEW`."""
        found, waiting = set[tuple[str, str]](), [(table.schema, table.name)] if table.is_view else []
        while waiting:
            for (text,) in self.look_up(_VIEW_TEXT, *waiting.pop()):
                pairs = re.findall(rf"{_NAME}\.{_NAME}", text or "")
                named = {(schema.replace("``", "`"), name.replace("``", "`")) for schema, name in pairs}
                waiting += named - found
                found |= named
        return found

    def _wait_at_most(self, seconds: float | None) -> None:
        """Limits the wait for each answer of the server. PyMySQL has no setter for it."""
        vars(self.driver)["_read_timeout"] = seconds

    def _set_time_limit(self, milliseconds: int) -> None:
        self._wait_at_most(milliseconds / 1000 + PATIENCE_SECONDS)
        if self._is_maria:
            self.run("SET max_statement_time = ?", milliseconds / 1000)
        else:
            self.run("SET max_execution_time = ?", milliseconds)
