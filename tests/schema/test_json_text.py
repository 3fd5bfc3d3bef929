from decimal import Decimal

import pytest

from tidegate.given_rows import with_plain_cells
from tidegate.schema.errors import BadArgument
from tidegate.schema.json_text import LiteralFloat, NotJson, is_finite, write


class Measure(float):
    pass


@pytest.mark.parametrize("number", [float("nan"), float("-inf"), Decimal("NaN"), Measure("inf")])
@pytest.mark.parametrize("held", [lambda n: n, lambda n: [1, (n,)], lambda n: {"a": {"b": n}}])
def test_a_nan_or_an_infinity_is_refused_at_any_depth(number, held):
    assert is_finite(held(type(number)("1.5")))
    assert not is_finite(held(number))
    with pytest.raises(NotJson):
        write(held(number))
    with pytest.raises(BadArgument, match="NaN or infinite"):
        with_plain_cells({"n": held(number)}, ["n"], 0)


def test_a_literal_too_large_for_a_float_keeps_its_digits():
    assert write([None, LiteralFloat("1e999")]) == "[null,1e999]"
