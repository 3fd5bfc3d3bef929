"""What a column holds, judged by its values and never by its name, and the plain form of such values."""

import re
from enum import IntEnum

import polars as pl

from tidegate.matching.criteria import Comparison


class Kind(IntEnum):
    NAME = 0
    """A few words, such as a name or a town."""
    ADDRESS = 1
    """A few words with a number among them."""
    PROSE = 2
    """Many words, such as a title or a description. Two sources seldom write it alike."""
    EMAIL = 3
    DIGITS = 4
    """A phone number, a postal code or an identifier. This and the later kinds are one word."""
    AMOUNT = 5
    """A number with decimals, such as a price. Two sources seldom have the same."""
    DATE = 6
    EXACT = 7
    DISTANCE = 8


_SAMPLE = 2000
_PROSE_WORDS = 6
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"(?i)^\s*(?:\d{4}\D\d\d?\D\d\d?|\d\d?\D\d\d?\D(?:\d\d){1,2}|(?:19|20)\d\d[01]\d[0-3]\d"
    rf"|\d\d?\W+{_MONTH}\W+\d{{2,4}}|{_MONTH}\W+\d\d?\W+\d{{2,4}})\s*$"
)
_SHAPES = {Kind.DATE: _DATE, Kind.EMAIL: r"\S@\S"}
_LAST_CENTURY_FROM = 40


def kind_of(cells: pl.Series, comparison: Comparison) -> Kind:
    """The kind that most of the column's distinct values have."""
    if comparison != "fuzzy":
        return Kind.EXACT if comparison == "exact" else Kind.DISTANCE
    texts = cells.cast(pl.String).drop_nulls().unique().sort()
    texts = texts.gather_every(len(texts) // _SAMPLE + 1).str.head(1000)

    def mostly(pattern: str) -> bool:
        return 2 * texts.str.contains(pattern).sum() > len(texts)

    for kind, shape in _SHAPES.items():
        if mostly(shape):
            return kind
    if mostly(r"^[\d\s()+./,$€£-]+$"):
        # Round amounts are often written without their decimals.
        has_decimals = 5 * texts.str.contains(r"^\W*[\d,]+\.\d\d?\s*$").sum() > len(texts)
        return Kind.AMOUNT if has_decimals else Kind.DIGITS
    if texts.str.count_matches(r"\p{L}{2,}").sum() > _PROSE_WORDS * len(texts):
        return Kind.PROSE
    return Kind.ADDRESS if mostly(r"\d") else Kind.NAME


def as_words(texts: pl.Expr) -> pl.Expr:
    """Lower-case words with one space between them, and no accents or punctuation.

    A run of digits is a word, and so is each Chinese character.
    """
    text = texts.str.normalize("NFKD").str.to_lowercase().str.replace_all("[\u0300-\u036f'’]", "")
    text = text.str.replace_all("ß", "ss", literal=True).str.replace_all(r"\p{Han}|[0-9]+", " $0 ")
    return text.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", " ").str.strip_chars().str.normalize("NFC")


def as_exact(cells: pl.Series) -> pl.Series:
    """Text without its case and outer spaces. Any other type is spelt as it is."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None) + 0.0  # Minus zero is zero.
    return cells.cast(pl.String).str.normalize("NFKD").str.to_lowercase().str.strip_chars()


def as_date(text: str) -> str:
    """A date in any usual layout as `YYYYMMDD`. Other text stays as it is.

    Where day and month could be either way round, the month is taken to be first. Nothing rests on that,
    since dates that differ by such a swap count as close.
    """
    parts = [
        word for word in re.findall(r"[^\W\d]+|\d+", text.lower()) if word not in ("st", "nd", "rd", "th")
    ]
    named = [position for position, word in enumerate(parts) if word[:3] in _MONTHS]
    if len(parts) == 3 and len(named) == 1:
        month = str(_MONTHS.index(parts.pop(named[0])[:3]) + 1)
        parts.insert(1 if len(parts[0]) == 4 else 0, month)
    if not re.fullmatch(r"[0-9]{1,4} [0-9]{1,2} [0-9]{1,4}", " ".join(parts)):
        return text
    year, first, second = map(int, parts if len(parts[0]) == 4 else [parts[2], *parts[:2]])
    if year < 100:
        year += 1900 if year >= _LAST_CENTURY_FROM else 2000
    return f"{year:04}{second:02}{first:02}" if first > 12 >= second else f"{year:04}{first:02}{second:02}"
