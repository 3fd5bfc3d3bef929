"""The privileges that a write to MySQL needs.

MySQL has no function that tells what a user may do, and its catalogue leaves out roles. So the server is
asked with statements that need a privilege but change nothing.
"""

from collections.abc import Iterable, Iterator

import pymysql
from pymysql.constants import ER

from tidegate.connections.base import Write
from tidegate.connections.sql import ledger
from tidegate.connections.sql.modes import effect_of
from tidegate.connections.sql.mysql import catalog
from tidegate.connections.sql.mysql.errors import code
from tidegate.connections.sql.mysql.session import MysqlSession
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table

_ABSENT = f"{OWN_PREFIX}absent"
"""No table or column has this name. What the user may do to it, the user may do in the whole database."""
_PREPARED = {
    "CREATE": "CREATE TABLE {} (id integer PRIMARY KEY)",
    "SELECT": "SELECT 1 FROM {}",
    "INSERT": "INSERT INTO {} VALUES ()",
    "DELETE": "DELETE FROM {}",
    "UPDATE": f"UPDATE {{}} SET {_ABSENT} = 0",
    "CREATE TEMPORARY TABLES": "CREATE TEMPORARY TABLE {} (id integer PRIMARY KEY)",
}
"""The server checks the privileges for these as it prepares them, and they are never executed."""
_FAILING = {
    "ALTER": f"ALTER TABLE {{}} ALTER COLUMN {_ABSENT} SET DEFAULT 0",
    "DROP": f"DROP TABLE {_ABSENT}",
    "TRIGGER": f"CREATE TRIGGER {_ABSENT} BEFORE INSERT ON {_ABSENT} FOR EACH ROW DO 1",
    "any": f"SHOW CREATE TABLE {_ABSENT}",
}
"""These fail on the name that is absent, but only after the server has checked the privileges."""
_DENIED = (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR)


def missing_grants(session: MysqlSession, table: Table, write: Write) -> Iterator[str]:
    effect = effect_of(write.mode)
    name, _, host = session.run("SELECT CURRENT_USER()")[0][0].rpartition("@")
    user = f"{session.quote(name)}@{session.quote(host)}"
    if not (table.exists and effect.keeps_table):
        # A new table is loaded under another name, and swapped in with a copy of the ledger.
        rights = ["CREATE", "SELECT", "INSERT", "DELETE", "ALTER", "DROP"]
        if table.exists and "MariaDB" not in session.version:  # MySQL would hide the table's triggers.
            rights.append("TRIGGER")
        if lacking := _lacking(session, rights, session.path(table, _ABSENT)):
            yield f"GRANT {lacking} ON {_all_of(session, table.schema)} TO {user}"
        return
    deletes = effect.empties_table or bool(write.upsert and write.upsert.deletes_absent)
    on_table = ["SELECT", "INSERT", *(["UPDATE"] if write.upsert else []), *(["DELETE"] if deletes else [])]
    if write.upsert and not _has(session, "CREATE TEMPORARY TABLES", _ABSENT):
        yield f"GRANT CREATE TEMPORARY TABLES ON {_all_of(session, table.schema)} TO {user}"
    description = write.properties.description
    if description is not None and description != catalog.comment(session, table):
        on_table.append("ALTER")
    needed = {
        session.path(table, LEDGER): [*([] if session.has_ledger(table) else ["CREATE"]), *ledger.PRIVILEGES],
        session.path(table): on_table,
        **{path: ["SELECT", "INSERT"] for path in catalog.sequence_paths(session, table).values()},
    }
    for path, wanted in needed.items():
        if lacking := _lacking(session, wanted, path):
            yield f"GRANT {lacking} ON {path} TO {user}"
    if deletes:
        # A foreign key that the user cannot see would still cascade, and empty another table.
        hidden = catalog.schemas_with_hidden_rules(session, table)
        if not _has(session, "any", _ABSENT):
            hidden.add(table.schema)
        for schema in sorted(hidden):
            yield f"GRANT REFERENCES ON {_all_of(session, schema)} TO {user}"


def _all_of(session: MysqlSession, schema: str) -> str:
    """Names a whole database in a grant, where `_` and `%` would be wildcards."""
    return session.quote(schema).replace("_", r"\_").replace("%", r"\%") + ".*"


def may_alter(session: MysqlSession, table: Table) -> bool:
    return not _lacking(session, ["ALTER"], session.path(table))


def _lacking(session: MysqlSession, rights: Iterable[str], path: str) -> str:
    return ", ".join(right for right in rights if not _has(session, right, path))


def _has(session: MysqlSession, right: str, path: str) -> bool:
    try:
        if right in _FAILING:
            session.run(_FAILING[right].format(path))
        else:
            session.run("PREPARE tidegate_probe FROM ?", _PREPARED[right].format(path))
    except pymysql.MySQLError as error:
        # Any other error comes after the check of privileges, or meets the write's next statement too.
        return code(error) not in _DENIED
    return True
