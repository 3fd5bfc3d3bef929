"""The contact cleanse as a plain loop over its four libraries.

`python -m benchmarks.contacts_by_hand SOURCE TARGET` cleanses a CSV file, and drops the bad rows.
"""

import csv
import sys
from pathlib import Path

import nameparser
import phonenumbers
import usaddress
from email_validator import validate_email

NAME_PARTS = ("title", "given", "middle", "family", "suffix")
ADDRESS_PARTS = ("number", "street", "unit", "box", "city", "state", "zip")
ADDED = (
    *(f"name_{part}" for part in NAME_PARTS),
    "email_address",
    "email_domain",
    *(f"address_{part}" for part in ADDRESS_PARTS),
)
_LABEL_STARTS = {
    "AddressNumber": "number",
    "StreetName": "street",
    "Occupancy": "unit",
    "Subaddress": "unit",
    "USPSBox": "box",
    "PlaceName": "city",
    "StateName": "state",
    "ZipCode": "zip",
}
_PART_OF = {
    label: part
    for label in usaddress.LABELS
    for start, part in _LABEL_STARTS.items()
    if label.startswith(start)
}
BAD_VALUE = (ValueError, phonenumbers.NumberParseException, usaddress.RepeatedLabelError)


def _name(text):
    name = nameparser.parse(text)
    if not (name.given and name.family) or " and " in text.lower():
        raise ValueError("not one person's name")
    return {f"name_{part}": getattr(name, part) or None for part in NAME_PARTS}


def _email(text):
    email = validate_email(text, check_deliverability=False, allow_display_name=True)
    return {"email_address": email.normalized, "email_domain": email.domain}


def _phone(text):
    number = phonenumbers.parse(text, "US")
    if not phonenumbers.is_valid_number(number):
        raise ValueError("not a valid phone number")
    return {"phone": phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)}


def _address(text):
    parts, kind = usaddress.tag(text, _PART_OF)
    if kind == "Intersection" or not ("box" in parts or "street" in parts):
        raise ValueError("not one address")
    if "#" in text and "# " not in text and "unit" in parts:
        parts["unit"] = parts["unit"].replace("# ", "#")
    return {f"address_{part}": parts.get(part) for part in ADDRESS_PARTS}


def cleanse(record):
    """Returns the record with its parts added, or raises one of `BAD_VALUE`."""
    clean = record | dict.fromkeys(ADDED)
    for column, parse in (("name", _name), ("email", _email), ("phone", _phone), ("address", _address)):
        if text := (record[column] or "").strip():
            clean |= parse(text)
    return clean


def main(source, target):
    text = {"newline": "", "encoding": "utf-8"}
    with Path(source).open(**text) as read, Path(target).open("w", **text) as written:
        rows = csv.DictReader(read)
        writer = csv.DictWriter(written, [*rows.fieldnames, *ADDED])
        writer.writeheader()
        for row in rows:
            try:
                writer.writerow(cleanse(row))
            except BAD_VALUE:
                continue


if __name__ == "__main__":
    main(*sys.argv[1:])
