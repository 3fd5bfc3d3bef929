"""The flow of rows on Polars. It has one stage, unless a step over the whole dataset materialises it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from tidegate.engines import failures
from tidegate.engines.accounting import ROW, WARNED, Recovery, RowStatus, StatusKind
from tidegate.engines.failures import ROW_LIMIT
from tidegate.engines.flow import BaseFlow, Warnings
from tidegate.engines.frame.backlog import reporting
from tidegate.engines.frame.expressions import NO_CODE, Computed, Translator
from tidegate.engines.frame.nested_text import folded
from tidegate.engines.frame.outcome import Outcome
from tidegate.engines.frame.projection import Projection, named, united
from tidegate.engines.frame.reported_rows import ReportedRows
from tidegate.engines.frame.stacking import stacked
from tidegate.expressions.tree import Expression
from tidegate.plan.model import NOTHING_HIDDEN
from tidegate.schema.columns import Schema
from tidegate.schema.shapes import is_nested
from tidegate.steps.operations import RECOVERY, WARNING, Handling, OnError, Rule

_HANDLED = pl.lit(0, pl.Int32)
"""The code of a failure that stops no row."""
_OF_A_PART = "a part of a nested value"
"""Stands as the reason of a status whose rows each have their own."""


class Flow(BaseFlow[pl.Expr, pl.Expr]):
    def __init__(
        self, name: str, frame: pl.LazyFrame, is_part: Callable[[str], bool] = lambda name: True
    ) -> None:
        """`is_part` is false for a column that only describes the row, such as why it could not be read."""
        super().__init__(name)
        self.projection = Projection(frame)
        self.row = self.projection.given[ROW]
        self.entered = {
            name: value for name, value in self.projection.given.items() if name != ROW and is_part(name)
        }
        """The row as it entered the present input or node. A rejected row is kept in this form."""
        self.columns = dict(self.entered)
        self.is_original: pl.Expr | None = None
        """True for a row that came from the source, and not for the further ones that a join makes of it."""
        self.is_added: pl.Expr | None = None
        """True for a row that came through a union, and not for its copies."""
        self.own_reason: pl.Expr | None = None
        """A reason for each row. Where it is not null, it replaces the reason of the row's status."""
        self.on_rows: Callable[[int], None] | None = None
        """Is told the size of each batch that has passed the flow's first run of row-wise steps."""
        self._live_at: tuple[str, pl.Expr] | None = None
        """A step, and the rows that were live when it began."""
        self._recovered: dict[str, list[pl.Expr]] = {}
        """For the steps of this stage that clear or keep cells, columns that count those in each row."""
        self._passed: list[tuple[str, dict[str, pl.Expr], dict[str, pl.Expr]]] = []
        """The input that came before the present node: its name, and the row as it entered and left."""
        self.titles: dict[str, str] = {}
        """What rejected rows call an input, where that is not its name."""
        self._rule_results: dict[tuple[str, ...], pl.Expr] = {}
        """By the counters of each rule of this stage, a column that says which of them counts the row."""
        self.reports: dict[str, dict[str, int]] = {}
        """The counts of the node's `Compute` steps, which each adds while the query runs."""
        self._finished: list[Outcome] = []
        self._stages: list[Outcome] = []

    def let(self, value: pl.Expr) -> pl.Expr:
        return self.projection.let(value)

    def enter(self, name: str) -> None:
        """Goes on from an input to a node."""
        self._passed.append((self.name, self.entered, dict(self.columns)))
        self.name, self.entered = name, dict(self.columns)

    def _constant(self, code: int) -> pl.Expr:
        return pl.lit(code, pl.Int32)

    def _coalesce(self, codes: Sequence[pl.Expr]) -> pl.Expr:
        return pl.coalesce(codes) if codes[1:] else codes[0]

    def _if_live(self, codes: pl.Expr) -> pl.Expr:
        return pl.when(self.is_live).then(codes)

    @property
    def is_live(self) -> pl.Expr:
        return pl.lit(True) if self.status is None else self.status.is_null()

    @property
    def has_materialised(self) -> bool:
        return bool(self._stages)

    def stop_where(self, condition: pl.Expr, code: pl.Expr) -> None:
        self.stop(pl.when(condition).then(code))

    def stop_for(self, kind: StatusKind, reasons: pl.Expr) -> None:
        """Stops each live row that has a reason in this column."""
        own = pl.when(self.is_live).then(reasons)
        self.own_reason = self.let(own if self.own_reason is None else pl.coalesce(self.own_reason, own))
        self.stop_where(reasons.is_not_null(), self.code(kind, _OF_A_PART))

    def warn_each(self, code: pl.Expr, texts: pl.Expr) -> None:
        """Gives each live row the warnings in its list, or null. See `Warnings.texts`."""
        self.warn(pl.when(texts.is_not_null()).then(code))
        self.warnings[-1] = replace(self.warnings[-1], texts=self.let(texts))

    def shown_as_entered(self) -> dict[str, pl.Expr]:
        """Returns the row as it entered, with each object and list as one column of JSON text."""
        if not is_nested(schema := self.schemas.get(self.name, Schema())):
            return self.entered
        stored = self.build().collect_schema()
        cells = folded(
            self.entered,
            schema,
            {name: stored[each.meta.output_name()] for name, each in self.entered.items()},
        )
        return {name: self.let(each) for name, each in cells.items()}

    def compute(
        self,
        value: Expression,
        on_error: Handling,
        subject: str,
        columns: Mapping[str, pl.Expr] | None = None,
        *,
        is_cell: bool = True,
        message: str | None = None,
    ) -> pl.Expr:
        """A cleared value is counted only if it `is_cell`. `columns` stand in for the flow's own."""
        # A step's columns do not wait for each other's failures, so that they are computed side by side.
        if not self._live_at or self._live_at[0] != self.step:
            self._live_at = self.step, self.is_live
        translator = Translator(
            self.projection,
            columns or self.columns,
            partial(self._failure_code, on_error, subject, message=message),
            self._live_at[1],
        )
        return self.settle(translator.compute(value), on_error, subject, is_cell=is_cell)

    def compute_stacked(
        self, body: Expression, on_error: OnError, names: Sequence[str]
    ) -> dict[str, Computed]:
        """Computes `body` for each of these text columns at once. Each result must go through `settle`."""
        texts = {name: self.entered[name] for name in names}
        return stacked(self.projection, body, texts, partial(self._failure_code, on_error))

    def _failure_code(
        self, on_error: Handling, subject: str, reason: str, message: str | None = None
    ) -> pl.Expr:
        return _HANDLED if on_error in ("clear", "keep") else self.code_of(on_error, subject, reason, message)

    def settle(
        self, computed: Computed, on_error: Handling, subject: str, *, is_cell: bool = True
    ) -> pl.Expr:
        """Handles a value's failures as `on_error` says, and returns its column."""
        result, failure = computed
        if failure is not None and on_error in RECOVERY:
            instead = self.columns[subject] if RECOVERY[on_error] == "keep" else None
            result = pl.when(failure.is_null()).then(result).otherwise(instead)
            if is_cell:
                self.count_cells(failure.is_not_null(), on_error)
            if on_error in WARNING:
                self.warn(failure)
        else:
            self.stop(failure)
        return self.let(result)

    def count_cells(self, failed: pl.Expr, on_error: Handling) -> None:
        """Counts cells as cleared or kept in each live row. `failed` is true for one, or says how many."""
        recovery = Recovery(self.name, self.step, RECOVERY[on_error])
        self.accounts.recoveries[counter := f"recovered {recovery}"] = recovery
        self._recovered.setdefault(counter, []).append(pl.when(self.is_live).then(failed))

    def _recovered_sums(self) -> dict[str, pl.Expr]:
        """Reduces each step's columns to one."""
        sums = {
            key: self.let(pl.sum_horizontal(cells) if cells[1:] else cells[0])
            for key, cells in self._recovered.items()
        }
        self._recovered = {key: [each] for key, each in sums.items()}
        return sums

    def measure(self, rule: Rule, evaluated: pl.Expr, passed: pl.Expr) -> None:
        result = pl.when(evaluated).then((~passed).cast(pl.Int8).fill_null(2))
        self._rule_results[self.accounts.add_rule(self.name, self.step, rule)] = self.let(result)

    def multiplied(self, is_first: pl.Expr) -> None:
        """Notes that a join has repeated rows. What was counted of a row stays with its first copy."""
        let = self.let
        self.is_original = let(is_first if self.is_original is None else self.is_original & is_first)
        self.is_added = None if self.is_added is None else let(self.is_added & is_first)
        self._rule_results = {
            key: let(pl.when(is_first).then(each)) for key, each in self._rule_results.items()
        }
        self._recovered = {
            key: [pl.when(is_first).then(each)] for key, each in self._recovered_sums().items()
        }
        self.warnings = [
            replace(each, codes=let(pl.when(is_first).then(each.codes))) for each in self.warnings
        ]
        self.was_warned = None if self.was_warned is None else let(self.was_warned & is_first)

    def build(self, *also: pl.Expr) -> pl.LazyFrame:
        """Returns the frame with every column that the flow still needs, and with `also`."""
        self._codes.restart(self.status)
        self._live_at = None
        state = [
            each
            for each in (self.status, self.is_original, self.is_added, self.own_reason, self.was_warned)
            if each is not None
        ]
        state += (value for _, *rows in self._passed for row in rows for value in row.values())
        state += (*self._rule_results.values(), *self._recovered_sums().values())
        state += (value for each in self.warnings for value in (each.codes, each.texts) if value is not None)
        self.projection.build(self.row, *self.entered.values(), *self.columns.values(), *state, *also)
        if self.on_rows:
            self.projection.frame, self.on_rows = reporting(self.projection.frame, self.on_rows), None
        return self.projection.frame

    def materialise(self, *also: pl.Expr) -> pl.LazyFrame:
        """Ends a stage, for a step that takes in all rows before it gives any. Returns the live rows with the
        columns `also`. The next stage's rejected rows can then follow this one's without waiting."""
        if (is_warned := self._is_warned()) is not None:
            also += (is_warned,)
        frame, (*passed, stage) = self._branch(*also, is_last=False)
        self.warnings, self.was_warned = [], is_warned
        self._finished += passed
        self._stages.append(stage)
        kept = (self.row, *self.entered.values(), *self.columns.values(), *also)
        live = _keep(frame, self.is_live, *kept)
        self.status = self.own_reason = self.is_added = None
        self._passed, self._rule_results, self._recovered = [], {}, {}
        self.is_original = pl.lit(False)
        return live.select(sorted({name for each in kept for name in each.meta.root_names()}))

    def _is_warned(self) -> pl.Expr | None:
        """Returns the column that is true for a row with a warning from this stage or an earlier one."""
        if (first := self.first_warning()) is None:
            return self.was_warned
        return self.let(
            first.is_not_null() if self.was_warned is None else first.is_not_null() | self.was_warned
        )

    def merged(self, count: pl.LazyFrame, numbers: pl.LazyFrame) -> None:
        """Counts as filtered the rows merged into others since `materialise`. Each frame has one column."""
        self.code("filter")
        counter = RowStatus("filter", self.name, self.step).counter
        tally = count.select(pl.first().cast(pl.Int64).alias(counter))
        stage = self._stages[-1]
        self._stages[-1] = replace(
            stage,
            tally=pl.concat([stage.tally, tally], how="diagonal"),
            filtered=pl.concat([stage.filtered, numbers.select(pl.first().alias(ROW))]),
        )

    def outcomes(self) -> list[Outcome]:
        """Ends the flow. Returns an outcome for each input or node that it has passed."""
        _, outcomes = self._branch(is_last=True)
        if not self._stages:
            return outcomes
        stages = [*self._stages, *outcomes]
        warned = [stage.warned for stage in stages if stage.warned is not None]
        whole = replace(
            stages[-1],
            warned=pl.concat(united(warned)) if warned else None,
            rejected=pl.concat(united([stage.rejected for stage in stages])),
            filtered=pl.concat(stage.filtered for stage in stages),
            tally=pl.concat((stage.tally for stage in stages), how="diagonal"),
        )
        return [*self._finished, whole]

    def _branch(self, *also: pl.Expr, is_last: bool) -> tuple[pl.LazyFrame, list[Outcome]]:
        """Returns the stage's frame and its outcomes, which branch off only after all the work is done."""
        statuses = list(self.accounts.codes)
        status = self.status = self.let(self._raising(statuses))
        first_warning = self.first_warning()
        frame = self.build(*also, *([] if first_warning is None else [first_warning])).cache()

        def among(node: str, *kinds: StatusKind) -> pl.Expr:
            codes = [code for code, each in enumerate(statuses) if each.node == node and each.kind in kinds]
            return _is_among(status, codes)

        # Only sums: Polars feeds one `group_by` or `sort` at a time, and holds the whole frame for a second.
        alike: dict[str, list[int]] = {}
        for code, each in enumerate(statuses):
            if each.kind != "warn":
                alike.setdefault(each.counter, []).append(code)
        sums = {name: _is_among(status, codes) for name, codes in alike.items()}
        for counters, result in self._rule_results.items():
            sums |= {name: result == code for code, name in enumerate(counters)}
        sums |= self._recovered_sums()
        sums |= {each.counter: _how_many(each) for each in self.warnings}
        if first_warning is not None:
            is_new = pl.lit(True) if self.was_warned is None else self.was_warned.ne_missing(True)
            sums[WARNED] = first_warning.is_not_null() & is_new
        if self.is_added is not None:
            sums[f"added {self.name}"] = self.is_added
        watchers: list[Callable[[int], None]] = []
        parts, every = [], status.is_null() | status.is_not_null()
        goes_on = every if self.is_original is None else every & self.is_original
        for name, entered, columns in [*self._passed, (self.name, self.entered, self.columns)]:
            sums[f"in {name}"] = goes_on
            goes_on = status.is_null() if name == self.name else goes_on & ~among(name, "reject", "filter")
            if is_last or name != self.name:
                sums[f"out {name}"] = goes_on
            told = watchers if name == self.name and not self._stages else ()
            live = _keep(frame, goes_on, self.row, *columns.values(), watchers=told)
            rows = named(live, {**columns, ROW: self.row})
            reported = self._reported(name, entered)
            rejected = reported.rejected(frame.filter(among(name, "reject")), status, self.own_reason)
            warnings = [each for each in self.warnings if each.node == name]
            warned = reported.warned(frame, warnings, self.projection.new_name()) if warnings else None
            filtered = named(frame.filter(among(name, "filter")), {ROW: self.row})
            parts.append((name, rows, rejected, warned, filtered))
        tally = frame.select(**{name: each.sum().cast(pl.Int64) for name, each in sums.items()})
        *passed, own = (Outcome(*part, tally, self.accounts) for part in parts)
        return frame, [*passed, replace(own, reports=self.reports, watchers=watchers)]

    def _reported(self, name: str, entered: Mapping[str, pl.Expr]) -> ReportedRows:
        title, statuses = self.titles.get(name, name), list(self.accounts.codes)
        schema, hidden = self.schemas.get(name, Schema()), self.hidden.get(name, NOTHING_HIDDEN)
        return ReportedRows(title, name in self.titles, statuses, self.row, entered, schema, hidden)

    def _raising(self, statuses: Sequence[RowStatus]) -> pl.Expr:
        """Returns the status column, with a check that raises at the first row that fails the run."""
        fatal = [code for code, status in enumerate(statuses) if status.kind == "fail"]
        if self.status is None or not fatal:
            return NO_CODE if self.status is None else self.status

        def check(columns: Sequence[pl.Series]) -> pl.Series:
            codes, is_fatal, rows, *own = columns
            if is_fatal.any():
                index = is_fatal.arg_true()[0]
                status = statuses[codes[index]]
                reason = own[0][index] if status.reason == _OF_A_PART else status.reason
                raise failures.stopped(status.node, status.step, reason, (rows.abs() % ROW_LIMIT)[index])
            return codes

        given = [self.status, _is_among(self.status, fatal), self.row]
        given += [] if self.own_reason is None else [self.own_reason]
        return pl.map_batches(given, check, pl.Int32, is_elementwise=True)


def _is_among(status: pl.Expr, codes: Sequence[int]) -> pl.Expr:
    """Most rows are live, and Polars then looks up only the others."""
    if len(codes) == 1:
        return status.eq_missing(codes[0])
    return pl.when(status.is_not_null()).then(status.is_in(codes)).otherwise(False)


def _how_many(warnings: Warnings[pl.Expr]) -> pl.Expr:
    has_any = warnings.codes.is_not_null()
    return has_any if warnings.texts is None else pl.when(has_any).then(warnings.texts.list.len())


def _keep(
    frame: pl.LazyFrame, condition: pl.Expr, *wanted: pl.Expr, watchers: Sequence[Callable[[int], None]] = ()
) -> pl.LazyFrame:
    """Filtered text points into the buffers of its whole batch, and a sink that gathers a few rows from many
    batches would hold them all. So where most of a batch goes, the rest is copied."""

    def keep(batch: pl.DataFrame) -> pl.DataFrame:
        for watcher in watchers:
            watcher(batch.height)
        kept = batch.filter(condition)
        return kept if 2 * kept.height > batch.height else kept.with_columns(pl.col(pl.String) + "")

    frame = frame.select(sorted({name for each in (condition, *wanted) for name in each.meta.root_names()}))
    return frame.map_batches(keep, streamable=True, projection_pushdown=False, validate_output_schema=False)
