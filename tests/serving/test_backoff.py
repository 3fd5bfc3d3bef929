"""Callers who ignore `Retry-After` wait for their refusals, and nobody else does."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import uvloop

from tidegate.protocol.messages import Trust
from tidegate.schema.errors import Overloaded
from tidegate.serving import app, backoff, protocol, server
from tidegate.serving.tokens import Grant, TokenChecker

HEALTH = b"GET /healthz HTTP/1.1\r\n\r\n"


def call(service="full", body=b"", key=b"a", header=b""):
    head = b"POST /v1/api/services/%b HTTP/1.1\r\nAuthorization: %b\r\n%bContent-Length: %d\r\n\r\n"
    return head % (service.encode(), key, header, len(body)) + body


class Caller:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def status(self):
        head, _, _ = (await self.reader.readuntil(b"}")).partition(b"\r\n\r\n")
        assert (b"retry-after: " in head) == (head[9:12] in (b"429", b"503"))
        return int(head[9:12])

    async def ask(self, request):
        self.writer.write(request)
        return await self.status()


class Site:
    """Its service `full` refuses every call only after it has the body, as an agent behind a gateway does.
    The body `wait` takes a place there, and `free` is answered."""

    def __init__(self):
        self.trust, self.tried, self.callers = Trust(), 0, []
        self.retry_after, self.ending = 60, asyncio.Event()
        services = {"full": {}, "other": {}, "narrow": {"concurrency": 2}}
        self.deployments = {
            name: SimpleNamespace(id="1", timeout=600, service=each) for name, each in services.items()
        }
        self.listener = server.listen("127.0.0.1", 0)

    async def call(self, identifier, deployment, body, timeout):
        self.tried += 1
        if body == b"wait":
            await self.ending.wait()
        elif identifier == "full" and body != b"free":
            raise Overloaded("concurrency", "full", self.retry_after)
        return b"{}"

    async def connect(self):
        self.callers.append(Caller(*await asyncio.open_connection(*self.listener.getsockname())))
        return self.callers[-1]

    async def held(self, request=None):
        """A caller who has been refused, has tried again at once, and is now kept waiting."""
        caller, before = await self.connect(), len(holds)
        assert await caller.ask(request or call()) in (429, 503)
        caller.writer.write(request or call())
        await until(lambda: len(holds) > before)
        return caller


holds = []
"""The refusals that are being held."""


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


@pytest.fixture(autouse=True)
def slow_pace(monkeypatch):
    """A held refusal outlasts its test, so an answer that comes at all was not held."""
    hold = protocol.HttpProtocol.hold

    async def watched(self, seconds):
        holds.append(seconds)
        await hold(self, seconds)
        holds.remove(seconds)

    def check(_, key, trust):
        return Grant(key.decode(), "call", None, 0, 0.001 if key == b"slow" else None)

    holds.clear()
    monkeypatch.setattr(protocol.HttpProtocol, "hold", watched)
    monkeypatch.setattr(TokenChecker, "check", check)
    monkeypatch.setattr(backoff, "REFUSALS_A_SECOND", 0.01)
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 6000)
    monkeypatch.setattr(backoff, "IDLE_BELOW", 0)


@asynccontextmanager
async def served():
    site = Site()
    async with server.serving(app.ServicesApp(site, proxies=["127.0.0.1"]), site.listener, None):
        try:
            async with asyncio.timeout(30):
                yield site
        finally:
            site.ending.set()
            for caller in site.callers:
                caller.writer.close()


def on_a_site(test):
    """Runs an asynchronous test, which is given a site that is being served and `monkeypatch`."""

    def run(monkeypatch):
        async def main():
            async with served() as site:
                await test(site, monkeypatch)

        uvloop.run(main())

    return run


@on_a_site
async def test_only_the_caller_who_did_not_wait_is_held(site, _):
    await site.held()
    shared = await site.connect()
    assert await shared.ask(call()) == 503
    assert await shared.ask(call("other")) == await shared.ask(HEALTH) == 200
    assert await shared.ask(call(key=b"b")) == 503
    assert len(holds) == 1


@on_a_site
async def test_a_caller_who_waits_as_told_is_never_held(site, monkeypatch):
    await site.held()
    site.retry_after = 1
    monkeypatch.setattr(protocol, "TICK_SECONDS", 0.001)
    caller = await site.connect()
    assert await caller.ask(call()) == 503
    await asyncio.sleep(site.retry_after + 0.01)
    assert await caller.ask(call()) == 503


@on_a_site
async def test_a_held_refusal_comes_within_the_bound_and_its_connection_goes_on(site, monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.2)
    caller = await site.connect()
    for _ in range(2):
        assert await caller.ask(call(body=bytes(1 << 20))) == 503
    assert await caller.ask(call() + call("other", b"pipelined")) == 503
    assert await caller.status() == 200


@on_a_site
async def test_a_few_early_calls_are_not_held(site, monkeypatch):
    monkeypatch.setattr(backoff, "REFUSALS_A_SECOND", 5)
    seconds = []

    async def note(_, wait):
        seconds.append(wait)

    monkeypatch.setattr(protocol.HttpProtocol, "hold", note)
    caller = await site.connect()
    assert [await caller.ask(call()) for _ in range(4)] == [503] * 4
    assert len(seconds) == 3 and max(seconds) <= 0


@on_a_site
async def test_a_pool_of_connections_does_not_wait_behind_another_callers_flood(site, monkeypatch):
    monkeypatch.setattr(backoff, "FULL_SECONDS", 600)
    (await site.connect()).writer.write(call(body=b"wait"))
    await until(lambda: site.tried)
    await site.held()
    monkeypatch.setattr(backoff, "REFUSALS_A_SECOND", 250)
    pooled = await site.connect()  # Each thread that is refused waits, and the next takes the connection.
    assert [await pooled.ask(call(key=b"b")) for _ in range(50)] == [503] * 50
    assert await pooled.ask(call(key=b"b", body=b"free")) == 200


@on_a_site
async def test_pacing_begins_only_once_the_server_is_busy(site, monkeypatch):
    monkeypatch.setattr(backoff, "IDLE_BELOW", 2)
    caller = await site.connect()
    assert [await caller.ask(call()) for _ in range(50)] == [503] * 50
    monkeypatch.setattr(backoff, "IDLE_BELOW", 0.01)
    while not any(seconds > 0 for seconds in holds):
        caller.writer.write(call())
        answer = asyncio.ensure_future(caller.status())
        while not answer.done() and not any(seconds > 0 for seconds in holds):
            await asyncio.sleep(0)
    answer.cancel()


def test_what_is_kept_of_callers_is_bounded_and_forgotten(monkeypatch):
    monkeypatch.undo()
    pacer, busy = backoff.Backoff(), SimpleNamespace(server_state=SimpleNamespace(busy=1))
    for caller in range(20_000):
        wait = pacer._take_turn(SimpleNamespace(service="s", caller=caller, weight=1, connection=busy))
        assert wait <= backoff.LONGEST_SECONDS
    crowd = pacer.crowds["s"]
    assert 0 < len(crowd.paid_at) <= backoff.LONGEST_SECONDS * backoff.REFUSALS_A_SECOND
    crowd.sweep(time.monotonic() + backoff.LONGEST_SECONDS + 2)
    assert not crowd.paid_at


@on_a_site
async def test_a_key_over_its_rate_is_held_too(site, _):
    assert await (await site.connect()).ask(call("other", key=b"slow")) == 200
    await site.held(call("other", key=b"slow"))
    assert await (await site.connect()).ask(call("other")) == 200


@on_a_site
async def test_a_proxys_callers_are_told_apart_by_address_and_not_by_connection(site, monkeypatch):
    monkeypatch.setattr(backoff, "FORWARDED", (0.001, 1))
    rude, polite = (call(header=b"X-Forwarded-For: 192.0.2.%d\r\n" % last) for last in (1, 2))
    shared = await site.connect()
    assert await shared.ask(rude) == 503
    (await site.connect()).writer.write(rude)
    await until(lambda: holds)
    assert await shared.ask(polite) == 503


@on_a_site
async def test_a_caller_who_connects_anew_each_time_is_held_past_its_allowance(site, monkeypatch):
    monkeypatch.setattr(backoff, "NEW_CONNECTIONS", (0.001, 3))
    assert [await (await site.connect()).ask(call()) for _ in range(3)] == [503] * 3
    (await site.connect()).writer.write(call())
    await until(lambda: holds)
    assert await (await site.connect()).ask(call(key=b"b")) == 503


@on_a_site
async def test_an_early_call_to_a_full_service_is_refused_untried_until_the_limit_is_old(site, monkeypatch):
    monkeypatch.setattr(backoff, "FULL_SECONDS", 600)
    (await site.connect()).writer.write(call(body=b"wait"))
    await until(lambda: site.tried)
    await site.held()
    before = site.tried
    rude = await site.held(call(body=bytes(8 << 20)))
    await rude.writer.drain()  # Its body is dropped meanwhile.
    assert site.tried == before + 1
    assert await (await site.connect()).ask(call(body=b"free")) == 200

    monkeypatch.setattr(backoff, "FULL_SECONDS", 0)
    early = await site.connect()
    assert [await early.ask(each) for each in (call(), call(body=b"free"))] == [503, 200]


@on_a_site
async def test_a_held_refusal_keeps_no_place_and_ends_when_its_caller_leaves(site, _):
    site.deployments["full"].service = {"concurrency": 1}
    caller = await site.held()
    assert await (await site.connect()).ask(call(body=b"free")) == 200
    caller.writer.close()
    await until(lambda: not holds)


@on_a_site
async def test_quick_calls_that_arrive_together_count_as_in_progress_in_a_crowd(site, monkeypatch):
    callers = [await site.connect() for _ in range(8)]
    for many, refused in ((1024, False), (4, True)):
        monkeypatch.setattr(app, "_MANY_REQUESTS", many)
        for caller in callers:
            assert await caller.ask(HEALTH) == 200
        statuses = await asyncio.gather(*(caller.ask(call("narrow")) for caller in callers))
        assert 200 in statuses and (503 in statuses) == refused


def test_a_stopping_server_sends_its_held_refusals_at_once():
    async def main():
        site = Site()
        async with asyncio.timeout(20):
            async with server.serving(app.ServicesApp(site), site.listener, None):
                caller = await site.held()
            assert await caller.status() == 503
        caller.writer.close()

    uvloop.run(main())
