"""Builds operations on text. The values given have the right types already."""

from collections.abc import Mapping, Sequence

from tidegate.expressions import build, patterns
from tidegate.expressions.arithmetic import small
from tidegate.expressions.pattern_reader import literal
from tidegate.expressions.tree import Expression
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.types import BOOLEAN, INTEGER, TEXT

MAX_PADDED = 1000
MAX_RESCANNED = 10_000
"""The longest text in which a pattern that can overshoot is replaced."""
WORD_SEPARATORS = WHITESPACE + '-–—/.,;:&+_([{"“«'

EMPTY, ZERO = build.text(""), build.integer(0)


def _integer(value: Expression | int) -> Expression:
    return build.integer(value) if isinstance(value, int) else value


def _text(value: Expression | str) -> Expression:
    return build.text(value) if isinstance(value, str) else value


def length(text: Expression) -> Expression:
    if text.is_constant and not text.is_untyped:
        return build.integer(len(text.option))
    return Expression("length", INTEGER, (text,))


def is_longer(text: Expression, than: int) -> Expression:
    return build.compare(">", length(text), build.integer(than))


def upper(text: Expression) -> Expression:
    return Expression("upper", TEXT, (text,))


def lower(text: Expression) -> Expression:
    return Expression("lower", TEXT, (text,))


def capitalized(text: Expression) -> Expression:
    return Expression("capitalize", TEXT, (text,), WORD_SEPARATORS)


def joined(*values: Expression | str) -> Expression:
    return build.concat([_text(value) for value in values])


def sliced(text: Expression, *bounds: Expression | int) -> Expression:
    """An offset from 0, and optionally a length. Neither is negative."""
    return Expression("slice", TEXT, (text, *map(_integer, bounds)))


def _excess(size: Expression | int, over: Expression | int) -> Expression:
    difference = small(size, "-", over)
    return build.case([(build.compare("<", difference, ZERO), ZERO)], difference)


def last(text: Expression, size: Expression | int) -> Expression:
    return sliced(text, _excess(length(text), size))


def part(text: Expression, separator: Expression | str, position: Expression | int) -> Expression:
    return Expression("split_part", TEXT, (text, _text(separator), _integer(position)))


def replaced(text: Expression, old: Expression | str, new: Expression | str) -> Expression:
    return Expression("replace", TEXT, (text, _text(old), _text(new)))


def translated(text: Expression, characters: Mapping[str, str]) -> Expression:
    return Expression("translate", TEXT, (text,), tuple(characters.items()))


def position(text: Expression, sought: Expression) -> Expression:
    """From 1, or 0 if it does not occur."""
    before = length(part(text, sought, 1))
    is_found = build.compare("<", before, length(text))
    return build.case(
        [
            (is_found, small(before, "+", 1)),
            (build.not_(is_found), build.cast(build.compare("=", sought, EMPTY), INTEGER)),
        ]
    )


def separated(separator: Expression, values: Sequence[Expression]) -> Expression:
    """Nulls are skipped."""
    pieces = [build.coalesce(joined(separator, value), EMPTY) for value in values]
    return sliced(joined(separator, *pieces), small(length(separator), "*", 2))


def padded(text: Expression, size: Expression | int, fill: str, side: str) -> Expression:
    """Longer text stays whole. The size is from 0 to `MAX_PADDED`."""
    size = _integer(size)
    most = size.option or 0 if size.is_constant else MAX_PADDED
    padding = sliced(build.text((fill * most)[:most]), 0, _excess(size, length(text)))
    return joined(padding, text) if side == "left" else joined(text, padding)


def matches(text: Expression, pattern: str) -> Expression:
    return Expression("matches", BOOLEAN, (text,), patterns.regular(pattern))


def extracted(text: Expression, pattern: str, group: int = 0) -> Expression:
    return Expression("extract", TEXT, (text,), patterns.extracting(pattern, group))


def substituted(text: Expression, pattern: str, *template: str | int) -> Expression:
    """Every match becomes the template's texts and groups."""
    option = patterns.substituting(pattern, template)
    if option[0].can_overshoot:
        reason = f"longer than {MAX_RESCANNED:,} characters, the most in which this pattern is replaced"
        text = build.refusing(text, (is_longer(text, MAX_RESCANNED), reason))
    return Expression("substitute", TEXT, (text,), option)


def replaced_matches(text: Expression, pattern: str, replacement: str) -> Expression:
    """The replacement is as a user writes it."""
    return substituted(text, pattern, *patterns.template_of(replacement, patterns.count_groups(pattern)))


def single_spaced(text: Expression) -> Expression:
    return substituted(build.trim(text), f"[{literal(WHITESPACE)}]+", " ")


def hashed(text: Expression, algorithm: str, key_variable: str | None = None) -> Expression:
    return Expression("hash", TEXT, (text,), (algorithm, key_variable))
