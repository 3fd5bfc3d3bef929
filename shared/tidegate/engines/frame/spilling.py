"""Lets Polars move rows to the disk when a step over a whole dataset would outgrow the memory.

Polars 2.2 spills in a sort, a `group_by`, a join that keeps no order, and a window whose expression gives a
value for each row. It does not spill in `is_first_distinct`, in a join that keeps its order, in a window of a
bare aggregate, or in a `group_by` that uses `first` or `last` or compares rows with an aggregate. So the
steps avoid those. A `group_by` with `len` would spill its key twice, so they count a column instead.

Its settings hold for the whole process, and it fixes its folder at the first spill. So only a run's own
workers spill, and calls and `tidegate.load` do not.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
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
_MEGABYTES = 600
"""A run needs about a gigabyte more, for its batches under way and for what the allocator keeps."""
_BATCH_ROWS, _MOST_BATCH_ROWS, _BATCH_BYTES = "POLARS_IDEAL_MORSEL_SIZE", 100_000, 8 << 20
_SETTINGS = {
    _BATCH_ROWS: str(_MOST_BATCH_ROWS),
    "POLARS_OOC_DISK_BUDGET_MB": str(10**12),  # Only the disk limits a run.
    "POLARS_OOC_SPILL_COMPRESSION_LEVEL": "0",  # Compressing would double a sort's time.
    "POLARS_OOC_SPILL_MIN_BYTES": "8192",  # With many cores, a sort's pieces are small.
    "POLARS_OOC_MEMORY_PREFETCH_FRACTION": "0",  # Reading ahead overshoots the budget.
    "POLARS_SORT_TARGET_BUCKET_BYTES": str(16 << 20),
}
_SAMPLE_ROWS = 1000
_TEXT_COPIES = pl.col(pl.String) + ""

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
        # Polars would read a sixteenth of the machine's memory ahead from a checkpoint.
        settings["POLARS_ROW_GROUP_PREFETCH_SIZE"] = str(2 * pl.thread_pool_size())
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


def expect_rows_of(row_bytes: float) -> None:
    """Inside `spilling`, makes the batches smaller if rows are this long. Polars sizes them by their number
    of rows, and holds dozens outside the budget."""
    if is_spilling() and (rows := int(_BATCH_BYTES / max(1, row_bytes)) + 1) < int(os.environ[_BATCH_ROWS]):
        os.environ[_BATCH_ROWS] = str(rows)
        pl.Config.reload_env_vars()


def _holds_rows(operation: Operation, others: Mapping[str, pl.LazyFrame], budget: int) -> bool:
    if isinstance(operation, Join):
        return _is_large(others[operation.other], budget)
    if isinstance(operation, Measure):
        return any(rule.unique for rule in operation.rules)
    return isinstance(operation, Sort | Distinct | Group)


def counted(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Copies a source's rows out of Arrow's memory, which Polars does not count in its budget."""

    def copy(batch: pl.DataFrame) -> pl.DataFrame:
        others = pl.DataFrame.deserialize(BytesIO(batch.select(pl.exclude(pl.String)).serialize()))
        return batch.with_columns(_TEXT_COPIES, *others.get_columns())

    return rows.map_batches(copy, streamable=True, projection_pushdown=False, validate_output_schema=False)


def compacted(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Copies the text of sorted rows. Each batch of them points into the text of many others, all of which
    would be spilled with it."""
    return rows.with_columns(_TEXT_COPIES) if is_spilling() else rows


def is_too_large_to_hold(rows: pl.LazyFrame) -> bool:
    """Says whether a hash table of a checkpoint's rows would take much of the budget."""
    return (budget := _budget_bytes.get()) is not None and _is_large(rows, budget)


def _is_large(rows: pl.LazyFrame, budget: int) -> bool:
    count, sample = collect([rows.select(pl.len())])[0], collect([rows.head(_SAMPLE_ROWS)])[0]
    row_bytes = sample.estimated_size() / max(1, sample.height) + 16 * sample.width + 32
    return bool(count.item() * row_bytes > budget / 3)
