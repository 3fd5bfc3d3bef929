"""The files that a run keeps at its site: each node's result, and notes of what it has in warehouses."""

import errno
import hashlib
import os
import shutil
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from tidegate.disk import sync
from tidegate.schema.errors import Failed, TidegateError

Part = Literal["rows", "output", "marked", "spared", "unread", "rejected", "read_warnings", "warnings"]
"""`rows` are for other nodes, and `output` is the same without `_row`, for a write. `unread` are the rows
that reading rejected, and `rejected` those that steps did. The last two are the same for warnings, and exist
if the batch has a dataset for those. `marked` is `output` with the marks of lacking cells, for an upsert. It
exists only if there are such marks. `spared` belongs to a write, and holds `Upsert.spared`."""

Seal = dict[str, int]
"""The checksum of each of a node's files."""

NO_ROWS = "no rows"
"""The digest of an empty dataset. It is also that of a missing one, which the write itself may have made."""

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FOLLOW_SECONDS = 0.2


class Reading(msgspec.Struct):
    """The digest of an input's rows, and how long it took to read them."""

    digest: str
    seconds: float


class SessionNote(msgspec.Struct):
    """Says how to find a warehouse session that a killed worker may have left running."""

    connection: str
    handle: str
    run: str
    target: str | None
    """The table that it may write."""

    @classmethod
    def read(cls, file: Path) -> "SessionNote":
        return msgspec.json.decode(file.read_bytes(), type=cls)


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    kept_inputs: Path | None = None
    """In a diff: the folder in which the inputs' rows are kept, so that both pipelines get the same ones."""

    def file(self, node: str, part: Part) -> Path:
        return self.folder / f"{self.stem(node)}.{part}.parquet"

    def listing(self, node: str) -> Path:
        """Names the file that lists the node's tables, where a warehouse computes."""
        return self.folder / f"{self.stem(node)}.tables.json"

    def reading(self, node: str) -> Path:
        """Names the file with the `Reading` of the node's input. It exists if an output replaces that."""
        return self.folder / f"{self.stem(node)}.reading.json"

    def keep_digest(self, node: str, started: float, digest: str) -> None:
        """`started` is when the node began to read, by `time.monotonic`."""
        self.reading(node).write_bytes(msgspec.json.encode(Reading(digest, time.monotonic() - started)))

    @property
    def engine_note(self) -> Path:
        """This file holds the name of the connection in which the run keeps checkpoints, if it does."""
        return self.folder / "warehouse"

    def session_notes(self, node: str | None = None) -> list[Path]:
        """Lists the files that each hold a `SessionNote`, of one node or of all."""
        return list(self.folder.glob(f"session.{self.stem(node) if node else '*'}.*.json"))

    @property
    def spill(self) -> Path:
        """This folder holds the rows that a step over a whole dataset has moved out of memory."""
        return self.folder / "spill"

    @property
    def outdated(self) -> Path:
        """This file exists once a replaced input has changed. No checkpoint is of use after that."""
        return self.folder / "outdated"

    @staticmethod
    def stem(node: str) -> str:
        """Begins the names of a node's files. The node's own name may be too long for that."""
        return hashlib.sha256(node.encode()).hexdigest()[:16]

    def seal(self, node: str) -> Seal:
        """Flushes the node's files to the disk, and returns their checksums."""
        files = self._files(node)
        for path in (*files, self.folder):
            sync(path)
        return {file.name: _checksum(file)[0] for file in files}

    @contextmanager
    def making(self, node: str, *, sealed: bool) -> Iterator[Seal]:
        """Flushes and checksums the node's files while they are being written, so that little is left to wait
        for at the end. They must only grow. The seal is complete on exit, and empty unless `sealed`."""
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
        """Returns the nodes whose files still have their checksums."""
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

    def discard_spill(self) -> None:
        """Deletes what a killed worker has left. Call it once the run's workers have stopped."""
        shutil.rmtree(self.spill, ignore_errors=True)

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
    """Continues the checksum of the bytes before `start`. Returns it, and how far it has read.

    It stops at about the size that the file has now, so that it returns even if the file keeps growing.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(start)
        while file.tell() < size and (block := file.read(1 << 20)):
            checksum = zlib.crc32(block, checksum)
        return checksum, file.tell()
