"""Recognises, by their names, the columns that make up a postal address."""

import re
from collections import defaultdict
from collections.abc import Iterable

_STREETS = ("street(?:address|name)?1?", "(?:address|addr)?line1", "(?:address|addr)1?")
_PARTS = (
    "(?:street|streetaddress|address|addr|addressline|addrline|line)[234]",
    "(?:house|street|unit|apartment|building)(?:number|no)|unit|apt|apartment|suite|flat|(?:po)?box",
    "city|town|suburb|locality|county|state|province|stateprovince|region|country(?:code)?",
    "zip(?:code)?[45]?|post(?:al)?code",
)
_ROLES = [re.compile(f"(.*?)(?:{role})") for role in (*_STREETS, "|".join(_PARTS))]


def addresses_among(names: Iterable[str]) -> list[list[str]]:
    """Lists the columns of each address, with its street first. They share a prefix, which may be empty.

    Of `name, ship_zip, ShipStreet, city`, the only address is `[ShipStreet, ship_zip]`.
    """
    found = defaultdict[str, list[tuple[int, str]]](list)
    for name in names:
        plain = re.sub(r"[\W_]", "", name.lower())
        fits = [(match[1], rank) for rank, role in enumerate(_ROLES) if (match := role.fullmatch(plain))]
        if fits:
            prefix, rank = min(fits, key=lambda fit: len(fit[0]))
            found[prefix.removesuffix("address")].append((rank, name))
    ranked = (sorted(each, key=lambda column: column[0]) for each in found.values())
    return [[name for _, name in each] for each in ranked if each[1:] and each[0][0] < len(_STREETS)]
