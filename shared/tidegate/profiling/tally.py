"""Counts values exactly, on disk once they are too many for memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import polars as pl

from tidegate.profiling.frame_file import FrameFile, Piece
from tidegate.threads import Result, mapped_ahead

MEMORY_BYTES = 16 << 20
THREADS = 2
"""So many frames are worked on at once, since Polars leaves cores idle in much of the work on one. Each takes
memory, so the number does not grow with the cores."""
_PARTS = 64
_ROW_BYTES = 16
"""What a text takes beside its characters."""


def _size(frame: pl.DataFrame) -> int:
    return int(frame.estimated_size()) + _ROW_BYTES * frame.height


def added_up(counts: pl.DataFrame) -> pl.DataFrame:
    """Adds up `rows` where all the other columns agree."""
    return counts.group_by(pl.exclude("rows")).agg(pl.sum("rows")).select(counts.columns)


def _merged(counts: pl.DataFrame) -> pl.DataFrame:
    """Gives what `added_up` does, but sooner if most values occur once: it groups only those whose hash
    occurs again."""
    hashes = counts["value"].hash()
    ordered = hashes.sort()
    repeats = hashes.is_in(ordered.filter(ordered == ordered.shift()).unique().implode())
    return pl.concat([counts.filter(~repeats), added_up(counts.filter(repeats))], rechunk=True)


def _copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Without a copy, a few texts would keep all the texts of their batch in memory."""
    return frame.with_columns(pl.col(pl.String) + "")


class _Stored(NamedTuple):
    """Counts that are in the file."""

    pieces: list[Piece]
    size: int
    """The bytes that they take in memory."""


def _joined(stored: list[_Stored]) -> _Stored:
    return _Stored([piece for each in stored for piece in each.pieces], sum(each.size for each in stored))


def _bundles(stored: Iterable[_Stored]) -> Iterator[list[Piece]]:
    """Joins them into bundles of just over `MEMORY_BYTES`, since each frame has a fixed cost."""
    pieces, size = list[Piece](), 0
    for each in stored:
        pieces += each.pieces
        size += each.size
        if size > MEMORY_BYTES:
            yield pieces
            pieces, size = [], 0
    if pieces:
        yield pieces


class Tally(ExitStack):
    """Takes frames of `value`, `rows` and any other keys, and adds up the rows of equal keys. Several threads
    may add at once.

    What outgrows memory goes to a file, split into parts by the hash of the value. All counts of one value
    are thus in one part, and each part can be added up by itself.
    """

    def __init__(self, *, is_part: bool = False) -> None:
        super().__init__()
        self._is_part = is_part
        """Whether it counts one part of another tally."""
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        self._file, self._has_spilled = self.enter_context(FrameFile()), False
        self._parts: list[list[_Stored]] = [[] for _ in range(_PARTS)]
        self._lock = threading.Lock()

    def add(self, counts: pl.DataFrame) -> None:
        with self._lock:
            self._held_bytes += _size(counts)
            if self._held_bytes <= MEMORY_BYTES:
                self._held.append(_copied(counts))
                return
            frames, self._held, self._held_bytes = [*self._held, counts], [], 0
            # Once merging has failed to make room, it is not tried again.
            if not self._has_spilled:
                frames = [_merged(pl.concat(frames))]
                if (size := _size(frames[0])) <= MEMORY_BYTES // 2:
                    self._held, self._held_bytes = [_copied(frames[0])], size
                    return
                self._has_spilled = True
        self._spill(frames)

    def _spill(self, frames: list[pl.DataFrame]) -> None:
        part = pl.col("value").hash(seed=2 if self._is_part else 1) % _PARTS
        parted = pl.concat(frames, rechunk=True).with_columns(part=part)
        for (index,), frame in parted.partition_by("part", as_dict=True, include_key=False).items():
            self._parts[index].append(_Stored([self._file.write(frame)], _size(frame)))

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Gives the result of `work` for each of some frames of totals. A key is in only one of them."""
        return mapped_ahead(
            lambda load: work(_merged(load())), self._loaders(), threads=THREADS, ahead=THREADS
        )

    def _loaders(self) -> Iterator[Callable[[], pl.DataFrame]]:
        """Gives functions that each load all the counts of some values."""
        if not self._has_spilled:
            if self._held:
                yield partial(pl.concat, self._held)
            return
        if self._held:
            self._spill(self._held)
            self._held, self._held_bytes = [], 0
        small = []
        for part in self._parts:
            if (whole := _joined(part)).size <= 2 * MEMORY_BYTES or self._is_part:
                small.append(whole)
            else:
                yield from self._split_again(part)
        yield from (partial(self._file.read, pieces) for pieces in _bundles(small))

    def _split_again(self, part: list[_Stored]) -> Iterator[Callable[[], pl.DataFrame]]:
        with Tally(is_part=True) as tally:
            for pieces in _bundles(part):
                tally.add(_merged(self._file.read(pieces)))
            # The frames are loaded at once, since this tally's file is closed afterwards.
            yield from (load().clone for load in tally._loaders())
