"""The common shapes of a person's name: two or three ordinary words or initials.

They may come with a plain title, a nickname in quotes, a usual particle such as `van der`, or a `Jr.`.
A word is ordinary if neither the `nameparser` library nor the step gives it a meaning of its own, as they do
to `bin`, `Bishop` and `Inc`. The whole name is in capitals, in lower case, or capitalised.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from tidegate.expressions.quick_paths import Check, CommonShape, Group
from tidegate.steps.libraries import packed_groups

_OTHER_MEANINGS = ("suffix", "particle", "conjunction", "bound_given", "bound_second", "relation")
"""Besides titles, these categories of the library's lexicon change how it reads a name."""
_WORD_OF_A_PHRASE = re.compile(r"[^ .-]+")
_IN_ITS_CODE = ("ii", "iii", "iv", "vi", "vii", "viii", "ix", "ph")
"""The library knows Roman numerals and the start of `Ph. D.` without its lexicon."""
_TITLES = ("Mr", "Mrs", "Ms", "Mx", "Miss", "Dr", "Prof")
_PARTICLES = (
    "van der",
    "van den",
    "van de",
    "van",
    "von",
    "de la",
    "de",
    "del",
    "di",
    "da",
    "du",
    "dos",
    "mac",
)
_GENERATIONS = (r"Jr\.?", r"Sr\.?", "II", "III")

# These are the Latin letters, without the few whose case does not map back and forth, such as "ı".
_UPPER = "A-ZÀ-ÖØ-Þ" + "".join(c for c in map(chr, range(0x100, 0x17F)) if c.isupper() and c != "İ") + "ȘȚ"
_LOWER = "a-zß-öø-ÿ" + _UPPER[9:].lower()
_WORDS: dict[Callable[[str], str], str] = {
    str: f"[{_UPPER}](?:['’][{_UPPER}]?|[{_LOWER}]{{1,2}}[{_UPPER}])?[{_LOWER}]+",
    str.upper: f"[{_UPPER}]['’]?[{_UPPER}]+",
    str.lower: f"[{_LOWER}]['’]?[{_LOWER}]+",
}
"""For each way to write a name, the pattern of a word, such as `Ng`, `O'Neil` or `McKay`."""


def name_shapes(order: str, parts: Sequence[str], own_words: Iterable[str]) -> list[CommonShape]:
    """Takes the step's `order`, the parts of its answer, and the words that mean something to the step."""
    own = frozenset([*_IN_ITS_CODE, *own_words])
    special = own | _lexicon_words()
    never_family = own | (special - _titles_that_are_family_names())
    shapes = []
    for spelt in _WORDS:
        for pattern in _patterns(spelt, order):
            words = re.findall(r"<(word[0-9])>", pattern)
            is_last = pattern.index("<family>") > pattern.index("<given>")
            checks = [
                Check(Group(word, "lower"), never_family if is_last and word == "word1" else special, False)
                for word in words
            ]
            if spelt is str.upper:  # Capitals without a vowel may be initials.
                checks += [Check(Group(word), "[^AEIOUY]+", passes=False) for word in words]
            groups = [Group(part) if f"<{part}>" in pattern else "" for part in parts]
            shapes.append(CommonShape(pattern, packed_groups(groups), checks))
    return shapes


def _patterns(spelt: Callable[[str], str], order: str) -> list[str]:
    """Gives the patterns without and with a comma. Each part is a group, and so is each word to look up."""
    word = _WORDS[spelt]
    initial, no_numeral = spelt("[A-Z]"), spelt("[A-HJ-UWYZ]")
    particles = dict.fromkeys(spelt(each) for low in _PARTICLES for each in (low, low.title()))
    family = f"(?P<family>(?:(?:{'|'.join(particles)}) )?(?P<word1>{word})(?:-(?P<word2>{word}))?)"
    given = f"(?P<word3>{word})(?:-(?P<word4>{word}))?"
    middle = rf"(?P<word5>{word})|{initial}\."
    with_comma = f"{family}, ?(?P<given>{given})(?: (?P<middle>{middle}|{no_numeral}))?"
    if order == "family_first":
        family = f"(?P<family>(?P<word1>{word})(?:-(?P<word2>{word}))?)"
        return [f"{family} (?P<given>{given})(?: (?P<middle>(?P<word5>{word})))?", with_comma]
    given_first = (
        rf"(?:(?P<title>(?:{'|'.join(map(spelt, _TITLES))})\.?) )?(?P<given>{given}|{initial}\.)"
        f'(?: (?P<middle>{middle}|{initial}))??(?: "(?P<nickname>(?P<word6>{word}))")?'
        f" {family}(?: (?P<suffix>{'|'.join(map(spelt, _GENERATIONS))}))?"
    )
    return [given_first, with_comma]


def _entries(*kinds: str) -> frozenset[str]:
    import nameparser

    return frozenset(entry for kind in kinds for entry in nameparser.Lexicon.default().words(kind=kind))


def _lexicon_words() -> frozenset[str]:
    """Gives the words with a meaning, and the words of each phrase that has none of those in it."""
    entries = _entries("title", *_OTHER_MEANINGS)
    phrases = (_WORD_OF_A_PHRASE.findall(entry) for entry in entries)
    return entries.union(*(words for words in phrases if entries.isdisjoint(words)))


def _titles_that_are_family_names() -> frozenset[str]:
    """Gives words such as `King`, which the library takes for a family name after a given name."""
    return (_entries("title") & _entries("family")) - _entries(*_OTHER_MEANINGS)
