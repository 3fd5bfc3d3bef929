import random
import string
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from tests.engines.running import as_batch, on_frames, plan_of
from tidegate.matching import chains, records
from tidegate.matching.criteria import Criteria
from tidegate.matching.groups import find_groups
from tidegate.matching.index import Index
from tidegate.matching.rarity import Side
from tidegate.schema.errors import Invalid
from tidegate.steps import match

PERSON = {"name": "text", "email": "text", "city": "text"}
ADA = ("Ada Lovelace", "ada@example.org", "London")


def matched(rows, declared=PERSON, run=on_frames, **options):
    plan = plan_of(declared, [{"match": {"columns": list(declared), **options}}])
    return run(plan, [dict(zip(declared, row, strict=True)) for row in rows])["records"]


def together(*arguments, **options):
    """The places of the rows in each group of several."""
    groups = {}
    for place, row in enumerate(matched(*arguments, **options)):
        groups.setdefault(row["match_group"], []).append(place)
    return [places for places in groups.values() if len(places) > 1]


def words(count):
    dice = random.Random(1)
    return ["".join(dice.choices(string.ascii_lowercase, k=12)) for _ in range(count)]


def test_no_rows_and_one_row():
    assert matched([]) == []
    assert [(row["match_group"], row["match_score"]) for row in matched([ADA])] == [(1, None)]


@pytest.mark.parametrize(
    "other",
    [
        ADA,
        (" ADÁ  lovelace.", "Ada@Example.org", "london"),
        ("Ada Lovelcae", "ada@example.org", "Londn"),
        ("Lovelace, Ada", "ada@example.org", "London"),
        ("A. Lovelace", "ada@example.org", "London"),
        ("Ada Lovelace", "ada@example.org", None),
    ],
)
def test_two_rows_match(other):
    assert together([ADA, other]) == [[0, 1]]


@pytest.mark.parametrize(
    "rows",
    [
        [ADA, ("Grace Hopper", "grace@example.org", "London")],
        [ADA, ("William Lovelace", "ada@example.org", "London")],
        [ADA, (None, None, "London")],
        [("Ash Brewing Company", None, "Bend"), ("Elm Brewing Company", None, "Bend")],
        [(f"Customer {number}", f"user{number}@example.org", "London") for number in range(10)],
        [(f"Customer {number}", f"user{number}@example.org", "London") for number in range(400)],
    ],
)
def test_rows_stay_apart(rows):
    assert together(rows) == []


def test_ten_neighbours_hold_one_duplicate():
    declared = dict.fromkeys(["name", "city", "state", "zip", "country"], "text")
    names = [*words(9), words(1)[0][1:]]
    assert together([(name, "Bend", "Oregon", "97701", "US") for name in names], declared) == [[0, 9]]


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize("row", [(None, None, None), ("", " ", "-"), (None, None, "London")])
def test_blanks_never_match(row, count):
    found = matched([row] * count)
    assert len({each["match_group"] for each in found}) == count
    assert {each["match_score"] for each in found} == {None}


@pytest.mark.parametrize("city", [None, "London"])
def test_a_column_that_is_all_blank_or_all_equal_joins_nothing(city):
    rows = [(word, f"{word[::-1]}@example.org", city) for word in words(300)]
    assert together([*rows, (rows[7][0][1:], rows[7][1], city)]) == [[7, 300]]


def test_rows_that_are_equal_in_every_column_score_one():
    found = matched([("a",), ("A",), ("b",)], {"^c.*$": "text"})
    assert [(row["match_group"], row["match_score"]) for row in found] == [(1, 1.0), (1, 1.0), (2, None)]


@pytest.mark.parametrize(
    ("kind", "value", "other"),
    [
        ("integer", "1234567", "-98"),
        ("float", "1.5", "15"),
        ("decimal(9,2)", "1.50", "-1.50"),
        ("boolean", "true", "false"),
        ("date", "1815-12-10", "1906-03-29"),
        ("timestamp", "2020-01-01T10:00:00", "2020-01-01T10:00:01"),
        ("timestamptz", "2020-01-01T10:00:00Z", "2020-01-01T10:00:01Z"),
    ],
)
def test_other_types(kind, value, other):
    rows = [("Ada", value), ("Ada", other), ("Ada", value), ("Ada", None)]
    assert together(rows, {"name": "text", "value": kind}, as_batch) == [[0, 2]]
    assert together([("Ada", None), ("Bo", None)], {"name": "text", "value": kind}, as_batch) == []


@pytest.mark.parametrize(
    ("kind", "values", "distance"),
    [
        ("float", ["1.0", "1.1", "1.3"], 0.1),
        ("decimal(9,2)", ["1.00", "1.10", "1.30"], 0.1),
        ("date", ["2019-12-31", "2020-01-02", "2020-01-05"], 2),
    ],
)
def test_a_distance(kind, values, distance):
    rows, declared = [("Ada", value) for value in values], {"name": "text", "value": kind}
    assert together(rows, declared, as_batch, compare={"value": distance}) == [[0, 1]]


def test_comparisons_and_the_threshold():
    rows = [ADA, ("Ada Lovelcae", "ada@example.org", None)]
    assert together(rows) == [[0, 1]]
    assert together(rows, compare={"NAME": "exact"}) == []
    assert together(rows, must_agree="city") == []
    assert together(rows, threshold=1) == []


def test_a_column_that_may_differ():
    rows = [ADA, ("Ada Lovelace", "ada@example.org", "Oxford")]
    assert together(rows) == []
    assert together(rows, may_differ="city") == [[0, 1]]


def test_only_rows_that_share_a_key_are_compared():
    rows = [(*ADA[:2], city) for city in ("London", "Oxford", "LONDON", None, None)]
    assert together(rows, columns=["name", "email"]) == [[0, 1, 2, 3, 4]]
    assert together(rows, columns=["name", "email"], keys=["city"]) == [[0, 2]]
    assert together(rows, columns=["name", "email"], keys=[["city", "name"], "email"]) == [[0, 1, 2, 3, 4]]


def test_long_cells():
    texts = ["x" * 200_000, "x" * 200_000 + "y", " ".join(words(20_000))]
    assert together([(text, "a@example.org", "Bend") for text in texts]) == [[0, 1]]


@pytest.mark.parametrize("keys", [[], [["city"]]])
def test_a_huge_block_is_not_compared_in_full(keys):
    frame = pl.DataFrame({"name": words(60_000), "city": "London"})
    columns = records.Columns.of(frame, Criteria({"name": "fuzzy", "city": "fuzzy"}, keys))
    side = Side.of(records.read(frame, columns))
    left, _ = Index(side).neighbours(side)
    assert frame.height <= len(left) <= 3 * frame.height


def test_a_huge_block_of_equal_rows_is_one_group():
    assert together([ADA] * 20_000) == [list(range(20_000))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["nmae"]}, 'did you mean "name"'),
        ({"columns": ["name"], "compare": {"city": "exact"}}, '"city" is not one of "columns"'),
        ({"compare": {"city": "sounds"}}, "a comparison is fuzzy, exact, or a number"),
        ({"compare": {"city": -1}}, "a comparison is fuzzy, exact, or a number"),
        ({"compare": {"city": 2}}, "text"),
        ({"keys": [["town"]]}, 'no column "town"'),
        ({"must_agree": "city", "may_differ": "city"}, 'is in "must_agree" too'),
        ({"threshold": 0}, "greater than 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Invalid, match=message):
        matched([], **options)


def test_an_existing_column_is_not_overwritten():
    with pytest.raises(Invalid, match='there is a column "match_group" already'):
        matched([], {"name": "text", "Match_Group": "text"})


def test_a_missing_package_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    with pytest.raises(Invalid, match=r"needs rapidfuzz: pip install 'tidegate\[match\]'"):
        matched([])


def test_planning_imports_nothing_heavy():
    script = f"""
import sys
from tidegate.schema.columns import Schema
from tidegate.schema.types import TEXT
from tidegate.steps.scope import Scope
from {match.__name__} import Match
assert Match.parse({{"columns": "a"}}).operations(Scope(Schema({{"a": TEXT}})))
assert not {{"numpy", "polars", "pyarrow", "rapidfuzz", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("one", "other"),
    [("John Smith Jr", "John Smith Sr"), ("王小明", "王小红"), ("Bergschlösschen", "Feldschlösschen")],
)
def test_another_word_is_no_slip(one, other):
    assert together([(name, *ADA[1:]) for name in (one, other)]) == []
    assert together([(name, *ADA[1:]) for name in (one, one + "x")]) == [[0, 1]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("Robert Smith", "12/31/1978", "+1 702 555 0143"), ("Bob Smith", "1978-12-31", "(702) 555-0143")),
        (("Robert Smith", "11/12/1978", "702-555-0143"), ("R. Smith", "12 Nov 1978", "555-0143")),
        (("Robert Smith", "11/12/78", "020 7946 0018"), ("Smith, Robert", "12.11.1978", "+44 20 7946 0018")),
    ],
)
def test_nicknames_initials_and_layouts(one, other):
    declared = dict.fromkeys(["name", "born", "phone"], "text")
    assert together([one, other, ("Grace Hopper", "1906-12-09", "212-555-0199")], declared) == [[0, 1]]


def test_a_chain_does_not_join_strangers():
    rows = [(name, *ADA[1:]) for name in ("Ada Lovelace", "A. Lovelace", "Arthur Lovelace")]
    assert together(rows) in ([[0, 1]], [[1, 2]])


def test_an_initial_does_not_join_two_of_a_household():
    declared = dict.fromkeys(["name", "street", "town", "zip", "phone"], "text")
    home = ("8 Yew Court", "Ripon", "38120", "414-555-3811")
    rows = [(name, *home) for name in ("Carl Brandt", "C. Brandt", "Christine Brandt")]
    assert together(rows[::2], declared) == []
    assert together(rows, declared) in ([[0, 1]], [[1, 2]])


@pytest.mark.filterwarnings("error")
def test_the_largest_numbers_under_a_distance():
    table = pa.table({"size": [1e308, 1e308, -1e308, float("inf"), float("nan")]})
    groups = find_groups(table, Criteria({"size": 0.1})).group.to_pylist()
    assert groups[0] == groups[1]
    assert len(set(groups)) == 4


def test_groups_too_large_to_compare_in_full_stay_whole_and_apart():
    """A chain of matches runs through a thousand records, of which each half is one thing."""
    left = np.arange(999)
    holds = chains.sound(1000, left, left + 1, lambda one, other: 0.75 * (one // 500 == other // 500))
    assert np.flatnonzero(~holds).tolist() == [499]
