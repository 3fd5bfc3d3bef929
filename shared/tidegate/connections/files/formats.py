"""Reads and writes a file in the format that its name ends with. A format is imported on first use."""

from __future__ import annotations

import gzip
import importlib
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, cast

from tidegate.connections.base import Read, Source, Write
from tidegate.connections.files import zip_member
from tidegate.connections.files.request import Compose, NoTable
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Failed, Invalid
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Properties

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "json"),
}
_FORMATS = {**_TEXT, "parquet": "parquet", **dict.fromkeys(("xlsx", "xlsm", "xls"), "xlsx"), "zip": "zip"}


def _format(dataset: str) -> str | None:
    name = dataset.lower()
    _, point, suffix = name.removesuffix(".gz").rpartition(".")
    return (_TEXT if name.endswith(".gz") else _FORMATS).get(suffix) if point else None


def is_listed(dataset: str) -> bool:
    """Hidden files and Excel's lock files are not."""
    return _format(dataset) is not None and not any(
        part.startswith((".", "~$")) for part in dataset.split("/")
    )


def require_inside(dataset: str) -> None:
    if dataset.startswith("/") or ".." in dataset.replace("\\", "/").split("/") or "\0" in dataset:
        raise outside(dataset)


def outside(dataset: str) -> Invalid:
    return Invalid(f"the dataset {quoted(dataset)} is not inside its connection")


def require_name(dataset: str) -> None:
    require_inside(dataset)
    if _format(dataset) is None:
        raise Invalid(
            f"the name {quoted(dataset)} must end with the file's format: "
            f"{', '.join('.' + each for each in _FORMATS)}; a text format may have .gz after it"
        )


@contextmanager
def explained(verb: str, dataset: str) -> Iterator[None]:
    """Turns what the system and the decompressors raise into Tidegate's errors."""
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError):
        raise BadData(
            f"{quoted(dataset)} is damaged, cut short, or not compressed as its name says"
        ) from None
    except OSError as error:
        raise Failed(f"cannot {verb} {quoted(dataset)}: {error.strerror or type(error).__name__}") from None


def _is_gzip(dataset: str) -> bool:
    return dataset.lower().endswith(".gz")


def _unpacked(file: BinaryIO, dataset: str) -> BinaryIO:
    return cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if _is_gzip(dataset) else file


def _module(dataset: str, side: str) -> str:
    return f"{__package__}.{_format(dataset)}_{side}"


def _read_zip(file: BinaryIO, request: Read) -> Source:
    with ExitStack() as stack:
        with explained("read", request.dataset):
            stream, name, size = zip_member.only_member(file, request.dataset)
            dataset = f"{request.dataset}/{name}"
            if _format(name) in (None, "zip"):
                raise BadData(f"the name {quoted(dataset)} does not end with a format that can be read")
            if _format(name) not in _TEXT.values():
                stream = stack.enter_context(zip_member.on_disk(stream, size, dataset))
        source = read(stream, replace(request, dataset=dataset))
        weakref.finalize(source.batches, stack.pop_all().close)
    return source


def read(file: BinaryIO, request: Read) -> Source:
    if _format(request.dataset) == "zip":
        return _read_zip(file, request)
    with explained("read", request.dataset):
        module = importlib.import_module(_module(request.dataset, "read"))
        source: Source = module.read(_unpacked(file, request.dataset), request)

    def batches() -> Iterator[pa.RecordBatch]:
        with explained("read", request.dataset):
            yield from source.batches

    return replace(source, batches=batches())


def has_rows(file: BinaryIO, dataset: str, properties: Properties) -> bool:
    """A file that cannot be read is taken to have rows, so that what guards rows guards it too."""
    try:
        return any(batch.num_rows for batch in read(file, Read(dataset, properties, Schema(), True)).batches)
    except NoTable:
        return False
    except BadData:
        return True


def _require_writable(dataset: str, properties: Properties) -> None:
    if _format(dataset) == "zip":
        raise Invalid(
            f"cannot write {quoted(dataset)}: a zip archive is only read; text can be written as .gz"
        )
    for name in ("widths", "footer_rows"):
        if getattr(properties, name):
            raise Invalid(
                f"cannot write {quoted(dataset)} with the property `{name}`, which is only for reading"
            )


def prepare(old: BinaryIO | None, dataset: str, write: Write) -> Compose:
    """Checks that the target, if there is one, can take the rows. `old` must stay open for the result."""
    _require_writable(dataset, write.properties)
    if old is not None and not old.read(1):
        old = None
    if old is not None:
        old.seek(0)
    with explained("read", dataset):
        module = importlib.import_module(_module(dataset, "write"))
        compose: Compose = module.prepare(old and _unpacked(old, dataset), dataset, write)

    def compressed(out: BinaryIO) -> None:
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=out, mtime=0) as packed:
            compose(cast(BinaryIO, packed))

    return compressed if _is_gzip(dataset) else compose
