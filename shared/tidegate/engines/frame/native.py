"""What Polars makes of a primitive, and how the rest is made up.

Polars computes the cells on which it is known to agree with `meaning.py`. The others are left to that
module, once for each distinct value of a batch, and in a large run on every core.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from tidegate.engines.frame.dtypes import dtype, series
from tidegate.engines.frame.parallel.task import Task
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.meaning import meaning
from tidegate.expressions.tree import Expression


class Native(NamedTuple):
    value: pl.Expr | None
    """None leaves every cell to Python."""
    unsure: pl.Expr | None = None
    """True for the cells that are left to Python."""


IN_PYTHON = Native(None)


def or_python(projection: Projection, value: pl.Expr) -> Native:
    """Leaves to Python the cells for which Polars gave null."""
    value = projection.let(value)
    return Native(value, value.is_null())


def complete(
    projection: Projection, expression: Expression, arguments: Sequence[pl.Expr], native: Native
) -> pl.Expr:
    if native.value is not None and native.unsure is None:
        return native.value
    type_, task = expression.type, Task(partial(meaning, replace(expression, arguments=())))
    # 0.0 and -0.0 are one key of a dict, but have two spellings. A list cannot be a key.
    can_share = all(argument.type.kind not in ("float", "list") for argument in expression.arguments)

    def fill(columns: Sequence[pl.Series]) -> pl.Series:
        result, unsure, *given = columns
        if not unsure.any():
            return result
        indexes = unsure.arg_true()
        rows = list(zip(*(column.gather(indexes).to_list() for column in given), strict=True))
        if can_share and len(distinct := list(dict.fromkeys(rows))) < len(rows):
            known = dict(zip(distinct, task(distinct), strict=True))
            values = list(map(known.__getitem__, rows))
        else:
            values = task(rows)
        return result.clone().scatter(indexes, series(values, type_))

    conditions = [argument.is_not_null() for argument in arguments]
    unsure = pl.all_horizontal(*conditions, *([] if native.unsure is None else [native.unsure]))
    value = pl.lit(None, dtype(type_)) if native.value is None else native.value
    inputs = [projection.let(each) for each in (value, unsure, *arguments)]
    filled = pl.map_batches(inputs, fill, dtype(type_), is_elementwise=True)
    # For a batch with no such cell, Polars then does not call Python at all.
    return filled if native.value is None else pl.when(inputs[1]).then(filled).otherwise(inputs[0])
