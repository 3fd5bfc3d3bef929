from tidegate.expressions import texts
from tidegate.expressions.tree import Expression
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import EachColumnStep


class CleanWhitespace(EachColumnStep):
    """Trims text, and turns each run of white space inside it into one space.

    It also removes zero-width spaces, word joiners and byte order marks.
    """

    keyword = "clean_whitespace"

    def changed(self, text: Expression) -> Expression:
        return texts.single_spaced(texts.substituted(text, "[\u200b\u2060\ufeff]"))

    examples = [
        Example(
            "Tabs and line breaks",
            {"columns": ["street"]},
            Table({"street": "text"}, [{"street": " 12  High\tStreet\r\nFlat 3 "}]),
            gives=[{"street": "12 High Street Flat 3"}],
        ),
    ]
