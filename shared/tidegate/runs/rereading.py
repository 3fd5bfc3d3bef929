"""Keeps an output that replaces its own input from undoing what others have changed there since the read.

The node that reads such an input keeps a digest of its rows beside its checkpoints. The write reads the input
again, once the target has shut other writers out, and goes on only if the digest is the same.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tidegate.connections.base import Source
from tidegate.connections.catalog import Entry
from tidegate.connections.sql.warehouse.connection import warehouse_of
from tidegate.connections.sql.warehouse.session import WarehouseSession
from tidegate.plugins.loader import plan_of
from tidegate.runs.checkpoints import Checkpoints
from tidegate.runs.graph import Graph
from tidegate.schema.errors import BadData, Conflict, Failed, NotFound
from tidegate.schema.names import quoted
from tidegate.spec.batch import BatchInput

if TYPE_CHECKING:
    import pyarrow as pa

_PATIENCE_SECONDS, _PATIENCE_FACTOR = 60, 5
_NO_ROWS = "no rows"
"""The digest of an empty dataset. It is also that of a missing one, which the write itself may have made."""


class _Reading(msgspec.Struct):
    digest: str
    seconds: float


def file_of(graph: Graph, checkpoints: Checkpoints, input_: str) -> Path:
    """Where the input's digest is, if it has one."""
    return checkpoints.reading(
        next(name for name, node in graph.computations.items() if node.input == input_)
    )


def remember(checkpoints: Checkpoints, node: str, started: float, digest: str) -> None:
    """`started` is when the node began to read, by `time.monotonic`."""
    checkpoints.reading(node).write_bytes(msgspec.json.encode(_Reading(digest, time.monotonic() - started)))


def digested(source: Source, on_end: Callable[[str], None]) -> Source:
    """The same rows. After the last, `on_end` gets a digest of them that does not depend on their order."""
    import polars as pl

    from tidegate.engines.frame.sources import frame_of

    def batches() -> Iterator[pa.RecordBatch]:
        rows, total = 0, 0
        for batch in source.batches:
            rows += batch.num_rows
            if batch.num_columns:
                total += int(frame_of(batch).hash_rows().cast(pl.Int128).sum())
            yield batch
        on_end(f"{rows} {total} {source.schema.names}" if rows else _NO_ROWS)

    return replace(source, batches=batches())


def table_digest(session: WarehouseSession, dataset: BatchInput) -> str:
    """Gives the digest of an input that a warehouse reads itself."""
    is_empty = dataset.if_missing == "empty" and not session.has_rows(dataset.dataset)
    return _NO_ROWS if is_empty else session.digest(dataset.dataset)


def require_unchanged(graph: Graph, checkpoints: Checkpoints, inputs: Mapping[str, Entry]) -> None:
    """Raises `Conflict` unless these inputs have the rows that the run read. A resume then reads anew."""
    for name, entry in inputs.items():
        dataset, file = quoted(graph.batch.inputs[name].dataset), file_of(graph, checkpoints, name)
        if file.exists():
            before = msgspec.json.decode(file.read_bytes(), type=_Reading)
            patience = _PATIENCE_SECONDS + _PATIENCE_FACTOR * before.seconds
            if _digest_within(patience, graph, name, entry) == before.digest:
                continue
            cause = f"{dataset} has changed since the run read it, and replacing it would undo that change"
        else:
            cause = f"the run cannot tell whether {dataset} has changed since it was read"
        checkpoints.outdated.touch()
        raise Conflict(
            f"{cause}, so it is left as it is. Run again, or resume to read it anew, while nothing else "
            "writes to it; or write the output to another dataset"
        )


def _digest_within(seconds: float, graph: Graph, name: str, entry: Entry) -> str | None:
    """The write holds a lock meanwhile. If an `ALTER TABLE` waits for that lock, this reading waits behind
    it, and no database can see that the three wait for each other. So the write gives up in time."""
    result = Future[str | None]()

    def read() -> None:
        try:
            result.set_result(_digest(graph, name, entry))
        except (NotFound, BadData):  # It could be read before.
            result.set_result(None)
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Failed(
            f"{quoted(graph.batch.inputs[name].dataset)} could not be read again within {seconds:.0f} s, "
            "to see whether it has changed; something else may be waiting to lock it"
        ) from None


def _digest(graph: Graph, name: str, entry: Entry) -> str:
    from tidegate.runs.inputs import open_input

    dataset, digests = graph.batch.inputs[name], list[str]()
    with closing(entry.open()) as connection:
        if graph.batch.warehouse:
            return warehouse_of(connection).pooled(lambda session: table_digest(session, dataset))
        with open_input(connection, dataset, plan_of(graph.pipeline, graph.plugins), name) as source:
            for _ in digested(source, digests.append).batches:
                pass
    return digests[0]
