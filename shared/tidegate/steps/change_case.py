from typing import Literal

from tidegate.expressions import build, texts
from tidegate.expressions.pattern_reader import literal
from tidegate.expressions.tree import Expression
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import EachColumnStep

_WORD_START = f"(?:^|[{literal(texts.WORD_SEPARATORS)}])"
_PARTICLES = (
    "van",
    "von",
    "der",
    "den",
    "de",
    "ten",
    "ter",
    "zu",
    "da",
    "dos",
    "du",
    "y",
    "of",
    "and",
    "the",
)
_ABBREVIATIONS = (
    "LLC",
    "LLP",
    "LP",
    "PLC",
    "PLLC",
    "GmbH",
    "AG",
    "BV",
    "NV",
    "USA",
    "UK",
    "PhD",
    "MD",
    "DDS",
    "CPA",
)


def _title(text: Expression) -> Expression:
    """A space is put after each prefix of a name while words get their capitals, and then taken out."""
    spaced = texts.substituted(texts.lower(text), f"{_WORD_START}(?:mc|[odl]['’])", 0, " ")
    titled = texts.substituted(texts.capitalized(spaced), f"({_WORD_START}(?:Mc|[ODL]['’])) ", 1)
    for numeral in ("II", "III", "IV"):
        titled = texts.substituted(titled, f" {numeral.title()}([ ,.)]|$)", f" {numeral}", 1)
    return titled


def _name(text: Expression) -> Expression:
    """Text that has both cases was cased by someone who knew the name, so it is left alone."""
    cased = _title(text)
    for particle in _PARTICLES:
        cased = texts.replaced(cased, f" {particle.title()} ", f" {particle} ")
    for word in _ABBREVIATIONS:
        cased = texts.substituted(cased, f"([ ,]){word.capitalize()}([ ,.)]|$)", 1, word, 2)
    has_both = build.all_of(texts.matches(text, r"\p{Lu}"), texts.matches(text, r"\p{Ll}"))
    return build.case([(has_both, text)], cased)


class ChangeCase(EachColumnStep):
    """Puts text in upper, lower or title case, or cases it as a name.

    It follows Unicode's rules, whatever the machine's language. Title case is that of the function `initcap`,
    with a capital also after `Mc`, `O'`, `D'` and `L'`. After a space, `II`, `III` and `IV` are in capitals.

    `name` is for people and companies. It leaves alone a text that has both capitals and small letters. Any
    other gets title case, with small particles inside it (`van`, `de`, `of`), and `LLC`, `GmbH`, `PhD` and
    the like in their usual spelling.
    """

    keyword = "change_case"

    to: Literal["upper", "lower", "title", "name"]
    """The case."""

    def changed(self, text: Expression) -> Expression:
        return {"upper": texts.upper, "lower": texts.lower, "title": _title, "name": _name}[self.to](text)

    examples = [
        Example(
            "Upper case",
            {"columns": ["street"], "to": "upper"},
            Table({"street": "text"}, [{"street": "Große Straße"}, {"street": None}]),
            gives=[{"street": "GROSSE STRASSE"}, {"street": None}],
        ),
        Example(
            "Lower case",
            {"columns": ["email"], "to": "lower"},
            Table({"email": "text"}, [{"email": "Ada@Example.ORG"}]),
            gives=[{"email": "ada@example.org"}],
        ),
        Example(
            "Title case",
            {"columns": ["name"], "to": "title"},
            Table({"name": "text"}, [{"name": "ANNE-MARIE O'BRIEN"}, {"name": "mcdonald's, 3RD floor"}]),
            gives=[{"name": "Anne-Marie O'Brien"}, {"name": "McDonald's, 3rd Floor"}],
        ),
        Example(
            "Names",
            {"columns": ["name"], "to": "name"},
            Table(
                {"name": "text"},
                [
                    {"name": "MacDonald"},
                    {"name": "van der Berg"},
                    {"name": "ACME LLC"},
                    {"name": "piet ten hove"},
                ],
            ),
            gives=[
                {"name": "MacDonald"},
                {"name": "van der Berg"},
                {"name": "Acme LLC"},
                {"name": "Piet ten Hove"},
            ],
        ),
    ]
