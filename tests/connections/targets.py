"""A dataset of any connection as the tests write and read it, and rows to put there."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl

from tests.databases import writing
from tidegate.connections.base import FAULT, Read
from tidegate.connections.kinds import open_connection
from tidegate.schema.cells import reader
from tidegate.schema.columns import Schema
from tidegate.schema.names import fold
from tidegate.schema.types import INTEGER, TEXT
from tidegate.spec.dataset import Properties

MODES = ["append", "truncate", "drop"]

PEOPLE = Schema({"id": INTEGER, "name": TEXT})
OLD, NEW = [(1, "Ada"), (2, None)], [(3, "Grace")]
TEXTS = ["007", "NA", "null", "1e5", " a ", "=1+1", 'a,"b"\t\'c', "a\r\nb\n\\.\n", "\\N", "\ufeffß😀", "%s ?"]
VALUES = {
    "text": (pl.String, TEXTS),
    "integer": (pl.Int64, [0, 9007199254740993, 2**63 - 1, -(2**63)]),
    "float": (pl.Float64, [0.1, -2.0, 0.30000000000000004, 1e300, 1e-300]),
    "decimal(18,2)": (pl.Decimal(18, 2), [Decimal("0.10"), Decimal("-9999999999999999.99")]),
    "decimal(38,10)": (pl.Decimal(38, 10), [Decimal("1e-10"), Decimal("9" * 28 + "." + "9" * 10)]),
    "boolean": (pl.Boolean, [True, False]),
    "date": (pl.Date, [date(1, 1, 1), date(1900, 2, 28), date(2024, 2, 29), date.max]),
    "timestamp": (pl.Datetime("us"), [datetime(2024, 3, 31, 2, 30, 0, 1), datetime.min, datetime.max]),
    "timestamptz": (
        pl.Datetime("us", "UTC"),
        [datetime(1800, 1, 1, tzinfo=UTC), datetime(2099, 10, 27, 0, 30, 0, 999999, tzinfo=UTC)],
    ),
}


class Stop(Exception):
    pass


def stop():
    raise Stop


def people(rows):
    return pl.DataFrame(rows, schema={"id": pl.Int64, "name": pl.String}, orient="row")


class Target:
    """One dataset of a connection."""

    def __init__(self, url, suffix, folder):
        self.url, self.suffix, self.folder = url, suffix, folder
        self.connection, self.name = self.connect(), f"people{suffix}"

    def connect(self):
        return open_connection(self.url)

    def write(self, columns, mode="append", **options):
        write = writing(self.folder, columns, mode, **options)
        self.connection.write(self.name, write)
        return write

    def rows(self, declared=PEOPLE):
        """Typed, and sorted by the first column: a table has no order."""
        with self.connection.read(Read(self.name, Properties(), declared, extra=False)) as source:
            records = [record for batch in source.batches for record in batch.to_pylist()]
        assert not any(record.get(FAULT) for record in records)
        folded = ({fold(name): cell for name, cell in record.items()} for record in records)
        rows = [tuple(reader(t)(record[fold(name)]) for name, t in declared.items()) for record in folded]
        return sorted(rows, key=lambda row: (row[0] is None, row[0]))

    def names(self, declared, extra):
        with self.connection.read(Read(self.name, Properties(), declared, extra=extra)) as source:
            return [name for name in source.schema.names if name != FAULT]

    def stamp(self):
        return self.connection.last_write(self.name, "configuration", "result")
