"""Reads a dataset's nested column, which is JSON text or a typed struct or list, into flat columns."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from tidegate.engines.frame import stored_fields
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.nested_text import exact_dtype
from tidegate.engines.frame.noting import noting
from tidegate.engines.nested_reading import FieldReader, UndeclaredField, undeclared_field
from tidegate.engines.notes import Note
from tidegate.plan.model import PlannedInput
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted
from tidegate.schema.shapes import NO_EXTRAS, Field, item_of
from tidegate.schema.types import OBJECT, Type

ReadCell = Callable[[str, Type, pl.Expr, pl.DataType], pl.Expr]
"""Reads a column that is not nested, given its name, its declared type, its cells and their stored type."""


class NestedInput:
    def __init__(self, flow: Flow, input_: PlannedInput, read_cell: ReadCell, *, is_fed_back: bool) -> None:
        self._flow, self._input, self._read_cell = flow, input_, read_cell
        self._reader = FieldReader(
            input_.on_error,
            input_.extra or "pass",
            refuses_masked=input_.has_secrets or is_fed_back,
            remade=input_.made_fields if is_fed_back else (),
        )

    def columns(self, field: Field, cell: pl.Expr, stored: pl.DataType) -> dict[str, pl.Expr]:
        if not field.type.is_nested:
            return {field.column: self._read_cell(field.column, field.type, cell, stored)}
        if field.type != OBJECT or not isinstance(stored, pl.Struct) or not self._is_plain(field, stored):
            return self._in_python(field, cell, stored)
        indexes = {fold(each.name): index for index, each in enumerate(stored.fields)}
        found = {field.column: self._flow.let(pl.when(cell.is_not_null()).then(pl.lit(NO_EXTRAS)))}
        for each in field.fields:
            index = indexes[fold(each.key)]
            part = self._flow.let(pl.when(cell.is_not_null()).then(cell.struct[index]))
            found |= self.columns(each, part, _instance(stored.fields[index].dtype))
        return found

    def _is_plain(self, field: Field, stored: pl.Struct) -> bool:
        """Tells whether Polars can take the struct apart, since it has just the declared fields."""
        names = sorted(fold(each.name) for each in stored.fields)
        return names == sorted(fold(each.key) for each in field.fields) and not self._reader.refuses_masked

    def _in_python(self, field: Field, cell: pl.Expr, stored: pl.DataType) -> dict[str, pl.Expr]:
        notes = dict(_stored_notes(field, field.column, stored)) if stored.is_nested() else None
        read = replace(self._reader, stored=notes).of(field, from_text=True)

        def read_cell(value: Any, notes: list[Note]) -> Any:
            try:
                return read(value, notes)
            except UndeclaredField:
                raise BadData(f"the input {quoted(self._input.name)} {undeclared_field(notes)}") from None

        gives = {name: self._input.schema[name] for name in field.columns()}
        cells = [cell.cast(exact_dtype(stored)) if exact_dtype(stored) != stored else cell]
        return noting(self._flow, lambda: read_cell, cells, gives, warns=self._input.on_error == "warn")


def _instance(dtype: Any) -> pl.DataType:
    instance: pl.DataType = dtype() if isinstance(dtype, type) else dtype
    return instance


def _stored_notes(field: Field, path: str, stored: pl.DataType) -> Iterator[tuple[str, str]]:
    """Yields, for each object that has undeclared fields, its path and the note of their types."""
    if field.type.kind == "list" and isinstance(stored, pl.List | pl.Array):
        yield from _stored_notes(item_of(field.type), f"{path}[]", _instance(stored.inner))
    elif field.type == OBJECT and isinstance(stored, pl.Struct):
        declared = {fold(each.key): each for each in field.fields}
        if extras := {each.name: each.dtype for each in stored.fields if fold(each.name) not in declared}:
            yield path, stored_fields.note_of(pl.Schema(extras))
        for each in stored.fields:
            if inner := declared.get(fold(each.name)):
                yield from _stored_notes(inner, f"{path}.{inner.key}", _instance(each.dtype))
