"""What the steps for columns and whole datasets refuse."""

import re

import pytest

from tests.engines.running import plan_of
from tidegate.schema.errors import Invalid

COLUMNS = {"t": "text", "i": "integer"}


@pytest.mark.parametrize(
    ("keyword", "options", "message"),
    [
        ("drop_columns", {"columns": ["t", "i"]}, "columns: no declared column would be left"),
        ("rename", {"columns": {"t": "I"}}, 'columns: two columns are named "i"'),
        ("rename", {"columns": {"t": "_row"}}, "is kept for rejected rows"),
        ("copy", {"column": "t", "into": "i"}, 'into: there is a column "i" already'),
        ("fill_null", {"columns": ["t", "i"], "value": "1.5"}, '"1.5" is not a valid integer, as "i" needs'),
        ("null_if", {"columns": "i", "values": "n/a"}, "values: no value is a valid integer"),
        ("sort", {"by": [{"column": "t", "decending": True}]}, 'did you mean "descending"'),
        ("group", {}, 'needs "by", "aggregates" or both'),
        ("group", {"aggregates": {"x": "sum(t)"}}, 'aggregates.x: sum needs a number, not "t"'),
        ("group", {"aggregates": {"x": "sum(i) / count(i)"}}, "an aggregate is one call"),
        ("group", {"aggregates": {"x": "summ(i)"}}, 'did you mean "sum"'),
        ("group", {"by": "t", "aggregates": {"T": "min(t)"}}, 'two columns would be named "T"'),
        ("consolidate", {"by": "i", "rules": {"t": "newest"}}, "rules.t: newest needs the column"),
        ("consolidate", {"by": "i", "rules": {"t": "longst"}}, 'did you mean "longest"'),
        ("consolidate", {"by": "i", "rules": {"t": {"newest": "t"}}}, "newest needs date or"),
        ("consolidate", {"by": "i", "together": [["t", "i"]]}, '"i" is a key, or is in "together"'),
        ("consolidate", {"by": "i", "together": [["t"]]}, "together"),
        ("check_dataset", {"rules": [{"nulls": "t", "at_most": 5}]}, "a share is from 0% to 100%"),
        ("check_dataset", {"rules": [{"nulls": "t", "unique": "t"}]}, "exactly one of"),
        ("check_dataset", {"rules": [{"rows": {}}]}, "a row count needs"),
        ("table_lookup", {"column": "t", "table": ["a"]}, "the keys need entries"),
        ("table_lookup", {"column": "t", "table": {"a b": "c"}, "match": "word"}, "is not one word"),
        (
            "table_lookup",
            {"column": "t", "table": {"a": 1, "A": 2}, "ignore_case": True},
            "another letter case",
        ),
    ],
)
def test_options_that_will_not_do(keyword, options, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        plan_of(COLUMNS, [{keyword: options}])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"t": "text", "i": "float"}, "no type holds both exactly"),
        ({"t": "text", "i": "decimal(38,20)"}, "no type holds both exactly"),
        ({"t": "integer", "i": "integer"}, "no type holds both exactly"),
        ({"t": "text"}, '"more" lacks the column "i"'),
        ({**COLUMNS, "x": "date"}, '"more" alone has the column "x"'),
    ],
)
def test_a_union_loses_nothing(other, message):
    with pytest.raises(Invalid, match=message):
        plan_of(COLUMNS, [{"union": {"with": "more"}}], {"more": other})
