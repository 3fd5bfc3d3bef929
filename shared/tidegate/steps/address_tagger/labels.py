"""Labels the words of one address exactly as `usaddress.parse` does, but sooner.

The library spends most of its time on describing each word, and on handing its tagger attributes for which
the model has no weight. Here a word is described once, and the same tagger gets only the attributes that
count. They come in the library's order, so the tagger computes the very same sums.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tidegate.steps.address_tagger.model import model

Labels = tuple[str, ...]

_MOST_WORDS, _LONGEST_WORD = 150_000, 24
"""The words that are remembered take about 15 MB at these bounds."""
_ZIP_PLUS_4 = re.compile(r"[0-9]{5}-[0-9]{4}")


@dataclass(frozen=True, eq=False, slots=True)
class WordKind:
    """The words that the model cannot tell apart, such as all unknown words of six letters with a vowel."""

    own: tuple[bytes, ...]
    as_previous: tuple[bytes, ...]
    """The attributes that such a word gives to the word after it."""
    as_next: tuple[bytes, ...]
    """The attributes that it gives to the word before it."""


@cache
def _known_attributes() -> frozenset[str]:
    return frozenset(each.removeprefix("previous:").removeprefix("next:") for each in model().weights)


@cache
def _kind_with(attributes: tuple[str, ...]) -> WordKind:
    """Takes only attributes that the model knows, which bounds the number of kinds."""

    def weighted(prefix: str) -> tuple[bytes, ...]:
        return tuple((prefix + each).encode() for each in attributes if prefix + each in model().weights)

    return WordKind(weighted(""), weighted("previous:"), weighted("next:"))


def _described(word: str) -> WordKind:
    import usaddress

    # CRFsuite reads an attribute only as far as a zero byte.
    attributes = [
        name if value is True else f"{name}:{value}".partition("\0")[0]
        for name, value in usaddress.tokenFeatures(word).items()
        if value is not False
    ]
    return _kind_with(tuple(filter(_known_attributes().__contains__, attributes)))


def _stand_in(word: str) -> str:
    """Numbers seldom repeat, so one stands for all that look alike to the model."""
    # Of a number, the model sees its length and its final zeros.
    if word.isdigit() and word.isascii():
        return ("1" * len(word.rstrip("0"))).ljust(len(word), "0")
    # Of a ZIP+4 code, it sees the last digit, unless it was trained on that very code.
    if _ZIP_PLUS_4.fullmatch(word) and f"word:{word}" not in _known_attributes():
        return "11111-111" + word[-1]
    return word


class _Kinds(dict[str, WordKind]):
    """Finds the kind of a word when it is first asked for, and remembers a bounded number of words."""

    def __missing__(self, word: str) -> WordKind:
        if (stand_in := _stand_in(word)) != word:
            return self[stand_in]
        if len(self) >= _MOST_WORDS:
            self.clear()
        kind = _described(word)
        if len(word) <= _LONGEST_WORD:
            self[word] = kind
        return kind


kind_of = _Kinds().__getitem__


def labels_of(words: Sequence[str]) -> Labels:
    """Takes words as `usaddress.tokenize` gives them."""
    import usaddress

    if not words:
        return ()
    kinds = list(map(kind_of, words))
    before = [(), *[kind.as_previous for kind in kinds[:-1]]]
    after = [*[kind.as_next for kind in kinds[1:]], ()]
    if len(kinds) > 1:
        before[1] += (b"previous:address.start",)
        after[-2] += (b"next:address.end",)
    after[0] += (b"address.start",)
    after[-1] += (b"address.end",)
    items = [kind.own + previous + next_ for kind, previous, next_ in zip(kinds, before, after, strict=True)]
    return tuple(usaddress.TAGGER.tag(items))
