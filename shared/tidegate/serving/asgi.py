"""Requests and responses in plain ASGI: a framework would cost more than a small call does."""

import math
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import msgspec

from tidegate.schema.errors import Invalid, Overloaded, TidegateError, TooLarge
from tidegate.serving.memory_budget import Reservation

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]
Headers = tuple[tuple[bytes, bytes], ...]

JSON: Headers = ((b"content-type", b"application/json"),)
PIECE_BYTES = 32 << 10
"""A TLS connection keeps a buffer as large as its largest write."""

_ERROR_HEADERS: dict[int, Headers] = {
    401: ((b"www-authenticate", b"Bearer"),),
    429: ((b"retry-after", b"1"),),
    503: ((b"retry-after", b"1"),),
}


class HungUp(Exception):
    """The caller has gone."""


@dataclass(slots=True)
class Response:
    """Also an ASGI app, which gives this response to any request."""

    body: bytes
    headers: Headers = JSON
    status: int = 200

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await self.send(send)

    async def send(self, send: Send, *more_headers: tuple[bytes, bytes]) -> None:
        """A large body goes in pieces, so that this returns only when the caller has read most of it."""
        body, sent = self.body, 0
        headers = (*self.headers, (b"content-length", b"%d" % len(body)), *more_headers)
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        while len(body) - sent > PIECE_BYTES:
            await send(
                {"type": "http.response.body", "body": body[sent : sent + PIECE_BYTES], "more_body": True}
            )
            sent += PIECE_BYTES
        await send({"type": "http.response.body", "body": body[sent:] if sent else body})


def problem(status: int, detail: str, headers: Headers = (), **members: object) -> Response:
    """An RFC 9457 problem document."""
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    every = dict(((b"content-type", b"application/problem+json"), *_ERROR_HEADERS.get(status, ()), *headers))
    return Response(msgspec.json.encode(document | members), tuple(every.items()), status)


def problem_for(error: TidegateError) -> Response:
    if isinstance(error, Overloaded):
        return problem(error.status, str(error), ((b"retry-after", b"%d" % math.ceil(error.retry_after)),))
    if isinstance(error, Invalid) and any(each.path for each in error.problems):
        return problem(error.status, str(error), problems=error.problems)
    return problem(error.status, str(error))


async def read_body(
    receive: Receive, declared_length: bytes | None, limit: int, reservation: Reservation | None = None
) -> bytes:
    size, chunks = 0, []
    expected = int(declared_length) if declared_length else 0
    while expected <= limit:
        if reservation:
            reservation.ask(expected)
        message = await receive()
        if message["type"] != "http.request":
            raise HungUp
        chunks.append(message["body"])
        size += len(chunks[-1])
        if size <= limit and not message.get("more_body"):
            return b"".join(chunks)
        expected = max(expected, size)
    raise TooLarge(f"the body is over {limit >> 20} MiB")
