"""The Parquet files that a run keeps at its site."""

import errno
import hashlib
import os
import shutil
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tidegate.disk import sync
from tidegate.schema.errors import Failed, TidegateError

Part = Literal["rows", "output", "unread", "rejected"]
"""`rows` are for other nodes, and `output` is the same without `_row`, for a write. `unread` are the rows
that reading rejected, and `rejected` those that steps did."""

Seal = dict[str, int]
"""The checksum of each of a node's files."""

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FOLLOW_SECONDS = 0.2


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def file(self, node: str, part: Part) -> Path:
        return self.folder / f"{self.stem(node)}.{part}.parquet"

    def listing(self, node: str) -> Path:
        """Of the tables that hold the node's rows, where a warehouse computes."""
        return self.folder / f"{self.stem(node)}.tables.json"

    def reading(self, node: str) -> Path:
        """Holds the digest of the input that the node read, if an output replaces that input."""
        return self.folder / f"{self.stem(node)}.reading.json"

    @property
    def outdated(self) -> Path:
        """Exists once such an input has changed. No checkpoint is of use after that."""
        return self.folder / "outdated"

    @staticmethod
    def stem(node: str) -> str:
        """A node's name may be too long for a file's."""
        return hashlib.sha256(node.encode()).hexdigest()[:16]

    def seal(self, node: str) -> Seal:
        """Puts the node's files safely on the disk."""
        files = self._files(node)
        for path in (*files, self.folder):
            sync(path)
        return {file.name: _checksum(file)[0] for file in files}

    @contextmanager
    def making(self, node: str, *, sealed: bool) -> Iterator[Seal]:
        """For files that only grow. They are flushed and summed as they do, so that little is left for a seal
        or a commit to wait for. The seal is whole at the end, and empty unless `sealed`."""
        seal: Seal = {}
        sizes, ended = Counter[Path](), threading.Event()

        def catch_up() -> None:
            for path in self._files(node):
                if sealed:
                    seal[path.name], sizes[path] = _checksum(path, seal.get(path.name, 0), sizes[path])
                sync(path)

        def follow() -> None:
            while not ended.wait(_FOLLOW_SECONDS):
                catch_up()

        # An earlier file must not be written over: after a kill, a target may be that same file.
        for path in self._files(node):
            path.unlink()
        with ThreadPoolExecutor(1, "checkpoints") as pool:
            following = pool.submit(follow)
            try:
                yield seal
            finally:
                ended.set()
        following.result()  # The system reports a failed flush only once.
        if sealed:
            catch_up()
            sync(self.folder)

    def intact(self, seals: Mapping[str, Seal]) -> set[str]:
        found = set()
        for node, seal in seals.items():
            with suppress(OSError):
                if all(_checksum(self.folder / name)[0] == checksum for name, checksum in seal.items()):
                    found.add(node)
        return found

    def discard(self, node: str) -> None:
        with suppress(OSError):
            for file in self._files(node):
                file.unlink()

    def discard_all(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Makes the folder, and says what is wrong if the disk fails."""
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            yield
        except TidegateError:
            raise
        except Exception as error:
            # Polars passes on some of the system's errors as text only.
            codes = [code for code in (*_FULL, errno.ENOENT) if f"(os error {code})" in str(error)]
            if code := getattr(error, "errno", None) or next(iter(codes), None):
                raise disk_failure(code) from None
            raise

    def _files(self, node: str) -> list[Path]:
        return list(self.folder.glob(f"{self.stem(node)}.*"))


def disk_failure(code: int | None) -> Failed:
    cause = os.strerror(code or errno.EIO)
    if code in _FULL:
        return Failed(f"the disk that holds the run's checkpoints is full ({cause}); free some space")
    return Failed(f"cannot use the run's checkpoints: {cause}")


def _checksum(path: Path, checksum: int = 0, start: int = 0) -> tuple[int, int]:
    """Goes on from that of the bytes before `start`. Also gives where the file ended."""
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return checksum, file.tell()
