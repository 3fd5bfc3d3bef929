"""Rows on their way through the steps of an input, of a node, or of one and then the other.

No row leaves before the end. Each carries its fate: null, or the code of the first thing that stopped it.
"""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.cells import spelt
from tidegate.engines.frame.expressions import NO_CODE, Translator, first_code
from tidegate.engines.frame.outcome import ROW, Fate, Kind, Outcome
from tidegate.engines.frame.sheet import Sheet, named
from tidegate.expressions.tree import Expression
from tidegate.steps.operations import OnError


class Flow:
    def __init__(
        self, name: str, frame: pl.LazyFrame, is_part: Callable[[str], bool] = lambda name: True
    ) -> None:
        """`is_part` tells the frame's columns that belong to the row from those that say something of it."""
        self.name, self.step, self.sheet = name, "", Sheet(frame)
        self.row = self.sheet.given[ROW]
        self.entered = {
            name: value for name, value in self.sheet.given.items() if name != ROW and is_part(name)
        }
        self.columns = dict(self.entered)
        self.is_original: pl.Expr | None = None
        """False for the further rows that a join makes of one."""
        self.own_reason: pl.Expr | None = None
        """Where it is not null, it replaces the fate's."""
        self._fate: pl.Expr | None = None
        self._fates: dict[Fate, int] = {}
        self._passed: list[tuple[str, dict[str, pl.Expr]]] = []
        """The name, and the row as it entered, of what came before the present node."""

    def enter(self, name: str) -> None:
        """Goes on from an input to a node."""
        self._passed.append((self.name, self.entered))
        self.name, self.entered = name, dict(self.columns)

    @property
    def is_live(self) -> pl.Expr:
        return pl.lit(True) if self._fate is None else self._fate.is_null()

    def code(self, fate: Fate) -> pl.Expr:
        return pl.lit(self._fates.setdefault(fate, len(self._fates)), pl.Int32)

    def stop(self, codes: pl.Expr | None) -> None:
        """Gives these fates to the rows that have none yet."""
        fate = first_code(self._fate, codes)
        self._fate = None if fate is None else self.sheet.let(fate)

    def stop_where(self, condition: pl.Expr, fate: Fate) -> None:
        self.stop(pl.when(condition).then(self.code(fate)))

    def fate(self, kind: Kind, reason: str = "") -> Fate:
        return Fate(kind, self.name, self.step, reason)

    def fate_of(self, on_error: OnError, subject: str, reason: str) -> Fate:
        return self.fate("fail" if on_error == "fail" else "reject", f"{subject}: {reason}")

    def compute(
        self, value: Expression, on_error: OnError, subject: str, columns: Mapping[str, pl.Expr] | None = None
    ) -> pl.Expr:
        """The column of values, with failures handled."""
        translator = Translator(
            self.sheet,
            columns or self.columns,
            lambda reason: self.code(self.fate_of(on_error, subject, reason)),
            self.is_live,
        )
        result, failure = translator.compute(value)
        if failure is not None and on_error in ("clear", "keep"):
            instead = self.columns[subject] if on_error == "keep" else None
            result = pl.when(failure.is_null()).then(result).otherwise(instead)
        else:
            self.stop(failure)
        return self.sheet.let(result)

    def settle(self, *also: pl.Expr) -> pl.LazyFrame:
        """The frame with all that the flow still needs on it."""
        state = [each for each in (self._fate, self.is_original, self.own_reason) if each is not None]
        state += (value for _, entered in self._passed for value in entered.values())
        return self.sheet.settle(self.row, *self.entered.values(), *self.columns.values(), *state, *also)

    def outcomes(self) -> list[Outcome]:
        """One for each input or node passed. Their frames branch off only after all the work is done."""
        fates = list(self._fates)
        fate = self._fate = self.sheet.let(self._raising(fates))
        frame = self.settle().cache()
        originals = pl.len() if self.is_original is None else self.is_original.sum()
        tally = frame.group_by(fate).agg(rows=pl.len(), originals=originals)
        stages = [*self._passed, (self.name, self.entered)]

        def among(node: str, *kinds: Kind) -> pl.Expr:
            codes = [code for code, each in enumerate(fates) if each.node == node and each.kind in kinds]
            return fate.is_in(codes).fill_null(False)

        outcomes, goes_on = [], pl.lit(True) if self.is_original is None else self.is_original
        for place, (name, entered) in enumerate(stages):
            if name == self.name:
                goes_on, columns = fate.is_null(), self.columns
            else:
                goes_on, columns = goes_on & ~among(name, "reject", "filter"), stages[place + 1][1]
            rows = named(_keep(frame, goes_on), {**columns, ROW: self.row})
            rejected = self._rejected(_keep(frame, among(name, "reject")), name, entered, fate)
            filtered = named(_keep(frame, among(name, "filter")), {ROW: self.row})
            outcomes.append(
                Outcome(name, rows, rejected, filtered, tally, fates, [each for each, _ in stages])
            )
        return outcomes

    def _raising(self, fates: Sequence[Fate]) -> pl.Expr:
        """The fates, by way of a check that ends the query at one that fails it."""
        fatal = [code for code, fate in enumerate(fates) if fate.kind == "fail"]
        if self._fate is None or not fatal:
            return NO_CODE if self._fate is None else self._fate

        def check(columns: Sequence[pl.Series]) -> pl.Series:
            codes, is_fatal, rows = columns
            if is_fatal.any():
                place = is_fatal.arg_true()[0]
                fate = fates[codes[place]]
                raise failures.stopped(fate.node, fate.step, fate.reason, rows[place])
            return codes

        return pl.map_batches(
            [self._fate, self._fate.is_in(fatal), self.row], check, pl.Int32, is_elementwise=True
        )

    def _rejected(
        self, frame: pl.LazyFrame, node: str, entered: Mapping[str, pl.Expr], fate: pl.Expr
    ) -> pl.LazyFrame:
        def text_of(texts: list[str]) -> pl.Expr:
            return fate.replace_strict(dict(enumerate(texts)), default=None, return_dtype=pl.String)

        reason = text_of([each.reason for each in self._fates])
        leading = {
            "_node": pl.lit(node),
            "_step": text_of([each.step for each in self._fates]),
            ROW: self.row,
            "_reason": reason if self.own_reason is None else pl.coalesce(self.own_reason, reason),
        }
        sheet = Sheet(named(frame, {**leading, **entered}))
        columns = dict(sheet.given)
        columns |= {name: spelt(sheet, columns[name], sheet.dtypes[name]) for name in entered}
        return named(sheet.settle(*columns.values()), columns)


def _keep(frame: pl.LazyFrame, condition: pl.Expr) -> pl.LazyFrame:
    """Filtered text points into the buffers of its whole batch, and a sink that gathers a few rows from many
    batches would hold them all. So where most of a batch goes, the rest is copied."""

    def keep(batch: pl.DataFrame) -> pl.DataFrame:
        kept = batch.filter(condition)
        return kept if 2 * kept.height > batch.height else kept.with_columns(pl.col(pl.String) + "")

    return frame.map_batches(keep, streamable=True, projection_pushdown=False, validate_output_schema=False)
