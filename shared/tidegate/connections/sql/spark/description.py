"""What Spark's catalog says of a table."""

import re
from itertools import takewhile
from typing import NamedTuple

from tidegate.connections.sql.spark.client import SparkClient
from tidegate.connections.sql.target import Target
from tidegate.connections.sql.warehouse.session import StagedWrite
from tidegate.schema.errors import BadData, NotFound
from tidegate.schema.names import fold, quoted

_OF_LAYOUT = ("Provider", "Num Buckets", "Bucket Columns", "Sort Columns", "Storage Properties", "Collation")


class Description(NamedTuple):
    columns: list[tuple[str, ...]]
    """The name, type and comment of each. Then, under headings, those that partition it or have a default."""
    details: dict[str, str]

    @property
    def layout(self) -> object:
        return self.columns, [self.details.get(each) for each in _OF_LAYOUT]

    @property
    def is_delta(self) -> bool:
        return self.details.get("Provider", "").lower() == "delta"

    @property
    def partitioning(self) -> list[tuple[str, ...]]:
        """The columns that partition the table. The first line under the heading holds only titles."""
        return self._under("# Partition Information")[1:]

    @property
    def target(self) -> Target:
        """The facts that rule out a write. Only Databricks has row filters and column masks."""
        has_filter, has_masks = "Row Filter" in self.details, bool(self._under("# Column Masks"))
        is_append_only = "delta.appendonly=true" in self.details.get("Table Properties", "").lower()
        features = {
            "its partitioning": self.partitioning or self._under("# Partitioning"),
            "its buckets": "Num Buckets" in self.details,
            "its row filter": has_filter,
            "its column masks": has_masks,
        }
        keeps_rows = ["its owner has set delta.appendOnly"] if is_append_only else []
        return Target(
            # A write to Delta gives its columns by position, so it can leave none out.
            defaulted=[] if self.is_delta else [line[0] for line in self._under("# Column Default Values")],
            lost_by_drop=[what for what, is_there in features.items() if is_there],
            against_delete=keeps_rows
            + (["its row filter may hide rows from the user"] if has_filter else []),
            against_drop=keeps_rows,
            may_mask=has_masks,
        )

    def _under(self, heading: str) -> list[tuple[str, ...]]:
        """Returns the lines between this heading and the next. Only a heading has no second cell."""
        for index, line in enumerate(self.columns):
            if line[0] == heading and not line[1]:
                return list(takewhile(lambda each: each[1], self.columns[index + 1 :]))
        return []


def described(session: SparkClient, table: str) -> Description | None:
    """Asks the catalog about a table. It returns None if there is no such table."""
    try:
        lines = session.run(f"DESCRIBE TABLE EXTENDED {session.path(table)}")
    except NotFound:
        return None
    starts = [at for at, line in enumerate(lines) if line[0] == "# Detailed Table Information"]
    start = starts[-1] if starts else len(lines)
    details = list(takewhile(lambda line: line[0], lines[start:]))
    columns = [line for line in lines[:start] + lines[start + len(details) :] if line[0]]
    return Description(columns, {"Type": "VIEW", **{line[0]: line[1] for line in details}})


def require_values_fit(session: SparkClient, table: str, found: Description, write: StagedWrite) -> None:
    """Raises if the table would store a text as another. Most have no column that could."""
    values, changes = {fold(name): sql for name, sql in write.columns.items()}, {}
    for name, type_, *_ in takewhile(lambda line: line[1], found.columns):
        if fold(name) in values and (width := re.match(r"(var)?char\(([0-9]+)\)", type_)):
            changes[f"{quoted(name)} is {width[0]}, and would cut or pad"] = (
                f"LENGTH({values[fold(name)]}) {'>' if width[1] else '<>'} {width[2]}"
            )
    for name, type_, *_ in found.partitioning:
        if fold(name) in values and type_.startswith(("string", "varchar", "char")):
            changes[f"{quoted(name)} partitions it, and would make null of empty text in"] = (
                f"{values[fold(name)]} IN ('', '__HIVE_DEFAULT_PARTITION__')"
            )
    if not changes:
        return
    measures = ", ".join(f"COUNT_IF({each})" for each in changes.values())
    (counts,) = session.run(f"SELECT {measures} FROM {write.source} AS _d")
    if problems := [f"{what} {n} of the rows" for what, n in zip(changes, counts, strict=True) if n]:
        raise BadData(f"{quoted(table)} cannot hold the output: {'; '.join(problems)}")
