"""MySQL and MariaDB through the general kind. The types are those of the `mysql` kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, ClassVar

from tidegate.connections.sql.generic.columns import GenericColumn, Transfer, extended, unchanged
from tidegate.connections.sql.generic.dialects.base import Dialect
from tidegate.connections.sql.mysql import columns
from tidegate.connections.sql.mysql.skipped_tables import (
    LIST_WARNINGS,
    LOCK_REFERRERS,
    has_skipped,
    until_not_skipped,
)
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Table
from tidegate.schema.types import FLOAT, TEXT, Type


class Mysql(Dialect):
    driver = "pymysql"
    connect_arguments: ClassVar[Mapping[str, object]] = {"connect_timeout": 10, "charset": "utf8mb4"}
    settings = (
        "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',"
        f" time_zone = '+00:00', net_write_timeout = 86400 {LIST_WARNINGS}",
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    )
    lock_table = "SELECT count(*) FROM {} FOR UPDATE"
    closed_schemas = ".*"
    ledger_text = "varchar(250) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
    table_options = " ENGINE=InnoDB CHARSET=utf8mb4 ROW_FORMAT=DYNAMIC"
    rows_in_insert = 100
    takes_identity_values = True

    types_query = f"""SELECT column_name,
        concat(column_type, if(column_comment = '{columns.UTC_MARK}', ' COMMENT ''{columns.UTC_MARK}''', ''))
        FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"""
    references_query = """SELECT table_name, delete_rule NOT IN ('NO ACTION', 'RESTRICT')
        FROM information_schema.referential_constraints
        WHERE unique_constraint_schema = ? AND referenced_table_name = ?"""
    unsafe_query = """SELECT 'its engine has no transactions'
        FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
        WHERE e.transactions <> 'YES' AND table_schema = ? AND table_name = ?"""

    @property
    def _is_maria(self) -> bool:
        return bool(getattr(self.alchemy, "is_mariadb", False))

    def limit_time(self, driver: Any, milliseconds: int) -> None:
        seconds = milliseconds / 1000
        self.run(
            f"SET max_statement_time = {seconds}"
            if self._is_maria
            else f"SET max_execution_time = {milliseconds}"
        )

    def look_up(self, query: str, table: Table) -> Sequence[Cells]:
        return until_not_skipped(partial(super().look_up, query, table), self.run)

    def look_up_referrers(self, query: str, table: Table, path: str) -> Sequence[Cells]:
        found = super().look_up_referrers(query, table, path)
        if not has_skipped(self.run):
            return found
        self.run(LOCK_REFERRERS.format(path))
        return super().look_up_referrers(query, table, path)

    def column(self, name: str, sql_type: str) -> GenericColumn:
        return _general(
            columns.column(name, sql_type, comment=columns.UTC_MARK * (columns.UTC_MARK in sql_type))
        )

    def new_column(self, name: str, type_: Type | None, key_texts: int) -> GenericColumn:
        if key_texts:
            return _general(columns.new_key_column(name, key_texts, is_maria=self._is_maria))
        return self.column(name, columns.new_column(name, type_).sql_type)

    def temporary(self, name: str, columns: str, rest: str, indexes: Sequence[str]) -> list[str]:
        """The table is made with its indexes, since adding one would commit."""
        keys = ", ".join(f"KEY ({each})" for each in indexes)
        return [f"CREATE TEMPORARY TABLE {name} ({keys}) ENGINE=InnoDB SELECT {columns} FROM {rest}"]

    def indexed(self, column: GenericColumn, name: str) -> str:
        is_long = column.sql_type.endswith("text") or (column.limits.length or 0) > 63
        return f"{name}(63)" if is_long else name

    def ordered(self, column: GenericColumn, cell: str) -> str:
        return f"CAST(CONVERT({cell} USING utf8mb4) AS BINARY)" if column.is_string else cell

    def update(self, path: str, values: dict[str, str], sources: str, condition: str) -> str:
        assignments = ", ".join(f"t.{name} = {value}" for name, value in values.items())
        return f"UPDATE {sources} JOIN {path} t SET {assignments} WHERE {condition}"


def _general(own: columns.MysqlColumn) -> GenericColumn:
    is_string = own.base.endswith(("char", "text"))
    if own.base == "bit":
        return extended(own, Transfer(select="{} + 0"), is_searched=False)
    if own.type == TEXT and not is_string:
        as_text = extended(own, Transfer(select="CAST({} AS CHAR)"), is_searched=False)
        return replace(as_text, accepts=own.accepts if own.base == "enum" else ())
    select = "CAST({} AS DOUBLE)" if own.base == "float" else "{}"
    transfer = Transfer(select, encode=_without_zone, decode=own.corrector or unchanged)
    column = extended(own, transfer, is_searched=own.type not in (None, FLOAT) and not own.zerofill)
    return replace(column, accepts=[kind for kind in own.accepts if kind != "text" or is_string])


def _without_zone(value: object) -> object:
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value
