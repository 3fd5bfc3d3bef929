"""Opens an input's dataset, which may be the mended rejected rows of an earlier run."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from tidegate.connections.base import Connection, Source
from tidegate.plan.model import Plan
from tidegate.schema.columns import REJECTED_COLUMNS
from tidegate.schema.names import fold
from tidegate.spec.dataset import Dataset


@contextmanager
def open_input(connection: Connection, dataset: Dataset, plan: Plan, name: str) -> Iterator[Source]:
    """Rejected rows have the columns of every node, and not all of those are the input's own extras.

    One that a step makes of this input is left out, to be made anew. So is one that the pipeline knows from
    another input, unless it holds a value: finding that out takes a second reading.
    """
    declared = plan.inputs[name].schema
    extra = plan.inputs[name].extra == "refuse" or any(
        plan.chain(node)[0] == name for node in plan.outputs.values()
    )
    arguments = dataset.dataset, dataset.properties, declared
    with connection.read(*arguments, extra=extra) as source:
        spellings = {fold(column): column for column in source.schema.names if not declared.find(column)}
        made, foreign = set[str](), set[str]()
        if spellings.keys() & REJECTED_COLUMNS:
            for other in (*plan.inputs, *plan.nodes):
                columns = spellings.keys() & map(fold, plan.schema_of(other))
                (made if plan.chain(other)[0] == name else foreign).update(
                    map(spellings.__getitem__, columns)
                )
        if foreign <= made:
            yield _without(source, made)
            return
        for batch in source.batches:
            foreign = {column for column in foreign if batch.column(column).null_count == batch.num_rows}
    with connection.read(*arguments, extra=extra) as source:
        yield _without(source, made | foreign)


def _without(source: Source, columns: set[str]) -> Source:
    kept = [place for place, name in enumerate(source.schema.names) if name not in columns]
    schema = pa.schema([source.schema.field(place) for place in kept])
    return Source(schema, (batch.select(kept) for batch in source.batches)) if columns else source
