"""Answers for the texts of a column that have one of a step's common shapes, without Python."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from tidegate.engines.frame.native import IN_PYTHON, Native, or_python
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.quick_paths import LONGEST, Check, CommonShape, Group, QuickPath
from tidegate.expressions.tree import Expression

FEWEST_ROWS = 1000
"""Python is done with fewer rows than this before Polars has prepared a shape."""


def function(projection: Projection, expression: Expression, *arguments: pl.Expr) -> Native:
    if not isinstance(expression.option, QuickPath):
        return IN_PYTHON
    inputs = [projection.let(each) for each in arguments]
    answer = partial(quick_answers, expression.option)
    return or_python(projection, pl.map_batches(inputs, answer, pl.String, is_elementwise=True))


def quick_answers(path: QuickPath, columns: Sequence[pl.Series]) -> pl.Series:
    """Takes the texts and the further arguments. Gives null for each row that it leaves to Python."""
    texts, *arguments = columns
    answers = pl.Series(dtype=pl.String).clear(len(texts))
    if len(texts) < FEWEST_ROWS:
        return answers
    keys = {f"argument {index}": each for index, each in enumerate(arguments)}
    rows = pl.DataFrame({"text": texts, **keys}).with_row_index("row")
    rows = rows.filter(pl.col("text").str.len_chars() <= LONGEST).drop_nulls()
    if path.ignoring:
        rows = rows.with_columns(pl.col("text").str.replace_many(list(path.ignoring), [""]))
    if path.key is not None:
        key = pl.col("text").str.extract(f"^(?:{path.key})", 0).fill_null("")
        rows = rows.select("row", "text", key.alias("key"), *keys)
    by = rows.columns[2:]
    alike = rows.partition_by(by, as_dict=True, include_key=False) if by else {(): rows}
    found = []
    for values, left in alike.items():
        for shape in path.shapes(*values) if len(left) >= FEWEST_ROWS else ():
            tried = _tried(shape, left)
            found.append(tried.select("row", "answer").drop_nulls())
            left = left.filter(tried["answer"].is_null())
            if len(left) < FEWEST_ROWS:
                break
    if found:
        together = pl.concat(found).sort("row")
        answers.scatter(together["row"], together["answer"])
    return answers


def _tried(shape: CommonShape, rows: pl.DataFrame) -> pl.DataFrame:
    """Gives each row's number and its answer, which is null unless the text has the shape."""
    groups = pl.col("text").str.extract_groups(f"^(?P<whole>{shape.pattern})$")
    fits = pl.all_horizontal(pl.col("groups").struct["whole"].is_not_null(), *map(_holds, shape.checks))
    answer = pl.concat_str(pl.lit(each) if isinstance(each, str) else _text(each) for each in shape.answer)
    matched = rows.lazy().with_columns(groups=groups)
    return matched.select("row", answer=pl.when(fits).then(answer)).collect(engine="in-memory")


def _text(group: Group) -> pl.Expr:
    text = pl.col("groups").struct[group.name].fill_null("")
    if group.case:
        text = text.str.to_lowercase() if group.case == "lower" else text.str.to_uppercase()
    return text.replace(dict(group.table)) if group.table else text


def _holds(check: Check) -> pl.Expr:
    text = _text(check.group)
    if isinstance(check.test, str):
        holds = text.str.contains(f"^(?:{check.test})$")
    else:
        holds = text.is_in(pl.Series(list(check.test), dtype=pl.String).implode())
    return holds if check.passes else ~holds
