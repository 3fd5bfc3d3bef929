"""`postgresql://user:password@host:5432/database`, with any of libpq's parameters after a `?`."""

from tidegate.connections.sql.database import Database
from tidegate.connections.sql.postgresql.errors import explain
from tidegate.connections.sql.postgresql.session import PostgresSession
from tidegate.schema.errors import TidegateError


class Postgres(Database):
    kind = "postgresql"

    def _connect(self) -> PostgresSession:
        return PostgresSession(self.url)

    def _explain(self, error: Exception, dataset: str) -> TidegateError | None:
        return explain(error, dataset)


CONNECTION = Postgres
