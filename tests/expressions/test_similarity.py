"""The similarity functions beside their published values, on every engine."""

import pytest

from tests.engines.running import ENGINES, plan_of
from tidegate.engines.sql.kind import SNOWFLAKE

engines = pytest.mark.parametrize("run", ENGINES)


def plan(value):
    return plan_of({"a": "text", "b": "text"}, [{"derive": {"column": "x", "value": value}}])


def values(run, value, pairs):
    return [row["x"] for row in run(plan(value), [{"a": a, "b": b} for a, b in pairs])["records"]]


@engines
def test_levenshtein(run):
    known = {("kitten", "sitting"): 3, ("GUMBO", "GAMBOL"): 2, ("flaw", "lawn"): 2, ("ab", "ba"): 2}
    known |= {("", "abc"): 3, ("é😀", "e😀"): 1, ("a", "A"): 1, ("a", None): None}
    assert values(run, "levenshtein(a, b)", known) == list(known.values())


@engines
def test_jaro_winkler(run):
    # The first five are from the table in Winkler's "Overview of Record Linkage" (2006).
    known = {("MARTHA", "MARHTA"): 0.961, ("DWAYNE", "DUANE"): 0.840, ("JONES", "JOHNSON"): 0.832}
    known |= {("SHACKLEFORD", "SHACKELFORD"): 0.982, ("MASSEY", "MASSIE"): 0.933}
    known |= {("DIXON", "DICKSONX"): 0.813, ("abcdef", "abwxyz"): 0.556, ("", ""): 1, ("a", ""): 0}
    assert values(run, "jaro_winkler(a, b)", known) == pytest.approx(list(known.values()), abs=0.0005)


@engines
def test_soundex(run):
    # The first seven are the examples of the US National Archives.
    known = {"Washington": "W252", "Lee": "L000", "Gutierrez": "G362", "Pfister": "P236", "Jackson": "J250"}
    known |= {"Tymczak": "T522", "Ashcraft": "A261", "Honeyman": "H555", " o'Brien": "O165", "Wright": "W623"}
    known |= {"Émile": "E540", "Łukasz": "L220", "123": None, "李": None, "": None, None: None}
    assert values(run, "soundex(a)", [(name, None) for name in known]) == list(known.values())


@engines
@pytest.mark.parametrize("name", ["levenshtein", "jaro_winkler"])
def test_very_long_text_is_rejected_without_being_compared(run, name):
    records = [{"a": "a" * 10_000, "b": "b" * 10_000}, {"a": "ab" * 2_000_000, "b": "bc" * 2_000_000}]
    (rejected,) = run(plan(f"{name}(a, b)"), records)["rejected"]
    assert rejected["index"] == 1
    assert rejected["reason"] == f"x: longer than 10,000 characters, the most that {name} compares"


@pytest.mark.parametrize("value", ["levenshtein(a, b)", "jaro_winkler(a, b)", "soundex(a)"])
def test_a_warehouse_without_python_says_that_it_cannot(value):
    (refusal,) = SNOWFLAKE.refusals(plan(value), ["main"])
    assert refusal.endswith("Snowflake cannot call a Python function")
