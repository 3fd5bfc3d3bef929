"""Writes a CSV file, in the manner of the one that is there."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

import polars as pl

from tidegate.connections.base import Write
from tidegate.connections.files import csv_read, text
from tidegate.connections.files.csv_layout import SEPARATORS, Layout, usual_separator
from tidegate.connections.files.request import Compose, Read
from tidegate.connections.files.spelling import is_number, joined, require_spellable, spell
from tidegate.connections.files.staged import Staged
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted
from tidegate.spec.dataset import Properties


@dataclass(frozen=True)
class _Manner:
    names: list[str | None]
    """None for a column that has no name and stays empty."""
    separator: str
    line_end: str = "\n"
    header: bytes | None = None
    """The file up to its first row, where that is kept."""
    bom: bytes = b""


def _cells(cells: pl.Series, manner: _Manner) -> pl.Series:
    # With one column, nothing in the header says which separator a reader should expect.
    marks = manner.separator[0] + (SEPARATORS if len(manner.names) == 1 else "")
    needs_quotes = '^$|^[ \ufeff]|["\r\n' + "".join(f"\\x{ord(mark):02x}" for mark in marks) + "]"
    cell = pl.first()
    in_quotes = '"' + cell.str.replace_all('"', '""', literal=True) + '"'
    chosen = pl.when(cell.str.contains(needs_quotes)).then(in_quotes).otherwise(cell).fill_null("")
    return cells.to_frame("cell").select(chosen).to_series()


def _lines(columns: list[pl.Series | None], manner: _Manner) -> bytes:
    if len(columns) > 1 and len(manner.separator) == 1:
        # Polars is faster, but has no separator with a space, and quotes too little for one column.
        empty = pl.lit(None, pl.String)
        frame = pl.select((empty if each is None else each).alias(str(at)) for at, each in enumerate(columns))
        lines = io.BytesIO()
        frame.write_csv(
            lines, include_header=False, separator=manner.separator, line_terminator=manner.line_end
        )
        return lines.getvalue()
    parts: list[pl.Series | str] = []
    for column in columns:
        parts += ["" if column is None else _cells(column, manner), manner.separator]
    return joined([*parts[:-1], manner.line_end])


def _header(manner: _Manner) -> bytes:
    def cell(name: str | None) -> str:
        plain = name is None or not re.search(
            f'["\r\n={re.escape(SEPARATORS + manner.separator[0])}]|^ ', name
        )
        return name or "" if plain else '"' + (name or "").replace('"', '""') + '"'

    return manner.bom + (manner.separator.join(map(cell, manner.names)) + manner.line_end).encode()


def _rows(staged: Staged, manner: _Manner, properties: Properties) -> Iterator[bytes]:
    for batch in staged.batches([name for name in manner.names if name is not None]):
        spelt = (
            spell(column).str.replace(".", ",", literal=True)
            if properties.decimal == "," and is_number(column.type)
            else spell(column)
            for column in batch.columns
        )
        yield _lines([None if name is None else next(spelt) for name in manner.names], manner)


def _existing(old: BinaryIO, request: Read, write: Write) -> tuple[Layout | None, bytes]:
    """A truncate's `separator` and `encoding` may describe the file or be an edit of it."""
    readings = [write.properties]
    if write.mode == "truncate":
        edits = ({"separator": None}, {"encoding": None}, {"separator": None, "encoding": None})
        readings += [write.properties.model_copy(update=edit) for edit in edits]
    outcomes: list[tuple[Layout | None, bytes] | BadData] = []
    for properties in readings:
        old.seek(0)
        try:
            layout, head, _ = csv_read.begin(old, replace(request, properties=properties))
        except BadData as error:
            outcomes.append(error)
            continue
        if layout and set(request.declared) <= set(map(fold, layout.names.values())):
            return layout, head
        outcomes.append((layout, head))
    if isinstance(outcomes[0], BadData):
        raise outcomes[0]
    return outcomes[0]


def _require_decimal(layout: Layout, staged: Staged, request: Read) -> None:
    for place, name in layout.names.items():
        cells = (row[place] or "" for row in layout.sample if place < len(row))
        if is_number(staged.field(name).type) and any(
            re.fullmatch(r" *[+-]?[0-9.]+,[0-9]+ *", c) for c in cells
        ):
            raise BadData(
                f"{quoted(request.dataset)} has commas in the numbers of {quoted(name)}: "
                'set the property `decimal` to "," or "."'
            )


def _manner(old: BinaryIO, staged: Staged, dataset: str, write: Write) -> _Manner | None:
    properties = write.properties
    request = Read(dataset, properties, staged.declared(), True)
    layout, head = _existing(old, request, write)
    if layout is None:
        return None
    staged.require_names(list(layout.names.values()), dataset)
    if properties.decimal is None:
        _require_decimal(layout, staged, request)
    if write.mode == "append":
        # Rows added below an unclosed quote, or in a second encoding, could never be read back.
        old.seek(0)
        for _ in csv_read.read(old, request).batches:
            pass
    elif properties.encoding is None:
        text.decode(head[: head.rfind(b"\n") + 1], dataset, None)
    header = head[: layout.header_end]
    separator = layout.grammar.separator.decode() + " " * layout.grammar.spaced
    line_end = "\r\n" if header.endswith(b"\r\n") else header[-1:].decode()
    manner = _Manner([*map(layout.names.get, range(layout.width))], separator, line_end)
    if write.mode == "append":
        return manner
    bom = text.BOM if header.startswith(text.BOM) and text.has_plain_bom(properties.encoding) else b""
    if properties.separator in (None, separator):
        return replace(manner, header=bom + header.removeprefix(text.BOM))
    return replace(manner, separator=properties.separator or separator, bom=bom)


def prepare(old: BinaryIO | None, dataset: str, write: Write) -> Compose:
    staged, properties = Staged(write.rows), write.properties
    require_spellable(staged.schema, dataset)
    kept = _manner(old, staged, dataset, write) if old and write.mode != "drop" else None
    manner = kept or _Manner(staged.schema.names, usual_separator(dataset, properties))

    def compose(out: BinaryIO) -> None:
        emit = text.writer(out, dataset, properties.encoding)
        if old and kept and write.mode == "append":
            text.copy(old, emit, dataset, properties.encoding, manner.line_end.encode())
        else:
            emit(manner.header or _header(manner))
        for lines in _rows(staged, manner, properties):
            emit(lines)

    return compose
