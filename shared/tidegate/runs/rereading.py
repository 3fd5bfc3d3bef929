"""Keeps an output that replaces its own input from undoing what others have changed there since the read.

The node that reads such an input keeps a digest of its rows beside its checkpoints. The write reads the input
again, once the target has shut other writers out, and goes on only if the digest is the same.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

import msgspec

from tidegate.connections.catalog import Entry
from tidegate.engines.base import Engine, Job
from tidegate.engines.batch.checkpoints import Reading
from tidegate.schema.errors import BadData, Conflict, Failed, NotFound
from tidegate.schema.names import quoted

_PATIENCE_SECONDS, _PATIENCE_FACTOR = 60, 5


def file_of(job: Job, input_: str) -> Path:
    """Names the file that has the input's digest, if one was kept."""
    readers = (name for name, node in job.graph.computations.items() if node.input == input_)
    return job.checkpoints.reading(next(readers))


def require_unchanged(engine: Engine, inputs: Mapping[str, Entry]) -> None:
    """Raises `Conflict` unless these inputs have the rows that the run read. A resume then reads anew."""
    for name, entry in inputs.items():
        dataset, file = quoted(engine.graph.batch.inputs[name].dataset), file_of(engine.job, name)
        if file.exists():
            before = msgspec.json.decode(file.read_bytes(), type=Reading)
            patience = _PATIENCE_SECONDS + _PATIENCE_FACTOR * before.seconds
            if _digest_within(patience, engine, name, entry) == before.digest:
                continue
            cause = f"{dataset} has changed since the run read it, and replacing it would undo that change"
        else:
            cause = f"the run cannot tell whether {dataset} has changed since it was read"
        engine.checkpoints.outdated.touch()
        raise Conflict(
            f"{cause}, so it is left as it is. Run again, or resume to read it anew, while nothing else "
            "writes to it; or write the output to another dataset"
        )


def _digest_within(seconds: float, engine: Engine, name: str, entry: Entry) -> str | None:
    """Reads the input again, but gives up in time. The write holds a lock meanwhile. If an `ALTER TABLE`
    waits for that lock, this reading waits behind it, and no database can see the deadlock."""
    result = Future[str | None]()

    def read() -> None:
        try:
            result.set_result(engine.digest(name, entry))
        except (NotFound, BadData):  # It could be read before.
            result.set_result(None)
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        dataset = engine.graph.batch.inputs[name].dataset
        raise Failed(
            f"{quoted(dataset)} could not be read again within {seconds:.0f} s, "
            "to see whether it has changed; something else may be waiting to lock it"
        ) from None
