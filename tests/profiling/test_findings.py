"""What `suggest` finds beyond a column's type: categories, places, times and duplicates."""

import pytest

from tests.engines.running import on_frames, plan_of
from tests.profiling.datasets import cleaned, write_csv

YES, NO = "true", "false"


def offered(advice, keyword):
    return [step[keyword] for each in advice.suggestions for step in each.steps if keyword in step]


def enabled(columns, keyword, options):
    """The records that an offered step gives once it is enabled."""
    assert options["enabled"] is False
    plan = plan_of(dict.fromkeys(columns, "text"), [{keyword: {**options, "enabled": True}}])
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return on_frames(plan, rows)["records"]


# The columns of a file, and those that the suggested pipeline changes or adds.
CASES = {
    "am and pm": ({"t": ["7:10 a.m.", "5 PM"]}, {"t": ["07:10:00", "17:00:00"]}),
    "a time that may be a length": ({"t": ["3:45", "13:05"]}, {"t_time": ["03:45:00", "13:05:00"]}),
    "times that sort already": ({"t": ["03:45", "13:05"]}, {}),
    "spellings": (
        {"d": ["eng", "ENG", "eng", "in house", "In-House", "in house"]},
        {"d_standard": ["eng"] * 3 + ["in house"] * 3},
    ),
    "units": ({"d": ["mW", "MW", "MW"]}, {}),
    "a slip, and a rare label": (
        {"city": ["Portland"] * 10 + ["Portlnd"], "grade": ["Grade A"] * 10 + ["Grade B"]},
        {"city_maybe": [None] * 10 + ["Portland"]},
    ),
    "signs that matter": ({"d": ["A", "A-", "A+", "C", "C++", "A"]}, {}),
    "states": (
        {"state": ["Oregon", "or", "Calif.", "Narnia"]},
        {"state_code": ["OR", "OR", "CA", None], "state_ok": [YES, YES, YES, NO]},
    ),
    "a ZIP code of another state": (
        {"state": ["OR", "MA"], "postal_code": ["97201", "97201"]},
        {"state_code": ["OR", None], "state_ok": [YES, NO]},
    ),
    "a ZIP code of another address": ({"license_state": ["OR", "MA"], "home_zip": ["97201", "97201"]}, {}),
    "a state of another country": (
        {"state": ["Florida", "Florida"], "country": ["US", "UY"]},
        {"state_code": ["FL", "Florida"]},
    ),
    "postal codes beside states": (
        {"state": ["MA", "MA"], "postcode": ["021341001", "2134"]},
        {"postcode_standard": ["02134-1001", None], "postcode_ok": [YES, NO]},
    ),
    "a row without a country": (
        {"zip": ["021341001", "97201"], "country": ["", "US"]},
        {"zip_standard": ["02134-1001", "97201"]},
    ),
    "links among yes and no": ({"website": ["Yes", "No"] * 5 + ["www.example.org"]}, {}),
    "wrapped for a spreadsheet": ({"n": ['="007"', "1", "2", "3", "4"]}, {"n": ["007", "1", "2", "3", "4"]}),
    "a short year against the order": (
        {"d": ["13/01/2024", "01/02/2024", "10/27/76"]},
        {"d_date": ["2024-01-13", None, None], "d_ok": [YES, NO, NO]},
    ),
}


@pytest.mark.parametrize(("columns", "changed"), CASES.values(), ids=CASES)
def test_what_the_pipeline_changes(tmp_path, columns, changed):
    result = cleaned(write_csv(tmp_path, columns))[1]
    blanked = {name: [cell or "" for cell in cells] for name, cells in result.items()}
    assert {name: result[name] for name in result if blanked[name] != columns.get(name)} == changed


def test_words_for_nothing_are_offered_but_not_a_code(tmp_path):
    columns = {
        "note": ["Not Available", "(blank)", "fine", "NA"],
        "continent": ["EU", "NA", "AS", "N/A"],
        "n": ["NA", "NA", "NA", "5"],
    }
    advice, _ = cleaned(write_csv(tmp_path, columns))
    values = [each["values"] for each in offered(advice, "null_if")]
    assert values == [["(blank)", "NA", "Not Available"], ["N/A"], ["NA"]]


def test_the_parts_of_an_address_get_new_names(tmp_path):
    columns = {"home": ["12 Main Street", "4 North Elm Avenue"], "home_city": ["Troy", "Rome"]}
    (step,) = offered(cleaned(write_csv(tmp_path, columns))[0], "parse_address")
    assert [row["home_2_street"] for row in enabled(columns, "parse_address", step)] == [
        "MAIN ST",
        "N ELM AVE",
    ]


def test_duplicates_are_shown_or_removed_only_when_the_user_enables_it(tmp_path):
    columns = {
        "id": ["a", "b", "c", "d"],
        "name": ["Ada Lovelace", "Grace Hopper", "ADA  LOVELACE", "Grace Hopper"],
        "email": ["ada@example.org", "grace@example.org", "Ada@example.org", "grace@example.org"],
    }
    advice, result = cleaned(write_csv(tmp_path, columns))
    assert {name: result[name] for name in columns} == columns
    (distinct,), (match,) = offered(advice, "distinct"), offered(advice, "match")
    assert [row["id"] for row in enabled(columns, "distinct", distinct)] == ["a", "b", "c"]
    groups = [row["match_group"] for row in enabled(columns, "match", match)]
    assert groups[0] == groups[2] != groups[1] == groups[3]


def test_one_shared_value_or_shared_blanks_are_no_sign_of_duplicates(tmp_path):
    columns = {
        "name": ["Ada King", "Ada King", "Bo Li", "Bo Li"],
        "email": ["a@example.org", "b@example.org", "", "N/A"],
    }
    assert offered(cleaned(write_csv(tmp_path, columns))[0], "match") == []
