import json
import random
from collections import Counter
from datetime import date

import polars as pl
import pytest

from tests.browser import chromium, visiting
from tests.profiling.command import tidegate
from tests.profiling.datasets import rows_of, write_csv
from tidegate.profiling import tally
from tidegate.profiling.model import Count
from tidegate.profiling.profile import profile
from tidegate.profiling.report import report


def test_counts_ranges_and_patterns(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('n,t,none\n9,Ada,\n10,"",\n-2.5,Ada,\n9,Ada,\nN/A,B 52,\n1,2,3,4\n')
    found = profile(rows_of(path))
    assert (found.rows, found.repeated_rows, found.unreadable_rows) == (5, 1, 1)
    n, t, none = found.columns
    assert (n.meaning, n.distinct, n.minimum, n.maximum, n.ordered_as) == (
        "number",
        4,
        "-2.5",
        "10",
        "number",
    )
    assert n.histogram == [1, *[0] * 17, 2, 1]
    assert (t.nulls, t.blanks, t.minimum, t.maximum, t.shortest, t.longest) == (0, 1, "Ada", "B 52", 0, 4)
    assert t.top_values == [Count("Ada", 3), Count("", 1), Count("B 52", 1)]
    assert t.patterns == [Count("Aa+", 3), Count("", 1), Count("A 99", 1)]
    assert (none.nulls, none.distinct, none.minimum, none.top_values, none.meaning) == (5, 0, None, [], None)


def test_a_header_alone_and_numbers_that_are_one_float(tmp_path):
    assert [each.distinct for each in profile(rows_of(write_csv(tmp_path, {"a": [], "b": []}))).columns] == [
        0,
        0,
    ]
    big = [str(2**60 + each) for each in (2, 3, 1)]
    columns = {"up": big, "down": [f"-{each}" for each in big], "far": ["1e308", "-1e308", "1e999"]}
    up, down, far = profile(rows_of(write_csv(tmp_path, columns))).columns
    assert (up.minimum, up.maximum, down.minimum) == (big[2], big[1], f"-{big[1]}")
    assert far.histogram == [1, *[0] * 18, 1]


def test_meanings(tmp_path):
    columns = {
        "a": (["ada@example.org", "bo@example.org", "cy@example.org"], "email"),
        "b": (["(415) 555-2671", "415-555-2672", "415.555.2673"], "phone"),
        "c": (["3 Feb 2024", "2024-01-31", "01/02/2024"], "date"),
        "d": (["France", "Peru", "Japan"], "country"),
        "e": (["007", "12", "13"], "code"),
        "ZipCode": (["02134", "97701", "9770"], "postal code"),
        "state": (["CA", "GA", "IN"], "state"),
        "order_state": (["new", "in", "out"], None),
        "f": (["12 Main St", "4 N Elm Avenue, Troy", "9 Oak Rd."], "address"),
        "g": (["7:10 a.m.", "17:05", "5pm"], "time"),
        "h": (["02134-1001", "97701", "97702"], "postal code"),
        "sex": (["F", "F", "F"], None),
        "hotel": (["4155552671", "4155552672", "4155552673"], "number"),
    }
    found = profile(rows_of(write_csv(tmp_path, {name: cells for name, (cells, _) in columns.items()})))
    assert [each.meaning for each in found.columns] == [meaning for _, meaning in columns.values()]


def test_values_that_do_not_fit_in_memory_are_counted_exactly(tmp_path, monkeypatch):
    numbers = random.Random(1).choices(range(30_000), k=100_000)
    path = tmp_path / "a.parquet"
    days = [date.fromordinal(730_000 + each) for each in numbers]
    pl.DataFrame({"n": numbers, "day": days}).write_parquet(path, row_group_size=20_000)
    whole = profile(rows_of(path))
    monkeypatch.setattr(tally, "MEMORY_BYTES", 400_000)
    assert profile(rows_of(path)) == whole
    n, day = whole.columns
    assert (n.type, n.distinct, whole.repeated_rows) == (
        "integer",
        len({*numbers}),
        100_000 - len({*numbers}),
    )
    assert [each.rows for each in n.top_values] == [rows for _, rows in Counter(numbers).most_common(10)]
    assert (day.minimum, day.maximum, sum(day.histogram)) == (str(min(days)), str(max(days)), 100_000)


def test_the_report_shows_markup_as_text(tmp_path):
    markup = '"><img src=x onerror=alert(1)></style>{{ 7*7 }}'
    page_file = tmp_path / "report.html"
    page_file.write_text(report(profile(rows_of(write_csv(tmp_path, {markup: [markup] * 2, "n": [1, 2]})))))
    with chromium() as browser, visiting(browser, page_file.as_uri()) as page:
        assert page.locator("#column-1 h2 bdi").inner_text() == markup
        assert page.locator("#column-1 .ranking th").first.get_attribute("title") == markup
        assert page.locator("img, script").count() == 0
        assert page.locator("#column-2 .histogram span").count() == 20


def test_the_command(tmp_path):
    path, page = tmp_path / "a.csv", tmp_path / "a.html"
    path.write_bytes("city;n\nKöln\x1b[2J;1\n-;2\n".encode("windows-1252"))
    given = ["profile", path, "--property", "encoding=windows-1252", "--property", "null_values=-"]
    assert "Köln\\u001b[2J (1)" in tidegate(*given).stdout
    assert json.loads(tidegate(*given, "--json", "--html", page).stdout)["columns"][0]["nulls"] == 1
    assert "Köln" in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [(["--html", "FILE"], 1, "is not replaced"), (["--property", "sheat=a"], 2, 'did you mean "sheet"')],
)
def test_a_wrong_call(tmp_path, arguments, code, message):
    path = write_csv(tmp_path, {"a": [1]})
    done = tidegate("profile", path, *(path if each == "FILE" else each for each in arguments), code=code)
    assert message in done.stderr
