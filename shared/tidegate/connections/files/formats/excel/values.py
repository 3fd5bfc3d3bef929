"""How a workbook stores text, numbers and dates."""

import math
import operator
import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from openpyxl.utils import get_column_letter


class Zeros(NamedTuple):
    """The zeros that one section of a number format shows before a number's digits."""

    width: int
    """The digits are padded to this many, as by `000-00-0000`."""
    prefix: str
    """The format spells these out, as `"0"#` does."""
    condition: tuple[str, float] | None
    """The section is only for such numbers, as in `[<=99999]00000`."""


Shape = Literal["date", "timestamp", "time", "duration", "exact"] | tuple[Zeros, ...] | None
"""What a number format makes of a number."""

EXACT_DIGITS = 15
EXACT_FORMAT = "General;-General"
"""It looks like `General`. It marks a float of more digits that Tidegate wrote, to be read back unchanged."""
EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
FIRST_TRUE_DAY = datetime(1900, 3, 1)
"""Excel counts a 29 February 1900, so its earlier serial numbers are a day out."""

ERRORS = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#SPILL!", "#CALC!"}

_BUILT_IN: dict[int, Shape] = {
    **dict.fromkeys((14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58), "date"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 34, 35, 45, 47), "time"),
    22: "timestamp",
    46: "duration",
}
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_LITERAL = r'"[^"]*"|[\\_*].|\[[^]]*\]'
"""In a number format: quoted text, an escaped or padding character, and a colour, locale or condition."""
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
    """Tells what a format shows, from its code or, if it is built in and has none, from its number."""
    if code is None:
        return _BUILT_IN.get(number)
    if code == EXACT_FORMAT:
        return "exact"
    code = code[:255]  # Excel allows no more.
    if re.search(r"\[(?:h+|m+|s+)\]", code, re.IGNORECASE):
        return "duration"
    letters = set(re.sub(f"{_LITERAL}|general|am/pm", "", code.lower()))
    if letters & set("hs"):
        return "timestamp" if letters & set("dy") else "time"
    if letters & set("dmy"):
        return "date"
    sections = [_zeros(each) for each in re.findall(f"(?:{_LITERAL}|[^;])+", code)]
    return tuple(sections) if any(each.width > 1 or each.prefix for each in sections) else None


def _zeros(section: str) -> Zeros:
    compared = re.search(r"\[(<=|>=|<>|<|>|=)(-?[0-9]+(?:\.[0-9]+)?)\]", section)
    condition = (compared[1], float(compared[2])) if compared else None
    signs = re.sub(_LITERAL, "", section)
    if re.search(r"[%Ee]|\?/|,(?![0#?])", signs):  # It shows a share, a power, a fraction or thousands.
        return Zeros(0, "", condition)
    digits = re.sub("[^0#?]", "", signs.partition(".")[0])
    spelt = re.match(r'(?:\[[^]]*\])*((?:"0+"|\\0)+)[- ]*[0#]', section)
    return Zeros(len(digits.lstrip("#?")), "0" * spelt[1].count("0") if spelt else "", condition)


def _digits(number: float) -> str:
    """A spreadsheet's number has 15 digits: those beyond, as in 3.3000000000000003, come of binary fractions.

    A whole number that another program has stored exactly keeps all of its digits.
    """
    if isinstance(number, int) or (number.is_integer() and abs(number) < 2**53):
        return str(int(number))
    if not math.isfinite(number):
        raise ValueError
    text = f"{number:.{EXACT_DIGITS}g}"
    return format(Decimal(text), "f") if "e" in text else text


def _padded(number: float, sections: tuple[Zeros, ...]) -> str:
    for width, prefix, condition in sections:
        if condition is None or _COMPARISONS[condition[0]](number, condition[1]):
            whole, point, fraction = _digits(abs(number)).partition(".")
            return "-" * (number < 0) + prefix + whole.zfill(width) + point + fraction
    return _digits(number)


def duration_text(span: timedelta) -> str:
    sign, span = "-" * (span < timedelta()), abs(span)
    minutes, seconds = divmod(span.seconds, 60)
    fraction = f".{span.microseconds:06}" if span.microseconds else ""
    return f"{sign}{span.days * 24 + minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def number_text(number: float, shape: Shape, epoch: datetime) -> str:
    """Formats the stored value, not its rounded display. Raises `ValueError` or `OverflowError`."""
    if shape is None:
        return _digits(number)
    if shape == "exact":
        return format(Decimal(repr(number)), "f")
    if isinstance(shape, tuple):
        return _padded(number, shape)
    span = timedelta(milliseconds=round(number * 86_400_000))
    if shape == "duration":
        return duration_text(span)
    if number < 0:
        raise ValueError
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


def column_letters(index: int) -> str:
    return get_column_letter(index + 1)
