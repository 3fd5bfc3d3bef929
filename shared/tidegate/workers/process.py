"""One worker, as its parent sees it."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple, cast

from tidegate.schema.errors import Failed, TidegateError
from tidegate.workers.child import LENGTH, pack

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Worker:
    """A fresh interpreter, since a forked one hangs in gRPC and Polars. It dies with its parent."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._killed = False
        with theirs:
            start = "from tidegate.workers.child import main; main()"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", start, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Runs a module's function, one at a time. Cancelling the wait kills the worker."""
        try:
            self._streams = self._streams or await asyncio.open_connection(sock=self._socket, limit=1 << 20)
            reader, writer = self._streams
            writer.write(pack((function, arguments)))
            (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            outcome = pickle.loads(await reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            self.kill()
            raise Failed(_cause_of_death(await asyncio.to_thread(self._process.wait))) from None
        except BaseException:
            self.kill()
            raise
        if isinstance(outcome, TidegateError):
            raise outcome
        return cast(Result, outcome)

    def kill(self) -> None:
        """Also kills what the worker has started."""
        if self._killed:
            return
        self._killed = True
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        (self._streams[1] if self._streams else self._socket).close()
        asyncio.get_running_loop().run_in_executor(None, self._process.communicate)


def _cause_of_death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "the worker process was killed, perhaps for lack of memory"
    if code < 0:
        return f"the worker process crashed ({signal.strsignal(-code)})"
    return f"the worker process exited with code {code}"
