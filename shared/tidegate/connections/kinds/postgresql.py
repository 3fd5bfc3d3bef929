"""The kind `postgresql`."""

from tidegate.connections.sql.postgresql.connection import Postgres

CONNECTION = Postgres
OTHER_SCHEMES = ("postgres",)
EXTRA = "postgres"
