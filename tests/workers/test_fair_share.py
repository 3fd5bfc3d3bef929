import asyncio
import os
import sys
import time

import pytest

from tidegate.workers import fair_share as module
from tidegate.workers.fair_share import MOST_PAUSED, FairShare, Usage, fair_share
from tidegate.workers.process import Worker

SPIN_IN_A_HELPER = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'while True: pass'])"


@pytest.mark.parametrize(
    ("usage", "is_starved"),
    [
        pytest.param(Usage(1, 0.97, 0.03, 3), True, id="calls fill the core"),
        pytest.param(Usage(8, 6.9, 1.1, 8), True, id="a quarter of each core counts"),
        pytest.param(Usage(1, 0.7, 0.3, 3), False, id="the run has its share"),
        pytest.param(Usage(1, 1.0, 0.0, 0), False, id="the run waits for a database"),
        pytest.param(Usage(8, 7.0, 1.0, 1), False, id="the run can use only one core"),
        pytest.param(Usage(2, 0.6, 0.03, 3), False, id="other programs fill the machine"),
        pytest.param(Usage(2, 1.2, 0.03, 3), False, id="other programs would get the pauses"),
        pytest.param(Usage(2, 1.3, 0.2, 3), False, id="a container has a quota of 1.5 cores"),
    ],
)
def test_calls_pause_only_while_they_starve_a_run(usage, is_starved):
    share = FairShare()
    for _ in range(100):
        share.adjust(usage)
    assert share.paused == (MOST_PAUSED if is_starved else 0)
    assert share.pause_after(3600) == (module.LONGEST_PAUSE_SECONDS if is_starved else 0)
    for _ in range(100):
        share.adjust(usage._replace(runnable=0))
    assert share.paused == 0


def test_a_worker_of_calls_pauses_between_jobs_and_a_runs_worker_does_not(monkeypatch):
    monkeypatch.setattr(fair_share, "pause_after", lambda _: 600)

    monkeypatch.setattr(fair_share, "computing", set())

    async def second_job_ends(worker, seconds):
        fair_share.computing |= fair_share.foreground
        await worker.run(abs, 1)
        done, _ = await asyncio.wait([job := asyncio.create_task(worker.run(abs, 1))], timeout=seconds)
        job.cancel()
        await worker.close()
        return bool(done)

    async def scenario():
        return await asyncio.gather(
            second_job_ends(Worker(), 0.2), second_job_ends(Worker(background=True), 60)
        )

    assert asyncio.run(scenario()) == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_worker_that_only_waits_is_not_paused(monkeypatch):
    monkeypatch.setattr(fair_share, "pause_after", lambda _: 600)
    monkeypatch.setattr(fair_share, "computing", set())

    async def scenario():
        worker = Worker()
        try:
            pid = await worker.run(os.getpid)
            fair_share._measure([pid], [])
            while fair_share.computing:
                await asyncio.sleep(0.02)
                fair_share._measure([pid], [])
            async with asyncio.timeout(30):
                for _ in range(2):
                    await worker.run(time.sleep, 0.01)
                await worker.run(
                    exec, "import time\nt = time.process_time() + 0.05\nwhile time.process_time() < t: pass"
                )
            fair_share._measure([pid], [])
            assert fair_share.computing == {pid}
        finally:
            await worker.close()

    asyncio.run(scenario())


def test_calls_never_pause_where_proc_shows_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "Path", lambda _: tmp_path / "missing")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    assert FairShare()._measure([os.getpid()], [os.getpid()]) == Usage(1, 0, 0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_busy_loop_pauses_for_a_runs_helper_process_until_the_run_ends(monkeypatch):
    # So that the load on this machine does not matter.
    monkeypatch.setattr(module, "SHARE", 100)
    monkeypatch.setattr(module, "KEPT_FOR_CALLS", 0)
    monkeypatch.setattr(module, "FILLED", 0)
    monkeypatch.setattr(fair_share, "background", set())
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)

    async def scenario():
        keeping, worker = asyncio.create_task(fair_share.keep()), Worker(background=True)
        await worker.run(os.getpid)
        job = asyncio.create_task(worker.run(exec, SPIN_IN_A_HELPER, {}))
        try:
            async with asyncio.timeout(60):
                while fair_share.paused < MOST_PAUSED or not pauses:
                    await asyncio.sleep(0)
                job.cancel()
                while fair_share.paused:
                    await asyncio.sleep(0.01)
        finally:
            keeping.cancel()
            await worker.close()

    asyncio.run(scenario())
    assert not fair_share.background
