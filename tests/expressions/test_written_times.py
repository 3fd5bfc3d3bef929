"""Declared dates and times, in every spelling that can mean only one thing."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel import Locale, dates, localedata, numbers

from tests.engines.running import ENGINES, on_rows, plan_of, spelt
from tests.expressions.written_times import SPELLINGS
from tests.steps.cells import assert_gives, results
from tidegate.schema.errors import BadData, Invalid


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("type_", SPELLINGS)
def test_a_declared_column(run, type_):
    def declared(plan, records):
        return run(plan_of({"s": type_}, []), records)

    assert_gives(declared, "trim", {"columns": ["s"]}, SPELLINGS[type_])


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("type_", SPELLINGS)
def test_parse_date_reads_what_a_declared_column_does(run, type_):
    expected = {cell: "!" if value and value[0] == "!" else value for cell, value in SPELLINGS[type_].items()}
    assert_gives(run, "parse_date", {"column": "s", "to": type_}, expected)


@pytest.mark.parametrize("run", ENGINES)
def test_convert_takes_only_iso_and_says_so(run):
    assert_gives(
        run, "convert", {"column": "s", "to": "date"}, {"3 Feb 2024": "!not a valid date in ISO 8601"}
    )


@pytest.mark.parametrize("run", ENGINES)
def test_no_cell_lends_its_order_to_another(run):
    records = [{"d": cell} for cell in ("13/02/2024", "03/02/2024", "02/14/2024", 20240215)]
    answer = run(plan_of({"columns": {"d": "date"}, "on_error": "clear"}, []), records)
    assert [spelt(each["d"]) for each in answer["records"]] == [
        "2024-02-13",
        None,
        "2024-02-14",
        "2024-02-15",
    ]
    with pytest.raises(BadData, match="row 2: d: ambiguous"):
        run(plan_of({"columns": {"d": "date"}, "on_error": "fail"}, []), records)


def test_an_unknown_language_is_refused():
    with pytest.raises(Invalid, match='no language "french"; give a code such as fr'):
        plan_of({"s": "text"}, [{"parse_date": {"column": "s", "language": "french"}}])


LANGUAGES = "ar cs da de el es fi fr he hi hu it ja ko nl pl pt-BR ru tr vi zh"


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_the_dates_that_babel_writes_are_read_back(language):
    days = [date(2023, 1, 1) + timedelta(days=32 * month) for month in range(12)]
    locale = Locale.parse(language, sep="-")
    expected = {dates.format_date(day, size, locale): str(day) for day in days for size in ("long", "full")}
    assert_gives(on_rows, "parse_date", {"column": "s", "language": language}, expected)


def test_the_amounts_that_babel_writes_are_read_rightly_or_refused():
    amounts = {}
    for code in [*random.Random(1).sample(sorted(localedata.locale_identifiers()), 40), "kl_GL", "da_DK"]:
        locale = Locale.parse(code)
        currency = [*numbers.get_territory_currencies(locale.territory or "US"), "USD"][0]
        usual = locale.currency_formats["accounting"].pattern
        for value in map(Decimal, ("12.00", "-750.00", "6300.00", "-1234567.00")):
            for pattern in (usual, usual.replace(".00", "")):
                amounts[numbers.format_currency(value, currency, pattern, locale, False)] = str(value)
    found = results(on_rows, "parse_number", {"column": "s", "to": "decimal(18,2)"}, amounts)
    read = {cell: value for cell, value in zip(amounts, found, strict=True) if value[0] != "!"}
    assert read.items() <= amounts.items()
    assert len(read) > len(amounts) / 3
