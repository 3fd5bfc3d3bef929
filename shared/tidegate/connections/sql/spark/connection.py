"""`sc://host:port/;token=...;schema=...`: a Spark Connect server, which is also how Databricks is reached."""

from contextlib import closing, suppress

from tidegate.connections.sql.spark.address import SparkAddress
from tidegate.connections.sql.warehouse.connection import Warehouse
from tidegate.connections.sql.warehouse.session import SessionLost, WarehouseSession
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted


class Spark(Warehouse):
    def _connect(self, handle: str | None = None) -> WarehouseSession:
        address = SparkAddress.parse(self.url)
        from tidegate.connections.sql.spark.session import SparkConnect

        return SparkConnect(address, handle)

    def stop(self, handle: str) -> None:
        with suppress(SessionLost), closing(self._connect(handle)) as session:
            session.interrupt()

    def require_target(self, dataset: str) -> None:
        super().require_target(dataset)
        if SparkAddress.parse(self.url).is_databricks and dataset != dataset.lower():
            raise Invalid(f"a Databricks table's name is in lower case; write {quoted(dataset.lower())}")
