import re
from functools import cache
from typing import TYPE_CHECKING, Literal

from tidegate.expressions import build
from tidegate.expressions.quick_paths import CommonShape, QuickPath
from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.common_names import name_shapes
from tidegate.steps.given_names import is_usual_given_name
from tidegate.steps.shapes import PartsStep

if TYPE_CHECKING:
    from nameparser import ParsedName, Parser

_PARTS = ("title", "given", "middle", "family", "suffix", "nickname", "maiden")
_NO_NAME = "not a person's name"
_ONE_WORD = "ambiguous: it may be a given or a family name"
_NO_ORDER = 'ambiguous: the family name may come first or last; set "order"'
_SEVERAL = "more than one name"
_DOUBTS = {"given-or-family": _ONE_WORD, "comma-structure": _NO_NAME, "unbalanced-delimiter": _NO_NAME}

_NEVER_IN_A_NAME = re.compile(r"[@<>=\x00]|[0-9]{2}")
_COMPANY_WORDS = (
    "inc|llc|llp|ltd|plc|gmbh|pty|corp|incorporated|limited|corporation|company|group|holdings|partners|"
    "associates|association|services|foundation|institute|university|college|school|academy|hospital|center|"
    "centre|family|trust"
)
_ORGANIZATION = re.compile(
    rf"(?i)^the (?!hon|rev|r\w*t\b|very|most)\S+ |[ ,](?:l\.l\.c|&\s?co|{_COMPANY_WORDS})\b"
)
_JOINS_NAMES = re.compile(r"[;/|&+]|(?:^| )(?:and|AND)(?: |$)")
_AND_OTHERS = re.compile(r"(?i)\bet\.? al\b")
_PLAIN_TITLE = re.compile(r"(?i)(?:mrs?|ms|mx|miss|dr|prof)\.?")
_GENERATION = re.compile(r"Jr\.?|Sr\.?|III|[23][nr]d")
_SEPARATE_INITIALS = re.compile(r"(?:[^\W\d_](?:\.-?|-))*[^\W\d_]\.?")
_HAS_INITIAL = re.compile(r"(?:^| )(?:[^\W\d_]\.|[B-DF-HJ-NP-TV-XZ]+(?: |$))")
_INITIAL = re.compile(r"[^\s.]+\.?(?:-[^\s.]+\.?)*")
_SHORT_FAMILY_NAME = re.compile("AN|AU|BA|[DFGHLMQSVWXY]U|[DHKL]O|H[AE]|I[MP]|[JLNQXY]I|L[EY]|MA|NG|OH|YE")
_MORE_PARTICLES = {"ten", "te", "in", "'t", "’t", "uit", "aan", "ben", "bat", "ap", "ferch"}
"""The library takes these for middle names."""


def _may_be_a_word(capitals: str) -> bool:
    """Says whether a run of capitals, such as `LEE`, could be a name rather than initials."""
    if len(capitals) <= 2:
        return bool(_SHORT_FAMILY_NAME.fullmatch(capitals))
    return len(capitals) > 3 or bool(re.search("[^B-DF-HJ-NP-TV-XZ]", capitals))


def _are_initials(word: str, text: str) -> bool:
    if _SEPARATE_INITIALS.fullmatch(word):
        return word.upper() != word.lower()  # A script without capitals has no initials.
    is_short_run = word.isalpha() and word.isupper() and len(word) <= 3
    return is_short_run and (not text.isupper() or not (re.search("[AEIOUY]", word) or _may_be_a_word(word)))


def _is_particle(word: str) -> bool:
    import nameparser

    readings = nameparser.Lexicon.default().readings_of(word)
    return word.lower() in _MORE_PARTICLES or any(each.category == "particle" for each in readings)


def _full_words(text: str) -> int:
    return sum(not (_SEPARATE_INITIALS.fullmatch(word) or _is_particle(word)) for word in text.split())


def _with_initials_last(text: str, name: "ParsedName", order: str) -> str | None:
    """Reads `Marsh J` and `van der Berg J.M. Jr`. It gives None for a name of another form."""
    words, initials = text.split(), list[str]()
    suffix = words.pop() if _GENERATION.fullmatch(words[-1]) else ""
    while words and _are_initials(words[-1], text):
        initials.insert(0, words.pop())
    rest = " ".join(words)
    title = name.title if rest.startswith(f"{name.title} ") else ""
    family = rest.removeprefix(title).strip()
    if not (initials and family) or re.search(r'[,("]', text) or _JOINS_NAMES.search(family):
        return None
    if _PLAIN_TITLE.fullmatch(family) or any(_SEPARATE_INITIALS.fullmatch(word) for word in family.split()):
        return None
    if not order:
        is_one_name = _full_words(family) <= 1
        if initials[-1] in name.suffix and not (is_one_name and " " in family and family[0].islower()):
            return None  # "John Smith MD"
        # "Smith John A", "John S." and "Ann LEE" can each be read in two ways.
        is_shortened = len(initials) == 1 and re.fullmatch(r".\.", initials[0]) and " " not in family
        is_word = initials[0].isalpha() and _may_be_a_word(initials[0])
        if not is_one_name or is_shortened or is_word or is_usual_given_name(family):
            return libraries.refusal(_NO_ORDER)
    elif _full_words(family) > 1:
        return None
    given, *middle = _INITIAL.findall(" ".join(initials))
    return libraries.packed([title, given, " ".join(middle), family, suffix, "", ""])


def _doubt(text: str, name: "ParsedName", order: str) -> str | None:
    """Gives the reason not to trust the library's reading, if there is one."""
    words = f"{name.given} {name.middle} {name.family}".split()
    if not any(map(str.isalpha, "".join(words))) or all(word[1:] == "." for word in words):
        return _NO_NAME
    for doubt in name.ambiguities:
        if doubt.kind.value in _DOUBTS:
            return _DOUBTS[doubt.kind.value]
    if _JOINS_NAMES.search(" ".join(words)):
        return _SEVERAL
    if text == name.family or not (name.given or name.title):
        return _ONE_WORD
    if text.startswith(f"{name.family},"):
        if " " in name.family and _HAS_INITIAL.search(name.family):
            return _SEVERAL  # "J. Smith, K. Jones"
        is_two_and_two = _full_words(name.family) > 1 and _full_words(f"{name.given} {name.middle}") > 1
        return _NO_ORDER if is_two_and_two and order != "family_first" else None
    if order or "," in text or text.isupper() or text.islower():
        return None
    if name.given.islower() and _is_particle(name.given):
        return _ONE_WORD  # "van Gogh"
    # Capitals beside ordinary spelling, as in "DUPONT Marie", mark a family name.
    in_capitals = name.given.isalpha() and name.given.isupper() and _may_be_a_word(name.given)
    return _NO_ORDER if in_capitals and not name.family.isupper() else None


@cache
def _family_first() -> "Parser":
    import nameparser

    return nameparser.Parser(policy=nameparser.Policy(name_order=nameparser.FAMILY_FIRST))


def _parse(text: str, order: str) -> str:
    import nameparser

    if _NEVER_IN_A_NAME.search(text) or _ORGANIZATION.search(text):
        return libraries.refusal(_NO_NAME)
    if _AND_OTHERS.search(text):
        return libraries.refusal(_SEVERAL)
    name = _family_first().parse(text) if order == "family_first" else nameparser.parse(text)
    if order != "given_first" and text.split() and (answer := _with_initials_last(text, name, order)):
        return answer
    if reason := _doubt(text, name, order):
        return libraries.refusal(reason)
    parts = {part: getattr(name, part) for part in _PARTS}
    middle, family = name.middle.split(), [name.family]
    # With a capital, "Ben" and "In" are more often middle names.
    while middle and (
        middle[-1].lower() in ("ten", "te") or (middle[-1] in _MORE_PARTICLES and not text.islower())
    ):
        family.insert(0, middle.pop())
    return libraries.packed((parts | {"middle": " ".join(middle), "family": " ".join(family)}).values())


def _shapes(order: str) -> list[CommonShape]:
    return name_shapes(order, _PARTS, [*_COMPANY_WORDS.split("|"), *_MORE_PARTICLES])


PARSE = QuickPath(_parse, _shapes)


class ParseName(PartsStep):
    """Adds the parts of a person's name as columns.

    The parts are `title`, `given`, `middle`, `family`, `suffix`, `nickname` and `maiden`, in their own
    spelling. The step reads `Ada King`, `King, Ada` and `King A` with the `nameparser` library. A particle
    such as `van der` or `ten` belongs to the family name. Of three plain words, the second is the middle
    name.

    These are failures: a lone word, several names, and a name with a company's word such as `Inc` or
    `University`. So is a name that shows signs of both orders, such as `DUPONT Marie`, `John S.` or
    `Smith John A`, unless `order` is set. A word before a bare initial is the family name, unless it is one
    of several hundred usual given names: for a column of names like `Xavier S`, set `order`.
    """

    keyword = "parse_name"
    all_parts = _PARTS
    reasons = (_NO_NAME, _ONE_WORD, _NO_ORDER, _SEVERAL)

    order: Literal["given_first", "family_first"] | None = None
    """Which name comes first where no comma shows it."""

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(PARSE, text, build.text(self.order or ""))

    examples = [
        Example(
            "Either order",
            {"column": "name", "parts": ["title", "given", "family"], "prefix": ""},
            Table(
                {"name": "text"}, [{"name": "Dr. Ana de la Vega"}, {"name": "King, Ada"}, {"name": "Morgan"}]
            ),
            gives=[
                {"name": "Dr. Ana de la Vega", "title": "Dr.", "given": "Ana", "family": "de la Vega"},
                {"name": "King, Ada", "title": None, "given": "Ada", "family": "King"},
            ],
            rejects={2: f"name: {_ONE_WORD}"},
        ),
        Example(
            "Initials and particles",
            {"column": "name", "parts": ["given", "family"], "prefix": ""},
            Table(
                {"name": "text"},
                [{"name": "Marsh J"}, {"name": "Claes FM"}, {"name": "Piet ten Hove"}, {"name": "John S."}],
            ),
            gives=[
                {"name": "Marsh J", "given": "J", "family": "Marsh"},
                {"name": "Claes FM", "given": "FM", "family": "Claes"},
                {"name": "Piet ten Hove", "given": "Piet", "family": "ten Hove"},
            ],
            rejects={3: f"name: {_NO_ORDER}"},
        ),
        Example(
            "The family name first",
            {"column": "name", "order": "family_first", "parts": ["given", "family"], "prefix": ""},
            Table({"name": "text"}, [{"name": "DUPONT Marie"}, {"name": "Marsh J."}]),
            gives=[
                {"name": "DUPONT Marie", "given": "Marie", "family": "DUPONT"},
                {"name": "Marsh J.", "given": "J.", "family": "Marsh"},
            ],
        ),
    ]
