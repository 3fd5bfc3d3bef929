"""Makes a file that can seek out of an object that is fetched by ranges of bytes."""

import io
from collections.abc import Callable
from typing import Any


class Ranges(io.RawIOBase):
    """`fetch` gives the bytes from one offset up to another."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size, self._fetch, self._offset = size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(0, offset + (0, self._offset, self._size)[whence])
        return self._offset

    def readinto(self, buffer: Any) -> int:
        end = min(self._size, self._offset + len(buffer))
        data = self._fetch(self._offset, end) if end > self._offset else b""
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._offset)) or b""
