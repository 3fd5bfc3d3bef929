"""What SQLite's errors mean."""

import re
import sqlite3

from tidegate.connections.sql.database.lookup import too_slow
from tidegate.schema.errors import BadData, Failed, TidegateError
from tidegate.schema.names import quoted

_TRANSIENT = ("BUSY", "LOCKED", "NOMEM", "IOERR", "FULL", "CANTOPEN", "PROTOCOL", "SCHEMA")
_PERMANENT = ("CORRUPT", "NOTADB", "READONLY", "PERM", "TOOBIG", "MISMATCH", "CONSTRAINT")
_NAMES_ONLY = (
    "no such ",
    "too many columns",
    "foreign key mismatch",
    "there is already ",
    "integer overflow",
)


def explain(error: Exception, dataset: str) -> TidegateError | None:
    """SQLite's own words are used only where they are known to quote no value."""
    if not isinstance(error, sqlite3.Error):
        return None
    where = f"SQLite table {quoted(dataset)}" if dataset else "SQLite"
    name, message = getattr(error, "sqlite_errorname", "SQLITE_ERROR"), str(error)
    family = name.split("_")[1]
    if family == "INTERRUPT":
        return too_slow(dataset)
    if family in _TRANSIENT:
        return Failed(f"{where}: {message}")
    if name == "SQLITE_CONSTRAINT_TRIGGER":
        return BadData(f"{where}: a trigger or a foreign key refused the change")
    if family in _PERMANENT or message.startswith(_NAMES_ONLY):
        return BadData(f"{where}: {message}")
    if column := re.match(r"Could not decode to UTF-8 column '(.*?)' with text", message):
        return BadData(f"{where}: column {quoted(column[1])} holds text that is not UTF-8")
    return BadData(f"{where}: a view, a trigger or a constraint could not be evaluated")
