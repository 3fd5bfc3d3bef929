from typing import Literal

from tidegate.expressions import texts
from tidegate.expressions.pattern_reader import literal
from tidegate.expressions.tree import Expression
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import EachColumnStep

_WORD_START = f"(?:^|[{literal(texts.WORD_SEPARATORS)}])"


def _title(text: Expression) -> Expression:
    """A space is put after each prefix of a name while words get their capitals, and then taken out."""
    spaced = texts.substituted(texts.lower(text), f"{_WORD_START}(?:mc|[odl]['’])", 0, " ")
    titled = texts.substituted(texts.capitalized(spaced), f"({_WORD_START}(?:Mc|[ODL]['’])) ", 1)
    for numeral in ("II", "III", "IV"):
        titled = texts.substituted(titled, f" {numeral.title()}([ ,.)]|$)", f" {numeral}", 1)
    return titled


class ChangeCase(EachColumnStep):
    """Puts text in upper, lower or title case.

    It follows Unicode's rules, whatever the machine's language. Title case is that of the function `initcap`,
    with a capital also after `Mc`, `O'`, `D'` and `L'`. After a space, `II`, `III` and `IV` are in capitals.
    """

    keyword = "change_case"

    to: Literal["upper", "lower", "title"]
    """The case."""

    def changed(self, text: Expression) -> Expression:
        return {"upper": texts.upper, "lower": texts.lower, "title": _title}[self.to](text)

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
    ]
