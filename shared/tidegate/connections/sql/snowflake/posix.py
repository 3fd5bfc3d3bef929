"""Our patterns as POSIX extended ones, which have no categories and no group that does not capture."""

import re
import sys
import unicodedata
from functools import cache
from itertools import groupby

_TOKEN = re.compile(r"\\x[0-9a-f]{2}|\\[pP]\{\w+\}|\\z|\(\?:|.", re.DOTALL)
_SPECIAL = "\\^$.|?*+()[]{}-"


def _character(character: str) -> str:
    return "\\" + character if character in _SPECIAL else character


@cache
def _members(category: str) -> str:
    """Lists the characters of a category such as `\\p{L}`, as the ranges of a character class."""

    def belongs(code: int) -> bool:
        found = unicodedata.category(chr(code))
        return found != "Cs" and found.startswith(category[3:-1]) == (category[1] == "p")

    runs = (list(codes) for is_in, codes in groupby(range(sys.maxunicode + 1), belongs) if is_in)
    return "".join(f"{_character(chr(run[0]))}-{_character(chr(run[-1]))}" for run in runs)


def posix(pattern: str) -> tuple[str, list[int]]:
    """Translates a pattern that has no lazy repeat. It also returns the new number of each capture, beginning
    with 0 for the whole match."""
    pieces, numbers, groups = [], [0], 0
    for token in _TOKEN.findall(pattern):
        if token[0] == "(":
            groups += 1
            numbers += [groups] * (token == "(")
            token = "("
        elif token.startswith("\\x"):
            token = _character(chr(int(token[2:], 16)))
        elif token[0] == "\\":
            token = "$" if token == "\\z" else _members(token)
        pieces.append(token)
    return "".join(pieces), numbers


def is_lazy(pattern: str) -> bool:
    return re.search(r"[*+}]\?", pattern) is not None
