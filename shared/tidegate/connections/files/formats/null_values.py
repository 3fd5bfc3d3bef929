"""Applies the property `null_values` to cells that were read as text."""

from dataclasses import replace

import pyarrow as pa

from tidegate.connections.base import FAULT, Read, Source


def with_properties(source: Source, request: Read) -> Source:
    if not request.properties.null_values:
        return source

    # Not sooner: this import is slow, and so is that of pandas, which Arrow tries at its first Python value.
    import pyarrow.compute as pc

    no_text = pa.scalar(None, pa.string())
    nulls = pa.array(request.properties.null_values, pa.string())
    # Arrow's text functions take no views.
    schema = pa.schema(
        [each.with_type(pa.string()) if each.type == pa.string_view() else each for each in source.schema]
    )

    def apply(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            pc.if_else(pc.is_in(column, nulls), no_text, column)
            if name != FAULT and column.type == pa.string()
            else column
            for name, column in zip(schema.names, batch.cast(schema).columns, strict=True)
        ]
        return pa.record_batch(columns, schema=schema)

    return replace(source, schema=schema, batches=map(apply, source.batches))
