from tidegate.expressions import arithmetic, texts
from tidegate.expressions.functions.function import Function, written
from tidegate.schema.types import INTEGER

ALL = [
    Function("abs(number)", "The number without its sign.", arithmetic.absolute),
    Function("sign(number)", "The integer -1, 0 or 1.", arithmetic.sign),
    Function(
        "round(number[, places])",
        "Halves go away from zero. A float is rounded as it is spelt, so 2.675 gives 2.68.",
        lambda number, places=texts.ZERO: arithmetic.rounded(number, written(places, "the places", INTEGER)),
    ),
    Function(
        "floor(number)",
        "The whole number at or below it.",
        lambda number: arithmetic.to_whole(number, "floor"),
    ),
    Function(
        "ceil(number)",
        "The whole number at or above it.",
        lambda number: arithmetic.to_whole(number, "ceil"),
        ["ceiling"],
    ),
    Function("trunc(number)", "The number without its fraction.", arithmetic.truncated),
    Function("mod(a, b)", "`a % b`.", lambda a, b: arithmetic.calculate("%", a, b)),
    Function(
        "div(a, b)",
        "The quotient of two integers, without its fraction.",
        lambda a, b: arithmetic.calculate("div", a, b),
    ),
    Function(
        "power(number, exponent)",
        f"The product of that many copies, from 1 to {arithmetic.MAX_EXPONENT}, by the rules of `*`.",
        lambda number, exponent: arithmetic.power(number, written(exponent, "the exponent", INTEGER)),
        ["pow"],
    ),
    Function(
        "sqrt(number)", "The square root, as a float. Below zero it is a failure.", arithmetic.square_root
    ),
]
