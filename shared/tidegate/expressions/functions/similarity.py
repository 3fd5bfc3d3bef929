"""Functions that say how alike two texts are. They run in Python, since warehouses' own versions differ."""

import unicodedata
from collections.abc import Callable

from tidegate.expressions import build, texts
from tidegate.expressions.functions.function import Function
from tidegate.expressions.tree import Expression
from tidegate.schema.types import FLOAT, INTEGER, TEXT, Type

MAX_COMPARED = 10_000
"""The time of a comparison grows with the product of the two lengths."""

_SOUNDS = {
    letter: str(digit)
    for digit, letters in enumerate(("AEIOUY", "BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"))
    for letter in letters
}
_VOWEL = _SOUNDS["A"]
_UNDECOMPOSED = str.maketrans({"Æ": "AE", "Œ": "OE", "Ø": "O", "Ł": "L", "Đ": "D", "Ð": "D", "Þ": "TH"})


def levenshtein(one: str, other: str) -> int:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(one, other)


def jaro_winkler(one: str, other: str) -> float:
    from rapidfuzz.distance import JaroWinkler

    return JaroWinkler.similarity(one, other)


def soundex(text: str) -> str | None:
    """Follows the US National Archives: a vowel separates two equal sounds, and H or W does not."""
    code, last = "", None
    for letter in unicodedata.normalize("NFKD", text).upper().translate(_UNDECOMPOSED):
        if "A" <= letter <= "Z":
            sound = _SOUNDS.get(letter, last)
            if not code:
                code = letter
            elif sound not in (last, _VOWEL, None):
                code += _SOUNDS[letter]
            if len(code) == 4:
                break
            last = sound
    return code.ljust(4, "0") if code else None


def _comparison(compare: Callable[[str, str], object], type_: Type, summary: str) -> Function:
    name = compare.__name__
    reason = f"longer than {MAX_COMPARED:,} characters, the most that {name} compares"

    def make(one: Expression, other: Expression) -> Expression:
        too_long = [texts.is_longer(each, MAX_COMPARED) for each in (one, other)]
        # An engine that computes every branch must not be handed the long text either.
        short = (build.case([(too_long[0], build.NULL)], one), build.case([(too_long[1], build.NULL)], other))
        return build.refusing(
            Expression("function", type_, short, compare), (build.any_of(*too_long), reason)
        )

    limit = f"Case counts. Text over {MAX_COMPARED:,} characters is a failure."
    return Function(f"{name}(text, text)", f"{summary} {limit}", make)


ALL = [
    _comparison(
        levenshtein,
        INTEGER,
        "The fewest insertions, deletions and replacements of a code point that make the texts equal.",
    ),
    _comparison(
        jaro_winkler,
        FLOAT,
        "A float from 0 to 1, which is 1 for equal texts. Where Jaro's similarity is over 0.7, each of up to "
        "four equal first characters adds a tenth of what it lacks of 1.",
    ),
    Function(
        "soundex(text)",
        "The American Soundex code: `R163` for `Robert` and `Rupert`. Case, accents and all but Latin "
        "letters are ignored. Null if there is no such letter.",
        lambda text: Expression("function", TEXT, (text,), soundex),
    ),
]
