"""The table from primitives to Polars, for those that are null when an argument is."""

from collections.abc import Callable
from datetime import datetime

import polars as pl

from tidegate.engines.frame import casts, numbers, quick_paths
from tidegate.engines.frame.deleting import deletion
from tidegate.engines.frame.dtypes import dtype, series
from tidegate.engines.frame.letter_case import in_case, unsettled
from tidegate.engines.frame.native import IN_PYTHON, Native
from tidegate.engines.frame.projection import Projection
from tidegate.expressions.meaning import COMPARISONS
from tidegate.expressions.pattern_reader import literal
from tidegate.expressions.tree import Expression
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.types import TEXT

_LONGEST = 2**31 - 1
_TIMES = pl.Series([datetime.min, datetime.max], dtype=pl.Datetime("us")).to_physical().to_list()


def _length(projection: Projection, expression: Expression, value: pl.Expr) -> Native:
    is_list = expression.arguments[0].type.kind == "list"
    return Native((value.list.len() if is_list else value.str.len_chars()).cast(pl.Int64))


def _trim(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    side, characters = expression.option
    strip = {
        "both": text.str.strip_chars,
        "left": text.str.strip_chars_start,
        "right": text.str.strip_chars_end,
    }
    return Native(strip[side](None if characters == WHITESPACE else characters))


def _slice(projection: Projection, expression: Expression, text: pl.Expr, *bounds: pl.Expr) -> Native:
    sliced = projection.let(text).str.slice(*(bound.clip(0, _LONGEST) for bound in bounds))
    return Native(pl.when(bounds[1].is_not_null()).then(sliced) if bounds[1:] else sliced)


def _split_part(projection: Projection, expression: Expression, text: pl.Expr, *rest: pl.Expr) -> Native:
    _, separator, number = expression.arguments
    if not (separator.is_constant and separator.option):
        return IN_PYTHON
    if number.is_constant and number.option in range(1, 9):
        part = text.str.splitn(separator.option, number.option + 1).struct[number.option - 1]
    else:
        index = (rest[1] - (rest[1] > 0).cast(pl.Int64)).clip(-_LONGEST, _LONGEST)
        part = projection.let(text).str.split(separator.option).list.get(index, null_on_oob=True)
    return Native(pl.when(text.is_not_null(), rest[1].is_not_null()).then(part.fill_null("")))


def _replace(projection: Projection, expression: Expression, text: pl.Expr, *rest: pl.Expr) -> Native:
    _, old, new = expression.arguments
    if not (old.is_constant and old.option and new.is_constant):
        return IN_PYTHON
    return Native(text.str.replace_all(old.option, new.option, literal=True))


def _matches(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    pattern = expression.option
    return Native(text.str.contains(pattern.text), unsettled(text) if pattern.has_categories else None)


def _extract(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    pattern = expression.option
    return Native(text.str.extract(pattern.text), unsettled(text) if pattern.has_categories else None)


def _substitute(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    pattern, template = expression.option
    if not template and (shortened := deletion(text, pattern.text)) is not None:
        return Native(shortened)
    formatted = "".join(
        f"${{{each}}}" if isinstance(each, int) else each.replace("$", "$$") for each in template
    )
    # Polars takes a pattern without punctuation for plain text, and then its replacement too.
    result = text.str.replace_all(f"(?:{pattern.text})", formatted)
    return Native(result, unsettled(text) if pattern.has_categories else None)


def _capitalize(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    """Polars lowers the rest of a word, and starts one after anything but a letter."""
    return Native(text.str.to_titlecase(), text.str.contains(f"[^a-z{literal(expression.option)}]"))


def _translate(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    return Native(text.str.replace_many(dict(expression.option)) if expression.option else text)


def _from_epoch(projection: Projection, expression: Expression, count: pl.Expr) -> Native:
    in_range = pl.when(count.is_between(*_TIMES)).then(count)
    if expression.type.kind == "date":
        return Native(in_range.cast(pl.Datetime("us")).dt.date())
    return Native(in_range.cast(dtype(expression.type)))


def _is_in(projection: Projection, expression: Expression, value: pl.Expr) -> Native:
    return Native(value.is_in(series(list(expression.option), expression.arguments[0].type).implode()))


def _lookup(projection: Projection, expression: Expression, text: pl.Expr) -> Native:
    search = expression.option
    if search.by_word:
        return IN_PYTHON
    key = projection.let(text.str.to_lowercase()) if search.in_lower_case else text
    keys, entries = (series(list(each), TEXT) for each in (search.entries, search.entries.values()))
    if search.gives == "found":
        value = key.is_in(keys.implode())
    else:
        value = key.replace_strict(keys, entries, default=text if search.gives == "replaced" else None)
    return Native(value, unsettled(text) if search.in_lower_case else None)


def _time_part(projection: Projection, expression: Expression, time: pl.Expr) -> Native:
    part: pl.Expr = getattr(time.dt, expression.option)()
    return Native(part if expression.option == "date" else part.cast(pl.Int64))


PRIMITIVES: dict[str, Callable[..., Native]] = {
    "not": lambda projection, each, value: Native(~value),
    "compare": lambda projection, each, left, right: Native(COMPARISONS[each.option](left, right)),
    "in": _is_in,
    "arithmetic": numbers.arithmetic,
    "round": numbers.rounded,
    "sqrt": numbers.square_root,
    "cast": casts.cast,
    "parse_time": casts.parse_time,
    "time_part": _time_part,
    "to_epoch": lambda projection, each, time: Native(time.dt.epoch("us")),
    "from_epoch": _from_epoch,
    "concat": lambda projection, each, *texts: Native(pl.concat_str(texts)),
    "length": _length,
    "upper": lambda projection, each, text: in_case(projection, text, "upper"),
    "lower": lambda projection, each, text: in_case(projection, text, "lower"),
    "capitalize": _capitalize,
    "trim": _trim,
    "slice": _slice,
    "split_part": _split_part,
    "replace": _replace,
    "translate": _translate,
    "starts_with": lambda projection, each, text, start: Native(text.str.starts_with(start)),
    "ends_with": lambda projection, each, text, end: Native(text.str.ends_with(end)),
    "matches": _matches,
    "extract": _extract,
    "substitute": _substitute,
    "hash": lambda projection, each, text: IN_PYTHON,
    "lookup": _lookup,
    "function": quick_paths.function,
}
