"""Reads and answers the usual small call without ASGI's messages.

uvicorn checks each header of an answer anew and writes head and body apart, which would cost small calls
about a quarter of their speed. Each shortcut leaves uvicorn's state as ASGI would, or declines and does
nothing.
"""

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from tidegate.serving.asgi import PIECE_BYTES, Receive, Send

_ANSWER = (
    b"HTTP/1.1 200 OK\r\ndate: %b\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\nx-request-id: %b\r\n\r\n%b"
)


def take_body(receive: Receive) -> bytes | None:
    """Returns the request's body if all of it has arrived, and otherwise None."""
    cycle: RequestResponseCycle = receive.__self__  # type: ignore[attr-defined]
    if cycle.more_body or cycle.disconnected or cycle.waiting_for_100_continue:
        return None
    body = bytes(cycle.body)
    cycle.body.clear()
    cycle.message_event.clear()
    return body


def answer(send: Send, body: bytes, request_id: bytes) -> bool:
    """Says whether it has sent this JSON, with the status 200."""
    cycle: RequestResponseCycle = send.__self__  # type: ignore[attr-defined]
    if len(body) > PIECE_BYTES or cycle.flow.write_paused or cycle.disconnected or not cycle.keep_alive:
        return False
    ((_, date),) = cycle.default_headers
    cycle.response_started = cycle.response_complete = True
    cycle.transport.write(_ANSWER % (date, len(body), request_id, body))
    cycle.on_response()
    return True
