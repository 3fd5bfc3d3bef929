"""Short ways to read and write a connection's datasets."""

import itertools
import os
import signal
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.connections.base import FAULT, Read, Stamp, Write
from tidegate.connections.kinds import FOLDER
from tidegate.schema.columns import Schema
from tidegate.schema.types import parse_type
from tidegate.spec.dataset import Properties


def stamp(number, configuration="c"):
    return Stamp(
        configuration, "result", f"run-{number}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    )


def go_on():
    """A `before_commit` that another process can be given."""


class Datasets:
    def __init__(self, scratch, connection=None):
        self.scratch, self.root = scratch, scratch / "root"
        self.root.mkdir(exist_ok=True)
        self.connection = connection or FOLDER.open(str(self.root))
        self._runs = itertools.count(1)

    def table(self, dataset, declared=(), *, extra=True, **properties):
        types = declared if isinstance(declared, dict) else dict.fromkeys(declared, "text")
        schema = Schema({name: parse_type(type_) for name, type_ in types.items()})
        with self.connection.read(Read(dataset, Properties(**properties), schema, extra=extra)) as source:
            return pa.Table.from_batches(source.batches, source.schema)

    def read(self, dataset, declared=(), **options):
        """The rows, each with a `fault` only if it has one."""
        rows = self.table(dataset, declared, **options).to_pylist()
        return [{**row, "fault": fault} if (fault := row.pop(FAULT, None)) else row for row in rows]

    def parse(self, content, declared=(), name="a.csv", **options):
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.read(name, declared, **options)

    def staged(self, columns, mode="drop", run=None, before_commit=go_on, **properties):
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / "rows.parquet"
        pq.write_table(pa.table(columns), path)
        return Write(path, mode, run or stamp(next(self._runs)), Properties(**properties), before_commit)

    def write(self, dataset, columns, mode="drop", **options):
        write = self.staged(columns, mode, **options)
        self.connection.check_write(dataset, write)
        self.connection.write(dataset, write)


def die_at_step(step, root, write, dataset="a.csv"):
    """Writes the dataset, and kills its own process at that one of the flushes to the disk."""
    steps, fsync = itertools.count(), os.fsync

    def flush_or_die(descriptor):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        fsync(descriptor)

    os.fsync = flush_or_die
    FOLDER.open(str(root)).write(dataset, write)
