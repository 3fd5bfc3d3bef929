"""Computes one expression for many columns at once, by stacking them into one long column.

Polars pays for each operation of each column, in memory once and in time with every batch. Reading a time
takes dozens of operations, so for a thousand columns that would cost far more than their cells do.
"""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.expressions import NO_CODE, Computed, Translator
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.tree import ARGUMENT, Expression, parts_of

FEWEST_COLUMNS, MOST_COLUMNS = 32, 64
"""Fewer columns are quicker one by one. More would make too wide a struct, whose type each field repeats."""


def stacked(
    projection: Projection,
    body: Expression,
    texts: Mapping[str, pl.Expr],
    code_for: Callable[[str, str], pl.Expr],
) -> dict[str, Computed]:
    """Computes `body` with each named text as its `ARGUMENT`. `code_for` numbers a name's reason."""
    reasons = list(dict.fromkeys(each.option for each in parts_of([body]) if each.primitive == "fail"))
    codes = [
        pl.select(code_for(name, reason).alias(reason) for reason in reasons).transpose().to_series()
        for name in texts
    ]
    fields = [(f"value {index}", f"failure {index}") for index in range(len(texts))]
    types = dtype(body.type), pl.Int32()
    result = pl.Struct([pl.Field(*each) for pair in fields for each in zip(pair, types, strict=True)])

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        values, failures = _computed(body, pl.concat(columns, rechunk=True), reasons)
        rows, parts = len(columns[0]), list[pl.Series]()
        for index, (value, failure) in enumerate(fields):
            parts.append(values.slice(index * rows, rows).alias(value))
            parts.append(codes[index].gather(failures.slice(index * rows, rows)).alias(failure))
        return pl.DataFrame(parts).to_struct()

    given = [projection.let(text) for text in texts.values()]
    together = projection.let(pl.map_batches(given, run, result, is_elementwise=True))
    return {
        name: Computed(projection.let(together.struct[value]), projection.let(together.struct[failure]))
        for name, (value, failure) in zip(texts, fields, strict=True)
    }


def _computed(body: Expression, texts: pl.Series, reasons: list[str]) -> list[pl.Series]:
    """Returns the values, and the index of each failure's reason."""
    projection = Projection(texts.to_frame("text").lazy())
    translator = Translator(
        projection,
        {ARGUMENT.option: projection.given["text"]},
        lambda reason: pl.lit(reasons.index(reason), pl.Int32),
    )
    value, failure = translator.compute(body)
    columns = {"value": value, "failure": NO_CODE if failure is None else failure}
    return projection.build(*columns.values()).select(**columns).collect(engine="in-memory").get_columns()
