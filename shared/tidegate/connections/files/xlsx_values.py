"""How a workbook stores text, numbers and dates."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

Shape = Literal["date", "timestamp", "time", "duration"] | int | None
"""What a number format makes of a number. An integer is the width that it pads to with zeros."""

EXACT_DIGITS = 15
EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
FIRST_TRUE_DAY = datetime(1900, 3, 1)
"""Excel counts a 29 February 1900, so its earlier serial numbers are a day out."""

_BUILT_IN: dict[int, Shape] = {
    **dict.fromkeys((14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58), "date"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 34, 35, 45, 47), "time"),
    22: "timestamp",
    46: "duration",
}
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def unescape(text: str) -> str:
    if "_x" not in text:
        return text
    units = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape(text: str) -> str:
    text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def shape_of(number: int, code: str | None) -> Shape:
    if code is None:
        return _BUILT_IN.get(number)
    if re.fullmatch("00+", code):
        return len(code)
    if re.search(r"\[(?:h+|m+|s+)\]", code, re.IGNORECASE):
        return "duration"
    letters = set(re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]|general|am/pm', "", code.lower()))
    if letters & set("hs"):
        return "timestamp" if letters & set("dy") else "time"
    return "date" if letters & set("dmy") else None


def number_text(literal: str, shape: Shape, epoch: datetime) -> str:
    """The stored value, not its rounded display. Raises `ValueError` or `OverflowError`."""
    number = float(literal)
    if shape is None or isinstance(shape, int):
        if re.fullmatch(r"-?[0-9]+", literal):
            return literal.zfill(shape or 0)
        # A workbook spells 1.1 as 1.1000000000000001; `repr` gives the digits that were typed.
        return format(Decimal(repr(number)).normalize(), "f").zfill(shape if shape and number % 1 == 0 else 0)
    span = timedelta(milliseconds=round(number * 86_400_000))
    if number < 0:
        raise ValueError
    if shape == "duration":
        minutes, seconds = divmod(span.seconds, 60)
        fraction = f".{span.microseconds:06}" if span.microseconds else ""
        return f"{span.days * 24 + minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    moment = epoch + span
    if not span.days and (shape == "time" or epoch == EPOCH_1900):
        return moment.time().isoformat()
    if moment < FIRST_TRUE_DAY:
        if span.days == 60:
            raise ValueError
        moment += timedelta(days=1)
    return (
        moment.date().isoformat() if shape == "date" and span == timedelta(span.days) else moment.isoformat()
    )


def column_place(reference: str) -> int:
    place = 0
    for letter in reference.rstrip("0123456789"):
        place = place * 26 + ord(letter) - 64
    return place - 1


def column_letters(place: int) -> str:
    return (column_letters(place // 26 - 1) if place >= 26 else "") + chr(65 + place % 26)
