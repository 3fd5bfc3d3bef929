"""One worker, as its parent sees it."""

import asyncio
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple, cast

from tidegate import logs
from tidegate.schema.errors import Failed, TidegateError, how_process_ended
from tidegate.workers.child import LENGTH, OUT_OF_MEMORY, Message, pack
from tidegate.workers.fair_share import fair_share

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
Listener = Callable[[Any], Awaitable[None]]
"""Gets what a function passes to `tell` and `ask`."""

_DYING_SECONDS = 5
_BACKGROUND_NICENESS = 19
"""A thread that gets the core keeps it until the next tick, while a call waits. At 10, that befalls one call
in a hundred. Where calls fill the cores, `fair_share` makes room."""
_FAILED_ALLOCATION = re.compile(rb"memory allocation of \d+ bytes failed|bad_alloc|annot allocate memory")
"""What Rust, C++ and the C library print before they end a process."""
_HEAPS = max(1, (os.cpu_count() or 1) // 2)
_C_ALLOCATOR = {
    "MALLOC_ARENA_MAX": str(_HEAPS),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
"""Left alone, the C library keeps several heaps a core, and soon hands back pages that the next batch needs
again. A user's own values win."""
_POLARS_ALLOCATOR = {"_RJEM_MALLOC_CONF": f"narenas:{_HEAPS},dirty_decay_ms:5000"}
"""This does the same for Polars. It replaces the parent's value, since importing Polars sets one."""


class _OutputTail(threading.Thread):
    """Keeps the end of what a worker prints outside its log. That may hold cells, so it is passed on
    only where the log may show values."""

    def __init__(self, pipe: int) -> None:
        super().__init__(name="worker output", daemon=True)
        self._pipe, self._text = pipe, b""

    def run(self) -> None:
        with os.fdopen(self._pipe, "rb", buffering=0) as pipe:
            while printed := pipe.read(1 << 16):
                if logs.settings.values:
                    with suppress(OSError):
                        os.write(2, printed)
                self._text = (self._text + printed)[-(1 << 14) :]

    def shows_out_of_memory(self) -> bool:
        """Whether an allocation failed. Ask once the worker has ended."""
        self.join(_DYING_SECONDS)
        return bool(_FAILED_ALLOCATION.search(self._text))


class Worker:
    """A fresh interpreter, since a forked one hangs in gRPC and Polars. It dies with its parent."""

    def __init__(self, *, background: bool = False, preload: Sequence[str] = ()) -> None:
        """One in the `background` yields the CPU to calls. `preload` names modules to import while it waits
        for its first work."""
        self._socket, theirs = socket.socketpair()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._death: asyncio.Future[Any] | None = None
        heard, printed = os.pipe()
        self._output = _OutputTail(heard)
        self._output.start()
        with theirs, os.fdopen(printed, "wb"):
            # Before any thread starts, since each has a niceness of its own.
            niceness = _BACKGROUND_NICENESS if background else 0
            start = f"import os; os.nice({niceness}); from tidegate.workers.child import main; main()"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", start, str(theirs.fileno()), str(printed), *preload],
                stdin=subprocess.PIPE,
                stdout=2,
                env={**_C_ALLOCATOR, **os.environ, **_POLARS_ALLOCATOR},
                pass_fds=[theirs.fileno(), printed],
                # Not a session of its own: Linux may share the CPU by session, whatever the niceness.
                process_group=0,
            )
        self._free_at = 0.0
        self._peers = fair_share.background if background else fair_share.foreground
        self._peers.add(self._process.pid)

    @property
    def alive(self) -> bool:
        return self._death is None and self._process.poll() is None

    async def run(
        self,
        function: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        listener: Listener | None = None,
    ) -> Result:
        """Runs a module's function, one at a time. Cancelling the wait kills the worker."""
        try:
            if (pause := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            began = time.monotonic()
            self._streams = self._streams or await asyncio.open_connection(sock=self._socket, limit=1 << 20)
            reader, writer = self._streams
            writer.write(pack((function, arguments)))
            while isinstance(outcome := await _receive(reader), Message):
                assert listener, "a function that sends messages needs a listener"
                refusal = await _refusal(listener, outcome)
                if outcome.awaits_consent:
                    writer.write(pack(refusal))
        except (asyncio.IncompleteReadError, ConnectionError):
            self.kill()
            raise Failed(await asyncio.to_thread(self._cause_of_death)) from None
        except BaseException:
            self.kill()
            raise
        if self._process.pid in fair_share.computing:
            # A pause that was too short for the timer is carried over.
            took = time.monotonic() - began
            self._free_at = max(self._free_at, began) + took + fair_share.pause_after(took)
        if isinstance(outcome, TidegateError):
            raise outcome
        return cast(Result, outcome)

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        if self._output.shows_out_of_memory():
            return OUT_OF_MEMORY
        return f"the worker process {how_process_ended(code)}"

    def kill(self) -> None:
        """Also kills what the worker has started."""
        if self._death:
            return
        self._peers.discard(self._process.pid)
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        (self._streams[1] if self._streams else self._socket).close()
        self._death = asyncio.get_running_loop().run_in_executor(None, self._process.communicate)

    async def close(self) -> None:
        """Kills it, and waits until it has let go of its files and locks."""
        self.kill()
        assert self._death
        await asyncio.wait([self._death], timeout=_DYING_SECONDS)


async def _receive(reader: asyncio.StreamReader) -> object:
    (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
    return pickle.loads(await reader.readexactly(length))


async def _refusal(listener: Listener, message: Message) -> TidegateError | None:
    try:
        await listener(message.content)
    except TidegateError as error:
        return error
    return None
