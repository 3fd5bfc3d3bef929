"""Python that runs in the warehouse, a batch of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from tidegate.connections.sql.types import arrow_type
from tidegate.connections.sql.warehouse.session import Batched
from tidegate.engines.failures import ROW_LIMIT
from tidegate.engines.record_steps import applier
from tidegate.plan.model import Plan
from tidegate.plugins.step import Process, processes
from tidegate.schema.errors import TidegateError
from tidegate.schema.names import quoted

RECOVERED = "recovered"
"""The status on a row that goes on only because `on_error` clears or keeps."""


def of_values(
    function: Callable[..., object], returns: pa.DataType, replan: Callable[[], Plan] | None
) -> Batched:
    """Calls it once for each distinct value of a batch. What is sent refers to nothing of Tidegate's own."""
    from pyspark import cloudpickle

    sent = cloudpickle.dumps(function)

    def run(batches: Iterator[Any]) -> Iterator[pa.Array]:
        import pickle

        if replan:  # A plug-in's modules cannot be imported before.
            replan()
        call = pickle.loads(sent)
        for batch in batches:
            columns = batch if isinstance(batch, tuple) else (batch,)
            rows = list(zip(*(column.to_pylist() for column in columns), strict=True))
            # 0.0 and -0.0 are one key of a dict, but have two spellings.
            if any(pa.types.is_floating(column.type) for column in columns):
                yield pa.array([None if None in row else call(*row) for row in rows], returns)
            else:
                known = {row: call(*row) for row in set(rows) if None not in row}
                yield pa.array(map(known.get, rows), returns, size=len(rows))

    return run


def record_type(operation: Process) -> pa.DataType:
    """`status` is null or `RECOVERED` for a row that goes on, and else the kind of its status."""
    cells = [(f"c{index}", arrow_type(type_)) for index, type_ in enumerate(operation.after.values())]
    return pa.struct([("status", pa.string()), ("reason", pa.string()), *cells])


def of_records(replan: Callable[[], Plan], node: str, step: str) -> Batched:
    """Takes whether a row goes on, its number, and its columns. Each partition has an instance of its own."""

    def run(batches: Iterator[Any]) -> Iterator[pa.Array]:
        planned, notes = replan().nodes[node], dict[str, object]()
        operation = next(each for _, name, each in processes([planned]) if name == step)
        apply = applier(operation, planned, step, lambda: notes.update(status=RECOVERED))
        returns = record_type(operation)

        def outcome(is_live: bool, row: int | None, *cells: object) -> dict[str, object]:
            if not is_live:
                return {}
            notes.clear()
            try:
                result = apply(dict(zip(operation.before, cells, strict=True)), row and abs(row) % ROW_LIMIT)
            except TidegateError as error:
                return {"status": type(error).__name__, "reason": str(error)}
            if isinstance(result, dict):
                return notes | {f"c{index}": result[name] for index, name in enumerate(operation.after)}
            return {"status": "filter" if result is None else "reject", "reason": result}

        with operation.instance.running(f"step {quoted(step)} of {quoted(node)}", None):
            for batch in batches:
                yield pa.array(
                    [outcome(*row) for row in zip(*(each.to_pylist() for each in batch), strict=True)],
                    returns,
                )

    return run
