"""`/v1/api/services` and the health checks: the same app on the gateway and on an agent."""

import asyncio
import logging
import math
from collections.abc import Mapping
from typing import Protocol

import msgspec

from tidegate.schema.errors import Forbidden, Malformed, NotFound, TidegateError, TimedOut
from tidegate.schema.names import quoted, unknown
from tidegate.serving import openapi, swagger
from tidegate.serving.asgi import (
    App,
    HungUp,
    Message,
    Receive,
    Response,
    Send,
    problem,
    problem_for,
    read_body,
)
from tidegate.serving.openapi import PREFIX
from tidegate.serving.tokens import Grant, TokenChecker
from tidegate.site.messages import Deployment, Trust
from tidegate.site.wire import MAX_REQUEST_BYTES

log = logging.getLogger(__name__)

_WATCH_AFTER_SECONDS = 0.05
_SERVICES = PREFIX + "/"


class Directory(Protocol):
    """An agent's site, or the gateway's router."""

    @property
    def trust(self) -> Trust: ...

    @property
    def deployments(self) -> Mapping[str, Deployment]: ...

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes: ...


class _Watch:
    """Cancels the current task when its caller hangs up or its time is over.

    Watching takes a task of its own, so it begins only once a call has proved not to be quick.
    """

    __slots__ = ("_pending", "_receive", "_task", "outcome")

    def __init__(self, loop: asyncio.AbstractEventLoop, receive: Receive, timeout: float) -> None:
        self.outcome: Exception | None = None
        self._receive, self._task = receive, asyncio.current_task(loop)
        self._pending: asyncio.Handle | asyncio.Task[None]
        self._pending = loop.call_later(min(timeout, _WATCH_AFTER_SECONDS), self._begin, timeout)

    def _begin(self, timeout: float) -> None:
        self._pending = asyncio.create_task(self._watch(timeout))

    async def _watch(self, timeout: float) -> None:
        try:
            await asyncio.wait_for(self._receive(), timeout - _WATCH_AFTER_SECONDS)
            self.outcome = HungUp()
        except TimeoutError:
            self.outcome = TimedOut(f"the call took longer than {timeout:g} s")
        if self._task:
            self._task.cancel()

    def stop(self) -> None:
        self._pending.cancel()


class ServicesApp:
    """Requests for any other path go to `rest`."""

    def __init__(self, directory: Directory, rest: App | None = None) -> None:
        self._directory = directory
        self._rest = rest or problem(404, f"an agent answers only under {PREFIX}")
        self._tokens = TokenChecker()
        self._loop = asyncio.get_running_loop()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path: str = scope["path"]
        response: App
        try:
            if path.startswith(_SERVICES) or path == PREFIX:
                name = path[len(_SERVICES) :].rstrip("/").lower()
                headers = dict(scope["headers"])
                if scope["method"] == "POST" and name and "/" not in name:
                    response = await self._call(name, headers, receive)
                else:
                    response = self._describe(scope["method"], name, headers)
            elif path == "/readyz" and not self._directory.trust.public_keys:
                response = problem(503, "the agent has no state from the gateway")
            elif path in ("/healthz", "/readyz"):
                response = Response(b'{"status":"ok"}')
            else:
                response = self._rest
        except HungUp:
            response = Response(b"", (), 400)
        except TidegateError as error:
            response = problem_for(error)
        except Exception:
            log.exception("a call failed")
            response = problem(502, "the site failed; its log has the details")
        await response(scope, receive, send)

    def _grant(self, headers: dict[bytes, bytes]) -> Grant:
        grant = self._tokens.check(headers.get(b"authorization"), self._directory.trust)
        grant.require("call")
        return grant

    def _visible(self, grant: Grant) -> dict[str, Deployment]:
        return {
            name: each for name, each in sorted(self._directory.deployments.items()) if grant.covers(name)
        }

    def _find(self, identifier: str, grant: Grant) -> Deployment:
        if not grant.covers(identifier):
            raise Forbidden(f"the token does not cover the service {quoted(identifier)}")
        deployment = self._directory.deployments.get(identifier)
        if deployment is None:
            raise NotFound(f"no service {quoted(identifier)}; GET {PREFIX} lists them")
        return deployment

    async def _call(self, identifier: str, headers: dict[bytes, bytes], receive: Receive) -> Response:
        grant = self._grant(headers)
        self._find(identifier, grant)
        body = await read_body(receive, headers.get(b"content-length"), MAX_REQUEST_BYTES)
        deployment = self._find(identifier, grant)  # It may have changed during a slow upload.
        timeout = deployment.timeout
        if b"request-timeout" in headers:
            timeout = min(timeout, _seconds(headers[b"request-timeout"]))
        watch = _Watch(self._loop, receive, timeout)
        try:
            return Response(await self._directory.call(identifier, deployment.id, body, timeout))
        except asyncio.CancelledError:
            if watch.outcome is None:
                raise
            raise watch.outcome from None
        finally:
            watch.stop()

    def _describe(self, method: str, name: str, headers: dict[bytes, bytes]) -> Response:
        identifier, _, view = name.partition("/")
        if identifier and not view and identifier != "openapi.json":
            return problem(405, "a service is called with POST", ((b"allow", b"POST"),))
        if method not in ("GET", "HEAD"):
            return problem(405, "this address is read with GET", ((b"allow", b"GET, HEAD"),))
        if identifier == swagger.ASSETS:
            return swagger.asset(view)
        if view == "preview" or (not name and b"text/html" in headers.get(b"accept", b"")):
            return swagger.asset(swagger.PAGE)
        grant = self._grant(headers)
        if not name:
            described: object = [openapi.summary(each) for each in self._visible(grant).values()]
        elif name == "openapi.json":
            described = openapi.document(self._visible(grant).values(), "Tidegate services")
        elif view == "openapi.json":
            described = openapi.document([self._find(identifier, grant)], identifier)
        else:
            raise NotFound(unknown("page", view, ["openapi.json", "preview"]))
        return Response(msgspec.json.encode(described))


def _seconds(header: bytes) -> float:
    try:
        seconds = float(header)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise Malformed("the Request-Timeout header must be a number of seconds above zero")
    return seconds
