"""Streams a CSV file."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from tidegate.connections.base import Read, Source
from tidegate.connections.columns import select_columns
from tidegate.connections.files.formats import text
from tidegate.connections.files.formats.base import LONGEST_ROW, MIB, NoTable
from tidegate.connections.files.formats.csv.layout import TextLayout, find_layout, with_separator_advice
from tidegate.connections.files.formats.csv.rows import Rows, too_long, whole_lines
from tidegate.connections.files.formats.layout.decision import SAMPLE, lines_needed
from tidegate.connections.files.formats.null_values import with_properties
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.threads import read_ahead


def _ended(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Ends the last line."""
    last = b"\n"
    for last in chunks:
        yield last
    if not last.endswith(b"\n"):
        yield b"\n"


def begin(file: BinaryIO, request: Read) -> tuple[TextLayout | None, bytes, Iterator[bytes]]:
    """Returns the file's layout (None if it is blank), the bytes read to find it, and the rest."""
    chunks = _ended(text.chunks(file, request.dataset, request.properties.encoding))
    head, needed = b"", lines_needed(request.properties)
    for chunk in chunks:
        head += chunk
        if len(head) > LONGEST_ROW or (head.count(b"\n", 0, MIB) > needed and len(head) > MIB):
            break
    lines = head[: whole_lines(head)]
    if head and not lines:
        raise too_long(request.dataset, 1)
    layout = find_layout(lines, request)
    if layout is None and (len(lines) < len(head) or lines.translate(None, text.BOM + b'\r\n\t ,;|"')):
        raise BadData(f"{quoted(request.dataset)} has no header in its first {SAMPLE} lines")
    return layout, head, chunks


def read(file: BinaryIO, request: Read) -> Source:
    layout, head, chunks = begin(file, request)
    if layout is None and request.properties.header_row == 0 and request.declared:
        return Source(pa.schema((name, pa.string()) for name in request.declared), iter(()))
    if layout is None:
        raise NoTable(f"{quoted(request.dataset)} is empty: it has no header")
    names = layout.table.names
    try:
        chosen = select_columns(
            [*names.values()], request.declared, extra=request.extra, dataset=request.dataset
        )
    except BadData as error:
        raise error if len(names) > 1 else with_separator_advice(error) from None
    indexes = list(names)
    rows = Rows(layout, [indexes[each] for each in chosen], request)
    batches = read_ahead(rows.batches(head, chunks))
    return with_properties(Source(rows.schema, batches, rows.skipped, layout=layout.note()), request)
