"""Seeded people with a name, an email address, a phone number and a US address, as they are typed in.

The names come from Faker's lists. The cities, with their ZIP codes and area codes, come from `zipcodes`.
The shares of each spelling are our estimate of a customer file.
"""

import importlib
import random
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import phonenumbers
import pycountry
import zipcodes
from faker.providers.address.en_US import Provider as Addresses

_LOCALES = """
    en_GB en_IE en_IN en_KE en_NZ es_ES es_MX es_CA pt_BR pt_PT fr_FR fr_BE de_DE de_AT it_IT nl_NL nl_BE
    sv_SE da_DK no_NO fi_FI et_EE hr_HR cs_CZ sk_SK hu_HU ro_RO tr_TR ga_IE zu_ZA en
"""
_PARTICLES = ["de", "De", "de la", "del", "van", "Van", "van der", "von", "da", "di", "St.", "Le", "al"]
_USUAL_STREETS = """
    Main Oak Maple Park Pine Cedar Elm Washington Lake Hill Walnut Church High Mill Spring Ridge River Center
    Lincoln Jefferson Market Union Sunset Highland Forest Meadow Willow Chestnut Franklin Broad Water State
"""
_STREET_TYPES = {
    "St": 17, "Street": 10, "St.": 3, "Ave": 12, "Avenue": 6, "Ave.": 2, "Rd": 11, "Road": 5, "Dr": 10,
    "Drive": 5, "Ln": 4, "Lane": 2, "Blvd": 3, "Ct": 3, "Way": 3, "Pl": 1, "Cir": 1, "Pkwy": 1, "Trl": 1,
}  # fmt: skip
_MAIL_HOSTS = {"gmail.com": 40, "yahoo.com": 15, "hotmail.com": 9, "outlook.com": 6, "aol.com": 4}
_MAIL_HOSTS |= {"icloud.com": 5, "comcast.net": 3, "att.net": 2, "proton.me": 1}
_NAMES = {
    "{given} {family}": 58,
    "{given} {middle} {family}": 9,
    "{given} {initial}. {family}": 6,
    "{given} {initial} {family}": 3,
    "{title} {given} {family}": 6,
    "{title} {given} {initial}. {family}": 1,
    "{family}, {given}": 8,
    "{family}, {given} {initial}.": 2,
    "{given} {family} {suffix}": 2,
    "{given} {family}, {suffix}": 1,
    "{initial}. {family}": 1.5,
    '{given} "{middle}" {family}': 0.5,
    "{given}": 0.7,
    "{given} and {middle} {family}": 0.3,
    "": 1,
}
_MAILBOXES = {
    "{given}.{family}": 25,
    "{given}{family}": 12,
    "{given[0]}{family}": 15,
    "{given}{family}{number}": 18,
    "{given}_{family}{number}": 6,
    "{given[0]}{family}{number}": 12,
    "{given}{number}": 10,
    "{given}.{family}+shop": 1,
}
_EMAILS = {
    "{box}@{host}": 94,
    " {box}@{host} ": 2,
    "{given} {family} <{box}@{host}>": 0.5,
    "{box} at {host}": 0.4,
    "{box}@{host},": 0.3,
    "{box}@gmail": 0.4,
    "{box}..@{host}": 0.2,
    "": 2,
}
_PHONES = {
    "({area}) {exchange}-{line}": 28,
    "{area}-{exchange}-{line}": 25,
    "{area}{exchange}{line}": 15,
    "{area}.{exchange}.{line}": 6,
    "{area} {exchange} {line}": 4,
    "+1 {area} {exchange} {line}": 4,
    "+1{area}{exchange}{line}": 6,
    "1-{area}-{exchange}-{line}": 3,
    "({area}) {exchange}-{line} x{extension}": 1,
    "{area}-{exchange}-{line} ext. {extension}": 0.5,
    "{abroad}{line}": 2,
    "{exchange}-{line}": 1,
    "n/a": 0.5,
    "": 4,
}
_ADDRESSES = {
    "{number} {street}, {city}, {state} {zip}": 52,
    "{number} {street} {city} {state} {zip}": 10,
    "{number} {street}, {city} {state} {zip}": 5,
    "{number} {street} {unit}, {city}, {state} {zip}": 12,
    "{number} {street}, {unit}, {city}, {state} {zip}": 6,
    "{number} {street} {unit} {city} {state} {zip}": 2,
    "{box} {number}, {city}, {state} {zip}": 4,
    "{number} {street}, {city}, {state}": 2,
    "{number} {street}, {city}, {state} {zip}, USA": 2,
    "{number} {street}": 2,
    "{city}, {state}": 0.7,
    "unknown": 0.3,
    "": 2,
}
_UNITS = {"Apt {}": 8, "Apt. {}": 2, "Apt {}B": 2, "#{}": 4, "Suite {}": 3, "Ste {}": 2, "Unit {}": 3}


def _listed(locale: str, kind: str) -> Any:
    return getattr(importlib.import_module(f"faker.providers.person.{locale}").Provider, kind)


def _in_ascii(name: str) -> str:
    return "".join(
        filter(str.isalpha, unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode())
    )


class _People:
    def __init__(self, seed: int) -> None:
        self._chance = random.Random(seed)
        self._given, self._family = self._names("first_names", 0.8), self._names("last_names", 0.55)
        places = [each for each in zipcodes.list_all() if each["active"] and each["area_codes"]]
        self._places = [each for each in places if each["zip_code_type"] == "STANDARD"]
        self._name, self._mailbox, self._email, self._phone, self._address, self._unit = map(
            self._weighted, (_NAMES, _MAILBOXES, _EMAILS, _PHONES, _ADDRESSES, _UNITS)
        )
        self._street_type, self._host = self._weighted(_STREET_TYPES), self._weighted(_MAIL_HOSTS)
        self._abroad = [
            phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)[:-4]
            for number in map(phonenumbers.example_number, ["GB", "DE", "FR", "MX", "IN", "CA", "AU"])
        ]

    def _weighted(self, weights: Mapping[str, float]) -> Callable[[], str]:
        draw = partial(self._chance.choices, list(weights), cum_weights=list(accumulate(weights.values())))
        return lambda: draw()[0]

    def _names(self, kind: str, usual_share: float) -> Callable[[], str]:
        """Draws a usual American name by its frequency, or else any name of thirty other lists."""
        usual = self._weighted(_listed("en_US", kind))
        others = sorted(
            {name for each in _LOCALES.split() for name in _listed(each, kind) if _in_ascii(name)}
        )
        return lambda: usual() if self._sometimes(usual_share) else self._pick(others)

    def _sometimes(self, share: float) -> bool:
        return self._chance.random() < share

    def _pick(self, choices: Sequence[Any]) -> Any:
        return self._chance.choice(choices)

    def _in_some_case(self, text: str, upper: float, lower: float) -> str:
        return text.upper() if self._sometimes(upper) else text.lower() if self._sometimes(lower) else text

    def person(self) -> dict[str, str | None]:
        given, family, place = self._given(), self._family(), self._pick(self._places)
        if self._sometimes(0.03):
            family = f"{family}-{self._family()}"
        elif self._sometimes(0.02) and " " not in family:
            family = f"{self._pick(_PARTICLES)} {family}"
        cells = {
            "name": self._in_some_case(self._full_name(given, family), 0.08, 0.03),
            "email": self._in_some_case(self._email_address(given, family), 0.03, 0.85),
            "phone": self._phone_number(self._pick(place["area_codes"])),
            "address": self._in_some_case(self._postal_address(place), 0.12, 0.02),
        }
        return {column: cell or None for column, cell in cells.items()}

    def _full_name(self, given: str, family: str) -> str:
        middle = self._given()
        title = self._pick(["Mr.", "Mr", "Mrs.", "Mrs", "Ms.", "Ms", "Miss", "Dr.", "Dr", "Prof.", "Rev."])
        suffix = self._pick(["Jr.", "Jr", "Sr.", "II", "III", "MD", "PhD", "Esq."])
        return self._name().format(
            given=given, middle=middle, initial=middle[0], family=family, title=title, suffix=suffix
        )

    def _email_address(self, given: str, family: str) -> str:
        host = self._host()
        if self._sometimes(0.3):
            host = _in_ascii(self._family()) + self._pick([".com"] * 6 + [".org", ".net", ".edu", ".co.uk"])
        names = {"given": _in_ascii(given), "family": _in_ascii(family)}
        box = self._mailbox().format(number=self._chance.randrange(1, 2010), **names)
        return self._email().format(box=box, host=host, **names)

    def _phone_number(self, area: str) -> str:
        number = self._chance.randrange
        return self._phone().format(
            area=area,
            exchange=number(200, 1000),
            line=f"{number(10_000):04}",
            extension=number(1, 500),
            abroad=self._pick(self._abroad),
        )

    def _street(self) -> str:
        kind, number = self._chance.random(), self._chance.randrange(1, 130)
        if kind < 0.02:
            return f"{self._pick(['Highway', 'County Road', 'State Route', 'US Hwy'])} {number}"
        if kind < 0.14:
            ending = (
                "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
            )
            name = f"{number}{ending}"
        elif kind < 0.40:
            name = self._pick(_USUAL_STREETS.split())
        elif kind < 0.50:
            name = f"{self._pick(_USUAL_STREETS.split())} {self._pick(Addresses.street_suffixes)}"
        else:
            name = self._family() if kind < 0.80 else self._pick(self._places)["city"]
        street = f"{name} {self._street_type()}"
        if self._sometimes(0.2):
            return f"{self._pick([*'NSEW' * 3, 'N.', 'W.', 'North', 'South', 'East', 'West', 'NW'])} {street}"
        return (
            f"{street} {self._pick(['NW', 'NE', 'SW', 'SE', 'N', 'S'])}" if self._sometimes(0.04) else street
        )

    def _postal_address(self, place: Mapping[str, Any]) -> str:
        plus_four = f"-{self._chance.randrange(10_000):04}" if self._sometimes(0.12) else ""
        state = place["state"]
        if self._sometimes(0.05):
            state = getattr(pycountry.subdivisions.get(code=f"US-{state}"), "name", state)
        return self._address().format(
            number=int(10 ** self._chance.uniform(0.5, 4.4)),
            street=self._street(),
            unit=self._unit().format(self._chance.randrange(1, 400)),
            box=self._pick(["PO Box", "PO Box", "P.O. Box"]),
            city=place["city"],
            state=state,
            zip=place["zip_code"] + plus_four,
        )


def people(count: int, seed: int = 1) -> Iterator[dict[str, str | None]]:
    """About one person in twenty has a value that cannot be read."""
    source = _People(seed)
    return (source.person() for _ in range(count))
