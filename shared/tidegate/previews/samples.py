"""The first rows of an upload or a dataset. It loads Polars and drivers, so it runs in a worker."""

import io

import polars as pl

from tidegate.connections.arrow_types import type_name
from tidegate.connections.base import FAULT, Read, Source
from tidegate.connections.catalog import Catalog
from tidegate.connections.files import formats
from tidegate.connections.files.formats.layout.names import names_in_order
from tidegate.engines.frame.outcome import collect
from tidegate.engines.frame.sources import scan
from tidegate.protocol.previews import SAMPLE_ROWS, Cells, Sample, Upload
from tidegate.schema.cells import BadCell, to_text
from tidegate.schema.columns import Schema
from tidegate.spec.dataset import Dataset, Properties
from tidegate.spec.run_configuration import Permission


def cell_text(value: object) -> str | None:
    try:
        return None if value is None else to_text(value)
    except BadCell:
        return str(value)


def _head(source: Source) -> pl.DataFrame:
    batches, wanted = [], SAMPLE_ROWS
    for batch in source.batches:
        batches.append(batch.slice(0, wanted))
        if (wanted := wanted - batch.num_rows) <= 0:
            break
    return collect([scan(Source(source.schema, iter(batches)))])[0]


def read_upload(file: str, content: bytes, properties: Properties) -> Upload:
    formats.require_name(file)
    source = formats.read(io.BytesIO(content), Read(file, properties, Schema(), True))
    rows: list[Cells] = [[cell_text(cell) for cell in row] for row in _head(source).iter_rows()]
    columns = {field.name: type_name(field.type) for field in source.schema}
    return Upload(file, columns, rows, properties.decimal, has_header=properties.header_row != 0)


def frame_of(
    sample: Sample, declared: Schema, catalog: Catalog, need: Permission | None
) -> tuple[pl.LazyFrame, Properties]:
    """A dataset is read with its declared columns, so that a preview finds the layout that a run will."""
    if isinstance(sample, Upload):
        names = list(sample.columns)
        if not sample.has_header and len(declared) <= (width := sum(name != FAULT for name in names)):
            names[:width] = names_in_order(width, declared).values()
        frame = pl.LazyFrame(sample.rows, dict.fromkeys(names, pl.String), orient="row")
        return frame, Properties(decimal=sample.decimal)
    wanted = Dataset.parse(sample.dataset)
    connection = catalog.open(wanted.connection, need)
    with connection.read(Read(wanted.dataset, wanted.properties, declared, extra=True)) as source:
        return _head(source).lazy(), wanted.properties
