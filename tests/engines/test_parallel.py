"""A large run's Python goes to step processes, and gives what one process would."""

import ctypes
import os
import random
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import tidegate
from tests.cluster import children_of, eventually, is_running
from tests.engines.slow_functions import with_place
from tidegate.engines.frame.parallel import share, task
from tidegate.engines.frame.parallel.process import StepProcess
from tidegate.engines.frame.parallel.task import Task, every_core
from tidegate.schema.errors import Failed

ROWS = [(number,) for number in range(1500)]
ROOT = Path(__file__).parents[2]
needs_two_cores = pytest.mark.skipif(pl.thread_pool_size() < 2, reason="needs two cores")


@pytest.fixture(autouse=True)
def alone_on_the_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def eager(monkeypatch):
    """Two step processes start with the first work."""
    monkeypatch.setattr(task, "_START_AFTER_SECONDS", 0)
    monkeypatch.setattr(share, "most_processes", lambda cores, memory: 2)


def others_in(results):
    assert [each[:1] for each in results] == ROWS
    return {pid for _, pid, _ in results} - {os.getpid()}


def test_rows_come_back_in_order_from_processes_that_end_with_the_run(eager):
    with every_core():
        results = Task(with_place)(ROWS)
    assert len(pids := others_in(results)) == 2
    assert not any(map(is_running, pids))


def test_a_small_run_starts_no_process():
    with every_core():
        assert not others_in(Task(with_place)(ROWS))


def test_a_call_starts_no_process(eager):
    assert not others_in(Task(with_place)(ROWS))


@pytest.mark.parametrize("held", [lambda: None, ctypes.pointer(ctypes.c_int())], ids=["lambda", "pointer"])
def test_a_function_that_cannot_be_sent_stays_here(eager, held):
    make = partial(with_place)
    make.held = held
    with every_core():
        assert not others_in(Task(make)(ROWS))


def test_a_thread_finishes_its_run_after_the_main_thread_has_ended():
    script = """
import threading
from tests.engines.slow_functions import with_place
from tidegate.engines.frame.parallel import share, task
task._START_AFTER_SECONDS, share.most_processes = 0, lambda *_: 2

def run():
    threading.main_thread().join()
    with task.every_core():
        print(len(task.Task(with_place)([(1,)] * 1500)))

threading.Thread(target=run).start()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1500\n", "")


@pytest.mark.parametrize("program", ["/no/such/python", "/bin/false"])
def test_the_run_goes_on_where_no_process_can_start(eager, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    with every_core():
        assert not others_in(Task(with_place)(ROWS))


def test_an_error_is_raised_as_it_is_and_a_death_fails_only_its_own_rows(eager):
    with every_core():
        with pytest.raises(ZeroDivisionError):
            Task(with_place)([*ROWS, ("bad",)])
        with pytest.raises(Failed, match="a step process was killed, perhaps for lack of memory"):
            Task(with_place)([*ROWS, ("fatal",)])
        assert others_in(Task(with_place)(ROWS))


def test_step_processes_keep_the_priority_of_their_parent_and_die_with_it(tmp_path):
    (script := tmp_path / "no_guard.py").write_text(f"""
import functools, os, sys
os.nice(3)
sys.path.append({str(ROOT)!r})
from tests.engines.slow_functions import stuck_in_another_process
from tidegate.engines.frame.parallel import share, task
task._START_AFTER_SECONDS, share.most_processes = 0, lambda *_: 2
with task.every_core():
    task.Task(functools.partial(stuck_in_another_process, os.getpid(), {str(tmp_path)!r}))([(1,)] * 2000)
""")
    with subprocess.Popen([sys.executable, script]) as parent:
        try:
            eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
            pids = [int(each.stem) for each in tmp_path.glob("*.pid")]
            assert {os.getpriority(os.PRIO_PROCESS, pid) for pid in pids} == {min(19, os.nice(0) + 3)}
        finally:
            parent.kill()
    eventually(lambda: not any(map(is_running, pids)))


def test_a_run_gives_up_its_processes_to_another_and_gets_them_back(eager):
    rival = "from tidegate.engines.frame.parallel.share import Share; print(Share(2).size()); input()"
    with every_core():
        pids = others_in(Task(with_place)(ROWS))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-uc", rival], **pipes) as other:
            assert other.stdout.readline() == b"1\n"
            eventually(lambda: not any(map(is_running, pids)))
            assert not others_in(Task(with_place)(ROWS))
            other.kill()
        eventually(lambda: others_in(Task(with_place)(ROWS)))


def test_a_run_that_is_alone_gets_all():
    with closing(share.Share(8)) as own:
        assert own.size() == own.size() == 8


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/", {"memory.max": 1 << 30}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 1 << 30}),
        ("4:memory:/docker/a", {"memory/memory.limit_in_bytes": 1 << 30}),
    ],
)
def test_the_memory_of_a_container_bounds_the_processes(tmp_path, line, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": line}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert share.most_processes(64, share.memory_limit(tmp_path)) == 2
    assert (share.most_processes(64, 1 << 40), share.most_processes(3, 1 << 40)) == (16, 3)


PIPELINE = """
kind: pipeline
name: people
inputs:
  rows: {columns: {name: text, emails: [text]}}
steps:
  - parse_name: {column: name, parts: [given, family]}
  - for_each:
      column: emails
      steps:
        - parse_email: {column: item, parts: [domain], prefix: ""}
        - derive: {column: item, value: "case when current_date > date '2020-01-01' then upper(domain) end"}
        - drop_columns: {columns: [domain]}
"""


def unusual_people(count):
    """No quick path takes these names and addresses, and some of each are refused."""
    chance = random.Random(1)

    def word():
        return "".join(chance.choices("abcdéfghiklmnoprstu", k=7)).title()

    names = [chance.choice([f"{word()} ({word()}) {word()}"] * 9 + [word(), None]) for _ in range(count)]
    emails = [
        [f"{word()} <é@{word()}{chance.choice(['.org'] * 9 + [''])}>" for _ in range(chance.randrange(3))]
        for _ in range(count)
    ]
    return pl.DataFrame({"name": names, "emails": emails})


def test_steps_and_for_each_give_the_same_rows_and_reasons(tmp_path, monkeypatch, request):
    (file := tmp_path / "people.yaml").write_text(PIPELINE)
    pipeline, rows, sent = tidegate.load(file), unusual_people(1500), set()
    monkeypatch.setattr(task, "_START_AFTER_SECONDS", 1e9)
    here = pipeline.run(rows)

    def compute(self, maker, rows, original=StepProcess.compute):
        results = original(self, maker, rows)
        assert results
        sent.add(maker)
        return results

    monkeypatch.setattr(StepProcess, "compute", compute)
    request.getfixturevalue("eager")
    spread = pipeline.run(rows)
    assert len(sent) == 2
    assert spread.rows.equals(here.rows) and len(here.rows) > 500
    assert spread.rejected.equals(here.rejected) and here.rejected["_step"].n_unique() == 2


@needs_two_cores
def test_a_step_process_that_dies_fails_the_run_and_nothing_is_written(tmp_path):
    (file := tmp_path / "people.yaml").write_text(PIPELINE)
    unusual_people(40_000).write_parquet(source := tmp_path / "people.parquet")
    command = [
        sys.executable,
        "-m",
        "tidegate_cli",
        "run-local",
        file,
        "-i",
        source,
        "-o",
        tmp_path / "out.jsonl",
    ]

    def working():
        """A process that dies before it has begun is no failure, so this waits for one that has a library."""
        pids = [each for worker in children_of(run.pid) for each in children_of(worker)]
        return [pid for pid in pids if "pydantic" in Path(f"/proc/{pid}/maps").read_text()]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        os.kill(eventually(working)[0], signal.SIGKILL)
        said = " ".join(run.communicate()[0].split())
    assert run.returncode and "a step process was killed, perhaps for lack of memory" in said
    assert not (tmp_path / "out.jsonl").exists()
