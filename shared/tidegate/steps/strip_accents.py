import unicodedata
from functools import cache

from tidegate.expressions import texts
from tidegate.expressions.tree import Expression
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import EachColumnStep

_LATIN_AND_GREEK = [("\u00c0", "\u024f"), ("\u0386", "\u03ce"), ("\u1e00", "\u1fff")]
_STROKED = dict(zip("ØøŁłĐđĦħŦŧı", "OoLlDdHhTti", strict=True))
_WITH_MARKS = f"([A-Za-z{''.join(map('-'.join, _LATIN_AND_GREEK))}])[\u0300-\u036f]+"


@cache
def _bare_letters() -> dict[str, str]:
    letters = (chr(code) for low, high in _LATIN_AND_GREEK for code in range(ord(low), ord(high) + 1))
    bases = {letter: unicodedata.normalize("NFD", letter)[0] for letter in letters if letter.isalpha()}
    return {letter: _STROKED.get(base, base) for letter, base in bases.items() if base != letter} | _STROKED


class StripAccents(EachColumnStep):
    """Removes accents and strokes from Latin and Greek letters.

    Letters of their own, such as `ß` and `æ`, stay. So do other scripts, where a mark often makes another
    letter.
    """

    keyword = "strip_accents"

    def changed(self, text: Expression) -> Expression:
        return texts.translated(texts.substituted(text, _WITH_MARKS, 1), _bare_letters())

    examples = [
        Example(
            "Several scripts",
            {"columns": ["city"]},
            Table({"city": "text"}, [{"city": "São Paulo, Łódź, Đà Nẵng"}, {"city": "Gießen, Йошкар-Ола"}]),
            gives=[{"city": "Sao Paulo, Lodz, Da Nang"}, {"city": "Gießen, Йошкар-Ола"}],
        ),
    ]
