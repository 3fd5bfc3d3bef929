"""How a step asks another project's library about a cell.

The function that asks is a module's own, so that it can be sent to a cluster. It imports the library when it
is first called, and answers with text: a result, or a `refusal`. A `QuickPath` around that function answers
for the common shapes of a text without it.
"""

from collections.abc import Callable, Iterable, Sequence

from tidegate.expressions import build, texts
from tidegate.expressions.quick_paths import Group
from tidegate.expressions.tree import Expression
from tidegate.schema.types import TEXT

SEPARATOR = "\x1f"
_REFUSAL = "\x00"
MAX_LENGTH = 500
TOO_LONG = f"longer than {MAX_LENGTH} characters"


def refusal(reason: str) -> str:
    return _REFUSAL + reason


def packed(parts: Iterable[str]) -> str:
    return SEPARATOR.join(part.replace(SEPARATOR, " ").replace(_REFUSAL, "") for part in parts)


def packed_groups(parts: Iterable[str | Group]) -> list[str | Group]:
    """Gives the answer of a common shape whose parts are each one piece, as `packed` would join them."""
    return [piece for part in parts for piece in (SEPARATOR, part) if piece][1:]


def answer(function: Callable[..., str | None], text: Expression, *arguments: Expression) -> Expression:
    """Null for blank text. The function gets the text trimmed, and only if it is not too long."""
    trimmed = build.null_if(build.trim(text), texts.EMPTY)
    too_long = texts.is_longer(trimmed, MAX_LENGTH)
    asked = Expression(
        "function", TEXT, (build.case([(too_long, build.NULL)], trimmed), *arguments), function
    )
    return build.case([(too_long, build.text(refusal(TOO_LONG)))], asked)


def refusals(answer: Expression, reasons: Sequence[str]) -> list[tuple[Expression, str]]:
    """For each reason, whether the answer refuses with it."""
    return [(build.compare("=", answer, build.text(refusal(each))), each) for each in (*reasons, TOO_LONG)]


def result_of(answer: Expression, reasons: Sequence[str]) -> Expression:
    return build.refusing(answer, *refusals(answer, reasons))
