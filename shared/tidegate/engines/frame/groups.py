"""Makes one row of each group."""

from collections.abc import Callable
from functools import cache

import polars as pl

from tidegate.engines.frame.datasets import is_first, names_of
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.numbers import of_units
from tidegate.engines.frame.spilling import compacted
from tidegate.engines.walk import Context
from tidegate.expressions.tree import Expression
from tidegate.schema.types import MAX_PRECISION, TEXT
from tidegate.steps.operations import Aggregate, Choice, Group

_HALF = pl.lit(10 ** (MAX_PRECISION // 2), pl.Int128)
_FEW_DIGITS = 28
"""No sum of numbers with so few digits can wrap around."""

_PLAIN: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "count": lambda value: value.count().cast(pl.Int64),
    "min": pl.Expr.min,
    "max": pl.Expr.max,
}
_BY_PLACE = ("first", "last", "first_not_null", "last_not_null")
_WHOLE = ("integer", "date", "timestamp", "timestamptz")
"""The kinds of type that Polars stores as integers of at most 64 bits."""
_ROWS = pl.lit(2**32, pl.Int128)
"""No row's index is as great."""


def group(flow: Flow, operation: Group, context: Context[pl.LazyFrame]) -> None:
    projection, known = flow.projection, dict[Expression, pl.Expr]()
    for each in operation.aggregates.values():
        for value in each.expressions():
            if value not in known:
                known[value] = flow.compute(value, operation.on_error, each.subject)
    if operation.alone:
        known[operation.alone] = flow.compute(operation.alone, "fail", "")
    index, size = projection.new_name(), projection.new_name()
    projection.frame = flow.materialise(*known.values()).with_row_index(index)

    keys = [pl.col(key) for key in names_of(flow.columns[name] for name in operation.keys)]
    shown, place = names_of(keys), pl.col(index)
    if operation.alone:
        keys.append(projection.let(pl.when(known[operation.alone]).then(place)))
    made = {index: place.min(), size: pl.len().cast(pl.Int64)}

    def aggregated(value: pl.Expr) -> pl.Expr:
        made[name := projection.new_name()] = value
        return pl.col(name)

    @cache
    def is_chosen(choice: Choice) -> pl.Expr:
        return _is_chosen(flow, choice, known, keys, place)

    def value_of(each: Aggregate) -> pl.Expr:
        value = known[each.value]
        return projection.let(pl.when(is_chosen(each.among)).then(value)) if each.among else value

    def result_of(each: Aggregate) -> pl.Expr:
        value = value_of(each)
        if each.function == "sum":
            return _sum(flow, value, each, aggregated)
        if each.function == "first" and each.type == TEXT and value.meta.output_name() in shown:
            return value  # A key, which is the same in all of the group's rows.
        return aggregated(_aggregate(flow, each, value, known, keys, place))

    results = {name: result_of(each) for name, each in operation.aggregates.items()}
    extras = flow.columns.keys() - context.schema.keys() if operation.passes_extra else ()
    passing = {name: aggregated(flow.columns[name].min_by(place)) for name in extras}

    flow.was_warned = (
        aggregated(flow.was_warned.min_by(place))
        if flow.was_warned is not None and operation.passes_extra
        else None
    )
    row = aggregated(flow.row.min()) if operation.passes_extra else pl.lit(None, pl.Int64)

    rows = projection.build(flow.row, *keys, *made.values())
    merged = rows.filter(~is_first(keys) if keys else place > 0).select(flow.row)

    projection.frame = rows.group_by(keys).agg(**made) if keys else rows.select(**made)
    flow.row = projection.let(pl.when(pl.col(size) == 1).then(row))
    results = {name: projection.let(value) for name, value in results.items()}
    cells = passing | {
        name: flow.compute(each, "fail", name, results) for name, each in operation.cells.items()
    }
    flow.columns = {name: cells[name] for name in flow.columns} if operation.passes_extra else cells
    flow.entered, flow.schemas[flow.name] = dict(flow.columns), operation.schema_after(context.schema)

    # The finished rows are sorted, since they are narrower than the aggregates.
    groups = projection.frame = compacted(flow.build(place, pl.col(size)).sort(index)).cache()
    flow.merged(groups.select((pl.col(size) - 1).clip(0).sum()), merged)


def _aggregate(
    flow: Flow,
    each: Aggregate,
    value: pl.Expr,
    known: dict[Expression, pl.Expr],
    keys: list[pl.Expr],
    index: pl.Expr,
) -> pl.Expr:
    """Takes a value by its row's index, and not with Polars' `first` or `last`, which cannot spill."""
    if each.function in _PLAIN:
        return _PLAIN[each.function](value)
    if each.function == "count_distinct":
        return flow.let(flow.let(is_first([*keys, value], index)) & value.is_not_null()).sum().cast(pl.Int64)
    rank = _rank(flow, each, value, known, keys, index)
    if each.function not in ("first", "last"):
        value = _unmasked(each.value, known)
    return value.max_by(rank) if each.function in ("last", "last_not_null") else value.min_by(rank)


def _unmasked(value: Expression, known: dict[Expression, pl.Expr]) -> pl.Expr:
    """Returns a column that equals `value` wherever that is not null. Where `value` only hides some cells of
    another aggregate's column, it is that column, so that the same text is not spilled twice."""
    if value.primitive == "case":
        _, *results = value.arguments
        if len(results) == 2 and results[1].is_constant and results[1].option is None:
            return known.get(results[0], known[value])
    return known[value]


def _rank(
    flow: Flow,
    each: Aggregate,
    value: pl.Expr,
    known: dict[Expression, pl.Expr],
    keys: list[pl.Expr],
    index: pl.Expr,
) -> pl.Expr:
    """Ranks the rows that may give the value. No two tie, and the least wins unless the last is wanted."""
    if each.function in ("first", "last"):
        return index
    fits = value.is_not_null()
    if each.order and each.order.type.kind in _WHOLE:  # One number holds both ranks, which saves a pass.
        order = known[each.order].to_physical().cast(pl.Int128)
        order = (order if each.function == "min_by" else 0 - order).fill_null(pl.lit(2**64, pl.Int128))
        return flow.let(pl.when(fits).then(order * _ROWS + index.cast(pl.Int128)))
    if each.function not in _BY_PLACE:
        fits &= _is_best(flow, each, value, known, keys)
    return flow.let(pl.when(fits).then(index))


def _in_group(flow: Flow, value: pl.Expr, keys: list[pl.Expr]) -> pl.Expr:
    """Computes `value` among the rows of each group. It must not be a bare aggregate: see `spilling`."""
    return flow.let(value.over(names_of(keys)) if keys else value)


def _is_best(
    flow: Flow, each: Aggregate, value: pl.Expr, known: dict[Expression, pl.Expr], keys: list[pl.Expr]
) -> pl.Expr:
    """Is true where a row has the best rank in its group. Only the rows that have a value are ranked."""
    if each.order:
        order = flow.let(pl.when(value.is_not_null()).then(known[each.order]))
    else:
        order = _in_group(flow, flow.let(value.is_not_null().cast(pl.UInt32)) * pl.len(), [*keys, value])
    return _in_group(flow, order.eq_missing(order.min() if each.function == "min_by" else order.max()), keys)


def _is_chosen(
    flow: Flow, choice: Choice, known: dict[Expression, pl.Expr], keys: list[pl.Expr], index: pl.Expr
) -> pl.Expr:
    let, indexes = flow.let, []
    for pick in choice.picks:
        rank = _rank(flow, pick, known[pick.value], known, keys, index)
        best = rank.max() if pick.function == "last_not_null" else rank.min()
        indexes.append(best.cast(pl.Int128) % _ROWS)
    is_picked = _in_group(flow, index.cast(pl.Int128) == pl.coalesce(*indexes, index.min()), keys)
    if choice.alike is None:
        return is_picked
    alike = known[choice.alike]
    return let(is_picked | _in_group(flow, alike == let(pl.when(is_picked).then(alike)).max(), keys))


def _sum(flow: Flow, value: pl.Expr, each: Aggregate, aggregated: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    has_values, type_ = aggregated(value.count()) > 0, each.type
    if type_.kind == "float":
        # In the order of their arrival from several threads, the last digits would differ from run to run.
        # They are sorted as a list, since Polars removes a plain sort before a sum.
        total = aggregated(value.implode(maintain_order=False).list.sort().list.sum())
        return pl.when(has_values, total.is_finite()).then(total)
    units = value.to_physical()
    given = each.value.arguments[0].type if each.value.primitive == "cast" else type_
    is_short = given.kind == "integer" or (given.kind == "decimal" and given.precision <= _FEW_DIGITS)
    if is_short and given.scale == type_.scale:
        return of_units(pl.when(has_values).then(aggregated(units.sum())), type_)
    # Polars' sums wrap around, so the upper and lower digits are added apart.
    upper, lower = (aggregated(flow.let(part).sum()) for part in (units // _HALF, units % _HALF))
    upper, lower = upper + lower // _HALF, lower % _HALF
    total = pl.when(has_values, upper.abs() <= _HALF).then(upper * _HALF + lower)
    return of_units(total, type_)
