"""Sets frames aside in a temporary file."""

import tempfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress

import polars as pl
import pyarrow as pa

from tidegate.disk import scratch_root
from tidegate.schema.errors import Failed

_HELD_BYTES = 4 << 20

Piece = tuple[int, int]
"""A start in the file, and a length."""


class FrameFile(ExitStack):
    """Keeps frames, compressed, to be read later. The first few megabytes stay in memory. The file has no
    name, so none is ever left behind. Several threads may use it at once."""

    def __init__(self) -> None:
        super().__init__()
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES, dir=scratch_root())  # noqa: SIM115
        self._length, self._lock = 0, threading.Lock()
        self.callback(self._discard)

    def _discard(self) -> None:
        # On a full disk, closing tries the failed write again, and its error would hide ours.
        with self._lock, suppress(OSError):
            self._file.close()

    def write(self, frame: pl.DataFrame) -> Piece:
        table, content = frame.to_arrow(compat_level=pl.CompatLevel.oldest()), pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(content, table.schema, options=options) as stream:
            stream.write_table(table)
        with self._lock:
            try:
                start = self._file.seek(self._length)
                self._length += self._file.write(content.getvalue())
                self._file.flush()
            except OSError as error:
                raise Failed(f"cannot count values in the temporary folder: {error.strerror}") from None
            return start, self._length - start

    def read(self, pieces: Iterable[Piece]) -> pl.DataFrame:
        """Reads one or more frames with the same columns as one."""
        options, tables = pa.ipc.IpcReadOptions(use_threads=False), []
        for start, length in pieces:
            with self._lock:
                self._file.seek(start)
                content = self._file.read(length)
            tables.append(pa.ipc.open_stream(content, options=options).read_all())
        return pl.DataFrame(pa.concat_tables(tables).combine_chunks())
