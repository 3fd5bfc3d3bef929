"""Labels the words of one address exactly as `usaddress.parse` does, but sooner.

The library spends most of its time on describing each word, and on handing its tagger attributes for which
the model has no weight. Here a word is described once, and the same tagger gets only the attributes that
count. They come in the library's order, so the tagger computes the very same sums.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tidegate.steps.address_model import model

Labels = tuple[str, ...]

_MOST_WORDS = 50_000
_NUMBER = re.compile(r"[0-9]+,?|[0-9]{5}-[0-9]{4}")
_AS_ONES = bytes.maketrans(b"23456789", b"11111111")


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


class _Kinds(dict[str, WordKind]):
    """Finds the kind of a word when it is first asked for, and remembers a bounded number of words."""

    def __missing__(self, word: str) -> WordKind:
        known = _known_attributes()
        # Numbers seldom repeat. The model sees only their length, their zeros and their last character.
        if _NUMBER.fullmatch(word) and f"word:{word}" not in known:
            alike = word[:-1].encode().translate(_AS_ONES).decode() + word[-1]
            if alike != word and f"word:{alike}" not in known:
                return self[alike]
        import usaddress

        # CRFsuite reads an attribute only as far as a zero byte.
        attributes = [
            name if value is True else f"{name}:{value}".partition("\0")[0]
            for name, value in usaddress.tokenFeatures(word).items()
            if value is not False
        ]
        if len(self) >= _MOST_WORDS:
            self.clear()
        kind = self[word] = _kind_with(tuple(filter(known.__contains__, attributes)))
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
