"""The table from primitives to SQL, for those that are null when an argument is."""

import re
from collections.abc import Callable, Iterable

from tidegate.connections.sql.warehouse.dialect import Dialect, when
from tidegate.engines.sql import casts
from tidegate.expressions.pattern_reader import literal
from tidegate.expressions.table_search import SEPARATORS, WORD, TableSearch
from tidegate.expressions.tree import Expression
from tidegate.schema.types import DATE, FLOAT, INTEGER, TEXT

_LONGEST = 2**30


def _clipped(number: str) -> str:
    ends = f"WHEN {number} > {_LONGEST} THEN {_LONGEST} WHEN {number} < -{_LONGEST} THEN -{_LONGEST}"
    return f"CASE {ends} ELSE {number} END"


def _unsigned(dialect: Dialect, number: str) -> str:
    """Turns -0.0 into 0.0."""
    return f"{number} + {dialect.syntax.constant(0.0, FLOAT)}"


def _among(value: str, members: Iterable[str]) -> str:
    listed = ", ".join(sorted(members))
    return f"{value} IN ({listed})" if listed else when(f"{value} IS NOT NULL", "FALSE")


def _is_in(dialect: Dialect, expression: Expression, value: str) -> str:
    type_ = expression.arguments[0].type
    if type_ == FLOAT:
        members = (dialect.syntax.constant(each + 0.0, type_) for each in expression.option)
        return _among(f"({_unsigned(dialect, value)})", members)
    return _among(value, (dialect.syntax.constant(each, type_) for each in expression.option))


def _arithmetic(dialect: Dialect, expression: Expression, left: str, right: str) -> str:
    if expression.type != FLOAT:
        return dialect.exact(expression, left, right)
    right = when(f"{right} <> 0", right) if expression.option == "/" else right
    return dialect.finite(_unsigned(dialect, f"{left} {expression.option} {right}"))


def _round(dialect: Dialect, expression: Expression, value: str) -> str:
    rounded = f"ROUND({value}, {expression.option})"
    return _unsigned(dialect, rounded) if expression.type == FLOAT else dialect.cast(rounded, expression.type)


def _slice(
    dialect: Dialect, expression: Expression, text: str, offset: str, length: str | None = None
) -> str:
    return f"SUBSTR({text}, {_clipped(offset)} + 1{f', {_clipped(length)}' if length else ''})"


def _split_part(dialect: Dialect, expression: Expression, text: str, separator: str, number: str) -> str:
    known = expression.arguments[2]
    if known.is_constant and 0 < abs(known.option) <= _LONGEST:
        return f"SPLIT_PART({text}, {separator}, {known.option})"
    part = f"SPLIT_PART({text}, {separator}, {_clipped(dialect.let(f'NULLIF({number}, 0)'))})"
    return f"CASE WHEN {number} = 0 THEN SUBSTR({text} || {separator}, 1, 0) ELSE {part} END"


def _matches(dialect: Dialect, expression: Expression, text: str) -> str:
    pattern = expression.option.text
    sought = re.sub(r"\\x([0-9a-f]{2})", lambda each: chr(int(each[1], 16)), pattern)
    if pattern and literal(sought) == pattern:
        return f"CONTAINS({text}, {dialect.text(sought)})"
    return dialect.matches(text, pattern)


def _translate(dialect: Dialect, expression: Expression, text: str) -> str:
    """Characters that become none come last, beyond the end of the second list."""
    pairs = sorted(dict(expression.option).items(), key=lambda pair: not pair[1])
    if not pairs:
        return text
    old, new = (dialect.text("".join(side)) for side in zip(*pairs, strict=True))
    return f"TRANSLATE({text}, {old}, {new})"


def _each_word(dialect: Dialect, text: str, separators: str, change: Callable[[str], str]) -> str:
    pieces = dialect.pieces(text, f"[^{literal(separators)}]+|[{literal(separators)}]")
    return f"TRANSFORM({pieces}, w -> {change(dialect.cast('w', TEXT))})"


def _capitalize(dialect: Dialect, expression: Expression, text: str) -> str:
    def capitalized(word: str) -> str:
        return f"{dialect.change_case('UPPER', f'SUBSTR({word}, 1, 1)')} || SUBSTR({word}, 2)"

    return dialect.call("joined", _each_word(dialect, text, expression.option, capitalized))


def _lookup(dialect: Dialect, expression: Expression, text: str) -> str:
    search: TableSearch = expression.option
    entries = {key: each for key, each in search.entries.items() if not search.by_word or WORD.fullmatch(key)}
    values = {key: each for key, each in entries.items() if each is not None}

    def key_of(part: str) -> str:
        return dialect.change_case("LOWER", part) if search.in_lower_case else part

    def is_among(key: str, keys: Iterable[str] = entries) -> str:
        return _among(key, map(dialect.text, keys))

    def entry(key: str) -> str:
        return dialect.entry(key, values) if values else dialect.syntax.constant(None, TEXT)

    def replaced(part: str, key: str, nothing: str) -> str:
        result = f"COALESCE({entry(key)}, {part})"
        cleared = entries.keys() - values.keys()
        return f"CASE WHEN {is_among(key, cleared)} THEN {nothing} ELSE {result} END" if cleared else result

    if search.by_word and search.gives == "replaced":
        words = _each_word(dialect, text, SEPARATORS, lambda word: replaced(word, key_of(word), "''"))
        return dialect.call("joined", words)
    if search.by_word:
        keys = _each_word(dialect, text, SEPARATORS, key_of)
        key = dialect.let(dialect.call("first", f"FILTER({keys}, k -> {is_among(dialect.cast('k', TEXT))})"))
        return when(f"{text} IS NOT NULL", f"{key} IS NOT NULL") if search.gives == "found" else entry(key)
    key = dialect.let(key_of(text))
    if search.gives == "replaced":
        return replaced(text, key, "NULL")
    return is_among(key) if search.gives == "found" else entry(key)


def _time_part(dialect: Dialect, expression: Expression, time: str) -> str:
    if expression.option == "date":
        return dialect.cast(time, DATE)
    return dialect.cast(f"{expression.option.upper()}({time})", INTEGER)


PRIMITIVES: dict[str, Callable[..., str]] = {
    "not": lambda d, each, value: f"NOT {value}",
    "compare": lambda d, each, left, right: d.compare(each, left, right),
    "in": _is_in,
    "arithmetic": _arithmetic,
    "round": _round,
    "sqrt": lambda d, each, value: _unsigned(d, f"SQRT({when(f'{value} >= 0', value)})"),
    "cast": lambda d, each, value: casts.cast(d, value, each.arguments[0].type, each.type),
    "parse_time": lambda d, each, text: casts.parse_time(d, text, each.option),
    "time_part": _time_part,
    "to_epoch": lambda d, each, time: d.cast(d.call("to epoch", time), INTEGER),
    "from_epoch": lambda d, each, count: casts.from_epoch(d, count, each.type),
    "concat": lambda d, each, *texts: f"CONCAT({', '.join(texts)})",
    "length": lambda d, each, text: d.cast(f"LENGTH({text})", INTEGER),
    "upper": lambda d, each, text: d.change_case("UPPER", text),
    "lower": lambda d, each, text: d.change_case("LOWER", text),
    "capitalize": _capitalize,
    "trim": lambda d, each, text: d.trim(text, *each.option),
    "slice": _slice,
    "split_part": _split_part,
    "replace": lambda d, each, text, old, new: f"REPLACE({text}, {old}, {new})",
    "translate": _translate,
    "starts_with": lambda d, each, *texts: d.call("starts_with", *texts),
    "ends_with": lambda d, each, *texts: d.call("ends_with", *texts),
    "matches": _matches,
    "extract": lambda d, each, text: d.extract(text, each.option.text),
    "substitute": lambda d, each, text: d.substitute(text, each.option[0].text, each.option[1]),
    "hash": lambda d, each, text: d.call(each.option[0], text),
    "lookup": _lookup,
}
