import asyncio
import os
import time

import pytest

from tests.cluster import eventually, is_running
from tidegate.schema.errors import Failed, Invalid, Unavailable
from tidegate.schema.types import parse_type
from tidegate.workers.pool import Pool


def in_pool(scenario):
    async def run():
        pool = Pool(size=1, queue=1)
        try:
            await scenario(pool)
        finally:
            pool.close()

    asyncio.run(run())


def test_errors_cross_and_the_worker_stays_but_an_unexpected_one_shows_no_value():
    async def scenario(pool):
        first = await pool.run(os.getpid)
        with pytest.raises(Invalid, match='did you mean "text"'):
            await pool.run(parse_type, "txt")
        with pytest.raises(Failed, match="ValueError") as raised:
            await pool.run(int, "private")
        assert "private" not in str(raised.value)
        assert await pool.run(os.getpid) == first != os.getpid()

    in_pool(scenario)


def test_a_crash_fails_only_its_own_work():
    async def scenario(pool):
        crash, other = await asyncio.gather(pool.run(os._exit, 3), pool.run(abs, -1), return_exceptions=True)
        assert (str(crash), other) == ("the worker process exited with code 3", 1)

    in_pool(scenario)


def test_cancelling_kills_the_worker_and_a_full_queue_refuses():
    async def scenario(pool):
        pid = await pool.run(os.getpid)
        stuck, queued = (asyncio.create_task(pool.run(time.sleep, seconds)) for seconds in (600, 0))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable):
            await pool.run(abs, 1)
        stuck.cancel()
        await queued
        eventually(lambda: not is_running(pid))

    in_pool(scenario)
