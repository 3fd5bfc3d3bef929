import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.tunnel.framing import CHUNK_BYTES, Inbox, Outbox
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
