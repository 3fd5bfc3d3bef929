import re

from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import PartsStep

_PARTS = ("title", "given", "middle", "family", "suffix", "nickname", "maiden")
_NO_NAME = "not a person's name"
_ONE_WORD = "ambiguous: it may be a given or a family name"
_DOUBTS = {"given-or-family": _ONE_WORD, "comma-structure": _NO_NAME, "unbalanced-delimiter": _NO_NAME}
_NEVER_IN_A_NAME = re.compile(r"[@<>=\x00]|[0-9]{2}")
_SEVERAL = "more than one name"
_JOINS_NAMES = re.compile(r"[;/|&+]|(?:^| )(?:and|AND)(?: |$)")


def _parse(text: str) -> str:
    import nameparser

    if _NEVER_IN_A_NAME.search(text):
        return libraries.refusal(_NO_NAME)
    name = nameparser.parse(text)
    if not any(character.isalpha() for character in name.given + name.family):
        return libraries.refusal(_NO_NAME)
    for doubt in name.ambiguities:
        if doubt.kind.value in _DOUBTS:
            return libraries.refusal(_DOUBTS[doubt.kind.value])
    if _JOINS_NAMES.search(f"{name.given} {name.middle} {name.family}"):
        return libraries.refusal(_SEVERAL)
    # "DUPONT Marie": capitals beside ordinary spelling mark a family name, unless they are initials.
    in_capitals = name.given.isalpha() and name.given.isupper() and len(name.given) > 3
    if text == name.family or (in_capitals and name.family != name.family.upper() and "," not in text):
        return libraries.refusal(_ONE_WORD)
    return libraries.packed(getattr(name, part) for part in _PARTS)


class ParseName(PartsStep):
    """Adds the parts of a person's name as columns.

    The parts are `title`, `given`, `middle`, `family`, `suffix`, `nickname` and `maiden`, as the `nameparser`
    library finds them, in their own spelling. A name in Latin letters is read with the given name first, or
    as `Family, Given`. These are failures: a lone word, `DUPONT Marie`, and names joined by `and`, `&`,
    `;` or `/`. A company's name is not told from a person's.
    """

    keyword = "parse_name"
    all_parts = _PARTS
    reasons = (_NO_NAME, _ONE_WORD, _SEVERAL)

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(_parse, text)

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
    ]
