"""Keeps callers who ignore `Retry-After` from crowding out the calls that were let in.

A refusal costs nearly as much as a small call, and its body must be read to be dropped. Callers who try again
at once would therefore take the whole processor, so their refusals are sent at a limited pace. Only the
refused request waits. Its connection is not paused afterwards: a proxy may use it next for someone else.
"""

import random
import time
from dataclasses import dataclass

from tidegate.rates import Rates
from tidegate.services.bodies import MAX_REQUEST_BYTES
from tidegate.serving.asgi import Message, Response, Send
from tidegate.serving.protocol import HttpProtocol
from tidegate.serving.proxies import Proxies

REFUSALS_A_SECOND = 250
"""The pace for each service's impatient callers. A second's worth may go at once."""
LONGEST_SECONDS = 30
NEW_CONNECTIONS = 200, 8192
"""How many refusals a caller may have on new connections and still count as patient: a second, and at once.
It is generous, since many programs may share an address and a key. Large bodies count for more."""
FORWARDED = 2, 20
"""The same for a caller behind a proxy, whose connections say nothing about who is calling."""
_BYTES_A_REFUSAL = 64 << 10
"""Dropping this much of a body costs about as much as one refusal."""
_NEARLY = 0.75
"""Of the calls that were in progress at a 503. Some of those may have been on their way to a 503 too."""
FULL_SECONDS = 1
"""How long a 503 is taken to show a service's limit. Then calls are tried again, in case it has risen."""


class Attempt:
    """One request, with what it takes to judge whether its caller has waited."""

    def __init__(self, scope: Message, proxies: Proxies, service: str = "", key: str = "") -> None:
        headers = dict(scope["headers"])
        length = min(int(headers.get(b"content-length", 0)), MAX_REQUEST_BYTES)
        self.service, self.connection = service, HttpProtocol.of(scope)
        self.caller = proxies.caller(scope)[0], key, service
        self.weight = 1 + length / _BYTES_A_REFUSAL
        self.allowance: tuple[float, float] | None = None
        """The refusals that its caller may have, where the connection cannot show whether it has waited."""
        if b"x-forwarded-for" in headers:
            self.allowance = FORWARDED
        elif self.connection.is_new:
            a_second, at_once = NEW_CONNECTIONS
            self.allowance = a_second / max(1, length >> 20), at_once / self.weight


@dataclass(slots=True)
class _Crowd:
    """The impatient callers of one service."""

    paced_until: float = 0
    """When the refusals so far will have been paid for, at `REFUSALS_A_SECOND`."""
    full_at: int = 0
    """How many calls were in progress when the service last had no room for one."""
    full_until: float = 0


class Backoff:
    """Tells impatient callers from patient ones, and paces the refusals of the impatient."""

    def __init__(self) -> None:
        self.crowds: dict[str, _Crowd] = {}
        """By service. A service that is not here needs no further check."""
        self._allowances = Rates()

    def note_full(self, service: str, in_flight: int) -> None:
        """Records that a call was tried and got 503, beside this many others."""
        crowd = self.crowds.setdefault(service, _Crowd())
        crowd.full_at, crowd.full_until = in_flight, time.monotonic() + FULL_SECONDS

    def has_no_room(self, scope: Message, service: str, in_flight: int, *, is_forwarded: bool) -> bool:
        """Whether this call, should it prove impatient, is refused on its headers. The limit that it would
        meet may be the agent's, which it would reach only after its body had been read and relayed."""
        crowd, now = self.crowds[service], time.monotonic()
        if crowd.paced_until < now:
            del self.crowds[service]
        if crowd.paced_until < now + 1 or crowd.full_until <= now:
            return False
        connection = HttpProtocol.of(scope)
        if connection.is_new or is_forwarded:
            return in_flight > crowd.full_at * _NEARLY
        # Quick calls end together, so a caller who was just refused would often find room and oust another.
        return in_flight > 0 and connection.should_be_waiting is not None

    def is_impatient(self, attempt: Attempt) -> bool:
        if attempt.allowance:
            return self._allowances.wait(attempt.caller, *attempt.allowance) > 0
        return attempt.connection.should_be_waiting == attempt.caller

    async def refuse(
        self, attempt: Attempt, response: Response, send: Send, *more_headers: tuple[bytes, bytes]
    ) -> None:
        """Sends a 429 or 503: at once to a patient caller, and in its turn to an impatient one."""
        if self.is_impatient(attempt):
            await attempt.connection.hold(self._take_turn(attempt))
        elif attempt.allowance:
            self._allowances.take(attempt.caller, *attempt.allowance)
        retry_after = int(dict(response.headers)[b"retry-after"])
        attempt.connection.tell_to_wait(attempt.caller, retry_after)
        await response.send(send, *more_headers)

    def _take_turn(self, attempt: Attempt) -> float:
        """Returns the seconds until the refusal may be sent."""
        crowd, now = self.crowds.setdefault(attempt.service, _Crowd()), time.monotonic()
        seconds = max(crowd.paced_until - now, 0) + attempt.weight / REFUSALS_A_SECOND
        if seconds > LONGEST_SECONDS:
            # Spread out, or callers who came together would come back together.
            return random.uniform(LONGEST_SECONDS * 2 / 3, LONGEST_SECONDS)
        crowd.paced_until = now + seconds
        return seconds - 1
