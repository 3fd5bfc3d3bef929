"""Makes two Parquet tables of a query's rows, in one pass.

A Spark query writes one table. So it writes a temporary external one, whose two partitions lie in the folders
of the two. Their files must then have the same columns, so a row of the second is packed into a text cell.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pyspark.sql.connect.functions import expr
from pyspark.sql.connect.observation import Observation

from tidegate.connections.sql.spark.client import SparkClient
from tidegate.connections.sql.spark.description import described
from tidegate.connections.sql.spark.errors import explaining
from tidegate.connections.sql.warehouse.session import Part, SplitResult
from tidegate.schema.errors import TidegateError

_SIDE = "_tidegate_side"
_COMMITTER = "org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol"
"""Spark's default. Those made for object stores write nothing outside a table's own folder."""


def split_write(
    session: SparkClient, query: str, most: Part, rest: Part, carrier: str, measures: Sequence[str]
) -> SplitResult | None:
    """Does the work of `WarehouseSession.split_write`."""
    spark, both = session.spark, f"{rest.table}_both"
    if spark.conf.get("spark.sql.sources.commitProtocolClass") != _COMMITTER:
        return None
    # Else the rows would be sorted by their side first.
    spark.conf.set("spark.sql.maxConcurrentOutputFileWriters", "3")
    hexadecimal = ", ".join(f"COALESCE(HEX({each}), '-')" for each in rest.columns.values())
    packed = f"IF({rest.condition}, CONCAT_WS(',', {hexadecimal}), {most.columns[carrier]})"
    names = {name: session.syntax.name(name) for name in most.columns}
    listed = [
        f"{'_packed' if name == carrier else sql} AS {names[name]}" for name, sql in most.columns.items()
    ]
    rows = session.frame(f"SELECT *, {packed} AS _packed FROM ({query}) AS _q")
    try:
        try:
            _prepare(session, rows.selectExpr(*listed), most.table, rest.table, both)
        except TidegateError:  # A catalog need not allow it.
            return None
        seen = Observation()
        if measures:
            rows = rows.observe(seen, *(expr(sql).alias(f"m{index}") for index, sql in enumerate(measures)))
            rows = rows.where(f"({most.condition}) OR ({rest.condition})")
        rows.selectExpr(*listed, f"{most.condition} AS {_SIDE}").write.insertInto(session.path(both))
        paths = [session.path(each) for each in (most.table, rest.table, both)]
        for path in paths:
            spark.catalog.refreshTable(path)
        counts = (f"SELECT {index}, COUNT(*) FROM {path}" for index, path in enumerate(paths))
        sizes = dict(session.run(" UNION ALL ".join(counts)))
    finally:
        with suppress(TidegateError):
            session.drop(both)
    if sizes[0] + sizes[1] != sizes[2]:  # The catalog has put a partition elsewhere.
        return None
    unpacked = ", ".join(
        f"CAST(UNHEX(NULLIF(_cells[{index}], '-')) AS STRING) AS {name}"
        for index, name in enumerate(rest.columns)
    )
    cells = f"SELECT SPLIT({names[carrier]}, ',') AS _cells FROM {paths[1]}"
    measured = [seen.get[f"m{index}"] for index in range(len(measures))]
    return SplitResult(sizes[0], measured, f"(SELECT {unpacked} FROM ({cells}) AS _u)")


def _prepare(session: SparkClient, rows: Any, most: str, rest: str, both: str) -> None:
    """Makes the three tables, empty and with the columns of these rows."""

    def folder(table: str) -> str:
        found = described(session, table)
        return found.details["Location"] if found else ""

    path, literal = session.path, session.syntax.literal
    with explaining():  # `catalog.createTable` would give each text column a collation of its own.
        rows.limit(0).write.saveAsTable(path(most), "parquet")
    session.run(f"CREATE TABLE {path(rest)} LIKE {path(most)}")
    one, other = folder(most), folder(rest)
    # Spark reads no folder whose name begins with an underscore, and this one goes when `rest` is dropped.
    session.run(
        f"CREATE TABLE {path(both)} USING parquet PARTITIONED BY ({_SIDE}) "
        f"LOCATION {literal(other + '/_both')} AS SELECT *, TRUE AS {_SIDE} FROM {path(most)} LIMIT 0"
    )
    session.run(
        f"ALTER TABLE {path(both)} ADD PARTITION ({_SIDE} = TRUE) LOCATION {literal(one)} "
        f"PARTITION ({_SIDE} = FALSE) LOCATION {literal(other)}"
    )
