"""Seeded random pipelines and cells give the same rows and rejections on both engines.

`TIDEGATE_SEEDS=500` tries many more.
"""

import os
import random
import sys
from datetime import date, datetime

import polars as pl
import pytest

from tests.engines import nested_pipelines, random_pipelines
from tests.engines.comparisons import compare_joins, compare_patterns
from tests.engines.random_pipelines import CELLS, DECIMALS, mangled
from tests.engines.running import as_batch, exactly, on_rows, plan_of
from tidegate.engines.frame.letter_case import SETTLED
from tidegate.expressions.functions import FUNCTIONS
from tidegate.schema.cells import WHITESPACE

seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("TIDEGATE_SEEDS", 8))))


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(random_pipelines.KEY, "a key for tests")


def assert_agree(plan, records, **tables):
    one, other = on_rows(plan, records, **tables), as_batch(plan, records, **tables)
    assert one["rejected"] == other["rejected"]
    assert one.get("warnings") == other.get("warnings")
    assert one["filtered"] == other["filtered"]
    assert exactly(one["records"]) == exactly(other["records"])


@seeded
def test_pipelines(seed):
    for steps, plan, records in random_pipelines.pipelines(seed, 8):
        print(steps)
        assert_agree(plan, records)


@seeded
def test_nested_pipelines(seed):
    for steps, plan, records in nested_pipelines.pipelines(seed, 2):
        print(steps)
        assert_agree(plan, records)


def test_the_generator_has_every_function():
    shapes = " ".join(shape for each in random_pipelines.SHAPES.values() for shape in each)
    shapes += f" {nested_pipelines.ON_WHOLE_VALUES}"
    assert [name for name in FUNCTIONS if f" {name}(" not in f" {shapes}"] == []


@pytest.mark.parametrize("keyword", random_pipelines.KEYWORDS)
def test_each_step(keyword):
    """So that a few seeds leave none out."""
    found = random_pipelines.pipelines(keyword, 100, [keyword])
    _, plan, records = next(each for each in found if keyword in each[0][0] and len(each[2]) > 1)
    assert_agree(plan, records)


@seeded
def test_patterns(seed):
    compare_patterns(assert_agree, seed)


@seeded
def test_reading_declared_types(seed):
    chance = random.Random(seed)
    plain = {**CELLS, "decimal(2,2)": DECIMALS, "decimal(3,0)": DECIMALS}
    plain["timestamp"] = [*CELLS["timestamp"], "2024-02-29T10:00:59", "2023-12-31 00:00:00.100"]
    columns = {"columns": {type_: type_ for type_ in plain}, "on_error": "clear"}
    records = [{name: mangled(chance, str(chance.choice(plain[name]))) for name in plain} for _ in range(400)]
    assert_agree(plan_of(columns, []), records)


@seeded
def test_formats(seed):
    chance = random.Random(seed)
    layouts = ["%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%d %H:%M:%S"]
    times = (datetime.fromordinal(chance.randint(date(1000, 1, 1).toordinal(), 800_000)) for _ in range(400))
    records = [{"s": mangled(chance, time.strftime(chance.choice(layouts)))} for time in times]
    for type_ in ("date", "timestamp"):
        assert_agree(
            plan_of({"s": "text"}, [{"convert": {"column": "s", "to": type_, "formats": layouts}}]), records
        )


@seeded
def test_joins(seed):
    compare_joins(assert_agree, seed)


def test_every_character():
    """Where the Polars engine trusts Polars, and Python's tables are the meaning."""
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    column = pl.Series(characters)
    assert set(column.filter(column.str.strip_chars() == "")) == set(WHITESPACE)
    newer = [each for each in characters if "\u0180" <= each <= "\u03ff" or "\ua700" <= each <= "\ua7ff"]
    records = [{"s": each} for each in (*column.filter(column.str.contains(f"[{SETTLED}]")), *newer)]
    categories = ["L", "Lu", "Ll", "M", "N", "Nd", "P", "S", "Z"]
    tests = " || ".join(f"regexp_like(s, '\\p{{{each}}}')" for each in categories)
    few = [each for each in records if not "\u4e10" < each["s"] < "\ua700" and not each["s"] > "\uac10"]
    assert_agree(plan_of({"s": "text"}, [{"derive": {"column": "s", "value": tests}}]), few)
    assert_agree(
        plan_of(
            {"s": "text"},
            [{"derive": {"column": "s", "value": "upper(s) || lower('a' || s) || initcap(s || 'a')"}}],
        ),
        records,
    )
