import asyncio
import importlib
import os
import time

import pytest

from tests.cluster import eventually, is_running
from tidegate.schema.errors import Failed, Invalid, Unavailable
from tidegate.schema.types import parse_type
from tidegate.workers.child import ask, tell
from tidegate.workers.pool import Pool
from tidegate.workers.run_workers import RunWorkers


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


def test_a_worker_has_its_own_allocator_settings_though_its_parent_has_imported_polars():
    async def scenario(pool):
        assert "narenas" in await pool.run(os.getenv, "_RJEM_MALLOC_CONF")

    importlib.import_module("polars")
    assert "_RJEM_MALLOC_CONF" in os.environ
    in_pool(scenario)


def test_a_crash_fails_only_its_own_work():
    async def scenario(pool):
        crash, other = await asyncio.gather(pool.run(os._exit, 3), pool.run(abs, -1), return_exceptions=True)
        assert (str(crash), other) == ("the worker process exited with code 3", 1)

    in_pool(scenario)


@pytest.mark.parametrize(
    "greedy", ["bytearray(1 << 50)", "import polars; polars.int_range(1 << 47, eager=True)"]
)
def test_running_out_of_memory_is_named(greedy):
    async def scenario(pool):
        with pytest.raises(Failed, match="ran out of memory"):
            await pool.run(exec, greedy, {})
        with pytest.raises(Failed, match="crashed"):
            await pool.run(os.abort)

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


def test_a_worker_outlives_a_caller_who_leaves_during_quick_work(tmp_path):
    async def scenario(pool):
        pid = await pool.run(os.getpid)
        os.mkfifo(tmp_path / "gate")
        left = asyncio.create_task(pool.run((tmp_path / "gate").read_text))
        with await asyncio.to_thread((tmp_path / "gate").open, "w"):
            left.cancel()
            await asyncio.wait([left])
        assert await pool.run(os.getpid) == pid

    in_pool(scenario)


def test_a_worker_tells_and_asks_and_hears_a_refusal():
    heard = []

    async def listener(message):
        heard.append(message)
        if message == "too much":
            raise Invalid("no")

    async def scenario():
        workers = RunWorkers()
        async with workers.worker() as worker:
            await worker.run(tell, 5, listener=listener)
            await worker.run(ask, "a little", listener=listener)
            with pytest.raises(Invalid, match="no"):
                await worker.run(ask, "too much", listener=listener)
            assert await worker.run(abs, -1) == 1
        await workers.close()

    asyncio.run(scenario())
    assert heard == [5, "a little", "too much"]


def test_a_crew_reuses_its_worker_and_leaves_none_behind():
    async def scenario():
        workers, pids = RunWorkers(), []
        for _ in range(2):
            async with workers.worker() as worker:
                pids.append(await worker.run(os.getpid))
        await workers.close()
        return pids

    first, second = asyncio.run(scenario())
    assert first == second and not is_running(first)
