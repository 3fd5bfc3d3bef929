import pytest

from tests.engines.running import ENGINES, on_rows, plan_of
from tests.steps.cells import assert_gives


def parts(keyword, text, **options):
    """The parts that the text has, or the reason for which it is rejected."""
    plan = plan_of({"s": "text"}, [{keyword: {"column": "s", "prefix": "", **options}}])
    answer = on_rows(plan, [{"s": text}])
    if answer["rejected"]:
        return answer["rejected"][0]["reason"]
    return {part: value for part, value in answer["records"][0].items() if value and part != "s"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Marsh J.R.", {"given": "J.", "middle": "R.", "family": "Marsh"}),
        ("MARSH J R", {"given": "J", "middle": "R", "family": "MARSH"}),
        ("Smith JA Jr", {"given": "JA", "family": "Smith", "suffix": "Jr"}),
        ("Dr. Sartre J-P", {"title": "Dr.", "given": "J-P", "family": "Sartre"}),
        ("Mr T", {"title": "Mr", "family": "T"}),
        ("Bishop J", {"given": "J", "family": "Bishop"}),
        ("van der Berg JM", {"given": "JM", "family": "van der Berg"}),
        ("Hove, Piet ten", {"given": "Piet", "family": "ten Hove"}),
        ("Jan in 't Veld", {"given": "Jan", "family": "in 't Veld"}),
        ("Tom Ben Smith", {"given": "Tom", "middle": "Ben", "family": "Smith"}),
        ("Van Morrison", {"given": "Van", "family": "Morrison"}),
        ("John Smith MD", {"given": "John", "family": "Smith", "suffix": "MD"}),
        ("John Smith II", {"given": "John", "family": "Smith", "suffix": "II"}),
        ("JACK MA", {"given": "JACK", "family": "MA"}),
        ("Marie DUPONT", {"given": "Marie", "family": "DUPONT"}),
        ("St. Clair, John", {"given": "John", "family": "St. Clair"}),
    ],
)
def test_a_name_has_its_parts(text, expected):
    assert parts("parse_name", text) == expected


@pytest.mark.parametrize(
    ("reason", "texts"),
    [
        (
            'set "order"',
            ["John S", "Smith John A", "Andrew NG", "Ann LEE", "LEE Ann", "John Smith, Mary Jones"],
        ),
        ('set "order"', ["Xavier S", "Priya K", "José M", "Jean-Luc P"]),
        ("a given or a family name", ["van Gogh", "Smith, JD"]),
        ("more than one", ["Smith J, Jones K", "m.j. kearns, r.e. schapire", "Smith et al."]),
        ("not a person's", ["Acme LLC", "Acme, Inc.", "Stanford University", "The Access Team", "J. K."]),
    ],
)
def test_a_name_in_doubt_is_refused(reason, texts):
    assert [text for text in texts if reason not in parts("parse_name", text)] == []


@pytest.mark.parametrize(
    ("order", "text", "expected"),
    [
        ("given_first", "John S.", {"given": "John", "family": "S."}),
        ("given_first", "Andrew NG", {"given": "Andrew", "family": "NG"}),
        ("family_first", "Smith John A", {"given": "John", "middle": "A", "family": "Smith"}),
        ("family_first", "Smith MD", {"given": "MD", "family": "Smith"}),
        ("family_first", "Ruiz Sosa, Ana Luz", {"given": "Ana", "middle": "Luz", "family": "Ruiz Sosa"}),
    ],
)
def test_order_settles_a_name(order, text, expected):
    assert parts("parse_name", text, order=order) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5th Ave, New York, NY", {"street": "5th Ave", "city": "New York", "state": "NY"}),
        ("12 Town and Country Rd", {"number": "12", "street": "Town and Country Rd"}),
        ("12 1/2 Main St #4", {"number": "12 1/2", "street": "Main St", "unit": "#4"}),
        ("12 Elm St, MA 02134-", {"number": "12", "street": "Elm St", "state": "MA", "zip": "02134"}),
        (
            "12 Elm Rd, Santa Fe, New Mexico 87505",
            {"number": "12", "street": "Elm Rd", "city": "Santa Fe", "state": "New Mexico", "zip": "87505"},
        ),
        (
            "26 Elm Ave Rear, Pompton Lakes, New Jersey",
            {
                "number": "26",
                "street": "Elm Ave",
                "unit": "Rear",
                "city": "Pompton Lakes",
                "state": "New Jersey",
            },
        ),
    ],
)
def test_an_address_has_its_parts(text, expected):
    assert parts("parse_address", text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *(f"5th Ave {sign} 42nd St, New York, NY 10036" for sign in ("&", "&amp;", "and", "at", "@", "/")),
        "Main St at Elm St, Boston MA",
        "Corner of Main and Elm, Boston, MA",
        "100 block of Main St",
        "12 Main St between 1st and 2nd",
    ],
)
def test_a_crossing_is_no_address(text):
    assert "a crossing" in parts("parse_address", text)


@pytest.mark.parametrize(
    "text",
    [
        "10 Downing Street, London SW1A 2AA",
        "8 Stanley Street, Perth WA 6000",
        "Lange Straße 1, 96317 Kronach",
        "12 Rue de Rivoli, 75001 Paris",
        "12 Park Road, Delhi, India",
    ],
)
def test_a_foreign_address_is_refused(text):
    assert "not one US street address" in parts("parse_address", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 north elm avenue apartment 4", {"number": "12", "street": "N ELM AVE", "unit": "APT 4"}),
        ("12 N. Elm Av., Apt. 4", {"number": "12", "street": "N ELM AVE", "unit": "APT 4"}),
        ("12 North Street", {"number": "12", "street": "NORTH ST"}),
        ("12 Court Street N.W.", {"number": "12", "street": "COURT ST NW"}),
        (
            "P.O. Box 5, St. Paul, Minn. 551011234",
            {"box": "PO BOX 5", "city": "ST PAUL", "state": "MN", "zip": "55101-1234"},
        ),
    ],
)
def test_a_standardized_address(text, expected):
    assert parts("parse_address", text, standardize=True) == expected


@pytest.mark.parametrize("run", ENGINES)
def test_casing_names(run):
    expected = {
        "JAN VAN DER BERG": "Jan van der Berg",
        "VAN MORRISON": "Van Morrison",
        "bank of ohio, llc": "Bank of Ohio, LLC",
        "ANN O'NEIL III, PHD": "Ann O'Neil III, PhD",
        "MD RAHMAN": "Md Rahman",
        "IBM Corp": "IBM Corp",
        None: None,
    }
    assert_gives(run, "change_case", {"columns": "s", "to": "name"}, expected)


@pytest.mark.parametrize("run", ENGINES)
def test_times_of_day(run):
    expected = {"5pm": "17:00:00", " 9h05": "09:05:00", "5:05:30 P.M.": "17:05:30", " ": None, None: None}
    refused = dict.fromkeys(["5", "5.30", "24:00", "0:30 pm", "10:30 EST", "10:60"], "!not a time")
    assert_gives(run, "parse_time", {"column": "s"}, expected | refused)
