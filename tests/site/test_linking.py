"""A service that links to a master: what it answers, and how the site keeps the master's index."""

import asyncio
import csv
import json
import math
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.matching_sets import PERSON_COLUMNS, people
from tests.cluster import children_of
from tests.databases import sql
from tidegate.connections.catalog import Catalog, Entry
from tidegate.protocol.messages import Proposal
from tidegate.schema.errors import BadData, Failed, TimedOut, Unavailable
from tidegate.services import masters, service
from tidegate.services.lookups import copy_sources
from tidegate.services.lookups.copies import Copies
from tidegate.workers.pool import Pool
from tidegate.workers.process import Worker

PERSON = {"name": "text", "email": "text"}
ADA = {"name": "Ada Lovelace", "email": "ada@example.org"}
REQUEST = json.dumps({"records": [{**ADA, "name": "ADA LOVELCAE"}]}).encode()
PLUGIN = """
from tidegate import RecordStep

class Same(RecordStep):
    def process(self, record, context):
        return record
"""


def pipeline(columns, *before):
    inputs = {"leads": {"columns": columns}, "master": {"columns": {"id": "text", **columns}}}
    steps = [*before, {"link": {"with": "master", "on": list(columns)}}]
    return {"kind": "pipeline", "name": "known", "inputs": inputs, "steps": steps}


def served(dataset, **keys):
    inputs = {"master": {"connection": "crm", "dataset": dataset}}
    return {"kind": "service", "name": "known", "pipeline": "known", "inputs": inputs, **keys}


def master_file(number):
    return f"id,name,email\n{number},Ada Lovelace,ada@example.org\n0,Grace Hopper,grace@navy.example\n"


class Site:
    """Services in this process, with real workers. An index is built only while `may_build` is set."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.home, self.file = folder, folder / "home", folder / "master.csv"
        self.catalog, self.workers, self.started = Catalog(self.home), Pool(2, 8), []
        self.sources = copy_sources.CopySources(Copies(self.home))
        self.masters = masters.Masters(self.catalog, self.sources)
        self.builds, self.may_build, self.fault = 0, asyncio.Event(), None
        self.may_build.set()
        self.connect(folder)
        site = self

        class Builder(Worker):
            def __init__(self, background):
                super().__init__()  # In the background it would starve beside other tests.

            async def run(self, *arguments):
                site.builds += 1
                await site.may_build.wait()
                if site.fault:
                    raise site.fault
                return await super().run(*arguments)

        monkeypatch.setattr(masters, "Worker", Builder)

    def connect(self, url, allow=("serve",)):
        self.catalog.add("crm", Entry(url=str(url), allow=list(allow)), replace=True)

    def start(self, dataset="master.csv", document=None):
        proposal = Proposal("", served(dataset), document or pipeline(PERSON))
        self.started.append(
            service.StartedService(proposal, self.catalog, self.workers, self.sources, self.masters)
        )
        return self.started[-1]

    async def close(self):
        for each in self.started:
            await each.close()
        self.masters.close()
        self.workers.close()
        self.sources.copies.close()
        self.catalog.close()


@pytest.fixture
def run(tmp_path, monkeypatch):
    for module, name in (
        (copy_sources, "LOOK"),
        (copy_sources, "QUIET"),
        (masters, "LOOK"),
        (masters, "RETRY"),
    ):
        monkeypatch.setattr(module, f"{name}_SECONDS", 0.05)

    async def main(test):
        site = Site(tmp_path, monkeypatch)
        try:
            async with asyncio.timeout(120):
                await test(site)
        finally:
            await site.close()

    return lambda test: asyncio.run(main(test))


async def linked(started, timeout=120):
    return json.loads(await started.call(REQUEST, timeout))["records"][0]["id"]


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


async def until_linked(started, expected):
    while await linked(started) != expected:
        await asyncio.sleep(0.05)


def mapped_indexes(parent):
    """The index files that the children of a process have in memory."""
    lines = (line for pid in children_of(parent) for line in maps_of(pid))
    return {line.split(maxsplit=5)[5] for line in lines if "master.index" in line}


def maps_of(pid):
    try:
        return Path(f"/proc/{pid}/maps").read_text().splitlines()
    except OSError:
        return []


def test_the_old_index_answers_until_the_new_one_is_ready(run, monkeypatch):
    reads, read = [], copy_sources.FileSource._try_reading

    async def counted(self):
        outcome = await read(self)
        reads.append(None)
        return outcome

    monkeypatch.setattr(copy_sources.FileSource, "_try_reading", counted)
    monkeypatch.setattr(copy_sources, "DOUBT_SECONDS", math.inf)

    @run
    async def _(site):
        site.file.write_text(master_file(1))
        started = site.start()
        await started.warm()
        assert await linked(started) == "1"

        site.file.write_text(master_file(2).partition("0,Grace")[0])  # Its writer has paused.
        await until(lambda: len(reads) == 2)
        assert (await linked(started), site.builds) == ("1", 1)
        site.may_build.clear()
        site.file.write_text(master_file(2))
        await until(lambda: site.builds == 2)
        assert await linked(started) == "1"

        site.fault = Failed("the worker process ran out of memory")
        site.may_build.set()
        await until(lambda: site.builds > 2)
        assert await linked(started) == "1"
        site.fault = None
        await until_linked(started, "2")
        await until(
            lambda: len(mapped_indexes(os.getpid())) == len([*site.home.glob("copies/*/*.index")]) == 1
        )

        site.connect(site.folder, allow=())
        with pytest.raises(Failed, match="does not allow serve"):
            await linked(started)
        await started.close()
        await until(lambda: not mapped_indexes(os.getpid()) and not [*site.home.glob("copies/*")])


def test_a_slow_first_index_is_announced_and_kept_for_the_next_deploy(run, monkeypatch):
    @run
    async def _(site):
        site.file.write_text(master_file(1))
        site.may_build.clear()
        with monkeypatch.context() as patched:
            patched.setattr(service, "FIRST_INDEX_SECONDS", 0.1)
            first = site.start()
            with pytest.raises(Unavailable, match='still indexing "master"'):
                await linked(first, timeout=0.1)
            with pytest.raises(TimedOut, match=r'indexing "master" takes over 0.1 s; .* deploy again'):
                await first.warm()
        await first.close()
        await until(lambda: site.builds)
        site.may_build.set()
        second, third = site.start(), site.start()
        await asyncio.gather(second.warm(), third.warm())
        assert (await linked(second), await linked(third), site.builds) == ("1", "1", 1)


def test_a_table_is_followed_and_an_unsound_one_fails_calls(run, tmp_path):
    @run
    async def _(site):
        with closing(sqlite3.connect(tmp_path / "crm.db", isolation_level=None)) as db:
            db.execute(
                "create table customers as select '1' id, 'Ada Lovelace' name, 'ada@example.org' email"
            )
            site.connect(f"sqlite:///{tmp_path}/crm.db")
            document = pipeline(PERSON)
            nodes = {
                "checked": {"from": "master", "steps": [{"check": {"rule": "id <> 'secret'"}}]},
                # A step over all the rows takes the call to Polars, which uses the same index.
                "main": {
                    "from": "leads",
                    "steps": [{"distinct": {}}, {"link": {"with": "checked", "on": [*PERSON]}}],
                },
            }
            del document["steps"]
            started = site.start("customers", document | {"nodes": nodes, "outputs": {"result": "main"}})
            await started.warm()

            site.may_build.clear()
            db.execute("update customers set id = 'secret'")
            await until(lambda: site.builds == 2)
            assert await linked(started) == "1"
            site.may_build.set()
            with pytest.raises(BadData, match=r'"checked", row 1: .* cannot reject rows of a bound dataset'):
                await until_linked(started, "secret")
            db.execute("update customers set id = '2'")
            await started.warm()
            assert (await linked(started), site.builds) == ("2", 3)


def test_a_table_that_cannot_tell_of_changes_is_read_again_and_indexed_if_it_differs(
    run, postgres_url, monkeypatch
):
    monkeypatch.setattr(masters, "TABLE_CACHE", "0.1s")
    copied, digest = [], masters._digest
    monkeypatch.setattr(masters, "_digest", lambda path: copied.append(path) or digest(path))

    @run
    async def _(site):
        sql(
            postgres_url,
            "create table customers as select '1' id, 'Ada Lovelace' \"name\", 'ada@example.org' email",
        )
        site.connect(postgres_url)
        started = site.start("customers")
        await until_linked(started, "1")
        await until(lambda: len(copied) > 2)
        assert site.builds == 1
        sql(postgres_url, "update customers set id = '2'")
        await until_linked(started, "2")


def require_answers_of_a_batch(cluster, folder, master, leads, document):
    """Gives the batch's rows, once each record alone has had the same answer at the agent and the gateway."""
    for name, rows in (("master", master), ("leads", leads)):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    cluster.agent.connect("crm", folder, "serve", "write")
    inputs = {name: {"connection": "crm", "dataset": f"{name}.csv"} for name in ("master", "leads")}
    outputs = {"result": {"connection": "crm", "dataset": "linked.jsonl", "mode": "truncate"}}
    batch = {"kind": "batch", "name": "all", "pipeline": "known", "engine": "plant-1"}
    documents = [
        document,
        batch | {"inputs": inputs, "outputs": outputs},
        served("master.csv", engine="plant-1"),
    ]
    deployed = cluster.deploy("\n---\n".join(map(json.dumps, documents)))
    cluster.cli("run", "all")
    expected = [json.loads(line) for line in (folder / "linked.jsonl").read_text().splitlines()]
    for at, (lead, row) in enumerate(zip(leads, expected, strict=True)):
        assert cluster.call(deployed["agent_url" if at % 2 else "url"], lead).json()["records"] == [row]
    assert cluster.call(deployed["url"], *leads).json()["records"] == expected
    return expected


def test_a_record_gets_the_answer_of_a_batch_in_a_service_with_a_plugin(cluster, tmp_path):
    (cluster.agent.home / "plugins").mkdir(exist_ok=True)
    (cluster.agent.home / "plugins" / "same.py").write_text(PLUGIN)
    rows = [dict(zip(["id", *PERSON_COLUMNS], row, strict=True)) for row in people(600)]
    master = [row for at, row in enumerate(rows[:500]) if at % 6 != 5]
    leads = [{name: row[name] for name in PERSON_COLUMNS} for row in rows[5::6]]
    document = pipeline(
        dict.fromkeys(PERSON_COLUMNS, "text"), {"plugin": {"module": "same", "class": "Same"}}
    )
    found = require_answers_of_a_batch(cluster, tmp_path, master, leads, document)
    assert 70 < sum(row["id"] is not None for row in found) <= 83
    assert len(mapped_indexes(cluster.agent.process.pid)) == 1
    assert not any("master.index" in line or "scipy" in line for line in maps_of(cluster.agent.process.pid))


def test_real_records_get_the_answers_of_a_batch(cluster, tmp_path, shared_data):
    def read(name):
        with (shared_data / "dblp_acm" / name).open(encoding="utf-8", newline="") as file:
            return [
                {key: cell or None for key, cell in row.items()}
                for row in csv.DictReader(file, delimiter="%")
            ]

    columns = ["title", "authors", "venue", "year"]
    leads = [{name: row[name] for name in columns} for row in read("dblp.csv")[::16]]
    found = require_answers_of_a_batch(
        cluster, tmp_path, read("acm.csv"), leads, pipeline(dict.fromkeys(columns, "text"))
    )
    assert len(leads) / 2 < sum(row["id"] is not None for row in found) < len(leads)
