"""`/v1/api/services`, the health checks and the metrics: the same app on the gateway and on an agent."""

import asyncio
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from random import getrandbits
from time import perf_counter
from typing import Protocol

import msgspec

from tidegate import logs
from tidegate.logs import request_id
from tidegate.protocol.call_counts import CALLER_LEFT, CallCounts
from tidegate.protocol.messages import Deployment, Trust
from tidegate.rates import Rates
from tidegate.schema.errors import Failed, Forbidden, Malformed, NotFound, Overloaded, TidegateError, TooOften
from tidegate.schema.names import quoted, unknown
from tidegate.services.bodies import MAX_REQUEST_BYTES
from tidegate.serving import openapi, shortcuts, swagger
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
from tidegate.serving.backoff import Attempt, Backoff
from tidegate.serving.memory_budget import SMALL_BYTES, MemoryBudget, Reservation
from tidegate.serving.openapi import PREFIX
from tidegate.serving.protocol import REPORTS, Serving
from tidegate.serving.proxies import Proxies
from tidegate.serving.scrape import Scrape
from tidegate.serving.tokens import Grant, TokenChecker
from tidegate.serving.watch import Watch, Watches

log = logging.getLogger(__name__)

_CALLER_LEFT = Response(b"", (), CALLER_LEFT)
_is_sane_id = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch
_SERVICES = PREFIX + "/"
_REFUSALS = 429, 503
_MANY_REQUESTS = 1024
"""A small call may end before the next begins, so that `concurrency` would never count those that wait, and
a health check would queue behind them all. Past this many requests, each call lets the others begin first."""


class Directory(Protocol):
    """An agent's site, or the gateway's router."""

    @property
    def trust(self) -> Trust: ...

    @property
    def deployments(self) -> Mapping[str, Deployment]: ...

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes: ...


class ServicesApp:
    """Requests for any other path go to `rest`."""

    def __init__(
        self,
        directory: Directory,
        rest: App | None = None,
        proxies: Iterable[str] = (),
        scrape: Scrape | None = None,
    ) -> None:
        self._directory = directory
        self._rest = rest or problem(404, f"an agent answers only under {PREFIX}")
        self._proxies, self._scrape = Proxies(proxies), scrape or Scrape()
        self._tokens, self._rates, self._budget = TokenChecker(), Rates(), MemoryBudget()
        self._counts = defaultdict[str, CallCounts](CallCounts)
        """By identifier, with those that name no service under ""."""
        self._watches, self._backoff = Watches(), Backoff()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path: str = scope["path"]
        headers = dict(scope["headers"])
        id_ = headers.get(b"x-request-id")
        if id_ is None or not _is_sane_id(id_):
            id_ = b"%016x" % getrandbits(64)
        request_id.set(id_.decode())
        tag = b"x-request-id", id_
        try:
            if path.startswith(_SERVICES) or path == PREFIX:
                name = path[len(_SERVICES) :].rstrip("/").lower()
                if scope["method"] == "POST" and name and "/" not in name:
                    return await self._call(name, headers, scope, receive, send, tag)
                response = self._describe(scope["method"], name, headers)
            elif path in REPORTS:
                response = await self._report(scope, headers)
            else:
                return await self._pass_on(scope, receive, send, tag)
        except TidegateError as error:
            response = problem_for(error)
        return await response.send(send, tag)

    async def _pass_on(self, scope: Message, receive: Receive, send: Send, tag: tuple[bytes, bytes]) -> None:
        async def tagged(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), tag]}
            await send(message)

        address, scope["scheme"] = self._proxies.caller(scope)
        scope["client"] = address, 0
        await self._rest(scope, receive, tagged)

    async def _report(self, scope: Message, headers: dict[bytes, bytes]) -> Response:
        if scope["path"] == "/metrics":
            grant = self._tokens.check(headers.get(b"authorization"), self._directory.trust)
            if isinstance(self._rest, Response):  # An agent must never be shown a token that manages.
                grant.require("call")
            services = list(self._directory.deployments)
            return await self._scrape.page(
                grant, services, self._counts, Serving.of(scope), self._budget.held
            )
        if scope["path"] == "/readyz":
            if Serving.of(scope).lame_duck:
                return problem(503, "the server is stopping")
            if not self._directory.trust.public_keys:
                return problem(503, "the agent has no state from the gateway")
        return Response(b'{"status":"ok"}')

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

    async def _call(
        self,
        identifier: str,
        headers: dict[bytes, bytes],
        scope: Message,
        receive: Receive,
        send: Send,
        tag: tuple[bytes, bytes],
    ) -> None:
        """A call keeps its place and its memory from before its body is read until its answer is sent."""
        began, key, detail = perf_counter(), "", ""
        admitted = reservation = watch = None
        response, is_tried = _CALLER_LEFT, False
        try:
            try:
                grant = self._grant(headers)
                key = grant.key
                deployment = self._find(identifier, grant)
                if grant.rate and (wait := self._rates.take(key, grant.rate, max(grant.rate, 1))):
                    raise TooOften(
                        "rate", f"the API key is over its rate of {grant.rate:g} calls a second", wait
                    )
                counts = self._counts[identifier]
                if identifier in self._backoff.crowds:
                    self._refuse_if_impatient(scope, headers, identifier, key)
                is_tried = True
                if self._budget.held:
                    self._budget.check(identifier, 0)
                counts.begin(deployment.service)
                admitted, length = counts, headers.get(b"content-length")
                if length is None or int(length) > SMALL_BYTES:
                    reservation = Reservation(self._budget, identifier)
                elif len(Serving.of(scope).tasks) > _MANY_REQUESTS:
                    await asyncio.sleep(0)
                if reservation or (body := shortcuts.take_body(receive)) is None:
                    body = await read_body(receive, length, MAX_REQUEST_BYTES, reservation)
                    deployment = self._find(identifier, grant)  # It may have changed during a slow upload.
                timeout = deployment.timeout
                if b"request-timeout" in headers:
                    timeout = min(timeout, _seconds(headers[b"request-timeout"]))
                watch = Watch(self._watches, receive, timeout)
                response = Response(await self._directory.call(identifier, deployment.id, body, timeout))
            except asyncio.CancelledError:
                if watch is None or watch.outcome is None:
                    raise
                response, detail = _failure(watch.outcome, scope)
            except Exception as error:
                response, detail = _failure(error, scope)
            finally:
                body = b""
                if watch:
                    watch.stop()
            if reservation or len(response.body) > SMALL_BYTES:
                reservation = reservation or Reservation(self._budget, identifier)
                reservation.set(len(response.body))
            is_sent = response.status == 200 and shortcuts.answer(send, response.body, tag[1])
            if not is_sent and response.status not in _REFUSALS:
                await response.send(send, tag)
        finally:
            seconds, status = perf_counter() - began, response.status
            if reservation:
                reservation.set(0)
            if admitted:
                admitted.end(status, seconds, response.body)
            else:
                identifier = identifier if identifier in self._directory.deployments else ""
                self._counts[identifier].refuse(status)
            if status != 200 or logs.settings.calls:
                caller, _ = self._proxies.caller(scope)
                logs.log_call(identifier, status, detail, seconds=round(seconds, 6), key=key, caller=caller)
        if status in _REFUSALS:  # Only now, so that a refusal which waits keeps no place.
            if is_tried:
                self._backoff.note_full(identifier, counts.in_flight)
            await self._backoff.refuse(Attempt(scope, self._proxies, identifier, key), response, send, tag)

    def _refuse_if_impatient(
        self, scope: Message, headers: dict[bytes, bytes], identifier: str, key: str
    ) -> None:
        in_flight, is_forwarded = self._counts[identifier].in_flight, b"x-forwarded-for" in headers
        has_no_room = self._backoff.has_no_room(scope, identifier, in_flight, is_forwarded=is_forwarded)
        if has_no_room and self._backoff.is_over_its_pace(Attempt(scope, self._proxies, identifier, key)):
            raise Overloaded("concurrency", "the service is overloaded, and Retry-After has not passed")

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


def _failure(error: Exception, scope: Message) -> tuple[Response, str]:
    if isinstance(error, HungUp):
        return _CALLER_LEFT, "the connection ended before the answer"
    if not isinstance(error, TidegateError):
        log.error("a call failed unexpectedly", exc_info=error)
        error = Failed("the site failed; its log has the details")
    if isinstance(error, Overloaded):
        Serving.of(scope).refusals[error.cause] += 1
    # These quote the path, which is the caller's text.
    return problem_for(error), "" if isinstance(error, NotFound | Forbidden) else str(error)


def _seconds(header: bytes) -> float:
    try:
        seconds = float(header)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise Malformed("the Request-Timeout header must be a number of seconds above zero")
    return seconds
