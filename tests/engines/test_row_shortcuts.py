"""The row engine's short ways give exactly what a primitive means."""

import random
from itertools import product

import pytest

from tests.engines.running import on_rows, plan_of
from tidegate.engines.row.casts import with_fast_path
from tidegate.expressions import patterns
from tidegate.schema.cells import BadCell, reader
from tidegate.schema.types import parse_type

USUAL = ["2024-02-29", "2024-W09-4", "0000-01-01", "-0.00", "-0", "-12.50", "999.99", "0.01", "9" * 18, "007"]


def spellings():
    chance = random.Random(1)
    yield from USUAL
    for _ in range(5000):
        text = chance.choice(USUAL)
        at = chance.randrange(len(text) + 1)
        yield text[:at] + chance.choice(["", *"019-+._ \n\0eW٣"]) + text[at + chance.randrange(2) :]


@pytest.mark.parametrize("name", ["date", "integer", "float", "decimal(5,2)", "decimal(3,0)", "decimal(2,2)"])
def test_casts(name):
    def outcome(read, text):
        try:
            return repr(read(text))
        except BadCell:
            return "bad"

    slow = reader(parse_type(name))
    quick = with_fast_path(parse_type(name), slow)
    assert [text for text in spellings() if outcome(quick, text) != outcome(slow, text)] == []


@pytest.mark.parametrize(("separator", "place"), list(product(["a", "aa", ""], [-1, 1, 2, 3, 4])))
def test_a_part_at_a_written_place_is_that_at_a_computed_one(separator, place):
    steps = [
        {"derive": {"column": "written", "value": f"split_part(t, '{separator}', {place})"}},
        {"derive": {"column": "computed", "value": "split_part(t, s, p)"}},
    ]
    texts = ("".join(each) for size in range(7) for each in product("ab", repeat=size))
    records = [{"t": text, "s": separator, "p": place} for text in texts]
    rows = on_rows(plan_of({"t": "text", "s": "text", "p": "integer"}, steps), records)["records"]
    assert len(rows) == len(records)
    assert [row["written"] for row in rows] == [row["computed"] for row in rows]


def test_only_a_pattern_of_plain_text_is_sought_as_text():
    assert [patterns.like(each).plain_text for each in ("%@%", "%é.\\x41%")] == ["@", "é.\\x41"]
    assert {patterns.like(each).plain_text for each in ("a%", "%a", "%a_b%", "%a%b%")} == {None}
    assert {patterns.regular(each).plain_text for each in ("a|b", "a+", "[ab]", ".", "\\d", "^a")} == {None}
