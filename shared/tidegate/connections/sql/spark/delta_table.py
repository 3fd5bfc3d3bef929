"""Writes a Delta table. A write is one commit, and its stamp that commit's note.

Delta itself skips a commit whose `txnVersion`, here the run's start, is not above the last of its `txnAppId`.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tidegate.connections.base import Stamp, already_written
from tidegate.connections.sql.warehouse.session import StagedWrite
from tidegate.connections.sql.warehouse.stamps import newest, spelt, stamps_in
from tidegate.schema.errors import Conflict
from tidegate.schema.names import quoted

if TYPE_CHECKING:
    from tidegate.connections.sql.spark.session import SparkConnect


class DeltaTable:
    def __init__(self, session: SparkConnect, table: str, *, exists: bool) -> None:
        self._session, self._table, self._exists = session, table, exists

    def last_write(self, configuration: str, output: str) -> Stamp | None:
        if not self._exists:
            return None
        # Only Databricks takes this statement as a subquery.
        notes = self._session.run(f"DESCRIBE HISTORY {self._session.path(self._table)}", "userMetadata")
        return newest((each for (note,) in notes for each in stamps_in(note)), configuration, output)

    def _if_unchanged(self, query: str) -> str:
        """The query, made to fail unless the table is as it is now. Delta has no lock, but a commit that
        has read the table conflicts with a change to those rows."""
        session = self._session
        now, then = session.syntax.text(session.digest(self._table)), session.digest_query(self._table)
        return f"SELECT * FROM ({query}) AS _u WHERE ASSERT_TRUE(({then}) = {now}) IS NULL"

    def deliver(self, delivery: StagedWrite) -> None:
        session, stamp, path = self._session, delivery.stamp, self._session.path(self._table)
        target = None if delivery.mode == "drop" else session.schema(self._table)
        query = session.query_for(delivery, target)
        if delivery.require_unchanged:
            query = self._if_unchanged(query) if self._exists else query
            delivery.require_unchanged()
        writer = session.frame(query).write.options(
            userMetadata=spelt([stamp]),
            txnAppId=f"tidegate/{stamp.configuration}/{stamp.output}",
            txnVersion=str(round(stamp.started.timestamp() * 10**6)),
            partitionOverwriteMode="static",
        )
        delivery.before_commit()
        if target is not None:
            writer.insertInto(path, overwrite=delivery.mode == "truncate")
        else:
            if any(re.search(r"[ ,;{}()=]", name) for name in delivery.columns):
                writer = writer.option("delta.columnMapping.mode", "name")
            mode = "overwrite" if delivery.mode == "drop" else "error"
            writer.option("overwriteSchema", "true").saveAsTable(path, "delta", mode)
        self._exists = True
        if not already_written(self.last_write(stamp.configuration, stamp.output), stamp, self._table):
            raise Conflict(f"Delta skipped the write, since a later run has written {quoted(self._table)}")
