"""The quick paths for names, emails and phones give what their libraries give."""

import csv
import pickle
import random
import re
import string

import email_validator
import nameparser
import phonenumbers
import pycountry
import pytest

from tests.engines.running import ENGINES, plan_of
from tests.steps.quick_paths import quick_share
from tidegate.engines.frame import quick_paths
from tidegate.steps import parse_email, parse_name, standardize_phone

NAME, EMAIL, PHONE = parse_name.PARSE, parse_email.PARSE, standardize_phone.standardizer("e164", False)
ORDERS = ["", "given_first", "family_first"]


def random_names(chance, count):
    lexicon = nameparser.Lexicon.default()
    kinds = ["title", "suffix", "particle", "conjunction", "bound_given", "relation", "name", "familiar"]
    lists = [[word for word in lexicon.words(kind=kind) if word < "ɐ"] for kind in kinds]
    lists += [
        ["inc", "trust", "lımıted", "ten", "te", "ben", "ap", "vi", "viii", "ix", "ph", "ng", "al", "d"]
    ]

    def word():
        match chance.randrange(12):
            case 0 | 1 | 2:
                return chance.choice(chance.choice(lists)).title()
            case 3:
                return chance.choice(string.ascii_uppercase + "É") + chance.choice([".", ".", ""])
            case 4:
                return f"{word()}-{word()}"
            case 5:
                return chance.choice(["O'", "d'", "D’", "Mc", "De", "X"]) + chance.choice([str, str.lower])(
                    word()
                )
            case 6 | 7:
                letters = string.ascii_lowercase + "éßñøłÿıșž"
                return "".join(chance.choices(letters, k=chance.randint(2, 4))).title()
        return chance.choice(lists[-2]).title()

    for _ in range(count):
        words = [word() for _ in range(chance.choice([1, 2, 2, 2, 2, 3, 3, 3, 4]))]
        if chance.random() < 0.1:  # The library joins two words that spell a suffix, as in "Ph. D.".
            suffix = chance.choice(lists[1])
            at = chance.randint(1, 3)
            words[chance.randrange(len(words)) :] = [suffix[:at].title(), suffix[at:].title(), word()]
        if chance.random() < 0.2:
            particle = chance.choice(["van", "van der", "von", "de", "de la", "da", "mac", "bin"])
            words[chance.choice([0, -1])] = f"{chance.choice([str, str.title])(particle)} {word()}"
        if chance.random() < 0.1:
            words.insert(-1, f'"{word()}"')
        if chance.random() < 0.3:
            words[0] += ","
        if chance.random() < 0.2:
            words.insert(
                0, chance.choice(["Mr", "Mrs", "Ms", "Mx", "Miss", "Dr", "Prof"]) + chance.choice(". ")
            )
        if chance.random() < 0.2:
            words.append(chance.choice(["Jr", "Jr.", "Sr", "Sr.", "II", "III", "V", "I", "MD"]))
        text = " ".join(" ".join(words).split()).replace(", ", chance.choice([", ", ", ", ","]))
        yield chance.choice([str, str, str.upper, str.lower])(text), chance.choice(ORDERS)


def random_emails(chance, count):
    roles = email_validator.rfc_constants.CASE_INSENSITIVE_MAILBOX_NAMES
    odd = [*"..--_+'%@ é\"\n", "xn--", "mailto:", "K"]
    tops = ["com", "org", "co.uk", "c", "c0m", "1", "xn--p1ai", *email_validator.SPECIAL_USE_DOMAIN_NAMES]

    def word():
        size = chance.choice([1, 2, 3, 5, 8, 8, 8, 8, 8, 8, 59, 60, 63, 64, 65, 190])
        return "".join(chance.choices(string.ascii_letters + string.digits, k=size))

    for _ in range(count):
        local = chance.choice([word(), f"{word()}.{word()}", chance.choice(roles)])
        host = chance.choice([word(), word(), f"{word()}-{word()}", f"{word()}.{word()}"])
        text = f"{local}@{host}.{chance.choice(chance.choice([tops, tops[:3]]))}"
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice([chance.choice(odd), "", ""]) + text[at:]
        yield (chance.choice([str, str.upper, str.lower, str.title])(text),)


def random_phones(chance, regions, variants):
    """Spells each region's examples in many ways, and changes up to two characters."""
    for region in regions:
        plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
        neighbours = phonenumbers.COUNTRY_CODE_TO_REGION_CODE[plan.country_code]
        for number in filter(
            None, (phonenumbers.example_number_for_type(region, kind) for kind in range(11))
        ):
            digits = phonenumbers.national_significant_number(number)
            code, prefix = plan.country_code, plan.national_prefix or "0"
            spellings = [phonenumbers.format_number(number, layout) for layout in range(3)]
            starts = ["", prefix, prefix * 2, code, f"00{code}", f"+{code} ({prefix})", f"(+{code}) "]
            for text in [*spellings, *(f"{start}{digits}" for start in starts)] * variants:
                for _ in range(chance.randrange(3)):
                    at = chance.randrange(len(text))
                    new = chance.choice(["", *string.digits * 2, *" ()./-+x#٣"])
                    text = text[:at] + new + text[at + chance.randint(0, 1) :]
                yield text, "US" if "+" in text else chance.choice([region, region, neighbours[0], ""])


def test_random_names(monkeypatch):
    assert quick_share(NAME, list(random_names(random.Random(1), 15_000)), monkeypatch) > 0.1


def test_each_word_of_the_lexicon_in_each_place(monkeypatch):
    kinds = ["title", "suffix", "particle", "conjunction", "bound_given", "bound_second", "relation", "name"]
    words = {word.title() for kind in kinds for word in nameparser.Lexicon.default().words(kind=kind)}
    forms = ["{} Byron", "Ada {} Byron", "Ada {}", "Dr. A. {} Jr.", "Ada de {}", "{}, Ada", "Byron, Ada {}"]
    texts = [form.format(word) for word in sorted(words) for form in forms]
    assert quick_share(NAME, [(spelt(text), "") for text in texts for spelt in (str, str.upper)], monkeypatch)


def test_random_emails(monkeypatch):
    assert quick_share(EMAIL, list(random_emails(random.Random(1), 10_000)), monkeypatch) > 0.15


def test_a_programs_own_settings_of_the_email_library_change_no_answer(monkeypatch):
    """Step processes would not have those settings, so a row's answer would depend on where it went."""
    texts = ["a@b.test", "A <a@b.local>", "é@b.org", '"a b"@b.org', "@b.org", "a@[192.0.2.1]", "a@b"]
    texts += [f"{'a' * 65}@b.org"]
    before = list(map(EMAIL, texts))
    for name, value in list(vars(email_validator).items()):
        if isinstance(value, bool):
            monkeypatch.setattr(email_validator, name, not value)
    monkeypatch.setattr(email_validator, "SPECIAL_USE_DOMAIN_NAMES", [])
    assert list(map(pickle.loads(pickle.dumps(EMAIL)), texts)) == before


def test_random_phones_of_every_region(monkeypatch):
    rows = list(random_phones(random.Random(1), sorted(phonenumbers.SUPPORTED_REGIONS), 1))
    assert quick_share(PHONE, rows, monkeypatch) > 0.15


@pytest.mark.parametrize(
    ("path", "argument", "texts"),
    [
        (
            NAME,
            [""],
            ["Ada Byron", "ADA M BYRON", "byron, ada m.", "Dr. Zoë O'Neil-Núñez", "J. Scott McKay Jr."],
        ),
        (NAME, [""], ["Ada King", "Ana de la Vega", "van der Berg, Piet", 'Robert "Bob" Smith']),
        (NAME, ["family_first"], ["Byron Ada", "Byron, Ada"]),
        (EMAIL, [], ["ada.byron+news@Mail.Example.co.uk", "Info@my-shop.de"]),
        (PHONE, ["US"], ["(415) 555-2671", "1-800-356-9377", "416.555.0123", "+44 (0)20 7946 0958"]),
        (PHONE, [" de"], ["030/123456", "0151 23456789", "+39 02 1234 5678"]),
    ],
)
def test_usual_values_take_the_quick_path_in_another_process_too(path, argument, texts, monkeypatch):
    sent = pickle.loads(pickle.dumps(path))
    assert quick_share(sent, [(text, *argument) for text in texts], monkeypatch) == 1


@pytest.mark.parametrize("run", ENGINES)
def test_an_engine_puts_both_kinds_of_answer_in_their_rows(run, monkeypatch):
    monkeypatch.setattr(quick_paths, "FEWEST_ROWS", 5)
    people = [
        (" Ada Byron ", "Ada@Example.ORG", "(415) 555-2671", "us"),
        ("Ana de la Vega", "Ana <ana@example.org>", "011 44 20 7946 0958", None),
        ("Byron, Ada", "SALES@example.org", "020 7946 0958", "GB"),
        ("Morgan", "ada@example.org", "+14155552671", "US"),
        ("Ada Byron", "ada@example.test", "555", "US"),
        (None, " ", None, "US"),
    ]
    columns = ["name", "email", "phone", "region"]
    records = [dict(zip(columns, each, strict=True)) for each in people] * 10
    steps = [
        {"parse_name": {"column": "name"}},
        {"parse_email": {"column": "email", "on_error": "clear"}},
        {"standardize_phone": {"column": "phone", "region": "US", "region_column": "region"}},
    ]
    quick = run(plan_of(dict.fromkeys(columns, "text"), steps), records)
    monkeypatch.setattr(parse_name, "PARSE", NAME.library)
    monkeypatch.setattr(parse_email, "PARSE", EMAIL.library)
    monkeypatch.setattr(standardize_phone, "standardizer", lambda *_: PHONE.library)
    assert quick == run(plan_of(dict.fromkeys(columns, "text"), steps), records)
    assert len(quick["records"]) == 4 * 10


def public_values(folder, name):
    """Gives a data set's names, its emails, and its phones with their regions."""

    def read(delimiter=","):
        for path in sorted((folder / name).glob("*.csv")):
            with path.open(encoding="utf-8", newline="") as file:
                yield from csv.DictReader(file, delimiter=delimiter, skipinitialspace=True)

    def cells(*columns, delimiter=","):
        return [row.get(column) or "" for row in read(delimiter) for column in columns]

    def whole_names(family, *given):
        pairs = [(" ".join(filter(None, map(row.get, given))), row.get(family)) for row in read()]
        return [form.format(*pair) for pair in pairs if all(pair) for form in ("{0} {1}", "{1}, {0}")]

    def in_us(*columns):
        return [(text, "US") for text in cells(*columns)]

    match name:
        case "febrl":
            return whole_names("surname", "given_name"), [], []
        case "splink":
            return whole_names("surname", "first_name"), cells("email"), []
        case "senzing":
            names = whole_names("PRIMARY_NAME_LAST", "PRIMARY_NAME_FIRST", "PRIMARY_NAME_MIDDLE")
            names += cells("PRIMARY_NAME_FULL", "PRIMARY_NAME_ORG", "NATIVE_NAME_FULL")
            return names, cells("EMAIL_ADDRESS"), in_us("PHONE_NUMBER")
        case "dblp_acm":
            return ",".join(cells("authors", delimiter="%")).split(","), [], []
        case "cora":
            return re.split(r",|\band\b", ",".join(cells("author", "editor", delimiter="|"))), [], []
        case "breweries":
            codes = {each.name: each.alpha_2 for each in pycountry.countries}
            codes |= {"England": "GB", "Scotland": "GB", "South Korea": "KR"}
            return cells("name"), [], [(row["phone"], codes.get(row["country"], "")) for row in read()]
    # The file's headings have slipped, so these are the columns that hold its directors and emails.
    names = cells("Eearly Head Start Fund", "NAEYC Valid Until")
    return names, cells("Purple binder service type"), in_us("Phone", "Fax")


@pytest.mark.parametrize("name", ["febrl", "splink", "senzing", "dblp_acm", "cora", "breweries", "childcare"])
def test_public_data(name, shared_data, monkeypatch):
    """With `-s`, it prints the share of each kind of value that takes the quick path."""
    names, emails, phones = public_values(shared_data, name)
    kinds = {
        "names": (NAME, [(text.strip(), "") for text in names]),
        "emails": (EMAIL, [(text.strip(),) for text in emails]),
        "phones": (PHONE, phones),
    }
    shares = []
    for kind, (path, rows) in kinds.items():
        if given := [row for row in rows if row[0]]:
            shares.append(quick_share(path, given, monkeypatch))
            print(f"{name}: {shares[-1]:.1%} of {len(given)} {kind}")
    assert any(shares)
