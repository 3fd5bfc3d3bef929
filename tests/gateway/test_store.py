"""One suite for the store on each kind of database."""

import asyncio
import threading
from contextlib import closing
from itertools import pairwise

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.cluster import eventually
from tests.replicas.relay import Relay
from tidegate.protocol.messages import Deployment, Signature
from tidegate.schema.errors import Conflict, Invalid, Overloaded, Unavailable
from tidegate.spec.batch import Batch
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.service import Service
from tidegate_gateway.store import (
    configurations,
    deployments,
    older_replicas,
    pipelines,
    runs,
    snapshot,
    state,
    tables,
)
from tidegate_gateway.store.database import Database, migration_config


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    opened = Database(
        tmp_path / "store.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
    opened.migrate()
    asyncio.run(opened.write(state.found, state.Secrets("a", "b")))
    yield opened
    opened.close()


def pipeline(*columns):
    inputs = {"rows": {"columns": dict.fromkeys(columns, "text")}}
    return Pipeline.parse({"kind": "pipeline", "name": "P", "inputs": inputs, "steps": []})


def test_the_migrations_make_the_tables(database):
    database.migrate()
    with database.engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), tables.metadata) == []


@pytest.mark.parametrize(("later", "is_half_written"), [([], True), (["succeeded"], False)])
def test_the_upgrade_finds_a_half_written_run(tmp_path, later, is_half_written):
    store, config = Database(tmp_path / "store.db"), migration_config()
    with store.engine.begin() as db:
        config.attributes["db"] = db
        command.upgrade(config, "0001")
        batch = {"id": "c", "key": "b", "name": "b", "kind": "batch", "pipeline": "p", "document": {}}
        db.execute(sa.insert(tables.configurations).values(batch))
        run = {"configuration": "c", "key": "b", "version": 1, "digest": "", "engine": "cloud", "round": 1}
        run |= {"trigger": "request", "deadline": 0, "wrote": True, "unnotified": False}
        for number, status in enumerate(["failed", *later]):
            nodes = {"write:a": {"status": "succeeded"}, "write:b": {"status": status}}
            record = {"id": str(number), "status": status, "nodes": nodes}
            own = {"id": str(number), "created": number, "status": status, "record": record}
            db.execute(sa.insert(tables.runs).values(**run, **own, document={"outputs": {"a": {}, "b": {}}}))
    store.migrate()
    assert asyncio.run(store.read(runs.get, "0")).half_written == is_half_written
    store.close()


@pytest.mark.parametrize(
    ("was_marked", "status", "then", "is_half_written"),
    [
        (False, "failed", None, True),
        (True, "failed", None, True),
        (True, "succeeded", None, False),
        (True, "failed", "a later run wrote", False),
        (False, "failed", "a later run wrote", False),
        (True, "failed", "the batch was deleted", False),
        (False, "failed", "it was abandoned", False),
    ],
)
def test_a_run_that_an_older_replica_ended_gets_the_right_mark(
    database, was_marked, status, then, is_half_written
):
    def as_the_older_replica(db, status, **values):
        saved, version = configurations.get(db, "b"), pipelines.version_of(db, "p", 1)
        run = runs.create(db, saved, "cloud", version, 60, "request").id
        nodes = {"write:a": {"status": "succeeded"}, "write:b": {"status": status}}
        values |= {
            "status": status,
            "holds": None,
            "wrote": True,
            "document": {"outputs": {"a": {}, "b": {}}},
        }
        record = {"id": run, "status": status, "nodes": nodes}
        db.execute(sa.update(tables.runs).filter_by(id=run).values(record=record, **values))
        return run

    def mark(db):
        pipelines.publish(db, pipeline("a"))
        configurations.save(db, Batch.parse({"kind": "batch", "name": "b", "pipeline": "p"}))
        run = as_the_older_replica(db, status, half_written=was_marked)
        if then == "a later run wrote":
            as_the_older_replica(db, "succeeded")
        elif then == "the batch was deleted":
            db.execute(sa.delete(tables.configurations))
        elif then == "it was abandoned":
            runs.abandon(db, run)
        older_replicas.correct_marks(db)
        assert older_replicas.wrongly_marked(db) == {}
        return runs.get(db, run).half_written

    assert asyncio.run(database.write(mark)) == is_half_written


def test_a_store_from_a_newer_release_is_refused(database):
    with database.engine.begin() as db:
        db.execute(sa.text("update alembic_version set version_num = '9999'"))
    with pytest.raises(Invalid, match="newer Tidegate"):
        database.migrate()


def test_concurrent_publishers_get_distinct_versions_that_keep_their_column_order(database):
    async def publish():
        await asyncio.gather(
            *(database.write(pipelines.publish, pipeline("z", str(n), "a")) for n in range(8))
        )
        return await database.read(pipelines.versions_of, "p")

    versions = asyncio.run(publish())
    assert [each.version for each in versions] == list(range(1, 9))
    assert sorted(list(each.content["inputs"]["rows"]["columns"]) for each in versions) == [
        ["z", str(n), "a"] for n in range(8)
    ]


def test_the_database_itself_refuses_a_second_holder_of_an_identifier(database):
    def deploy(db, name):
        service = Service.parse({"kind": "service", "name": name, "pipeline": "p"})
        pipelines.publish(db, pipeline("a"))
        configurations.save(db, service)
        deployment = Deployment(name, "p", "cloud", 1, "", service.as_written(), 30, Signature({}, {}, False))
        deployments.record(db, configurations.get(db, name).id, [], deployment)

    asyncio.run(database.write(deploy, "first"))
    before = asyncio.run(database.read(snapshot.after, snapshot.Snapshot()))
    with pytest.raises(Conflict, match='"first"'):
        asyncio.run(database.write(deploy, "second"))
    assert asyncio.run(database.read(snapshot.after, snapshot.Snapshot())) == before


def test_a_site_has_only_so_many_active_runs(database, monkeypatch):
    def start(db, name, engine):
        pipelines.publish(db, pipeline("a"))
        dataset = {"connection": "db", "dataset": "a"}
        datasets = {"inputs": {"rows": dataset}, "outputs": {"result": dataset | {"mode": "append"}}}
        configurations.save(db, Batch.parse({"kind": "batch", "name": name, "pipeline": "p", **datasets}))
        return runs.create(
            db, configurations.get(db, name), engine, pipelines.version_of(db, "p", 1), 60, "request"
        )

    async def fill():
        first = await database.write(start, "a", "cloud")
        await database.write(start, "b", "cloud/lake")
        await database.write(start, "elsewhere", "plant-1")
        with pytest.raises(Overloaded, match="cloud has 2 active runs"):
            await database.write(start, "c", "cloud")
        await database.write(runs.cancel, first.id, True)
        await database.write(start, "c", "cloud")

    monkeypatch.setattr(runs, "MAX_ACTIVE", 2)
    asyncio.run(fill())


def test_runs_with_other_parameters_take_turns(database):
    def backfill(db):
        pipelines.publish(db, pipeline("a"))
        configurations.save(db, Batch.parse({"kind": "batch", "name": "b", "pipeline": "p"}))
        saved, version = configurations.get(db, "b"), pipelines.version_of(db, "p", 1)
        queue = [runs.create(db, saved, "cloud", version, 60, "request", {"n": n}) for n in range(3)]
        assert runs.next_in_line(db) == []
        for ended, following in pairwise(queue):
            runs.cancel(db, ended.id, True)
            assert runs.next_in_line(db) == [following]
            runs.give_turn(db, following, 60)

    asyncio.run(database.write(backfill))


def one(db):
    return db.scalar(sa.select(1))


@pytest.mark.parametrize("kind", ["read", "write"])
def test_a_server_that_falls_silent_is_given_up_and_dialled_again(postgres_url, monkeypatch, kind):
    for name in ("READ_SECONDS", "WRITE_SECONDS"):
        monkeypatch.setattr(f"tidegate_gateway.store.postgresql.{name}", 1)

    async def try_it(transact):
        with pytest.raises(Unavailable):
            await transact(lambda db: relay.cut() or one(db))
        relay.drop()
        assert await transact(one) == 1
        relay.cut()  # While the connection rests.
        assert await transact(one) == 1

    with closing(Relay.before(postgres_url)) as relay, closing(Database(relay.url)) as database:
        asyncio.run(try_it(getattr(database, kind)))


def test_a_silent_server_does_not_keep_a_gateway_from_stopping(postgres_url):
    async def stop():
        cut = threading.Event()
        stuck = asyncio.create_task(database.write(lambda db: relay.cut() or cut.set() or one(db)))
        await asyncio.to_thread(eventually, cut.is_set)
        database.close()
        with pytest.raises(Unavailable):
            await asyncio.wait_for(stuck, 20)

    with closing(Relay.before(postgres_url)) as relay:
        database = Database(relay.url)
        asyncio.run(stop())
