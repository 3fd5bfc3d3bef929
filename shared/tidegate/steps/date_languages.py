"""Translates the words of a date into English, by the locale data of Babel."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from tidegate.expressions.time_formats import MONTHS
from tidegate.expressions.times import WEEKDAYS
from tidegate.schema.names import quoted
from tidegate.steps.libraries import refusal

if TYPE_CHECKING:
    from babel import Locale

OTHER_CALENDAR = "the year seems to be of another calendar than the Gregorian"
TWO_MONTHS = "ambiguous: the month's short name means one month in English and another in the language"
_OTHER_YEARS = {"th": "2[4-6]", "lo": "2[4-6]", "fa": "1[2-4]", "ps": "1[2-4]"}
"""How the years begin in the Buddhist and Persian calendars, which these languages often count by."""

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?"
_AT = r"um|a las|a la|as|a|alle|om|kl\.?|klo|o|v|в|о"
"""Words for "at", which Babel's data lacks."""
_MARKS = re.compile("[\u0300-\u036f\u061c\u200e\u200f]")
"""Accents, and the marks that set the direction of writing."""


def _folded(text: str) -> str:
    """In lower case, without accents, and with ASCII digits and spaces."""
    plain = unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), " ".join(plain.replace("،", ",").split()))


def _literals(patterns: Iterable[object]) -> Iterator[str]:
    """The words that stand in date patterns for themselves, such as `de` in `d 'de' MMMM`."""
    from babel.dates import tokenize_pattern

    for pattern in patterns:
        for kind, text in tokenize_pattern(str(pattern)):
            if kind == "chars":
                yield from re.findall(r"[^\s0-9{}.,:/()\[\]-]+", _folded(str(text)))


def _certain(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Leaves out each word that has several meanings."""
    meanings = defaultdict(set)
    for word, meaning in pairs:
        meanings[_folded(word).rstrip(".")].add(meaning)
    return {word: min(found) for word, found in meanings.items() if len(found) == 1 and not word.isdigit()}


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    """Finds the longest of the words, but not inside a number or a word of Latin letters."""

    def edge(character: str) -> str:
        return "[0-9]" if character.isdigit() else "[a-z]" if "a" <= character <= "z" else "(?!)"

    ordered = sorted(filter(None, words), key=lambda word: (-len(word), word))
    return re.compile("|".join(f"(?<!{edge(w[0])}){re.escape(w)}(?!{edge(w[-1])})" for w in ordered))


class Language:
    """The words of one language's dates. `Language(Locale("fr")).translate("9 juil. 2021")` has `july`."""

    def __init__(self, locale: "Locale") -> None:
        forms = [(use, width) for use in ("format", "stand-alone") for width in ("wide", "abbreviated")]
        months = _certain(
            (name, MONTHS[number - 1])
            for use, width in forms
            for number, name in locale.months[use][width].items()
        )
        # People shorten a month's name as they like.
        shortened = _certain(
            (name[:size], month)
            for name, month in months.items()
            if name.isalpha()
            for size in range(3, len(name))
        )
        self._months = shortened | months
        # Finnish `mar` may be the English March, or short for November.
        self._doubtful = {
            month[:3]
            for month in MONTHS
            if month[:3] not in months and shortened.get(month[:3], month) != month
        }
        self._weekdays = _certain(
            (name, WEEKDAYS[number])
            for use, width in forms
            for number, name in locale.days[use][width].items()
        )
        periods = locale.day_periods["format"]["abbreviated"]
        self._halves = _certain((periods[half], half) for half in ("am", "pm") if half in periods)
        era = _folded(locale.eras["abbreviated"][1]).rstrip(".")
        self._date_words = {era, *_literals(locale.date_formats.values())}
        self._time_words = set(
            _literals(
                [
                    *locale.datetime_formats.values(),
                    *locale.time_formats.values(),
                    locale.datetime_skeletons["H"],
                ]
            )
        )
        self._words = _any_of(
            {*self._months, *self._weekdays, *self._halves, *self._date_words, *self._time_words}
        )
        self._has_dotted_time = "." in str(locale.time_formats["short"])
        self._other_years = _OTHER_YEARS.get(locale.language)
        self.year_may_lead = str(locale.date_formats["long"]).lstrip("G ").startswith("y")

    def translate(self, text: str) -> str:
        text = _folded(text)
        if self._other_years and re.search(f"(?<![0-9+]){self._other_years}[0-9]{{2}}(?![0-9])", text):
            return refusal(OTHER_CALENDAR)
        if self._doubtful.intersection(self._words.findall(text)):
            return refusal(TWO_MONTHS)
        text = re.sub(r"\b1(?:er|o)\b", "1", text)
        text = re.sub(r"\b([0-9]{1,2}) ?h ?([0-9]{2})(?=$| [^0-9])", r"\1:\2", text)
        if self._has_dotted_time:
            text = re.sub(r"([0-9]{4}\b.* [0-9]{1,2})\.([0-9]{2})$", r"\1:\2", text)
        has_clock = re.search(r":[0-9]{2}| [0-9]{1,2}\.[0-9]{2}\.[0-9]{2}$", text) is not None

        def english(found: re.Match[str]) -> str:
            word, rest = found[0], text[found.end() :]
            # Spanish `mar` is Tuesday where a whole date follows, and else March.
            is_month_later = any(each in self._months for each in self._words.findall(rest))
            precedes_date = is_month_later or re.search("[0-9][./-][0-9]{1,2}[./-][0-9]", rest)
            if word in self._months and not (word in self._weekdays and precedes_date):
                return f" {self._months[word]} "
            if word in self._halves and has_clock:
                return f" {self._halves[word]} "
            if word in self._date_words or (word in self._time_words and has_clock):
                return " "
            return f" {self._weekdays[word]} " if word in self._weekdays else word

        translated = " ".join(self._words.sub(english, text).split())
        translated = re.sub(rf" (?:{_AT}) ({_CLOCK})", r" \1", translated)
        return re.sub(rf"\b([ap]m) ({_CLOCK})", r"\2 \1", translated)


@cache
def language_of(code: str) -> Language:
    """Raises `ValueError` for a code that Babel does not know."""
    from babel import Locale, UnknownLocaleError

    try:
        return Language(Locale.parse(code.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"no language {quoted(code)}; give a code such as fr, de or pt-BR") from None


def in_english(code: str, text: str) -> str:
    return language_of(code).translate(text)
