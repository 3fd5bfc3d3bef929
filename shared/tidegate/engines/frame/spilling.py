"""Lets Polars move rows to the disk when a step over a whole dataset would outgrow the memory.

Polars 2.2 spills in a sort, a `group_by`, a join that keeps no order, and a window whose expression gives a
value for each row. It does not spill in `is_first_distinct`, in a join that keeps its order, in a window of a
bare aggregate, or in a `group_by` that uses `first` or `last` or compares rows with an aggregate. So the
steps avoid those.

Its settings hold for the whole process, and it fixes its folder at the first spill. So only a run's own
workers spill, and calls and `tidegate.load` do not.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from pathlib import Path

import polars as pl

from tidegate.engines.batch.checkpoints import disk_failure
from tidegate.engines.frame.outcome import collect
from tidegate.plan.model import PlannedNode
from tidegate.schema.errors import Invalid
from tidegate.steps.operations import Compute, Distinct, Group, Join, Link, Measure, Operation, Sort

BUDGET = "TIDEGATE_MEMORY_BUDGET_MB"
"""The environment variable with which a user sets how much Polars may hold before it spills. Polars' own
variable would reach every process, and calls would then spill their rows to a folder outside the site."""
_MEGABYTES = 400
"""A run needs about a gigabyte more, for its batches under way and for what the allocator keeps."""
_SETTINGS = {
    "POLARS_OOC_DISK_BUDGET_MB": str(10**12),  # Only the disk limits a run.
    "POLARS_OOC_SPILL_COMPRESSION_LEVEL": "0",  # Compressing would double a sort's time.
    "POLARS_OOC_SPILL_MIN_BYTES": "8192",  # With many cores, a sort's pieces are small.
    "POLARS_OOC_MEMORY_PREFETCH_FRACTION": "0",  # Reading ahead overshoots the budget.
    "POLARS_SORT_TARGET_BUCKET_BYTES": str(16 << 20),
}
_SAMPLE_ROWS = 1000

_budget_bytes = ContextVar[int | None]("budget_bytes", default=None)


def is_spilling() -> bool:
    return _budget_bytes.get() is not None


@contextmanager
def spilling(
    nodes: Iterable[PlannedNode], others: Mapping[str, pl.LazyFrame], folder: Path
) -> Iterator[None]:
    """Holds the queries of these nodes to the budget, if a step needs that. `others` are the checkpoints that
    they read. Polars makes a private folder inside `folder`."""
    megabytes = os.environ.get(BUDGET) or str(_MEGABYTES)
    if not (megabytes.isdecimal() and (budget := int(megabytes) * 10**6)):
        raise Invalid(f"{BUDGET} must be a whole number of megabytes, and at least 1")
    operations = [each for node in nodes for step in node.steps for each in step.operations]
    # Polars would spill on its own when the machine's memory runs short, so it always gets the folder.
    settings = {**_SETTINGS, "POLARS_OOC_SPILL_DIR": str(folder.absolute())}
    # Matching holds its rows in memory anyway, and they would use up the budget of every other step.
    matches = any(isinstance(each, Compute | Link) for each in operations)
    if spills := not matches and any(_holds_rows(each, others, budget) for each in operations):
        settings["POLARS_OOC_MEMORY_BUDGET_MB"] = megabytes
    before = {name: os.environ.get(name) for name in settings}
    token = _budget_bytes.set(budget if spills else None)
    os.environ.update(settings)
    pl.Config.reload_env_vars()
    try:
        yield
    except pl.exceptions.PanicException as error:  # That is how Polars reports a spill that failed.
        if code := re.search(r"spill .*\(os error ([0-9]+)\)", str(error)):
            raise disk_failure(int(code[1])) from None
        raise
    finally:
        _budget_bytes.reset(token)
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        pl.Config.reload_env_vars()


def _holds_rows(operation: Operation, others: Mapping[str, pl.LazyFrame], budget: int) -> bool:
    if isinstance(operation, Join):
        return _is_large(others[operation.other], budget)
    if isinstance(operation, Measure):
        return any(rule.unique for rule in operation.rules)
    return isinstance(operation, Sort | Distinct | Group)


def counted(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Copies a large source's batches out of Arrow's memory, which Polars does not count in its budget."""
    if (budget := _budget_bytes.get()) is None:
        return frames

    def copies() -> Iterator[pl.DataFrame]:
        size = 0.0
        for frame in frames:
            size += frame.estimated_size()
            yield frame if size < budget / 10 else pl.DataFrame.deserialize(BytesIO(frame.serialize()))

    return _on_one_thread(copies())


def _on_one_thread(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """While it spills, Polars calls a source from many threads, and each would keep a heap of its own."""
    with ThreadPoolExecutor(1, "source") as pool:
        while (frame := pool.submit(next, frames, None).result()) is not None:
            yield frame


def compacted(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Copies the text of sorted rows. Each batch of them points into the text of many others, all of which
    would be spilled with it."""
    return rows.with_columns(pl.col(pl.String) + "") if is_spilling() else rows


def is_too_large_to_hold(rows: pl.LazyFrame) -> bool:
    """Says whether a hash table of a checkpoint's rows would take much of the budget."""
    return (budget := _budget_bytes.get()) is not None and _is_large(rows, budget)


def _is_large(rows: pl.LazyFrame, budget: int) -> bool:
    count, sample = collect([rows.select(pl.len())])[0], collect([rows.head(_SAMPLE_ROWS)])[0]
    row_bytes = sample.estimated_size() / max(1, sample.height) + 16 * sample.width + 32
    return bool(count.item() * row_bytes > budget / 3)
