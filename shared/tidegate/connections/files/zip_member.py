"""Opens the one file that a zip archive holds."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from tidegate.connections.files.request import MIB
from tidegate.schema.errors import BadData
from tidegate.schema.names import counted, quoted

LARGEST_COPY = 4096 * MIB


def _is_content(member: zipfile.ZipInfo) -> bool:
    """Folders, hidden files and what macOS adds to an archive are not."""
    parts = member.filename.removeprefix("./").split("/")
    return not member.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in parts)


def only_member(file: BinaryIO, dataset: str) -> tuple[BinaryIO, str, int]:
    """The file as a stream, its name, and its size."""
    archive = zipfile.ZipFile(file)
    members = list(filter(_is_content, archive.infolist()))
    if len(members) != 1:
        raise BadData(f"{quoted(dataset)} holds {counted(len(members), 'file')}, and a dataset is one")
    (member,) = members
    try:
        return cast(BinaryIO, archive.open(member)), member.filename, member.file_size
    except RuntimeError:
        raise BadData(
            f"{quoted(dataset)} needs a password, or is compressed in a rare way: unpack it first"
        ) from None


@contextmanager
def on_disk(stream: BinaryIO, size: int, dataset: str) -> Iterator[BinaryIO]:
    """A copy for a format that is read out of order, since each step back would unpack the stream anew."""
    if size > LARGEST_COPY:
        raise BadData(f"{quoted(dataset)} is larger than {LARGEST_COPY // MIB // 1024} GiB: unpack it first")
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield cast(BinaryIO, copy)
