"""Expressions as columns: one of values and, where they can fail, one of failure codes.

Every branch is computed for every row, which is safe since no primitive raises. The codes then say which
failure, if any, a row would have met by taking only its own branches.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tidegate.engines.frame.dtypes import dtype, literal
from tidegate.engines.frame.native import complete
from tidegate.engines.frame.primitives import PRIMITIVES
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.tree import ARGUMENT, Expression, parts_of

NO_CODE = pl.lit(None, pl.Int32)


class Computed(NamedTuple):
    value: pl.Expr
    """Of no meaning in a row that failed."""
    failure: pl.Expr | None = None
    """Null in a row that did not fail. None if no row can."""


def first_code(*codes: pl.Expr | None) -> pl.Expr | None:
    given = [code for code in codes if code is not None]
    return pl.coalesce(given) if len(given) > 1 else next(iter(given), None)


class Translator:
    def __init__(
        self,
        projection: Projection,
        columns: Mapping[str, pl.Expr],
        code_for: Callable[[str], pl.Expr],
        wanted: pl.Expr | None = None,
    ) -> None:
        """`code_for` numbers a reason. Python is not called for rows where `wanted` is false."""
        self._projection, self._columns, self._code_for, self._wanted = projection, columns, code_for, wanted
        self._known: dict[Expression, Computed] = {}
        self._alike: dict[object, Computed] = {}

    def compute(self, expression: Expression) -> Computed:
        if expression not in self._known:
            arguments = [self.compute(argument) for argument in expression.arguments]
            option = repr(expression.option) if expression.is_constant else expression.option
            key = (expression.primitive, expression.type, option, *map(id, arguments))
            if key not in self._alike:
                self._alike[key] = self._new(expression, arguments)
            self._known[expression] = self._alike[key]
        return self._known[expression]

    def _new(self, expression: Expression, arguments: Sequence[Computed]) -> Computed:
        values = [argument.value for argument in arguments]
        match expression.primitive:
            case "column":
                return Computed(self._columns[expression.option])
            case "constant":
                return Computed(literal(expression.option, expression.type))
            case "given":
                return Computed(literal(expression.option(), expression.type))
            case "fail":
                return Computed(literal(None, expression.type), self._code_for(expression.option))
            case "apply":
                value, failure = self._applied(expression.option, values[0])
                failure = first_code(arguments[0].failure, failure)
            case "case":
                return self._case(arguments)
            case "coalesce":
                value, failure = pl.coalesce(values), self._until(arguments, pl.Expr.is_not_null)
            case "and":
                value, failure = pl.all_horizontal(values), self._until(arguments, pl.Expr.not_)
            case "or":
                value, failure = pl.any_horizontal(values), self._until(arguments, lambda each: each)
            case _:
                value = self._strict(expression, values)
                failure = first_code(*(argument.failure for argument in arguments))
        return Computed(
            self._projection.let(value), None if failure is None else self._projection.let(failure)
        )

    def _strict(self, expression: Expression, values: list[pl.Expr]) -> pl.Expr:
        if expression.primitive == "is_null":
            return values[0].is_null()
        if any(argument.is_untyped for argument in expression.arguments):
            return literal(None, expression.type)
        native = PRIMITIVES[expression.primitive](self._projection, expression, *values)
        if native.value is None and native.unsure is None:
            native = native._replace(unsure=self._wanted)
        elif expression.primitive == "function" and native.unsure is not None and self._wanted is not None:
            native = native._replace(unsure=self._wanted & native.unsure)
        return complete(self._projection, expression, values, native)

    def _applied(self, body: Expression, text: pl.Expr) -> Computed:
        """Runs `body` as a query of its own on the distinct texts of each batch that has any."""
        codes = {
            each.option: self._code_for(each.option) for each in parts_of([body]) if each.primitive == "fail"
        }
        result = pl.Struct({"value": dtype(body.type), "failure": pl.Int32})

        def run(texts: pl.Series) -> pl.Series:
            if texts.null_count() == len(texts):
                return pl.Series(dtype=result).clear(len(texts))
            projection = Projection(texts.drop_nulls().unique().to_frame("text").lazy())
            given = projection.given["text"]
            value, failure = Translator(projection, {ARGUMENT.option: given}, codes.__getitem__).compute(body)
            columns = {"text": given, "value": value, "failure": NO_CODE if failure is None else failure}
            found = projection.build(*columns.values()).select(**columns)
            rows = texts.to_frame("text").lazy().join(found, "text", "left", maintain_order="left")
            return rows.drop("text").collect(engine="in-memory").to_struct()

        both = self._projection.let(self._projection.let(text).map_batches(run, result, is_elementwise=True))
        return Computed(both.struct["value"], both.struct["failure"] if codes else None)

    def _until(self, arguments: Sequence[Computed], decides: Callable[[pl.Expr], pl.Expr]) -> pl.Expr | None:
        """Finds the first failure up to the argument that decides the result."""
        later = None
        for value, failure in reversed(arguments):
            if later is not None:
                later = pl.when(decides(value)).then(NO_CODE).otherwise(self._projection.let(later))
            later = first_code(failure, later)
        return later

    def _case(self, arguments: Sequence[Computed]) -> Computed:
        value, failure = arguments[-1]
        for condition, taken in reversed(list(zip(arguments[:-1:2], arguments[1::2], strict=True))):
            value = self._projection.let(pl.when(condition.value).then(taken.value).otherwise(value))
            if failure is not None or taken.failure is not None:
                codes = [NO_CODE if code is None else code for code in (taken.failure, failure)]
                failure = pl.when(condition.value).then(codes[0]).otherwise(codes[1])
            failure = first_code(condition.failure, failure)
            failure = None if failure is None else self._projection.let(failure)
        return Computed(value, failure)
