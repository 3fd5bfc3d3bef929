"""Computes an expression for a single cell, for callers that read cells outside an engine."""

from collections.abc import Callable
from functools import cache

from tidegate.expressions.meaning import meaning
from tidegate.expressions.tree import Expression
from tidegate.schema.cells import BadCell, Value


def evaluator(expression: Expression) -> Callable[[Value], Value]:
    """Returns a function of the expression's only column. A failure raises `BadCell` with its reason."""
    meaning_of = cache(lambda each: evaluator(each.option) if each.primitive == "apply" else meaning(each))

    def evaluate(cell: Value) -> Value:
        known: dict[Expression, Value] = {}

        def value(each: Expression) -> Value:
            if each not in known:
                known[each] = compute(each)
            return known[each]

        def compute(each: Expression) -> Value:
            arguments = each.arguments
            match each.primitive:
                case "column":
                    return cell
                case "constant":
                    constant: Value = each.option
                    return constant
                case "fail":
                    raise BadCell(each.option)
                case "is_null":
                    return value(arguments[0]) is None
                case "coalesce":
                    return next((found for found in map(value, arguments) if found is not None), None)
                case "case":
                    branches = zip(arguments[:-1:2], arguments[1::2], strict=True)
                    return value(next((taken for test, taken in branches if value(test)), arguments[-1]))
                case "and" | "or":
                    decisive = each.primitive == "or"
                    if any(value(argument) is decisive for argument in arguments):
                        return decisive
                    return None if None in map(value, arguments) else not decisive
            values = list(map(value, arguments))
            return None if None in values else meaning_of(each)(*values)

        return value(expression)

    return evaluate
