import asyncio
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.protocol.requests import FOLLOW
from tidegate.tunnel import framing
from tidegate.tunnel.framing import CHUNK_BYTES, Inbox, Outbox
from tidegate.tunnel.remote import NotSent, RemoteSite
from tidegate.tunnel.tunnel_pb2 import CALL, Frame

SIZES = st.sampled_from(
    [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES, 40 * CHUNK_BYTES]
)


def carry(bodies, withdrawn=()):
    """What arrives, in order of arrival."""

    async def run():
        outbox, inbox, arrived = Outbox(), Inbox(), []

        async def write(message):
            assert message.ByteSize() < 4 << 20
            for frame in message.frames:
                if (body := inbox.take(frame)) is not None:
                    arrived.append((frame.exchange, frame.identifier, body))

        for number, body in enumerate(bodies):
            outbox.put(Frame(exchange=number, kind=CALL, identifier=f"s{number}"), body)
        for number in withdrawn:
            outbox.withdraw(number)
        pump = asyncio.create_task(outbox.pump(write))
        await asyncio.sleep(0)
        pump.cancel()
        return arrived

    return asyncio.run(run())


@settings(max_examples=30)
@given(st.lists(SIZES, max_size=50))
def test_every_body_arrives_whole_under_its_own_exchange(sizes):
    bodies = [bytes([number]) * size for number, size in enumerate(sizes)]
    assert sorted(carry(bodies)) == [(number, f"s{number}", body) for number, body in enumerate(bodies)]


def test_a_small_body_overtakes_a_large_one_and_a_withdrawn_one_never_arrives():
    large = b"x" * (10 << 20)
    assert [number for number, _, _ in carry([large, large, b"small"], withdrawn=[1])] == [2, 0]


def test_a_paced_crowd_goes_by_halves_and_in_order():
    async def run():
        outbox, messages, sent = Outbox(paces=True), asyncio.Queue(), []
        pump = asyncio.create_task(outbox.pump(messages.put))
        for number in range(100):
            outbox.put(Frame(exchange=number), b"")
        while sum(map(len, sent)) < 100:
            sent.append([frame.exchange for frame in (await asyncio.wait_for(messages.get(), 10)).frames])
        pump.cancel()
        return sent

    sent = asyncio.run(run())
    assert [len(each) for each in sent] == [50, 25, 16, 9]
    assert [number for each in sent for number in each] == list(range(100))


@pytest.mark.parametrize(
    ("kind", "most", "other"), [(CALL, 8192, FOLLOW.number), (FOLLOW.number, 1024, CALL)]
)
def test_calls_and_other_exchanges_are_bounded_apart(kind, most, other):
    async def flood():
        site = RemoteSite("deaf")
        sent = [asyncio.create_task(site.exchange(Frame(kind=each), b"")) for each in [kind] * most + [other]]
        await asyncio.sleep(0)
        assert not any(each.done() for each in sent)
        with pytest.raises(NotSent, match="overloaded"):
            await asyncio.wait_for(site.exchange(Frame(kind=kind), b""), 1)

    asyncio.run(flood())


@pytest.mark.parametrize("kind", [CALL, FOLLOW.number])
def test_what_callers_have_given_up_counts_while_it_is_unsent(kind, monkeypatch):
    async def flood():
        site = RemoteSite("deaf")
        for _ in range(100):
            with suppress(TimeoutError):
                await asyncio.wait_for(site.exchange(Frame(kind=kind), b""), 1e-4)

    monkeypatch.setattr(framing, "MAX_HELD_BYTES", 10_000)
    with pytest.raises(NotSent, match="overloaded"):
        asyncio.run(flood())
