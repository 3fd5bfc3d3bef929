"""How `agent reload` reaches the running agent: a Unix socket in its home, which only its owner can use.

Connecting is the request. A socket's path can be about a hundred bytes long, so both ends name it from
inside the home.
"""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, chdir, contextmanager
from pathlib import Path
from typing import Any

from tidegate.schema.errors import Failed, TidegateError, Unavailable

log = logging.getLogger(__name__)

_SOCKET = ".control"
_WAIT_SECONDS = 900


@contextmanager
def control_socket(home: Path) -> Iterator[socket.socket]:
    """For the process that occupies the home, before it has threads."""
    file = home / _SOCKET
    file.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(home):
            listener.bind(_SOCKET)
        try:
            file.chmod(0o600)
            listener.listen()
            yield listener
        finally:
            file.unlink(missing_ok=True)


@asynccontextmanager
async def reloading(listener: socket.socket, reload: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()

    async def outcome() -> object:
        try:
            return await reload()
        except TidegateError as error:
            log.error("the reload failed:\n%s", error)
            return {"error": str(error)}
        except Exception:
            log.exception("the reload failed")
            return {"error": "the agent failed; its log has the details"}

    async def serve() -> None:
        while True:
            try:
                with (await loop.sock_accept(listener))[0] as connection:
                    await loop.sock_sendall(connection, json.dumps(await outcome()).encode())
            except OSError as error:
                log.warning("`agent reload` got no answer: %s", error.strerror)
                await asyncio.sleep(0.1)

    listener.setblocking(False)
    task = asyncio.create_task(serve())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def request_reload(home: Path) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_WAIT_SECONDS)
        try:
            with chdir(home):
                connection.connect(_SOCKET)
        except (FileNotFoundError, ConnectionRefusedError):
            raise Unavailable(
                f"no agent is running in {home}; one that starts reads its files anew"
            ) from None
        with connection.makefile("rb") as stream:
            answer = stream.read()
    if not answer:
        raise Unavailable("the agent stopped during the reload")
    outcome: dict[str, Any] = json.loads(answer)
    if "error" in outcome:
        raise Failed(f"{outcome['error']}\nNothing was reloaded: the earlier version is still serving.")
    return outcome
