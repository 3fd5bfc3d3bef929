"""A site's runner with real workers, in an event loop of its own, for tests to drive."""

import asyncio
import csv
import itertools
import os
import signal
import threading
from contextlib import AsyncExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.cluster import children_of, eventually
from tests.databases import connect, sql
from tidegate.connections.catalog import Catalog, Entry
from tidegate.runs.record import ACTIVE, Earlier, RunOrder
from tidegate.runs.runs import Runs

_numbers = itertools.count(1)

POSITIVE = {"check": {"name": "positive", "rule": "n > 0"}}
ROWS = {"columns": {"id": "text", "n": "integer"}}


def pipeline(**rest):
    short = {} if "nodes" in rest else {"steps": [POSITIVE]}
    return {"kind": "pipeline", "name": "p", "rerun_delay": "0s", "inputs": {"rows": ROWS}, **short, **rest}


def file(name, mode=None, **rest):
    return {"connection": "files", "dataset": name, **({"mode": mode} if mode else {}), **rest}


def table(name, mode=None, **rest):
    return {**file(name, mode, **rest), "connection": "db"}


def batch(**rest):
    bound = {"inputs": {"rows": file("in.csv")}, "outputs": {"result": file("out.csv", "append")}}
    return {"kind": "batch", "name": "b", "pipeline": "p", **bound, **rest}


def attempts(record):
    return {name: node.attempts for name, node in record.nodes.items()}


def statuses(record):
    return {name: node.status for name, node in record.nodes.items()}


def workers():
    """This process's, as opposed to its database servers."""
    return [pid for pid in children_of(os.getpid()) if b"tidegate.workers" in _command(pid)]


def _command(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


class Site:
    def __init__(self, folder):
        self.home, self.files = folder / "home", folder / "files"
        self.files.mkdir(exist_ok=True)
        self.catalog = Catalog(self.home)
        self.connect("files", str(self.files))
        self.orders, self.records, self.reports, self.acknowledges = {}, {}, [], False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stack = AsyncExitStack()

    def connect(self, name, url, allow=("write",)):
        self.catalog.add(name, Entry(url=url, allow=list(allow)), replace=True)

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    def open(self, **options):
        self.runs = Runs(self.home, self.catalog, self._on_change, **options)
        self.call(self._stack.enter_async_context(self.runs.running()))
        self._loop.call_soon_threadsafe(self._on_change)

    def close(self):
        self.call(self._stack.aclose())

    def restart(self, **options):
        self.close()
        self.open(**options)

    def end(self):
        self.close()
        self.call(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _on_change(self):
        """Keeps records as the gateway does."""
        for record in self.runs.unreported():
            held = self.records.get(record.id)
            if not held or (record.round, record.revision) > (held.round, held.revision):
                self.records[record.id] = record
                self.reports.append(record)
        if self.acknowledges:
            self.runs.reported(self.runs.unreported())

    def order(self, pipeline, batch, seconds=600):
        order = RunOrder(
            f"run-{next(_numbers)}", 1, "configuration", datetime.now(UTC), seconds, batch, pipeline
        )
        self.orders[order.id] = order
        return order

    def start(self, pipeline, batch, seconds=600):
        order = self.order(pipeline, batch, seconds)
        self.call(self.runs.start(order))
        return order.id

    def wait(self, run, condition=lambda record: record.status not in ACTIVE):
        def reached():
            record = self.records.get(run)
            return record and record.round == self.orders[run].round and condition(record) and record

        return eventually(reached, 120)

    def run(self, pipeline, batch, seconds=600):
        return self.wait(self.start(pipeline, batch, seconds))

    def resume(self, record, batch=None, pipeline=None):
        last = self.orders[record.id]
        documents = batch or last.configuration, pipeline or last.pipeline
        earlier = Earlier(last.configuration, record)
        order = RunOrder(
            last.id, last.round + 1, last.configuration_id, last.created, 600, *documents, earlier
        )
        self.call(self.runs.start(order))
        self.orders[order.id] = order
        return self.wait(order.id)

    def cancel(self, run):
        return self.call(self.runs.cancel(run))

    def put(self, name, *lines):
        (self.files / name).unlink(missing_ok=True)
        (self.files / name).write_text("".join(line + "\n" for line in lines))

    def lines(self, name):
        return (self.files / name).read_text().splitlines()

    def rows(self, name):
        return list(csv.DictReader(self.lines(name)))

    def checkpoints(self, run):
        return self.home / "runs" / run / "checkpoints"

    @contextmanager
    def feeding(self, name):
        """The writing end of a FIFO, once a worker has the other."""

        def opened():
            try:
                return os.open(self.files / name, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return None

        descriptor = eventually(opened)
        os.set_blocking(descriptor, True)
        with os.fdopen(descriptor, "w") as pipe:
            yield pipe


def kill_workers():
    for pid in eventually(workers):
        os.kill(pid, signal.SIGKILL)


def is_running_node(name):
    return lambda record: record.nodes[name].status == "running"


@contextmanager
def held_commit(url):
    """Makes the PostgreSQL table `t`, whose commits wait until the block ends. Gives a wait for one to."""
    sql(
        url,
        "CREATE TABLE t (id text, n bigint)",
        # The query of a cursor that outlives its transaction runs during the commit.
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " EXECUTE 'DECLARE held CURSOR WITH HOLD FOR SELECT pg_advisory_xact_lock(7)'; RETURN NULL; END $$",
        "CREATE TRIGGER held AFTER INSERT ON t EXECUTE FUNCTION hold()",
    )
    with closing(connect(url)) as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        yield lambda: eventually(lambda: "COMMIT" in waiting_statements(url))


def waiting_statements(url):
    found = (
        "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    return [query for (query,) in sql(url, found)]
