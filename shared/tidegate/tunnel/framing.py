"""Bodies of any size over one stream, where a large one never holds up the small ones."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from tidegate.services.bodies import MAX_ANSWER_BYTES
from tidegate.tunnel.tunnel_pb2 import Frame, Frames

CHUNK_BYTES = 128 << 10
MAX_HELD_BYTES = 4 * MAX_ANSWER_BYTES
_MESSAGE_BYTES = 1 << 20
_FRAME_OVERHEAD = 256
_WORTH_A_MESSAGE = 16
"""Frames. A message costs as much as several small calls."""


class BrokenContract(Exception):
    """The other end sent more than any sound peer does. The stream ends."""


class Outbox:
    """The stream's one writer: gRPC ends a stream on concurrent writes, or on a message over 4 MiB."""

    def __init__(self, *, paces: bool = False) -> None:
        """One that `paces` waits for calls that have just been read, and sends a crowd of them by halves:
        else the two ends would take turns at the whole crowd, each idle while the other works."""
        self._paces = paces
        self._small: deque[tuple[Frame, int]] = deque()
        self._large: dict[int, tuple[Frame, memoryview]] = {}
        self._held = 0
        self._wake = asyncio.Event()

    @property
    def full(self) -> bool:
        return self._held > MAX_HELD_BYTES // 2

    @property
    def overfull(self) -> bool:
        return self._held > MAX_HELD_BYTES

    def put(self, frame: Frame, body: bytes) -> None:
        if len(body) <= CHUNK_BYTES:
            frame.body = body
            self._small.append((frame, size := len(body) + _FRAME_OVERHEAD))
        else:
            self._large[frame.exchange], size = (frame, memoryview(body)), len(body)
        self._held += size
        self._wake.set()

    def withdraw(self, exchange: int) -> None:
        """Drops what is still unsent of a large body."""
        if unsent := self._large.pop(exchange, None):
            self._held -= len(unsent[1])

    async def pump(self, write: Callable[[Frames], Awaitable[None]]) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._small or self._large:
                if self._paces:  # From its socket to here, a call takes two turns of the loop.
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
                await write(self._next_message())

    def _next_message(self) -> Frames:
        """The small frames that wait, then one chunk of the large body whose turn it is."""
        frames: list[Frame] = []
        size, waiting = 0, len(self._small)
        most = max(_WORTH_A_MESSAGE, waiting // 2) if self._paces else waiting
        while self._small and len(frames) < most and size < _MESSAGE_BYTES:
            frame, length = self._small.popleft()
            frames.append(frame)
            size += length
            self._held -= length
        if self._large:
            exchange = next(iter(self._large))
            frame, unsent = self._large.pop(exchange)
            chunk = bytes(unsent[:CHUNK_BYTES])
            if len(unsent) > CHUNK_BYTES:
                self._large[exchange] = frame, unsent[CHUNK_BYTES:]
                frame = Frame(exchange=exchange, kind=frame.kind, more=True)
            frame.body = chunk
            frames.append(frame)
            self._held -= len(chunk)
        return Frames(frames=frames)


class Inbox:
    """Joins chunks into bodies."""

    def __init__(self) -> None:
        self._partial: dict[int, list[bytes]] = {}
        self._held = 0

    def take(self, frame: Frame) -> bytes | None:
        """The whole body, once this frame completes it."""
        if not frame.more and frame.exchange not in self._partial:
            return frame.body
        chunk = frame.body
        self._partial.setdefault(frame.exchange, []).append(chunk)
        self._held += len(chunk) + _FRAME_OVERHEAD
        if self._held > MAX_HELD_BYTES:
            raise BrokenContract(f"over {MAX_HELD_BYTES >> 20} MiB of unfinished bodies")
        return None if frame.more else b"".join(self.forget(frame.exchange))

    def forget(self, exchange: int) -> list[bytes]:
        chunks = self._partial.pop(exchange, [])
        self._held -= sum(len(chunk) + _FRAME_OVERHEAD for chunk in chunks)
        return chunks
