import csv
import importlib
import subprocess
import sys
from pathlib import Path

import i18naddress
import pycountry
import pytest

from tests.engines.running import ENGINES, on_rows, plan_of, spelt
from tests.steps.cells import assert_gives, results
from tidegate.schema.errors import Invalid
from tidegate.spec import yaml_text

AMBIGUOUS, NO_NUMBER, INVALID = "!ambiguous", "!not a number", "!not a valid"


def all_give(result, *cells):
    return dict.fromkeys(cells, result)


NUMBERS = [
    (
        {"to": "decimal(12,3)"},
        all_give("1234.500", "1.234,50", "1,234.5", "1\u202f234,5 €", "CHF 1’234.50", "1234,500", "1.2345e3")
        | all_give("-5.000", "(5)", "5-", "−5", "-$5", "$-5", "($5.00)", " - 5 ")
        | {"$1,200": "1200.000", "0,123": "0.123", ".5": "0.500", "1.234.567": "1234567.000"}
        | {"12,34,567": "1234567.000", "007": "7.000", " ": None, None: None, "5%": "!a percentage"}
        | all_give(AMBIGUOUS, "1.234", "1,234", "$1.200", "€1,200", "R$1,200", "(1,000)")
        | all_give(NO_NUMBER, "1,2,3", "1.234.5", "12 34", "--5", "(-5)", "(5", "5 kg", "1-2", "$", "#", "1#")
        | all_give(NO_NUMBER, "1,234,56", "1.5.2024", "١٢", "NaN", "5k", "1 234.567,8", "$5 €")
        | all_give("!does not fit", "0.0001", "1e20"),
    ),
    (
        {"to": "decimal(12,2)"},
        all_give("750.00", "kr.750", "kr. 750", "Kr.750,-", "750,- €", "Fr. 750.–", "SFr.750.--", "750:-")
        | all_give("750.00", "Rs.750/-", "S/.750", "750 руб.", "750,00 $US", "\u200f750 \u200f₪", "IDR 750")
        | all_give("6300.00", "6.300,00 kr.", "kr 6.300,-", "Rs. 6,300", "Fr. 6'300.-")
        | all_give("-750.00", "-kr.750", "kr.-750", "-750,-", "(Rs.750)", "–750", "750-")
        | all_give("0.75", "$.75", "kr. 0,75", "USD .75")
        | all_give(AMBIGUOUS, "INR.750", "₹.750", "zł,75", "6.300 kr.", "001,230")
        | all_give("!marked as a credit or a debit", "100.20 CR", "DR 5", "$5.00Dr.")
        | all_give("!only a dash", " $ -   ", "-", "- €")
        | all_give("!not a number: it has a word, a unit", "5 kg", "No.5", "5k"),
    ),
    (
        {"to": "integer", "credit": "positive"},
        {"5 CR": "5", "5 DR": "-5", "Dr. EUR 5": "-5", "5 IDR": "5", "5": "5"}
        | all_give(NO_NUMBER, "-5 CR", "(5) DR", "CR 5 DR"),
    ),
    ({"to": "integer", "decimal_mark": "."}, {"1,234": "1234", "1.234": "!does not fit", "1,5": NO_NUMBER}),
    ({"to": "decimal(5,4)", "percent": "fraction"}, {"7.25%": "0.0725", "(1%)": "-0.0100", "1": "1.0000"}),
]
DATES = [
    (
        {},
        all_give("2024-03-13", "2024-03-13", "13/3/2024", "3/13/2024", "2024/3/13", "20240313", "13MAR2024")
        | all_give(
            "2024-03-13", " 13th of  March, 2024", "Wed. Mar. 13 2024", "2024-03-13T00:00:00", "13.03.2024."
        )
        | {"1 Sept 2024": "2024-09-01", "August 1st 2024": "2024-08-01", "1/1/2024": "2024-01-01", "": None}
        | all_give(AMBIGUOUS, "01/02/2024", "1.2.2024")
        | all_give("!the year may have only two", "13/3/24", "3-Feb-24", "24-03-13")
        | all_give(INVALID, "2024", "March 2024", "3 March", "2024-03", "30/02/2024", "today", "45000")
        | all_give(INVALID, "13 Marchx 2024", "13 March 2024 10", "2024-03-13 25:00", "1" * 200)
        | {"Monday 13 March 2024": "!the weekday", "2024-03-13 10:00": "!has a time of day"},
    ),
    ({"order": "dmy"}, {"01/02/2024": "2024-02-01", "2024-01-02": "2024-01-02", "3/13/2024": INVALID}),
    ({"order": "mdy"}, {"01022024": "2024-01-02", "2 Jan 2024": "2024-01-02"}),
    ({"first_year": 1950}, {"25/12/24": AMBIGUOUS, "25/12/99": "1999-12-25", "3-Feb-49": "2049-02-03"}),
    (
        {"to": "timestamp"},
        all_give("2024-03-13T00:30:00", "13 March 2024 at 12:30 a.m.", "2024-03-13 0:30")
        | {"3/13/2024, 12PM": "2024-03-13T12:00:00", "2024-03-13T01:02:03.5": "2024-03-13T01:02:03.500000"}
        | all_give(INVALID, "2024-03-13 13:00 pm")
        | {"2024-03-13 10:00Z": '!has a time zone; set "to: timestamptz"'},
    ),
    (
        {"to": "timestamp", "order": "dmy", "first_year": 1950},
        {"01-JAN-24 10.30.00.000000000 PM": "2024-01-01T22:30:00", "10.11.12": "2012-11-10T00:00:00"},
    ),
    (
        {"language": "de", "to": "timestamp"},
        all_give("2024-10-03T00:00:00", "3. Oktober 2024", "Do., 3. OKT. 2024", "3 Oct 2024")
        | {"3. März 2024 um 17:05 Uhr": "2024-03-03T17:05:00", "Montag, 3. Oktober 2024": "!the weekday"}
        | {"03.10.2024": AMBIGUOUS, "9 juillet 2021": "!not a valid timestamp: the month's name is not one"},
    ),
    ({"language": "es"}, all_give("2024-03-05", "mar, 5 mar 2024", "5 de marzo de 2024", "mar 5 2024")),
    ({"language": "fr", "first_year": 1950}, {"3 aout 24": "2024-08-03", "3 mars à 10": INVALID}),
    ({"language": "fi"}, {"3 marras 2024": "2024-11-03", "3 Mar 2024": "!ambiguous: the month"}),
    ({"language": "ja", "first_year": 1950}, {"2024年2月3日土曜日": "2024-02-03", "24年2月13日": AMBIGUOUS}),
    ({"language": "th"}, {"3 ก.พ. 2024": "2024-02-03", "3 ก.พ. 2567": "!the year seems to be of another"}),
    (
        {"to": "timestamptz"},
        all_give("2024-03-13T10:00:00Z", "Wed, 13 Mar 2024 10:00:00 GMT", "13 Mar 2024 5 am -0500")
        | {"2024-03-13 10:00": "!has no time zone", "2024-03-13 10:00 UTC+3": "2024-03-13T07:00:00Z"},
    ),
]
COUNTRIES = [
    (
        {},
        {"na": "NA", "DEU": "DE", "004": "AF", "the Netherlands": "NL", "St. Kitts & Nevis": "KN", " ": None}
        | {"Republic of Korea": "KR", "Niger": "NE", "TÜRKİYE": "TR"}
        | all_give(
            "!not a known", "N/A", "n.a.", "Korea", "Virgin Islands", "Austrlia", "America", "-", "the"
        ),
    ),
    ({"to": "numeric"}, {"Albania": "008", "Kosovo": "!the country has no"}),
]
POSTAL_CODES = [
    (
        {"country": "US"},
        {"02134": "02134", "02134 1001": "02134-1001", "02134-": "02134", "2134": "!too short", "": None}
        | all_give(INVALID, "021-34", "48895-97ND", "-1234", "٠٢١٣٤", "0213-41001", "123456")
        | {"1" * 501: "!longer than 500"},
    ),
    ({"country": "US", "restore_zeros": True}, {"2134-1001": "02134-1001", "-1234": INVALID}),
    ({"country": "Canada"}, {"k1a-0b1": "K1A 0B1", "D1A 0B1": INVALID}),
    ({"country": "CH"}, {"CH-8001": "8001"}),
    ({"country": "FR"}, {"75 001": "75001"}),
    ({"country": "SE"}, {"11455": "114 55"}),
    ({"country": "LV"}, {"lv1050": "LV-1050"}),
    ({"country_column": "s"}, {"12": "!its country is missing", "HK": "!no postal codes"}),
]
CASES = {
    "parse_number": NUMBERS,
    "parse_date": DATES,
    "standardize_country": COUNTRIES,
    "standardize_postal_code": POSTAL_CODES,
}


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize(
    ("keyword", "options", "expected"), [(keyword, *case) for keyword in CASES for case in CASES[keyword]]
)
def test_cells(run, keyword, options, expected):
    assert_gives(run, keyword, {"column": "s", **options}, expected)


def test_every_country_is_read_back_from_each_spelling():
    for to in ("alpha_3", "numeric", "name"):
        codes = [country.alpha_2 for country in pycountry.countries]
        texts = results(on_rows, "standardize_country", {"column": "s", "to": to}, codes)
        assert results(on_rows, "standardize_country", {"column": "s"}, texts) == codes


def test_every_example_of_a_postal_code_is_valid_and_settles():
    codes = (country.alpha_2 for country in pycountry.countries)
    rules = {code: i18naddress.load_validation_data(code)[code] for code in codes}
    records = [{"c": code, "s": s} for code in rules for s in rules[code].get("zipex", "").split(",") if s]
    plan = plan_of(
        {"c": "text", "s": "text"}, [{"standardize_postal_code": {"column": "s", "country_column": "c"}}]
    )
    answer = on_rows(plan, records)
    assert len(answer["records"]) == len(records) > 300
    assert on_rows(plan, answer["records"]) == answer


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("on_error", ["reject", "clear"])
@pytest.mark.parametrize(
    ("keyword", "library", "function", "text"),
    [
        ("parse_email", "email_validator", "validate_email", "Ada <a{}@example.org>"),
        ("parse_name", "nameparser", "parse", "Ada King{}"),
        ("parse_address", "usaddress", "tokenize", "1{} Peña St"),
    ],
)
def test_a_library_is_called_once_a_row(run, on_error, keyword, library, function, text, monkeypatch):
    module, calls = importlib.import_module(library), []
    real = getattr(module, function)
    monkeypatch.setattr(module, function, lambda cell, **rest: calls.append(cell) or real(cell, **rest))
    cells = [text.format(number) for number in range(3)]
    plan = plan_of({"s": "text"}, [{keyword: {"column": "s", "on_error": on_error}}])
    assert len(run(plan, [{"s": cell} for cell in cells])["records"]) == 3
    assert sorted(calls) == cells


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("keyword", ["parse_email", "parse_name", "parse_address"])
def test_a_text_that_is_not_read_stays_and_has_no_parts(run, keyword):
    cells = ["@@", "12345", "x" * 501, " ", None]
    plan = plan_of({"s": "text"}, [{keyword: {"column": "s", "on_error": "keep"}}])
    records = run(plan, [{"s": cell} for cell in cells])["records"]
    assert [record.pop("s") for record in records] == cells
    assert {part for record in records for part in record.values()} == {None}


@pytest.mark.parametrize(
    ("keyword", "read", "refused"),
    [
        (
            "parse_name",
            ["Mr. and Mrs. John Smith", "JRR Tolkien", "JOHN SMITH", "Sandy Anderson", "Dr Smith", "김민준"],
            [
                "John Smith; Jane Doe",
                "John Smith and Jane Doe",
                "John & Mary Smith",
                "DUPONT Marie",
                "王小明",
            ],
        ),
        (
            "parse_address",
            ["12-14 Main St, Troy, N.Y. 12180", "5 Elm St, Fresno, Calif. 93650", "123 - 5th Ave, Ponce, PR"],
            ["12 - 14 Main St, Troy, NY 12180", "5 Elm St, Paris, France", "5 George St, Sydney NSW 2000"],
        ),
    ],
)
def test_a_text_whose_parts_would_be_wrong_is_refused(keyword, read, refused):
    found = results(on_rows, keyword, {"column": "s"}, read + refused)
    assert [each for each in found if not each.startswith("!")] == read


def test_a_missing_library_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "usaddress", None)
    with pytest.raises(Invalid, match=r"pip install 'tidegate\[address\]'"):
        plan_of({"s": "text"}, [{"parse_address": {"column": "s"}}])


def test_listing_the_steps_imports_none_of_their_libraries():
    code = "import sys; import tidegate.steps.catalog as c; [*c.built_in_steps()]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tidegate.steps.parse_name" in modules
    assert not {"nameparser", "usaddress", "email_validator", "pycountry", "i18naddress"} & set(modules)


@pytest.mark.parametrize("run", ENGINES)
def test_the_beers_come_out_clean_in_every_cell(run, shared_data):
    def rows(name):
        with (shared_data / "raha" / "beers" / name).open(encoding="utf-8", newline="") as file:
            return [{key: cell or None for key, cell in row.items()} for row in csv.DictReader(file)]

    [(document, _)] = yaml_text.load((Path(__file__).parents[2] / "examples" / "beers.yaml").read_text(), "")
    dirty, clean = rows("dirty.csv"), rows("clean.csv")
    assert set(document["inputs"]["beers"]["columns"]) < set(dirty[0])
    answer = run(plan_of(dict.fromkeys(dirty[0], "text"), document["steps"]), dirty)
    assert len(clean) == 2410
    assert [[(key, spelt(cell)) for key, cell in row.items()] for row in answer["records"]] == [
        list(row.items()) for row in clean
    ]
