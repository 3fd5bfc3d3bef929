"""Keeps callers who ignore `Retry-After` from crowding out the calls that were let in.

A refusal costs nearly as much as a small call, and its body must be read to be dropped. Callers who try again
at once would therefore take the whole processor, so their refusals are sent at a limited pace. Only the
refused request waits. Its connection is not paused afterwards: a proxy may use it next for someone else.
"""

import random
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from tidegate.rates import Rates
from tidegate.services.bodies import MAX_REQUEST_BYTES
from tidegate.serving.asgi import Message, Response, Send
from tidegate.serving.protocol import HttpProtocol
from tidegate.serving.proxies import Proxies

REFUSALS_A_SECOND = 250
"""The pace that a service's impatient callers share equally. A second's worth may go at once. An application
whose threads take turns on a pool of connections can look impatient, so each waits only for its excess."""
IDLE_BELOW = 0.1
"""While the event loop uses less than this part of a core, refusals harm nobody, so no pacing begins."""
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

    paid_at: dict[Hashable, float] = field(default_factory=dict)
    """By caller: when its refusals so far will have been paid for. Each further caller slows the pace, and a
    turn past `LONGEST_SECONDS` is not recorded, so this holds some thousands at most."""
    swept_at: float = 0
    full_at: int = 0
    """How many calls were in progress when the service last had no room for one."""
    full_until: float = 0

    def sweep(self, now: float) -> None:
        """Forgets the callers who have owed nothing for a second."""
        if now > self.swept_at + 1:
            self.swept_at = now
            self.paid_at = {caller: at for caller, at in self.paid_at.items() if at > now - 1}

    def turn(self, attempt: Attempt, now: float) -> float:
        """Returns the seconds until one more refusal of this caller would have been paid for."""
        callers = len(self.paid_at) + (attempt.caller not in self.paid_at)
        owed = max(self.paid_at.get(attempt.caller, now) - now, 0)
        return owed + attempt.weight * callers / REFUSALS_A_SECOND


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
        """Whether this call, should it be over its pace, is refused on its headers. The limit that it
        would meet may be the agent's, which it would reach only after its body had been read and relayed."""
        crowd, now = self.crowds[service], time.monotonic()
        crowd.sweep(now)
        if not crowd.paid_at:
            del self.crowds[service]
        if not crowd.paid_at or crowd.full_until <= now:
            return False
        connection = HttpProtocol.of(scope)
        if connection.is_new or is_forwarded:
            return in_flight > crowd.full_at * _NEARLY
        # Quick calls end together, so a caller who was just refused would often find room and oust another.
        return in_flight > 0 and connection.should_be_waiting is not None

    def is_over_its_pace(self, attempt: Attempt) -> bool:
        """Whether a refusal of this call would be held. Its service must be in `crowds`."""
        return (
            self._is_impatient(attempt) and self.crowds[attempt.service].turn(attempt, time.monotonic()) > 1
        )

    def _is_impatient(self, attempt: Attempt) -> bool:
        if attempt.allowance:
            return self._allowances.wait(attempt.caller, *attempt.allowance) > 0
        return attempt.connection.should_be_waiting == attempt.caller

    async def refuse(
        self, attempt: Attempt, response: Response, send: Send, *more_headers: tuple[bytes, bytes]
    ) -> None:
        """Sends a 429 or 503: at once to a patient caller, and in its turn to an impatient one."""
        if self._is_impatient(attempt):
            await attempt.connection.hold(self._take_turn(attempt))
        elif attempt.allowance:
            self._allowances.take(attempt.caller, *attempt.allowance)
        retry_after = int(dict(response.headers)[b"retry-after"])
        attempt.connection.tell_to_wait(attempt.caller, retry_after)
        await response.send(send, *more_headers)

    def _take_turn(self, attempt: Attempt) -> float:
        """Returns the seconds until the refusal may be sent."""
        crowd, now = self.crowds.setdefault(attempt.service, _Crowd()), time.monotonic()
        crowd.sweep(now)
        if attempt.caller not in crowd.paid_at and attempt.connection.server_state.busy < IDLE_BELOW:
            return 0
        seconds = crowd.turn(attempt, now)
        if seconds > LONGEST_SECONDS:
            # Spread out, or callers who came together would come back together.
            return random.uniform(LONGEST_SECONDS * 2 / 3, LONGEST_SECONDS)
        crowd.paid_at[attempt.caller] = now + seconds
        return seconds - 1
