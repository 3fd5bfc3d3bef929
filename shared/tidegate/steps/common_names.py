"""The common shapes of a person's name: two or three ordinary words, of which one may be an initial.

A word is ordinary if neither the `nameparser` library nor the step gives it a meaning of its own, as they do
to `van`, `Bishop` and `Inc`. The whole name is in capitals, in lower case, or capitalised.
"""

import re
from collections.abc import Iterable, Sequence

from tidegate.expressions.quick_paths import Check, CommonShape, Group
from tidegate.steps.libraries import packed_groups

_MEANINGS = ("title", "suffix", "particle", "conjunction", "bound_given", "bound_second", "relation")
"""The categories of the library's lexicon that change how it reads a name."""
_IN_ITS_CODE = ("ii", "iii", "iv", "vi", "vii", "viii", "ix", "ph")
"""The library knows Roman numerals and the start of `Ph. D.` without its lexicon."""
_TITLES = ("Mr", "Mrs", "Ms", "Mx", "Miss", "Dr", "Prof")
_GENERATIONS = (r"Jr\.?", r"Sr\.?", "II", "III")

# These are the Latin letters, without the few whose case does not map back and forth, such as "ı".
_UPPER = "A-ZÀ-ÖØ-Þ" + "".join(c for c in map(chr, range(0x100, 0x17F)) if c.isupper() and c != "İ") + "ȘȚ"
_LOWER = "a-zß-öø-ÿ" + _UPPER[9:].lower()
_WORDS = {
    str: f"[{_UPPER}](?:['’][{_UPPER}]?|[{_LOWER}]{{1,2}}[{_UPPER}])?[{_LOWER}]+",
    str.upper: f"[{_UPPER}]['’]?[{_UPPER}]+",
    str.lower: f"[{_LOWER}]['’]?[{_LOWER}]+",
}
"""For each way to write a name, the pattern of a word, such as `Ng`, `O'Neil` or `McKay`."""


def name_shapes(order: str, parts: Sequence[str], own_words: Iterable[str]) -> list[CommonShape]:
    """Takes the step's `order`, the parts of its answer, and the words that mean something to the step."""
    special = _lexicon_words() | {*_IN_ITS_CODE, *own_words}
    shapes = []
    for spelt, word in _WORDS.items():
        initial, no_numeral = spelt("[A-Z]"), spelt("[A-HJ-UWYZ]")
        title = rf"(?:(?P<title>(?:{'|'.join(map(spelt, _TITLES))})\.?) )?"
        suffix = f"(?: (?P<suffix>{'|'.join(map(spelt, _GENERATIONS))}))?"
        family = f"(?P<family>(?P<word1>{word})(?:-(?P<word2>{word}))?)"
        given = f"(?P<word3>{word})(?:-(?P<word4>{word}))?"
        middle = rf"(?P<word5>{word})|{initial}\."
        patterns = [
            rf"{title}(?P<given>{given}|{initial}\.)(?: (?P<middle>{middle}|{initial}))? {family}{suffix}",
            f"{family}, ?(?P<given>{given})(?: (?P<middle>{middle}|{no_numeral}))?",
        ]
        if order == "family_first":
            patterns[0] = f"{family} (?P<given>{given})(?: (?P<middle>(?P<word5>{word})))?"
        checks = [Check(Group(f"word{number}", "lower"), special, passes=False) for number in range(1, 6)]
        if spelt is str.upper:  # Up to three capitals without a vowel may be initials.
            checks += [Check(Group(f"word{number}"), "[^AEIOUY]{2,3}", passes=False) for number in (1, 3, 5)]
        for pattern in patterns:
            groups = [Group(part) if f"<{part}>" in pattern else "" for part in parts]
            shapes.append(CommonShape(pattern, packed_groups(groups), checks))
    return shapes


def _lexicon_words() -> frozenset[str]:
    """Gives the words with a meaning, and the words of each phrase that has none of those in it."""
    import nameparser

    lexicon = nameparser.Lexicon.default()
    entries = {entry for kind in _MEANINGS for entry in lexicon.words(kind=kind)}
    phrases = (re.findall(r"[^ .\-]+", entry) for entry in entries)
    return frozenset(entries).union(*(words for words in phrases if entries.isdisjoint(words)))
