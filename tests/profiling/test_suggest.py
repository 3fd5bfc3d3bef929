import csv
import json
import re
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.profiling.command import tidegate
from tests.profiling.datasets import cleaned, rows_of, write_csv
from tidegate.profiling.rows import TextRows

YES, NO = "true", "false"

# A column's name and cells; what they become, or None if they stay; and the columns that are added.
CASES = {
    "whole numbers": ("n", ["1", " -20", "300"], ["1", "-20", "300"], {}),
    "a leading zero": ("n", ["1", "20", "007"], None, {}),
    "more digits than an integer has": ("n", ["9" * 30, "1"], None, {}),
    "more digits than a decimal has": (
        "n",
        ["9" * 40, "1"],
        None,
        {"n_number": [None, "1"], "n_ok": [NO, YES]},
    ),
    "places": ("n", ["1.5", "2.125", "3"], ["1.500", "2.125", "3.000"], {}),
    "places that tell values apart": ("n", ["1.1", "1.10"], None, {"n_number": ["1.10", "1.10"]}),
    "many places": ("n", ["1.5", "0.1234567890123456789"], None, {}),
    "a point that may group": ("n", ["1.234", "5"], None, {"n_number": [None, "5"], "n_ok": [NO, YES]}),
    "currencies": ("n", ["1.234,50 €", "$7"], None, {"n_number": ["1234.50", "7.00"]}),
    "a placeholder": ("n", ["5", "N/A"], None, {"n_number": ["5", None], "n_ok": [YES, NO]}),
    "dates": ("d", ["3 Feb 2024", "2024-01-31"], ["2024-02-03", "2024-01-31"], {}),
    "no sign of the order": (
        "d",
        ["01/02/2024", "2024-01-31"],
        None,
        {"d_date": [None, "2024-01-31"], "d_ok": [NO, YES]},
    ),
    "one order": ("d", ["01/02/2024", "1/13/2024"], ["2024-01-02", "2024-01-13"], {}),
    "both orders": (
        "d",
        ["01/02/2024", "01/13/2024", "14/01/2024"],
        None,
        {"d_date": [None, "2024-01-13", "2024-01-14"], "d_ok": [NO, YES, YES]},
    ),
    "the order of another layout": (
        "d",
        ["01/02/2024", "31.01.2024"],
        None,
        {"d_date": [None, "2024-01-31"], "d_ok": [NO, YES]},
    ),
    "an offset": ("d", ["2024-01-31T10:00:00+02:00"], None, {"d_date": ["2024-01-31T08:00:00Z"]}),
    "yes and no": ("b", ["Yes", "n"], [YES, NO], {}),
    "phones": ("p", ["+44 20 7946 0958", "+1 (415) 555-2671"], ["+442079460958", "+14155552671"], {}),
    "a phone with a note": (
        "phone",
        ["+44 20 7946 0958", "desk: +1 415 555 2671"],
        None,
        {"phone_standard": ["+442079460958", "+14155552671"]},
    ),
    "phones of an assumed region": ("phone", ["415-555-2671"], None, {"phone_standard": ["+14155552671"]}),
    "a short ZIP code": (
        "zip",
        ["02134", "2134"],
        None,
        {"zip_standard": ["02134", None], "zip_ok": [YES, NO]},
    ),
    "emails": ("email", ["a@example.org", "b@example"], None, {"email_ok": [YES, NO]}),
    "a part of a country": ("country", ["Scotland", "NA"], None, {"country_code": ["GB", "NA"]}),
    "a rare layout": ("c", [*["AB-12"] * 9, "AB-1x"], None, {"c_ok": [*[YES] * 9, NO]}),
}


@pytest.mark.parametrize(("name", "cells", "becomes", "added"), CASES.values(), ids=CASES)
def test_a_column_changes_only_if_nothing_is_lost(tmp_path, name, cells, becomes, added):
    assert cleaned(write_csv(tmp_path, {name: cells}))[1] == {name: becomes or cells, **added}


def test_the_last_of_many_rows_counts(tmp_path):
    many = 250_000
    columns = {"n": ["12"] * many + ["1.125"], "c": ["12"] * many + ["012"], "d": ["13/01/2024"] * many}
    columns["d"] += ["01/13/2024"]
    result = cleaned(write_csv(tmp_path, columns))[1]
    assert (result["n"][-1], result["c"][-1], result["d"][-1]) == ("1.125", "012", "2024-01-13")


def test_properties_faults_and_repeats(tmp_path):
    path = tmp_path / "main.csv"
    path.write_text("n;_row;n_number\n1.234;1;a\n1.234;1;a\n2;2;b;c\n")
    advice, result = cleaned(path, decimal=",")
    assert result == {
        "n": ["1.234"] * 2,
        "_row (source)": ["1"] * 2,
        "n_number": ["a"] * 2,
        "n_number_2": ["1234"] * 2,
    }
    assert "1 row cannot be split" in advice.pipeline
    assert "- distinct: {enabled: false}" in advice.pipeline


def test_typed_columns_are_declared_only_if_every_cell_fits(tmp_path):
    columns = {"n": [1, 2], "f": [0.1, float("nan")], "list": [[1], []], "day": [date(2024, 1, 31), None]}
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    advice, result = cleaned(tmp_path / "a.parquet")
    assert advice.columns == {"n": "integer", "day": "date"}
    assert (result["f"], result["list"]) == (["0.1", "nan"], [[1], []])


_AWKWARD = st.lists(
    st.sampled_from(
        [*"\"'\\\n\r\t#:,{}[]&*!|>%@`^$ \x1b\x85\u2028\ufeff\U000e0001é²", "--", "/*", "null", "end"]
    ),
    max_size=6,
).map("".join)


@settings(max_examples=15)
@given(_AWKWARD, _AWKWARD, _AWKWARD)
def test_names_and_cells_stay_text(tmp_path_factory, before, after, cell):
    name = f"{before}x{after}".strip()
    path = tmp_path_factory.mktemp("awkward") / "# a: b.jsonl"
    cells = [*["2024-01-31"] * 9, f"x{cell}\n  - filter: {{where: false}} #"]
    path.write_text("".join(json.dumps({name: each}) + "\n" for each in cells))
    advice, result = cleaned(path)
    assert advice.columns == {name: "text"}
    assert [*result.values()] == [cells, [*cells[:9], None], [*[YES] * 9, NO]]
    assert advice.pipeline.replace("\n", "").isprintable()


def _says_the_same(before, after):
    before = (before or "").strip()
    if before == (after or ""):
        return True
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", after or ""):
        return Decimal(before) == Decimal(after)
    return {"yes": YES, "no": NO}.get(before.lower(), before) in (after, re.sub("[-+]", "", after or ""))


def test_every_public_file_keeps_every_cell(shared_data):
    paths = sorted(shared_data.rglob("*.csv"))
    assert len(paths) > 20
    for path in paths:
        properties = {"header_row": 0} if path.name == "cora_gt.csv" else {}
        advice, result = cleaned(path, **properties)
        frame = pl.concat(rows_of(path, **properties))
        for column, cells in zip(advice.profile.columns, frame, strict=True):
            pairs = set(zip(cells, result[column.name], strict=True))
            assert not [pair for pair in pairs if not _says_the_same(*pair)], (path, column.name)


def test_the_breweries_from_the_command_line(shared_data, tmp_path):
    source, pipeline, output = (
        shared_data / "breweries/breweries.csv",
        tmp_path / "a.yaml",
        tmp_path / "a.csv",
    )
    pipeline.write_text(tidegate("suggest", source).stdout)
    tidegate("run-local", pipeline, "-i", source, "-o", output)
    with output.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    american = [row for row in rows if row["country"] == "United States" and row["postal_code"]]
    malformed = [row for row in american if not re.fullmatch(r"\d{5}(-?\d{4})?-?", row["postal_code"])]
    assert malformed == [row for row in american if row["postal_code_ok"] == NO] != []
    comments = pipeline.read_text().replace("\n  #", "")
    assert f"{len(malformed)} in US" in comments
    assert re.search(r"Phone numbers in \d\d layouts", comments)
    assert sum(row["phone_standard"].startswith("+") for row in rows) > 10_000


def test_percentages_are_read_unless_bare_numbers_leave_their_scale_in_doubt(tmp_path):
    _, columns = cleaned(
        write_csv(tmp_path, {"score": ["97%", "7.5%", "100%"], "mixed": ["5%", "0.5", "0.7"]})
    )
    assert columns["score"] == ["97%", "7.5%", "100%"]
    assert columns["score_number"] == ["97.0", "7.5", "100.0"]
    assert columns["mixed_number"] == [None, "0.5", "0.7"]


def test_only_a_step_that_has_failed_is_spared_later_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("tidegate.profiling.trial.ENOUGH_ROWS", 2)
    whole = TextRows.__iter__
    monkeypatch.setattr(TextRows, "__iter__", lambda rows: (s for f in whole(rows) for s in f.iter_slices(2)))
    good, bad = ["2024-01-31"] * 4, "2024-02-30"
    advice, columns = cleaned(
        write_csv(tmp_path, {"early": [bad, *good, bad], "late": [*good, good[0], bad]})
    )
    early, late = (each.finding for each in advice.suggestions[-2:])
    assert "In the first 2 rows, 1 value is malformed" in early
    assert ". 1 value is malformed" in late
    assert columns["early_ok"] == [NO, *[YES] * 4, NO]
    assert columns["late_ok"] == [*[YES] * 5, NO]
