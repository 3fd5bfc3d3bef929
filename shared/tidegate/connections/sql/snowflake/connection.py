"""`snowflake://user@account/database/schema?warehouse=...&private_key_file=...`."""

from contextlib import closing

from tidegate.connections.sql.warehouse.connection import Warehouse
from tidegate.connections.sql.warehouse.session import WarehouseSession


class Snowflake(Warehouse):
    def _connect(self) -> WarehouseSession:
        from tidegate.connections.sql.snowflake.session import SnowflakeSession

        return SnowflakeSession(self.url)

    def stop(self, handle: str) -> None:
        if handle.isdecimal():
            with closing(self.connect()) as session:
                session.run(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({handle})")
