"""Finds the tables that hold the rows of a view, as far as a database tells. Each is a schema and a name."""

import re
from typing import Any

from tidegate.connections.sql.database.session import DatabaseSession
from tidegate.connections.sql.table import Table

_POSTGRESQL = """
WITH RECURSIVE below (member) AS (
    SELECT ?::regclass::oid UNION SELECT child FROM below JOIN (
        SELECT inhparent, inhrelid FROM pg_inherits UNION ALL
        SELECT ev_class, refobjid FROM pg_rewrite rule
        JOIN pg_class viewed ON viewed.oid = ev_class AND relkind = 'v'
        JOIN pg_depend ON objid = rule.oid AND classid = 'pg_rewrite'::regclass
        WHERE refclassid = 'pg_class'::regclass AND ev_type = '1'
    ) AS links (parent, child) ON parent = member
), above (member) AS (
    TABLE below UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = member
)
SELECT nspname, relname FROM above JOIN pg_class c ON c.oid = member
JOIN pg_namespace n ON n.oid = relnamespace"""
_MYSQL = "SELECT view_definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?"
_MYSQL_NAME = r"`((?:[^`]|``)+)`"


def in_postgresql(session: DatabaseSession[Any], table: Table) -> set[tuple[str, str]]:
    """A table also shares rows with its partitions, and with the table that it is a partition of."""
    return {(schema, name) for schema, name in session.run(_POSTGRESQL, session.path(table))}


def in_mysql(session: DatabaseSession[Any], table: Table) -> set[tuple[str, str]]:
    """The server spells out each table's database in a view's text, which it shows only with `SHOW VIEW`."""
    found, waiting = set[tuple[str, str]](), [(table.schema, table.name)] if table.is_view else []
    while waiting:
        for (text,) in session.run(_MYSQL, *waiting.pop()):
            pairs = re.findall(rf"{_MYSQL_NAME}\.{_MYSQL_NAME}", text or "")
            named = {(schema.replace("``", "`"), name.replace("``", "`")) for schema, name in pairs}
            waiting += named - found
            found |= named
    return found


def in_sqlite(session: DatabaseSession[Any], table: Table) -> set[tuple[str, str]]:
    """A query's program opens each table or index that it reads, by the number of its first page."""
    program = session.run(f"EXPLAIN SELECT * FROM {session.path(table)}") if table.is_view else ()
    pages = {page for _, operation, _, page, *_ in program if operation in ("OpenRead", "ReopenIdx")}
    stored = session.run("SELECT rootpage, tbl_name FROM sqlite_master")
    return {(table.schema, name) for page, name in stored if page in pages}
