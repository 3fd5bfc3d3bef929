"""Finds out why an agent cannot connect. It changes nothing, and leaves a running agent's stream alone."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
from cryptography import x509

from tidegate.network import proxy_for
from tidegate.schema.errors import Invalid
from tidegate_agent import connectivity
from tidegate_agent.connectivity import CheckFailed
from tidegate_agent.dialling import Probe, known_gateways, probe, route
from tidegate_agent.identity import KEY_FILE, Identity

MOST_SKEW = timedelta(seconds=60)
"""Beyond this, the agent ends tokens noticeably early or late."""

_JOIN_AGAIN = "Stop the agent, invite its name again, and run `tidegate agent join --replace`."
_SET_CLOCK = "Compare `date -u` here and on the gateway, and have both follow a time server."


@dataclass(frozen=True)
class Finding:
    gateway: str
    check: str
    ok: bool
    detail: str
    remedy: str | None = None


class _Stopped(Exception):
    """No later check could tell anything."""


def _now() -> datetime:
    return datetime.now(UTC)


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


class _Examination:
    """Of the way to one replica."""

    def __init__(self, address: str, home: Path, identity: Identity) -> None:
        self._address, self._home, self._identity = address, home, identity
        self._findings: list[Finding] = []

    async def run(self) -> list[Finding]:
        answer = None
        with suppress(_Stopped):
            self._check_dates(await asyncio.to_thread(self._reach))
            answer = await self._ask()
        # The gateway judges a certificate by its own clock, so any answer of its own vouches for it.
        if answer and answer.code != grpc.StatusCode.UNAVAILABLE:
            self._passed("certificate", f"valid until {_when(self._identity.expires)}")
        elif self._identity.expires < _now() and not any(each.check == "clock" for each in self._findings):
            self._failed("certificate", f"it expired on {_when(self._identity.expires)}", _JOIN_AGAIN)
            return self._findings
        if answer:
            self._judge(answer)
        return self._findings

    def _passed(self, check: str, detail: str) -> None:
        self._findings.append(Finding(self._address, check, True, detail))

    def _failed(self, check: str, detail: str, remedy: str) -> None:
        self._findings.append(Finding(self._address, check, False, detail, remedy))

    @contextmanager
    def _step(self, check: str) -> Iterator[None]:
        try:
            yield
        except CheckFailed as failure:
            self._failed(check, str(failure), failure.remedy)
            raise _Stopped from None

    def _reach(self) -> x509.Certificate:
        address = self._address
        try:
            route(address)
        except Invalid as error:
            self._failed("proxy", str(error), "Correct HTTPS_PROXY where the agent starts.")
            raise _Stopped from None
        proxy = proxy_for(address)
        with self._step("proxy" if proxy else "dns"):
            resolved = connectivity.resolve(address, proxy)
        self._passed("dns", f"{'the proxy is' if proxy else 'it is'} at {', '.join(resolved)}")
        with self._step("proxy" if proxy else "port"):
            link = connectivity.connect(address, proxy, resolved)
        with link:
            if proxy:
                with self._step("proxy"):
                    connectivity.pass_proxy(link, address, proxy)
                self._passed("proxy", f"{proxy.address} connects to it")
            else:
                self._passed("port", "open, with no proxy")
            with self._step("tls"):
                certificate = connectivity.shake_hands(link, self._home / KEY_FILE, self._identity.authority)
        self._passed("tls", "the certificate is the gateway's own")
        return certificate

    def _check_dates(self, gateways: x509.Certificate) -> None:
        """A running gateway's certificate is always valid by its own clock."""
        since, until = gateways.not_valid_before_utc, gateways.not_valid_after_utc
        if not since <= (now := _now()) <= until:
            detail = f"it is {_when(now)} here, and between {_when(since)} and {_when(until)} at the gateway"
            self._failed("clock", detail, _SET_CLOCK)
            raise _Stopped

    async def _ask(self) -> Probe:
        try:
            async with asyncio.timeout(2 * connectivity.SECONDS):
                return await probe(self._address, self._identity)
        except TimeoutError:
            return Probe(grpc.StatusCode.UNAVAILABLE, f"no answer within {2 * connectivity.SECONDS} s", None)

    def _judge(self, answer: Probe) -> None:
        match answer.code:
            case grpc.StatusCode.OK:
                self._passed("protocol", "the gateway speaks this agent's")
                self._passed("enrolment", f"the gateway admits it as {self._identity.enrolment.agent}")
            case grpc.StatusCode.FAILED_PRECONDITION:
                self._failed("protocol", answer.details, "Install the same release of Tidegate on both.")
            case grpc.StatusCode.PERMISSION_DENIED:
                detail = "it has been revoked, or the gateway was restored from before it joined"
                self._failed("enrolment", detail, _JOIN_AGAIN)
            case _:
                self._failed(
                    "tunnel",
                    f"the gateway does not take the stream: {answer.details.rpartition('last error: ')[2]}",
                    "Read the gateway's log. If that says nothing, the certificate is not valid by the "
                    f"gateway's clock. {_SET_CLOCK}",
                )
        if answer.time is not None:
            skew = _now() - datetime.fromtimestamp(answer.time, UTC)
            if abs(skew) <= MOST_SKEW:
                self._passed("clock", "it agrees with the gateway's")
            else:
                side = "ahead of" if skew > timedelta() else "behind"
                span = timedelta(seconds=round(abs(skew).total_seconds()))
                self._failed("clock", f"it is {span} {side} the gateway's", _SET_CLOCK)


async def examine(home: Path, tunnel_address: str | None = None) -> list[Finding]:
    """For each replica that the agent knows, up to the first check that bars the way."""
    identity = Identity(home)
    addresses = [tunnel_address] if tunnel_address else known_gateways(home)
    found = await asyncio.gather(*(_Examination(each, home, identity).run() for each in addresses))
    return [finding for findings in found for finding in findings]
