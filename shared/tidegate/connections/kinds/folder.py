"""A folder at the site. A dataset is a file in it or below it."""

import os
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from tidegate.connections.base import (
    Connection,
    NoDataset,
    Read,
    Source,
    Stamp,
    Write,
    already_written,
    watched,
)
from tidegate.connections.files import formats
from tidegate.connections.files.journal import Journal
from tidegate.connections.files.root import absolute, inside, require_folder
from tidegate.connections.files.watching import watch
from tidegate.schema.errors import BadData, Invalid, NotFound
from tidegate.schema.names import quoted, unknown
from tidegate.spec.dataset import Properties


def _folder(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    if mark and scheme.lower() == "file":
        return unquote(rest[len("localhost") :] if rest.startswith("localhost/") else rest)
    return rest if mark and scheme.lower() == "folder" else url


class Folder(Connection):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._root = Path(self.absolute_url(url))

    @classmethod
    def absolute_url(cls, url: str) -> str:
        return absolute(_folder(url))

    def check(self) -> None:
        require_folder(self._root)

    def datasets(self) -> list[str]:
        self.check()
        found = []
        for folder, below, files in os.walk(self._root):
            below[:] = [name for name in below if not name.startswith(".")]
            for name in files:
                dataset = Path(folder, name).relative_to(self._root).as_posix()
                with suppress(Invalid, OSError):
                    if formats.is_listed(dataset) and self._path(dataset).is_file():
                        found.append(dataset)
        return sorted(found)

    @contextmanager
    def read(self, request: Read) -> Iterator[Source]:
        dataset = request.dataset
        with self._open(dataset) as file:
            if file is None:
                missing = NoDataset if self._path(dataset).parent.is_dir() else NotFound
                raise missing(unknown("dataset", dataset, self._neighbours(dataset)))
            with formats.explained("read", dataset):
                require_unchanged = watch(file, self._path(dataset), dataset)
            yield watched(lambda: formats.read(file, request), require_unchanged)

    def fingerprint(self, dataset: str) -> Hashable | None:
        try:
            status = self._path(dataset).stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def seconds_unchanged(self, dataset: str) -> float:
        with suppress(OSError):
            return max(0, time.time() - self._path(dataset).stat().st_ctime)
        return 0

    def identity(self, dataset: str) -> Hashable:
        return self._path(dataset)

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        with self._target(dataset) as file:
            return file is not None and formats.has_rows(file, dataset, properties)

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        self.check()
        with formats.explained("read", dataset):
            return Journal(self._path(dataset), dataset).last_write(configuration, output)

    def check_write(self, dataset: str, write: Write) -> None:
        if already_written(
            self.last_write(dataset, write.stamp.configuration, write.stamp.output), write.stamp, dataset
        ):
            return
        self._require_writable(dataset)
        with self._target(dataset) as old:
            formats.prepare(old, dataset, write)

    def write(self, dataset: str, write: Write) -> None:
        path, stamp = self._path(dataset), write.stamp
        self.check()
        self._require_writable(dataset)
        journal = Journal(path, dataset)
        with formats.explained("write", dataset):
            path.parent.mkdir(parents=True, exist_ok=True)
            with journal.writing() as stamps, self._target(dataset) as old:
                if not already_written(stamps.get((stamp.configuration, stamp.output)), stamp, dataset):
                    journal.replace(formats.prepare(old, dataset, write), write)

    def _path(self, dataset: str) -> Path:
        formats.require_name(dataset)
        return inside(self._root, dataset)

    def _neighbours(self, dataset: str) -> list[str]:
        """The datasets in the same folder: the whole tree may be far too large to walk."""
        self.check()
        folder = Path(dataset).parent
        with suppress(OSError):
            names = [(folder / each.name).as_posix() for each in self._path(dataset).parent.iterdir()]
            return sorted(filter(formats.is_listed, names))
        return []

    def _require_writable(self, dataset: str) -> None:
        """A rename would replace a read-only file without asking."""
        path = self._path(dataset)
        with formats.explained("write", dataset):
            folder = next(each for each in path.parents if each.exists())
            if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
                raise PermissionError(0, "the file or its folder is read-only")

    @contextmanager
    def _target(self, dataset: str) -> Iterator[BinaryIO | None]:
        path = self._path(dataset)
        if os.path.lexists(path) and not path.is_file():
            raise BadData(f"{quoted(dataset)} is not a regular file")
        with self._open(dataset) as file:
            yield file

    @contextmanager
    def _open(self, dataset: str) -> Iterator[BinaryIO | None]:
        path, file = self._path(dataset), None
        with formats.explained("read", dataset), suppress(FileNotFoundError, NotADirectoryError):
            if path.is_dir():
                raise BadData(f"{quoted(dataset)} is a folder, not a file")
            file = path.open("rb")
        try:
            yield file
        finally:
            if file is not None:
                file.close()
