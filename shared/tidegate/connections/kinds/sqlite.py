"""The kind `sqlite`."""

from tidegate.connections.sql.sqlite.connection import Sqlite

CONNECTION = Sqlite
