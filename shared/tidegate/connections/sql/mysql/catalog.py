"""What MySQL's catalogue says of a table that is to be written to."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from pymysql.constants import SERVER_STATUS
from pymysql.cursors import DictCursor

from tidegate.connections.sql.database.sequences import Sequence
from tidegate.connections.sql.modes import Effect
from tidegate.connections.sql.mysql.session import MysqlSession
from tidegate.connections.sql.mysql.skipped_tables import LOCK_REFERRERS, has_skipped, until_not_skipped
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Table
from tidegate.connections.sql.target import Target
from tidegate.schema.errors import Failed
from tidegate.schema.names import quoted

_STATUS = """
SELECT t.engine, e.transactions, t.table_type, t.create_options
FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
WHERE t.table_schema = ? AND t.table_name = ?"""
_COMMENT = "SELECT table_comment FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
_TRIGGERS = """
SELECT trigger_name FROM information_schema.triggers
WHERE event_object_schema = ? AND event_object_table = ?"""
_REFERENCES = """
SELECT constraint_schema, table_name, referenced_table_name, delete_rule
FROM information_schema.referential_constraints
WHERE unique_constraint_schema = ? AND referenced_table_name = ?"""
_REFERRING = """
SELECT DISTINCT constraint_schema, table_name FROM information_schema.key_column_usage
WHERE referenced_table_schema = ? AND referenced_table_name = ?"""
_PLAIN_ENGINES = ("innodb", "myisam", "aria", "memory")
"""The others keep the rows somewhere that a new InnoDB table would not, such as on another server."""
_MOST_LISTINGS = 20
_NEXT_VALUE = re.compile(r"nextval\((`(?:[^`]|``)+`\.`(?:[^`]|``)+`)\)")


def describe(session: MysqlSession, table: Table) -> Target:
    engine, transactions, kind, options = _listed(session, _STATUS, table)
    triggers = [
        f"its trigger {quoted(name)}" for (name,) in session.look_up(_TRIGGERS, table.schema, table.name)
    ]
    features = {
        "its system versioning, with the history of its rows": kind == "SYSTEM VERSIONED",
        "its partitioning": "partitioned" in (options or ""),
        "its encryption": re.search(r"(?i)ENCRYPT(ED|ION)\W+Y", options or ""),
        f"its engine {engine}": engine.lower() not in _PLAIN_ENGINES,
    }
    no_rollback = f"it is stored by {engine}, which cannot undo a write that fails; convert it to InnoDB"
    old_server = "a crash of this server could leave that half done, unlike MariaDB 10.6 or MySQL 8.0"
    return Target(
        defaulted=[
            name
            for name, *_, default, extra in session.look_up(f"SHOW COLUMNS FROM {session.path(table)}")
            if default is not None or re.search("(?i)auto_increment|invisible", extra)
        ],
        has_triggers=bool(triggers),
        lost_by_drop=[*(what for what, is_there in features.items() if is_there), *triggers],
        against_insert=[] if transactions == "YES" else [no_rollback],
        against_drop=[] if _renames_atomically(session.version) else [old_server],
    )


def _listed(session: MysqlSession, statement: str, table: Table) -> Cells:
    """Returns the table's row in the catalogue, which can miss a table while another write swaps it."""
    for _ in range(_MOST_LISTINGS):
        if rows := session.look_up(statement, table.schema, table.name):
            return rows[0]
        # A query waits for the end of the swap, and fails if the table is really gone.
        session.run(f"SELECT 1 FROM {session.path(table)} LIMIT 0")
    raise Failed(f"{quoted(table.dataset)} is being replaced by other sessions; try again")


def _renames_atomically(version: str) -> bool:
    number = tuple(map(int, re.findall("[0-9]+", version)[:2]))
    return number >= ((10, 6) if "MariaDB" in version else (8, 0))


def comment(session: MysqlSession, table: Table) -> str:
    return str(_listed(session, _COMMENT, table)[0])


def _referrers(session: MysqlSession, statement: str, table: Table) -> Iterable[Cells]:
    """Searches all tables for foreign keys to this one."""
    found = session.run(statement, table.schema, table.name)
    if not has_skipped(session.run):
        return found
    is_in_transaction = vars(session.driver)["server_status"] & SERVER_STATUS.SERVER_STATUS_IN_TRANS
    if not is_in_transaction:
        session.run("BEGIN")
    session.run(LOCK_REFERRERS.format(session.path(table)))
    found = session.run(statement, table.schema, table.name)
    if not is_in_transaction:
        session.run("ROLLBACK")
    return found


def dependants(session: MysqlSession, table: Table, effect: Effect) -> list[str]:
    harmless = ("NO ACTION", "RESTRICT") if effect.keeps_table else ()
    return [
        name
        for schema, name, target, rule in _referrers(session, _REFERENCES, table)
        if target == table.name
        and rule not in harmless
        and (effect.keeps_rows or (schema, name) != (table.schema, target))
    ]


def refers_to_itself(session: MysqlSession, table: Table) -> bool:
    own = "AND table_schema = ? AND table_name = ?"
    return bool(session.look_up(f"{_REFERRING} {own}", *[table.schema, table.name] * 2))


def index_on(session: MysqlSession, table: Table, key: set[str]) -> str | None:
    """Names an index that leads straight to the rows with one value of the key, if there is one."""
    cursor = session.driver.cursor(DictCursor)
    until_not_skipped(lambda: cursor.execute(f"SHOW INDEX FROM {session.path(table)}"), session.run)
    for name, parts in groupby(cursor.fetchall(), itemgetter("Key_name")):
        first, *_ = listed = list(parts)
        columns = [part["Column_name"] for part in listed]
        is_usable = (
            first["Index_type"] == "BTREE" and first.get("Ignored") != "YES" and first.get("Visible") != "NO"
        )
        if is_usable and (
            set(columns[: len(key)]) == key or (not first["Non_unique"] and set(columns) <= key)
        ):
            return str(name)
    return None


def schemas_with_hidden_rules(session: MysqlSession, table: Table) -> set[str]:
    """Lists the databases with a foreign key to the table whose `ON DELETE` the user may not see."""
    shown = {(schema, name) for schema, name, *_ in _referrers(session, _REFERENCES, table)}
    return {schema for schema, _ in set(_referrers(session, _REFERRING, table)) - shown}


def sequence_paths(session: MysqlSession, table: Table) -> dict[str, str]:
    """Maps each column whose default is the next value of a MariaDB sequence to that sequence's name."""
    return {
        name: found[1]
        for name, *_, default, _ in session.look_up(f"SHOW COLUMNS FROM {session.path(table)}")
        if (found := _NEXT_VALUE.fullmatch(str(default)))
    }


def sequences(session: MysqlSession, table: Table) -> list[Sequence]:
    """Lists the table's sequences, apart from those that cycle. A step of 0 means the server's default."""
    return [
        Sequence(column, path, step or 1, least, greatest)
        for column, path in sequence_paths(session, table).items()
        for step, least, greatest, cycles in session.run(
            f"SELECT increment, minimum_value, maximum_value, cycle_option FROM {path}"
        )
        if not cycles
    ]


def demands_primary_key(session: MysqlSession) -> bool:
    settings = "('innodb_force_primary_key', 'sql_require_primary_key')"
    return any(value == "ON" for _, value in session.run(f"SHOW VARIABLES WHERE variable_name IN {settings}"))
