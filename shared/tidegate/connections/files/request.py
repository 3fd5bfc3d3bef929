"""What a format's module is asked. It has `read(file, Read)` and `prepare(old, dataset, Write)`."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tidegate.schema.errors import BadData

Compose = Callable[[BinaryIO], None]
"""What `prepare` returns once its checks have passed: it writes the target's whole new content."""

MIB = 1 << 20
LONGEST_ROW = 16 * MIB
MOST_COLUMNS = 16_384
_WINDOW = 16 * MIB


@dataclass(frozen=True)
class Copy:
    """The `Compose` of a content that a file has already."""

    file: Path

    def __call__(self, out: BinaryIO) -> None:
        """Mapped, so that each byte is copied once. By windows, so that the file never counts as memory."""
        size = self.file.stat().st_size
        with self.file.open("rb") as file:
            for at in range(0, size, _WINDOW):
                with mmap.mmap(
                    file.fileno(), min(_WINDOW, size - at), prot=mmap.PROT_READ, offset=at
                ) as window:
                    out.write(window)


class NoTable(BadData):
    """The file is blank, or lacks the sheet: a source that is broken, or a target that is still to make."""
