"""Calls that wait at the same moment share a query, and each still gets what it would alone."""

import asyncio
import threading
import time

import pytest

from tidegate.schema.errors import BadData
from tidegate.services.lookups.further_inputs import caller
from tidegate.services.lookups.searches import MOST_SHARED_KEYS, THREADS, Searches


class Table:
    """A query reads the table as it begins, and ends once the table is `open` or its caller has left."""

    def __init__(self):
        self.version, self.queries, self.stopped, self.seconds = 1, [], [], []
        self.open = threading.Event()
        self._searches = Searches({"t": self})

    def find(self, columns, keys):
        found, waiting = {key: [(*key, self.version)] for key in keys}, caller.get()
        self.seconds.append(waiting.seconds_left())
        self.queries.append(sorted(key for (key,) in keys))
        while not self.open.wait(0.005):
            if waiting.seconds_left() <= 0:
                self.stopped.append(sorted(keys))
                break
        if ("bad",) in keys:
            raise BadData("a row cannot be read")
        return found

    def call(self, key, seconds=60):
        async def version():
            found = await self._searches.find(time.monotonic() + seconds, ("t", ("id",), {(key,)}))
            return found[key,][0][1]

        return asyncio.create_task(version())

    async def has_begun(self, count):
        await until(lambda: len(self.queries) >= count)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


def with_a_table(test):
    def run():
        table = Table()
        try:
            asyncio.run(test(table))
        finally:
            table.open.set()

    return run


@with_a_table
async def test_calls_share_queries_of_bounded_size(table):
    table.open.set()
    keys = list(range(MOST_SHARED_KEYS + 1))
    assert await asyncio.gather(*map(table.call, keys)) == [1] * len(keys)
    assert sorted(table.queries) == [keys[:-1], keys[-1:]]


@with_a_table
async def test_a_call_never_joins_a_query_that_has_begun(table):
    early = table.call("a")
    await table.has_begun(1)
    table.version = 2
    late = table.call("a")
    await table.has_begun(2)
    table.open.set()
    assert [await early, await late] == [1, 2]


@with_a_table
async def test_calls_gather_while_every_thread_is_busy(table):
    calls = []
    for key in range(THREADS + 3):
        calls.append(table.call(key))
        await table.has_begun(min(key + 1, THREADS))
        await asyncio.sleep(0)
    table.open.set()
    await asyncio.gather(*calls)
    assert table.queries[THREADS:] == [[THREADS, THREADS + 1, THREADS + 2]]


@with_a_table
async def test_a_bad_row_fails_only_the_call_that_wants_it(table):
    table.open.set()
    good, bad = table.call("good"), table.call("bad")
    assert await good == 1
    with pytest.raises(BadData):
        await bad
    assert table.queries[0] == ["bad", "good"]


@with_a_table
async def test_a_query_goes_on_for_the_calls_that_still_wait(table):
    hasty, patient = table.call("a", seconds=0.001), table.call("b")
    await table.has_begun(1)
    hasty.cancel()
    await asyncio.wait([hasty])
    table.open.set()
    assert await patient == 1
    assert (table.queries, table.stopped) == ([["a", "b"]], [])
    assert table.seconds[0] > 30


@with_a_table
async def test_a_query_stops_when_its_last_call_leaves(table):
    calls = [table.call("a"), table.call("b")]
    await table.has_begun(1)
    for call in calls:
        call.cancel()
    await until(lambda: table.stopped)


@with_a_table
async def test_a_query_that_was_given_up_before_it_began_takes_no_more_calls(table):
    table.open.set()
    gone = table.call("a")
    await asyncio.sleep(0)
    gone.cancel()
    assert await table.call("b") == 1
