from collections.abc import Sequence

from tidegate.expressions import build
from tidegate.expressions.batched import Batched
from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.address_parts import CROSSING, NOT_ONE, PARTS, address_parts, unescaped
from tidegate.steps.address_tagger.labels import Labels, labels_of
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import PartsStep
from tidegate.steps.standardize_state import WRONG_ZIP
from tidegate.steps.usual_addresses import plain_words, usual_parts

_FEWEST_ROWS = 200
"""Fewer rows than this are not worth the import of NumPy."""
_ROWS_AT_ONCE = 4096
"""This bounds the memory for the words and their scores."""


def _words(text: str) -> list[str]:
    import usaddress

    words: list[str] = usaddress.tokenize(unescaped(text))
    return words


def _answer(text: str, standardize: bool, words: list[str], labels: Labels, is_plain: bool) -> str:
    usual = usual_parts(text, words, labels, standardize) if is_plain else None
    return usual or address_parts(unescaped(text), zip(words, labels, strict=True), standardize)


def _parse(text: str, standardize: bool) -> str:
    plain = plain_words(text)
    words = plain or _words(text)
    return _answer(text, standardize, words, labels_of(words), bool(plain))


def _parse_each(rows: Sequence[tuple[str, bool]]) -> list[str]:
    if len(rows) < _FEWEST_ROWS:
        return [_parse(*row) for row in rows]
    from tidegate.steps.address_tagger.batch_labels import labels_of_each

    answers = list[str]()
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        texts, options = zip(*rows[start : start + _ROWS_AT_ONCE], strict=True)
        plain = list(map(plain_words, texts))
        words = [found or _words(text) for text, found in zip(texts, plain, strict=True)]
        answers += map(_answer, texts, options, words, labels_of_each(words), map(bool, plain))
    return answers


PARSE = Batched(_parse, _parse_each)


class ParseAddress(PartsStep):
    """Adds the parts of a US address as columns.

    The parts are `number`, `street`, `unit`, `box`, `city`, `state`, `zip` and `other` (such as a recipient
    or a building), in their own spelling. The `usaddress` library finds them with a statistical model, so it
    can misplace a word of an unusual address, and it does not know whether an address exists.

    An address has a box, or a street with a number, a state or a ZIP code. Any other text is a failure, as is
    a crossing or a block of streets, and an address with another country's name, state or kind of postal
    code. The step needs `pip install 'tidegate[address]'`.
    """

    keyword = "parse_address"
    needs = dict.fromkeys(["usaddress", "numpy"], "tidegate[address]")
    all_parts = tuple(PARTS)
    reasons = (NOT_ONE, CROSSING, WRONG_ZIP)

    standardize: bool = False
    """Writes the parts as the Postal Service does: in capitals, with the state's code and the abbreviations
    of street types, directions and unit types. A ZIP code that is not of its state is then a failure."""

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(PARSE, text, build.TRUE if self.standardize else build.FALSE)

    examples = [
        Example(
            "One line",
            {"column": "line", "parts": ["number", "street", "unit", "zip"], "prefix": ""},
            Table(
                {"line": "text"}, [{"line": "12 N Main St Apt 4, Boston, MA 02134"}, {"line": "ask at desk"}]
            ),
            gives=[
                {
                    "line": "12 N Main St Apt 4, Boston, MA 02134",
                    "number": "12",
                    "street": "N Main St",
                    "unit": "Apt 4",
                    "zip": "02134",
                }
            ],
            rejects={1: f"line: {NOT_ONE}"},
        ),
        Example(
            "In the Postal Service's spelling",
            {"column": "line", "standardize": True, "parts": ["street", "unit", "state"], "prefix": ""},
            Table(
                {"line": "text"},
                [
                    {"line": "12 North Main Street, Suite 4, Salem, Oregon 97301"},
                    {"line": "12 Main St, Salem, MA 97301"},
                    {"line": "5th Ave & 42nd St"},
                ],
            ),
            gives=[
                {
                    "line": "12 North Main Street, Suite 4, Salem, Oregon 97301",
                    "street": "N MAIN ST",
                    "unit": "STE 4",
                    "state": "OR",
                }
            ],
            rejects={1: f"line: {WRONG_ZIP}", 2: f"line: {CROSSING}"},
        ),
    ]
