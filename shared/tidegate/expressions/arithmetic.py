"""Builds arithmetic: the type of each result, and which results can fail."""

from tidegate.expressions import build
from tidegate.expressions.meaning import DIVISIONS, meaning
from tidegate.expressions.tree import Expression, constant, fail
from tidegate.schema.errors import Invalid
from tidegate.schema.types import FLOAT, INTEGER, MAX_PRECISION, decimal

QUOTIENT_PLACES = 6
MAX_EXPONENT = 64


def calculate(symbol: str, left: Expression, right: Expression) -> Expression:
    allowed = ("integer",) if symbol in ("%", "div") else build.NUMBERS
    left, right = build.expect(left, symbol, *allowed), build.expect(right, symbol, *allowed)
    kinds = {left.type.kind, right.type.kind}
    if "float" in kinds or (kinds == {"integer"} and symbol != "/"):
        type_ = FLOAT if "float" in kinds else INTEGER
        left, right = build.cast(left, type_), build.cast(right, type_)
    else:
        left, right = build.cast(left, build.as_decimal(left)), build.cast(right, build.as_decimal(right))
        precision, scale = _digits(symbol, left, right)
        type_ = decimal(min(precision, MAX_PRECISION), scale)
        if precision <= MAX_PRECISION and symbol != "/":
            return Expression("arithmetic", type_, (left, right), symbol)
    result = Expression("arithmetic", type_, (left, right), symbol)
    if symbol not in DIVISIONS:
        return build.or_fail(result, "overflow")
    has_null = build.any_of(build.is_null(left), build.is_null(right))
    by_zero = build.compare("=", right, build.integer(0))
    branches = [(has_null, constant(None, type_)), (by_zero, fail("division by zero", type_))]
    return build.coalesce(result, build.case(branches, fail("overflow", type_)))


def _digits(symbol: str, left: Expression, right: Expression) -> tuple[int, int]:
    """The precision and scale that hold every result."""
    one, other = left.type, right.type
    if symbol == "*":
        if one.scale + other.scale > MAX_PRECISION:
            raise Invalid(f"the product would have more than {MAX_PRECISION} places; round a factor first")
        return one.precision + other.precision, one.scale + other.scale
    if symbol == "/":
        scale = max(QUOTIENT_PLACES, one.scale, other.scale)
        return one.precision - one.scale + other.scale + scale, scale
    scale = max(one.scale, other.scale)
    return max(one.precision - one.scale, other.precision - other.scale) + 1 + scale, scale


def small(left: Expression | int, symbol: str, right: Expression | int) -> Expression:
    """Of integers for which the caller knows that there is no overflow and no division by zero."""
    sides = tuple(build.integer(each) if isinstance(each, int) else each for each in (left, right))
    result = Expression("arithmetic", INTEGER, sides, symbol)
    if all(each.is_constant and not each.is_untyped for each in sides):
        return constant(meaning(result)(*(each.option for each in sides)), INTEGER)
    return result


def negate(value: Expression) -> Expression:
    return calculate("-", build.integer(0), value)


def absolute(value: Expression) -> Expression:
    value = build.expect(value, "abs", *build.NUMBERS)
    negated = build.cast(negate(value), value.type)
    return build.case([(build.compare("<=", value, build.integer(0)), negated)], value)


def rounded(value: Expression, places: int) -> Expression:
    value = build.expect(value, "round", *build.NUMBERS)
    if not 0 <= places <= MAX_PRECISION:
        raise Invalid(f"round takes from 0 to {MAX_PRECISION} places")
    if value.type == FLOAT:
        return Expression("round", FLOAT, (value,), places)
    if value.type.scale <= places:
        return value
    whole = value.type.precision - value.type.scale + 1
    return Expression("round", decimal(whole + places, places), (value,), places)


def to_whole(value: Expression, direction: str) -> Expression:
    """`direction` is floor or ceil."""
    value = build.expect(value, direction, *build.NUMBERS)
    near = rounded(value, 0)
    if near is value:
        return value
    beyond, back = (">", "-") if direction == "floor" else ("<", "+")
    stepped = build.cast(calculate(back, near, build.integer(1)), near.type)
    return build.case([(build.compare(beyond, near, value), stepped)], near)


def truncated(value: Expression) -> Expression:
    is_negative = build.compare("<", build.expect(value, "trunc", *build.NUMBERS), build.integer(0))
    return build.case([(is_negative, to_whole(value, "ceil"))], to_whole(value, "floor"))


def sign(value: Expression) -> Expression:
    value = build.expect(value, "sign", *build.NUMBERS)
    signs = {">": 1, "<": -1, "=": 0}
    return build.case(
        [
            (build.compare(symbol, value, build.integer(0)), build.integer(each))
            for symbol, each in signs.items()
        ]
    )


def power(value: Expression, exponent: int) -> Expression:
    if not 1 <= exponent <= MAX_EXPONENT:
        raise Invalid(f"power takes an exponent from 1 to {MAX_EXPONENT}")
    if exponent == 1:
        return build.expect(value, "power", *build.NUMBERS)
    root = power(value, exponent // 2)
    square = calculate("*", root, root)
    return calculate("*", square, value) if exponent % 2 else square


def square_root(value: Expression) -> Expression:
    number = build.cast(build.expect(value, "sqrt", *build.NUMBERS), FLOAT)
    return build.or_fail(Expression("sqrt", FLOAT, (number,)), "the square root of a negative number")
