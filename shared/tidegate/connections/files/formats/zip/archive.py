"""Reads the one file that a zip archive holds."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO, NoReturn, cast

from tidegate.connections.base import Read, Source
from tidegate.connections.files import formats
from tidegate.connections.files.formats.base import MIB, FileWrite
from tidegate.schema.errors import BadData, Invalid
from tidegate.schema.names import counted, quoted

LARGEST_COPY = 4096 * MIB


def _is_content(member: zipfile.ZipInfo) -> bool:
    """Folders, hidden files and what macOS adds to an archive are not."""
    parts = member.filename.removeprefix("./").split("/")
    return not member.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in parts)


def _only_member(file: BinaryIO, dataset: str) -> tuple[BinaryIO, str, int]:
    """Returns the file as a stream, its name, and its size."""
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
def _on_disk(stream: BinaryIO, size: int, dataset: str) -> Iterator[BinaryIO]:
    """Makes a copy for a format that is read out of order, since each step back would unpack the stream
    anew."""
    if size > LARGEST_COPY:
        raise BadData(f"{quoted(dataset)} is larger than {LARGEST_COPY // MIB // 1024} GiB: unpack it first")
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield cast(BinaryIO, copy)


def read(file: BinaryIO, request: Read) -> Source:
    stream, name, size = _only_member(file, request.dataset)
    dataset, inner = f"{request.dataset}/{name}", formats.find(name)
    if inner is None or name.lower().endswith(".zip"):
        raise BadData(f"the name {quoted(dataset)} does not end with a format that can be read")
    with ExitStack() as stack:
        if not inner.is_text:
            stream = stack.enter_context(_on_disk(stream, size, dataset))
        source = formats.read(stream, replace(request, dataset=dataset))
        weakref.finalize(source.batches, stack.pop_all().close)
    return source


def prepare(old: BinaryIO | None, dataset: str, write: FileWrite) -> NoReturn:
    raise Invalid(f"cannot write {quoted(dataset)}: a zip archive is only read; text can be written as .gz")
