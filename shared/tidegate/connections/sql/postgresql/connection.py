"""`postgresql://user:password@host:5432/database`, with any of libpq's parameters after a `?`."""

from collections.abc import Hashable
from typing import Any

from tidegate.connections.sql import views
from tidegate.connections.sql.database.connection import Database
from tidegate.connections.sql.postgresql.errors import explain
from tidegate.connections.sql.postgresql.session import PostgresSession
from tidegate.schema.errors import TidegateError


class Postgres(Database):
    _tables_behind = staticmethod(views.in_postgresql)

    def _location(self, session: Any) -> Hashable:
        # A server has many addresses, but only one moment at which it started.
        return tuple(session.run("SELECT extract(epoch FROM pg_postmaster_start_time()), current_database()"))

    def _connect(self) -> PostgresSession:
        return PostgresSession(self.url, tcp_user_timeout=30_000)

    def _connect_for_batch(self) -> PostgresSession:
        # A `COPY` may rightly go unread for long, while the server waits for a lock.
        return PostgresSession(self.url)

    def _explain(self, error: Exception, dataset: str) -> TidegateError | None:
        return explain(error, dataset)
