"""What a format's module is asked. It has `read(file, Read)` and `prepare(old, dataset, Write)`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.spec.dataset import Properties

Compose = Callable[[BinaryIO], None]
"""What `prepare` returns once its checks have passed: it writes the target's whole new content."""

MIB = 1 << 20
LONGEST_ROW = 16 * MIB
MOST_COLUMNS = 16_384


class NoTable(BadData):
    """The file is blank, or lacks the sheet: a source that is broken, or a target that is still to make."""


@dataclass(frozen=True)
class Read:
    dataset: str
    properties: Properties
    declared: Schema
    extra: bool
