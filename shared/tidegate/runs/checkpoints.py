"""The Parquet files that a run keeps at its site."""

import errno
import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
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


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def file(self, node: str, part: Part) -> Path:
        return self.folder / f"{self.stem(node)}.{part}.parquet"

    def listing(self, node: str) -> Path:
        """Of the tables that hold the node's rows, where a warehouse computes."""
        return self.folder / f"{self.stem(node)}.tables.json"

    @staticmethod
    def stem(node: str) -> str:
        """A node's name may be too long for a file's."""
        return hashlib.sha256(node.encode()).hexdigest()[:16]

    def seal(self, node: str) -> Seal:
        """Puts the node's files safely on the disk."""
        files = self._files(node)
        for path in (*files, self.folder):
            sync(path)
        return {file.name: _checksum(file) for file in files}

    def intact(self, seals: Mapping[str, Seal]) -> set[str]:
        found = set()
        for node, seal in seals.items():
            with suppress(OSError):
                if all(_checksum(self.folder / name) == checksum for name, checksum in seal.items()):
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


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
