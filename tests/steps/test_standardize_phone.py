import csv

import phonenumbers

from tests.engines.running import on_rows, plan_of


def by_library(text, region):
    try:
        number = phonenumbers.parse(text, region or None)
    except phonenumbers.NumberParseException:
        return None
    return phonenumbers.format_number(number, 0) if phonenumbers.is_valid_number(number) else None


def standardized(records, **options):
    step = {
        "standardize_phone": {"column": "phone", "region_column": "region", "on_error": "clear", **options}
    }
    answer = on_rows(plan_of({"phone": "text", "region": "text"}, [step]), records)
    return [record["phone"] for record in answer["records"]]


def test_real_numbers(shared_data):
    with (shared_data / "breweries" / "breweries.csv").open(encoding="utf-8") as file:
        phones = [row["phone"] for row in csv.DictReader(file)]
    records = [{"phone": phone, "region": "US"} for phone in phones]
    assert standardized(records, drop_extension=True) == [by_library(phone, "US") for phone in phones]


def test_an_extension_is_not_lost_in_silence():
    records = [{"phone": "415-555-2671 x12", "region": "US"}]
    assert standardized(records) == [None]
    assert standardized(records, drop_extension=True) == ["+14155552671"]
    assert standardized(records, format="national") == ["(415) 555-2671 ext. 12"]


def test_the_fixed_region_serves_only_where_the_column_is_blank():
    records = [{"phone": "4155552671", "region": region} for region in (None, " ", " us", "France")]
    assert standardized(records, region="US") == ["+14155552671"] * 3 + [None]
    assert standardized([{"phone": "+14155552671", "region": "France"}]) == ["+14155552671"]


def test_a_note_is_not_dialled_and_a_second_number_is_not_cut_off():
    phones = [
        "867-5309 fax",
        "867-5309 (Bob)!",
        "415-555-2671 / x12",
        "1-800-FLOWERS",
        "Fax: 415 555 2671 ext. 5",
    ]
    records = [{"phone": phone, "region": "US"} for phone in phones]
    assert standardized(records, drop_extension=True) == [None, None, None, "+18003569377", "+14155552671"]
