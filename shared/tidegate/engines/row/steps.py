"""Writes the code of the operations that need only one row, which is also all that a list's item can have."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from tidegate.engines.notes import Note, Stopped, place
from tidegate.engines.row.expressions import Known, Writer
from tidegate.expressions.code import Code
from tidegate.expressions.tree import Expression
from tidegate.schema.shapes import ITEM, is_within, item_of
from tidegate.schema.types import OBJECT
from tidegate.steps.operations import RECOVERY, WARNING, Assign, ForEach, Handling, Keep, Project


class _Recovered(Exception):
    """Leaves an expression whose cell is then cleared or kept."""


class StepWriter(ABC):
    def __init__(self) -> None:
        self.code = Code()
        self.columns: dict[str, str] = {}
        """The variable that holds each column."""

    @abstractmethod
    def refuse(self, on_error: Handling, subject: str, reason: str, message: str | None = None) -> None:
        """Writes what fails, rejects or warns. An author's `message` replaces the reason of the last two."""

    @abstractmethod
    def filter(self) -> None:
        """Writes what leaves the row out on purpose."""

    @abstractmethod
    def noting(self, function: Callable[..., Any], *arguments: str) -> str:
        """Writes the call of a function that takes a list of notes last, and returns its result's name."""

    def recovered(self, subject: str, on_error: Handling) -> None:  # noqa: B027
        """Writes what counts a cell as cleared or kept. A call counts none."""

    def compute(
        self,
        value: Expression,
        on_error: Handling,
        subject: str,
        message: str | None = None,
        cleared: str | None = None,
        known: Known | None = None,
    ) -> str:
        """`cleared` is the code for a condition that `on_error` clears. Without it, the value is a cell.

        The cells of one operation share `known`, unless the row goes on after a cell was left half computed.
        """
        code, refuse = self.code, partial(self.refuse, on_error, subject, message=message)
        if on_error not in RECOVERY:
            return Writer(code, self.columns, refuse, {} if known is None else known).value(value)
        recovered = code.constant(_Recovered)

        def recover(reason: str) -> None:
            if on_error in WARNING:
                refuse(reason)
            code.add(f"raise {recovered}")

        with code.block("try"):
            result = code.let(Writer(code, self.columns, recover).value(value))
        with code.block(f"except {recovered}"):
            code.add(f"{result} = {self.columns[subject] if RECOVERY[on_error] == 'keep' else cleared}")
            if cleared is None:
                self.recovered(subject, on_error)
        return result

    def assign(self, operation: Assign) -> None:
        known: Known = {}
        self.columns |= {
            name: self.compute(value, operation.handling(name), name, known=known)
            for name, value in operation.cells.items()
        }

    def project(self, operation: Project) -> None:
        self.columns = {new: self.columns[old] for old, new in operation.columns.items()}

    def keep(self, operation: Keep) -> None:
        wording, message = operation.wording, operation.message
        cleared = "True" if operation.on_error == "warn" else "None"
        condition = self.compute(operation.condition, operation.on_error, wording, message, cleared)
        with self.code.block(f"if not {condition}"):
            if operation.otherwise == "filter":
                self.filter()
                return
            with self.code.block(f"if {condition} is None"):
                self.refuse(operation.otherwise, wording, "null", message)
            with self.code.block("else"):
                self.refuse(operation.otherwise, wording, "false", message)

    def for_each(self, operation: ForEach) -> None:
        cells = (self.columns[name] for name in (operation.column, *operation.reads))
        self.columns[operation.column] = self.noting(over_items(operation), *cells)


def over_items(operation: ForEach) -> Callable[..., list[Any] | None]:
    """Compiles a function of the list, the columns that `operation.reads`, and a list of notes. It returns
    the new list, or raises `Stopped`."""
    return _ItemWriter(operation).function


class _ItemWriter(StepWriter):
    def __init__(self, operation: ForEach) -> None:
        super().__init__()
        code = self.code
        self.columns = {name: code.variable() for name in operation.reads}
        code.open(f"def run({', '.join(['items', *self.columns.values(), 'notes'])})")
        code.add("if items is None: return None", "done = []")
        with code.block("for index, item in enumerate(items)"):
            code.add("start = len(notes)")
            with code.block("try"):
                self._item(operation)
            with code.block("finally"), code.block("if len(notes) > start"):
                code.add(f"{code.constant(place)}(notes, start, {code.constant(operation.column)}, index)")
        code.add("return done")
        self.function = code.function("run")

    def _item(self, operation: ForEach) -> None:
        code, before, after = self.code, item_of(operation.items.type), item_of(operation.after)
        for name in before.columns():
            self.columns[name] = code.let(f"item[{code.constant(name)}]" if before.type == OBJECT else "item")
        for each in operation.operations:
            match each:
                case Assign():
                    self.assign(each)
                case Keep():
                    self.keep(each)
                case ForEach():
                    self.for_each(each)
                case Project():  # It names the row's other columns too, which are not all here.
                    self.columns = {
                        new: self.columns[old] for old, new in each.columns.items() if old in self.columns
                    }
        cells = ", ".join(f"{code.constant(name)}: {self.columns[name]}" for name, _ in operation.after.item)
        code.add(
            f"done.append({{{cells}}})" if after.type == OBJECT else f"done.append({self.columns[ITEM]})"
        )

    def _note(self, *note: str) -> None:
        self.code.add(f"notes.append({self.code.constant(Note)}(*{self.code.constant(note)}))")

    def refuse(self, on_error: Handling, subject: str, reason: str, message: str | None = None) -> None:
        kind = "warn" if on_error in WARNING else on_error
        if message and kind != "fail":
            self._note(kind, ITEM, message)
        elif subject in self._cells and is_within(subject, ITEM):
            self._note(kind, subject, reason)
        else:
            self._note(kind, ITEM, f"{subject}: {reason}")
        if kind != "warn":
            self.code.add(f"raise {self.code.constant(Stopped)}")

    _cells: frozenset[str] = frozenset()
    """The columns that the present operation sets. Any other subject is a rule."""

    def assign(self, operation: Assign) -> None:
        self._cells = frozenset(operation.cells)
        super().assign(operation)
        self._cells = frozenset()

    def recovered(self, subject: str, on_error: Handling) -> None:
        self._note(RECOVERY[on_error], ITEM)

    def filter(self) -> None:
        self.code.add("continue")

    def noting(self, function: Callable[..., Any], *arguments: str) -> str:
        return self.code.let(f"{self.code.constant(function)}({', '.join(arguments)}, notes)")
