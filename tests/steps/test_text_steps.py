import hmac
import re

import pytest

from tests.engines.running import ENGINES, plan_of
from tests.steps.cells import assert_gives, results
from tidegate.schema.errors import Invalid

HASH = {"columns": "s", "method": "hash", "key": "TIDEGATE_KEY_A"}


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize(
    ("keyword", "options", "expected"),
    [
        ("change_case", {"to": "title"}, {"mc mcd o' l’eau": "Mc McD O' L’Eau", "i'm": "I'm", None: None}),
        ("clean_whitespace", {}, {"\ufeffa\xa0\u200b b\u3000": "a b", " ": "", "👩\u200d💻": "👩\u200d💻"}),
        ("strip_accents", {}, {"e\u0301\u0323Øǿά": "eOoα", "и\u0306 が कि ≠": "и\u0306 が कि ≠"}),
        ("replace", {"between": ["(", ")"], "with": "\\1$"}, {"a(b\n)c()(": "a(\\1$)c(\\1$)("}),
        ("replace", {"between": ["**", "**"], "with": "x"}, {"**a** b **\n**": "**x** b **x**"}),
        ("replace", {"value": "", "with": "-"}, {"": "-", " ": " ", None: None}),
        ("replace", {"start": 2, "length": 0, "with": "-"}, {"😀b": "😀-b", "a": "a"}),
        ("mask", {"keep_first": 1, "keep_last": 1}, {"a\n😀b": "a**b", "ab": "**", "": ""}),
        ("mask", {"keep_last": 4}, {" 1234": "*****", "01234": "*1234"}),
        ("change_case", {"to": "title"}, {"AL KING III, MD": "Al King III, Md", "II IVES": "Ii Ives"}),
        ("pad", {"length": 4, "with": "0"}, {"+5": "+005", "-.5": "-0.5", "-a": "00-a"}),
        ("pad", {"length": 2, "side": "right", "with": "."}, {"é": "é.", " ": " ", None: None}),
    ],
)
def test_cells(run, keyword, options, expected):
    assert_gives(run, keyword, {"columns": "s", **options}, expected)


@pytest.mark.parametrize("run", ENGINES)
def test_split_tells_an_empty_part_from_a_missing_one(run):
    plan = plan_of({"s": "text"}, [{"split": {"column": "s", "separator": "aa", "into": ["s", "b", "c"]}}])
    answer = run(plan, [{"s": each} for each in ("", "aa", "aaaaaaa", None)])
    assert [tuple(each.values()) for each in answer["records"]] == [
        ("", None, None),
        ("", "", None),
        ("", "", "aaa"),
        (None, None, None),
    ]


@pytest.mark.parametrize("run", ENGINES)
def test_a_hash_is_keyed(run, monkeypatch):
    for key in ("one", "another"):
        monkeypatch.setenv("TIDEGATE_KEY_A", key)
        wanted = hmac.new(key.encode(), "é".encode(), "sha256").hexdigest()
        assert results(run, "mask", HASH, ["é", "", None]) == [wanted, "", None]


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("on_error", ["reject", "keep"])
@pytest.mark.parametrize("key", [None, "", " "])
def test_without_its_key_a_hash_is_planned_but_never_runs(run, on_error, key, monkeypatch):
    monkeypatch.delenv("TIDEGATE_KEY_A", raising=False)
    if key is not None:
        monkeypatch.setenv("TIDEGATE_KEY_A", key)
    plan = plan_of({"s": "text"}, [{"mask": {**HASH, "on_error": on_error}}])
    with pytest.raises(Invalid, match="set TIDEGATE_KEY_A"):
        run(plan, [{"s": "a"}])


@pytest.mark.parametrize("key", ["PATH", "hunter2", "TIDEGATE_API_SECRET", "TIDEGATE_KEY_"])
def test_only_a_key_variable_can_be_named(key):
    with pytest.raises(Invalid, match="begins with TIDEGATE_KEY_") as caught:
        plan_of({"s": "text"}, [{"mask": {**HASH, "key": key}}])
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("keyword", "options", "message"),
    [
        ("mask", {"columns": "s", "method": "hash"}, 'needs "key"'),
        ("mask", {"columns": "s", "key": "TIDEGATE_KEY_A"}, "method: hash"),
        ("replace", {"columns": "s"}, "exactly one of"),
        ("replace", {"columns": "s", "value": "a", "length": 1}, 'only with "start"'),
        ("replace", {"columns": "s", "pattern": "a*"}, "a match can be empty"),
        ("replace", {"columns": "s", "pattern": "(a)", "with": "$1"}, "write \\1 for the group"),
        ("replace", {"columns": "s", "pattern": "(a)", "with": "\\2"}, "no group 2"),
        ("replace", {"columns": "s", "pattern": "a", "with": "\\n"}, "for a backslash"),
        ("extract", {"column": "s", "pattern": "(a)+"}, "is repeated"),
        ("extract", {"column": "s", "pattern": "(?:a?)+"}, "can match empty text"),
        ("extract", {"column": "s", "pattern": "(a)(b)"}, "2, not 1"),
        ("split", {"column": "s", "separator": ",", "into": ["a", "A"]}, "named twice"),
        ("split", {"column": "s", "separator": ",", "into": ["a", "t"]}, 'a column "t" already'),
        ("substring", {"column": "s", "start": 0}, "count from 1"),
        ("parse_name", {"column": "s", "parts": ["famly"]}, 'did you mean "family"'),
        ("parse_number", {"column": "s", "to": "date"}, "an integer, a float or a decimal"),
        ("parse_boolean", {"column": "s", "true_values": ["x"], "false_values": ["X"]}, "true values too"),
        ("standardize_postal_code", {"column": "s"}, 'set "country"'),
        ("standardize_postal_code", {"column": "s", "country": "Narnia"}, "no postal codes"),
    ],
)
def test_refusal(keyword, options, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        plan_of({"s": "text", "t": "text"}, [{keyword: options}])
