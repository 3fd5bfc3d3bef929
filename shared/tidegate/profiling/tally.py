"""Counts each value of each column exactly, on disk once they are too many for memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import polars as pl

from tidegate.schema.errors import Failed

MEMORY_BYTES = 16 << 20
_PARTS = 256
_ROW_BYTES = 16
"""What a text takes beside its characters."""

Piece = tuple[int, int]
"""A start in the file, and a length."""


def _merged(frames: list[pl.DataFrame]) -> pl.DataFrame:
    # Without the copy, the values would keep the whole of their batches alive.
    merged = pl.concat(frames).group_by("column", "value").agg(pl.sum("rows"))
    return merged.with_columns(pl.col("value") + "")


def _size(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size()) + _ROW_BYTES * frame.height


class Tally(ExitStack):
    """Takes and gives frames of `column`, `value` and `rows`. Its file has no name, so none is ever left."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._pieces: list[list[Piece]] = [[] for _ in range(_PARTS)]

    def add(self, counts: pl.DataFrame) -> None:
        self._held.append(_merged([counts]))
        self._held_bytes += _size(self._held[-1])
        if self._held_bytes > MEMORY_BYTES:
            self._held = [_merged(self._held)]
            self._held_bytes = _size(self._held[0])
            if self._held_bytes > MEMORY_BYTES // 2:
                self._spill()

    def _spill(self) -> None:
        parted = pl.concat(self._held).with_columns(part=pl.col("value").hash() % _PARTS)
        try:
            file = self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for (part,), frame in parted.partition_by("part", as_dict=True, include_key=False).items():
                piece = frame.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest())
                self._pieces[part].append((file.tell(), file.write(piece.getbuffer())))
            file.flush()
        except OSError as error:
            raise Failed(f"cannot count values in the temporary folder: {error.strerror}") from None
        self._held, self._held_bytes = [], 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """A column's value is in only one of the frames."""
        if self._file is None:
            self._held = [_merged(self._held)] if self._held else []
            yield from self._held
            return
        if self._held:
            self._spill()
        frames, size = [], 0
        for pieces in self._pieces:
            for start, length in pieces:
                self._file.seek(start)
                frames.append(pl.read_ipc_stream(self._file.read(length)))
                size += _size(frames[-1])
            if size > MEMORY_BYTES:
                yield _merged(frames)
                frames, size = [], 0
        if frames:
            yield _merged(frames)
