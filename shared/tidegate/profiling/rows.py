"""A dataset's rows as text, a batch at a time, as often as they are wanted."""

from collections import Counter
from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from tidegate.connections.arrow_types import type_name
from tidegate.connections.base import FAULT, Connection, LayoutNote, Read, Source
from tidegate.connections.files.formats.layout.decision import CLOSING_FAULT
from tidegate.engines.frame.cells import formatted, to_own_type
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.sources import scan
from tidegate.schema.columns import Schema
from tidegate.schema.types import TEXT, Type
from tidegate.spec.dataset import Properties


class TextRows:
    """A frame's columns are named by their indexes. The attributes are set once it has been read."""

    def __init__(self, connection: Connection, dataset: str, properties: Properties) -> None:
        self._connection, self.dataset, self.properties = connection, dataset, properties
        self.names: list[str] = []
        self.held_as: list[str] = []
        self.types: list[Type | None] = []
        """None where no type of ours is the column's own."""
        self.unreadable = 0
        self.closing = 0
        """How many of the unreadable rows are totals or notes at the end."""
        self.first_fault = ""
        self.layout: LayoutNote | None = None
        self.skipped = Counter[str]()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        with self._connection.read(Read(self.dataset, self.properties, Schema(), extra=True)) as source:
            fields = [field for field in source.schema if field.name != FAULT]
            schema = pa.schema(fields)
            self.names, self.held_as = schema.names, [type_name(field.type) for field in fields]
            self.types = [_own(each) for each in scan(Source(schema, iter(()))).collect_schema().dtypes()]
            self.unreadable, self.closing, self.first_fault = 0, 0, ""
            self.layout, self.skipped = source.layout, source.skipped
            for batch in source.batches:
                frame = _as_text(Source(source.schema, iter([batch])))
                if frame.width > len(fields):
                    faults = frame.drop_in_place(frame.columns[-1])
                    self.unreadable += faults.count()
                    self.closing += int(faults.str.starts_with(CLOSING_FAULT).sum())
                    self.first_fault = self.first_fault or next(iter(faults.drop_nulls()), "")
                    frame = frame.filter(faults.is_null())
                if frame.width and frame.height:
                    yield frame


def _own(dtype: pl.DataType) -> Type | None:
    type_ = to_own_type(pl.first(), dtype).type
    return None if type_ == TEXT and dtype != pl.String else type_


def _as_text(source: Source) -> pl.DataFrame:
    projection = Projection(scan(source))
    columns = {
        str(index): value
        if projection.dtypes[name] == pl.String
        else formatted(projection, value, projection.dtypes[name])
        for index, (name, value) in enumerate(projection.given.items())
    }
    return projection.build(*columns.values()).select(**columns).collect()
