"""The kind `snowflake`."""

from tidegate.connections.sql.snowflake.connection import Snowflake

CONNECTION = Snowflake
IS_ENGINE = True
