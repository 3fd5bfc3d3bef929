"""Makes one row of each group."""

from collections.abc import Callable
from functools import cache

import polars as pl

from tidegate.engines.frame.datasets import is_first, names_of
from tidegate.engines.frame.dtypes import dtype
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.numbers import of_units
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.spilling import compacted
from tidegate.engines.walk import Context
from tidegate.expressions.tree import Expression
from tidegate.schema.types import INTEGER, MAX_PRECISION, TEXT, decimal
from tidegate.steps.operations import Aggregate, Choice, Group, OnError

_HALF = pl.lit(10 ** (MAX_PRECISION // 2), pl.Int128)
_WIDE_INTEGER = decimal(MAX_PRECISION, 0)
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
                known[value] = _computed(flow, value, operation.on_error, each.subject)
    if operation.alone:
        known[operation.alone] = flow.compute(operation.alone, "fail", "")
    index, size = projection.new_name(), projection.new_name()
    projection.frame = flow.materialise(*known.values()).with_row_index(index)

    keys = [pl.col(key) for key in names_of(flow.columns[name] for name in operation.keys)]
    shown, place = names_of(keys), pl.col(index)
    if operation.alone:
        keys.append(projection.let(pl.when(known[operation.alone]).then(place)))
    grouped = _GroupedRows(projection, known, keys, place)
    made = {index: place.min(), size: place.count()}

    def aggregated(value: pl.Expr) -> pl.Expr:
        made[name := projection.new_name()] = value
        return pl.col(name)

    def result_of(each: Aggregate) -> pl.Expr:
        value = grouped.value_of(each)
        if each.function == "sum":
            return _sum(flow, value, each, aggregated)
        if each.function == "first" and each.type == TEXT and value.meta.output_name() in shown:
            return value  # A key, which is the same in all of the group's rows.
        return aggregated(grouped.aggregate(each, value))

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
    flow.merged(groups.select((pl.col(size).cast(pl.Int64) - 1).clip(0).sum()), merged)


def _computed(flow: Flow, value: Expression, on_error: OnError, subject: str) -> pl.Expr:
    """Leaves it to the `group_by` to widen an integer for a sum, so that half as many bytes are spilled."""
    if value.primitive == "cast" and (value.arguments[0].type, value.type) == (INTEGER, _WIDE_INTEGER):
        return flow.compute(value.arguments[0], on_error, subject).cast(dtype(_WIDE_INTEGER))
    return flow.compute(value, on_error, subject)


class _GroupedRows:
    """Builds the aggregates of rows that have these `keys`, this `index`, and the `known` values."""

    def __init__(
        self, projection: Projection, known: dict[Expression, pl.Expr], keys: list[pl.Expr], index: pl.Expr
    ) -> None:
        self._let, self._known, self._keys, self._index = projection.let, known, keys, index
        self._is_chosen = cache(self._chooses)

    def value_of(self, each: Aggregate) -> pl.Expr:
        value = self._known[each.value]
        return self._let(pl.when(self._is_chosen(each.among)).then(value)) if each.among else value

    def aggregate(self, each: Aggregate, value: pl.Expr) -> pl.Expr:
        """Takes a value by its row's index, and not with Polars' `first` or `last`, which cannot spill."""
        let = self._let
        if each.function in _PLAIN:
            return _PLAIN[each.function](value)
        if each.function == "count_distinct":
            is_new = let(is_first([*self._keys, value], self._index))
            return let(is_new & value.is_not_null()).sum().cast(pl.Int64)
        rank = self._rank(each, value)
        if each.function not in ("first", "last"):
            value = self._unmasked(each.value)
        return value.max_by(rank) if each.function in ("last", "last_not_null") else value.min_by(rank)

    def _unmasked(self, value: Expression) -> pl.Expr:
        """Returns a column that equals `value` wherever that is not null. Where `value` only hides some cells
        of another aggregate's column, it is that column, so that the same text is not spilled twice."""
        if value.primitive == "case":
            _, *results = value.arguments
            if len(results) == 2 and results[1].is_constant and results[1].option is None:
                return self._known.get(results[0], self._known[value])
        return self._known[value]

    def _rank(self, each: Aggregate, value: pl.Expr) -> pl.Expr:
        """Ranks the rows that may give the value. No two tie, and the least wins unless the last is wanted.
        The rank is no column, so Polars spills only the narrower columns that it is computed from."""
        if each.function in ("first", "last"):
            return self._index
        fits, rank = value.is_not_null(), self._index
        if each.order and each.order.type.kind in _WHOLE:  # One number holds both ranks, which saves a pass.
            order = self._known[each.order].to_physical().cast(pl.Int128)
            order = (order if each.function == "min_by" else 0 - order).fill_null(pl.lit(2**64, pl.Int128))
            rank = order * _ROWS + rank.cast(pl.Int128)
        elif each.function not in _BY_PLACE:
            fits &= self._is_best(each, value)
        return pl.when(self._let(fits)).then(rank)

    def _in_group(self, value: pl.Expr, *more_keys: pl.Expr) -> pl.Expr:
        """Computes `value` among the rows of each group. It must not be a bare aggregate: see `spilling`."""
        keys = [*self._keys, *more_keys]
        return self._let(value.over(names_of(keys)) if keys else value)

    def _is_best(self, each: Aggregate, value: pl.Expr) -> pl.Expr:
        """Is true where a row has the best rank in its group. Only the rows that have a value are ranked."""
        if each.order:
            order = self._let(pl.when(value.is_not_null()).then(self._known[each.order]))
        else:
            order = self._in_group(self._let(value.is_not_null().cast(pl.UInt32)) * pl.len(), value)
        return self._in_group(order.eq_missing(order.min() if each.function == "min_by" else order.max()))

    def _chooses(self, choice: Choice) -> pl.Expr:
        let, index, indexes = self._let, self._index, []
        for pick in choice.picks:
            rank = let(self._rank(pick, self._known[pick.value]))
            best = rank.max() if pick.function == "last_not_null" else rank.min()
            indexes.append(best.cast(pl.Int128) % _ROWS)
        is_picked = self._in_group(index.cast(pl.Int128) == pl.coalesce(*indexes, index.min()))
        if choice.alike is None:
            return is_picked
        alike = self._known[choice.alike]
        return let(is_picked | self._in_group(alike == let(pl.when(is_picked).then(alike)).max()))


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
