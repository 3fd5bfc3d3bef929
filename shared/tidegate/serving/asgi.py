"""Requests and responses in plain ASGI: a framework would cost more than a small call does."""

from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import msgspec

from tidegate.schema.errors import Invalid, TidegateError, TooLarge

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]
Headers = tuple[tuple[bytes, bytes], ...]

JSON: Headers = ((b"content-type", b"application/json"),)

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
        headers = (*self.headers, (b"content-length", b"%d" % len(self.body)))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def problem(status: int, detail: str, headers: Headers = (), **members: object) -> Response:
    """An RFC 9457 problem document."""
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    headers = ((b"content-type", b"application/problem+json"), *_ERROR_HEADERS.get(status, ()), *headers)
    return Response(msgspec.json.encode(document | members), headers, status)


def problem_for(error: TidegateError) -> Response:
    if isinstance(error, Invalid) and any(each.path for each in error.problems):
        return problem(error.status, str(error), problems=error.problems)
    return problem(error.status, str(error))


async def read_body(receive: Receive, declared_length: bytes | None, limit: int) -> bytes:
    size, chunks = 0, []
    refused = declared_length is not None and int(declared_length) > limit
    while not refused:
        message = await receive()
        if message["type"] != "http.request":
            raise HungUp
        chunks.append(message["body"])
        size += len(chunks[-1])
        refused = size > limit
        if not refused and not message.get("more_body"):
            return b"".join(chunks)
    raise TooLarge(f"the body is over {limit >> 20} MiB")
