"""Backup and restore, between both kinds of store, and replacing a lost admin key."""

import json
import shutil
import zipfile
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from tests.batches.jobs import ended, start
from tests.cluster import Cluster, eventually
from tests.console.visits import link_for
from tests.databases import sql
from tests.operations.estate import furnish
from tidegate.client import Client
from tidegate.schema.errors import Conflict, Invalid, NotFound, Unauthenticated
from tidegate_gateway.recovery.admin_key import replace_admin_key
from tidegate_gateway.recovery.backup import back_up
from tidegate_gateway.recovery.home import Store
from tidegate_gateway.recovery.restore import restore
from tidegate_gateway.store import audit, configurations, pipelines, runs, tables

SHOUT = """
from tidegate import RecordStep

class Shout(RecordStep):
    def process(self, record, context):
        return {**record, "name": record["name"].upper()}
"""
SERVICES = """
{kind: rule_set, name: named, columns: {name: text}, steps: [check: {rule: name is not null}]}
---
kind: pipeline
name: shout
inputs: {rows: {columns: {name: text}}}
steps: [use: {rule_set: named}, plugin: {module: shouting, class: Shout}]
---
{kind: service, name: shout, pipeline: shout}
---
{kind: service, name: plant, pipeline: tidy, identifier: plant, engine: plant-1}
"""
LEFT_BEHIND = {"sessions", "invitations", "replicas", "outbox", "watches"}


def rows_of(url):
    with closing(Store(url)) as store, store.transaction(writes=False) as db:
        return {
            table.name: [row._asdict() for row in db.execute(sa.select(table).order_by(*table.primary_key))]
            for table in tables.metadata.sorted_tables
        }


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A running gateway with a row in every table, and its backup."""
    with Cluster(tmp_path_factory.mktemp("origin")) as cluster:
        home = cluster.gateway.home
        (home / "plugins").mkdir()
        (home / "plugins" / "shouting.py").write_text(SHOUT)
        agent = cluster.add_agent("plant-1")
        furnish(cluster)
        cluster.deploy(SERVICES)
        cluster.api("POST", "configurations/shout/deploy")
        assert ended(cluster, start(cluster, "nightly"))["status"] == "succeeded"
        draft = cluster.api("GET", "pipelines/tidy/draft")
        edit = {"document": draft["document"] | {"description": "\0 ü"}, "revision": draft["revision"]}
        cluster.api("PUT", "pipelines/tidy/draft", edit)
        cluster.api("POST", "invitations", {"agent": "plant-2", "hostnames": ["localhost"]}, scope="admin")
        link_for(cluster)
        sql(
            f"sqlite:///{home}/gateway.db",
            "insert into hostnames values ('plant.example.test', 'plant-1')",
            "insert into steps values ('plant-2', 'scale')",
            "insert into channels values ('ops', 'ops', 'none', 'none://', '24h', null, null)",
            "insert into faults values ('a batch', 'failed', 'ops', '[]')",
            "insert into outbox values (1, 'ops', 'a batch', '{}', 0, 1e12, null)",
            "insert or replace into watches values ('agent:plant-1', strftime('%s'))",
        )
        shop = cluster.api("POST", "keys", {"name": "shop"}, scope="admin")
        file = cluster.folder / "backup.zip"
        before = rows_of(home / "gateway.db")
        cluster.cli("gateway", "backup", "--home", home, file)
        yield SimpleNamespace(cluster=cluster, agent=agent, file=file, shop=shop, rows=before)


def test_every_row_survives_sqlite_to_postgresql_and_back(origin, postgres_url, tmp_path):
    assert origin.file.stat().st_mode & 0o777 == 0o600
    assert [name for name, rows in origin.rows.items() if not rows] == []
    restore(tmp_path / "replica", postgres_url, origin.file)
    back_up(tmp_path / "replica", postgres_url, tmp_path / "second.zip")
    restore(tmp_path / "single", None, tmp_path / "second.zip")
    with zipfile.ZipFile(origin.file) as archive:
        wanted = rows_of(Path(archive.extract("store.db", tmp_path)))
    assert {name: len(rows) for name, rows in wanted.items()} == {n: len(r) for n, r in origin.rows.items()}
    epoch = wanted["gateway"][0].pop("epoch")
    for url, added in ((postgres_url, "backup"), (tmp_path / "single" / "gateway.db", "restore")):
        found = rows_of(url)
        assert epoch < (epoch := found["gateway"][0].pop("epoch"))
        # The second entry took its id from PostgreSQL's sequence.
        assert [found["audit"].pop()["action"] for _ in range(2)] == [added, "restore"]
        changed = {name: [] for name in LEFT_BEHIND}
        assert json.dumps(found) == json.dumps(wanted | changed)
    assert sql(postgres_url, "select count(*) from runs where earlier is null") == [(1,)]
    for name in ("connections.yaml", "plugins/shouting.py", "admin.json"):
        assert (tmp_path / "single" / name).read_bytes() == (origin.cluster.gateway.home / name).read_bytes()


def test_a_store_that_is_in_use_or_not_empty_is_refused(origin, tmp_path):
    home = origin.cluster.gateway.home
    with pytest.raises(OSError, match="is running"):
        restore(home, None, origin.file)
    with pytest.raises(Conflict, match="not empty"):
        restore(tmp_path / "other", f"sqlite:///{home}/gateway.db", origin.file)
    assert [each.name for each in (tmp_path / "other").iterdir()] == [".lock"]
    with pytest.raises(Conflict, match="exists"):
        back_up(home, None, origin.file)
    with pytest.raises(NotFound, match="--database"):
        back_up(tmp_path / "other", None, tmp_path / "none.zip")


def test_a_damaged_backup_restores_nothing(origin, tmp_path):
    whole = origin.file.read_bytes()
    middle = len(whole) // 2
    for content in (b"", whole[:middle], whole[:middle] + bytes(8) + whole[middle + 8 :]):
        (tmp_path / "bad.zip").write_bytes(content)
        with pytest.raises(Invalid, match="damaged"):
            restore(tmp_path / "home", None, tmp_path / "bad.zip")
    assert [each.name for each in (tmp_path / "home").iterdir()] == [".lock"]


def test_an_older_backup_is_migrated_and_a_newer_one_is_refused(origin, tmp_path, monkeypatch):
    later = shutil.copytree(files("tidegate_gateway.store") / "migrations", tmp_path / "migrations")
    newest = max(each.name for each in later.glob("versions/*.py"))[:4]
    (later / "versions" / "later.py").write_text(
        "from alembic import op\n"
        f'revision, down_revision = "later", "{newest}"\n'
        "def upgrade(): op.execute(\"update api_keys set name = 'new ' || name\")\n"
    )
    with monkeypatch.context() as next_release:
        next_release.setattr("tidegate_gateway.store.database.MIGRATIONS", str(later))
        # The new release is installed, and the old gateway still runs.
        back_up(origin.cluster.gateway.home, None, tmp_path / "older.zip")
        assert "new shop" in restore(tmp_path / "new", None, tmp_path / "older.zip").keys
        back_up(tmp_path / "new", None, tmp_path / "newer.zip")
    assert "shop" in [each["name"] for each in origin.cluster.api("GET", "keys", scope="admin")]
    with zipfile.ZipFile(tmp_path / "format.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 2}')
    for name in ("newer.zip", "format.zip"):
        with pytest.raises(Invalid, match="newer Tidegate"):
            restore(tmp_path / "old", None, tmp_path / name)


def test_a_restore_repeats_no_run_and_replaces_no_file(origin, tmp_path):
    restore(tmp_path / "first", None, origin.file)
    with closing(Store(tmp_path / "first" / "gateway.db")) as store, store.transaction(writes=True) as db:
        saved = configurations.get(db, "nightly")
        scheduled = saved.document | {"schedule": {"cron": "0 0 1 1 *"}}
        db.execute(sa.update(tables.configurations).filter_by(id=saved.id).values(document=scheduled, due=1))
        queued = runs.create(db, saved, "cloud", pipelines.version_of(db, "tidy"), 3600, "request")
        runs.assign(db, queued, "an-instance")
    back_up(tmp_path / "first", None, tmp_path / "busy.zip")
    (tmp_path / "second").mkdir()
    (tmp_path / "second" / "connections.yaml").write_text("connections: {}\n")
    done = restore(tmp_path / "second", None, tmp_path / "busy.zip")
    assert (done.cancelled_runs, done.kept_files) == ([queued.id], ["connections.yaml"])
    assert (tmp_path / "second" / "connections.yaml").read_text() == "connections: {}\n"
    with closing(Store(tmp_path / "second" / "gateway.db")) as store, store.transaction(writes=False) as db:
        # Its site may still be running it, and has to be told to stop.
        assert [(run.active, run.pending_request) for run in runs.unsettled(db)] == [(False, "cancel")]
        assert configurations.due_now(db) == []
        assert configurations.get(db, "nightly").due
        assert audit.newest(db, audit.Filter(), 1)[0].channel == "home"


def test_a_lost_home_comes_back_on_postgresql_and_gets_a_new_admin_key(origin, postgres_url):
    cluster, agent, home = origin.cluster, origin.agent, origin.cluster.gateway.home
    direct = f"{agent.url}/v1/api/services/plant"
    cluster.api("POST", "configurations/plant/undeploy")
    cluster.api("DELETE", f"keys/{origin.shop['key']}", scope="admin")
    assert cluster.call(direct).status_code == 404
    cluster.gateway.kill()
    shutil.rmtree(home)

    for environment in (cluster.environment, cluster.gateway.environment):
        environment["TIDEGATE_DATABASE"] = postgres_url
    told = cluster.cli("gateway", "restore", "--home", home, origin.file)
    assert "Keys that work: admin, shop" in told.stdout and "Revoke them again" in told.stderr
    cluster.start_gateway()
    eventually(lambda: cluster.is_online(agent))
    token = Client(cluster.url, **origin.shop).token()["access_token"]
    urls = [direct, *(f"{cluster.url}/v1/api/services/{name}" for name in ("plant", "tidy", "shout"))]
    names = [cluster.call(url, {"name": " a "}, token=token).json()["records"][0]["name"] for url in urls]
    assert names == ["a", "a", "a", " A "]
    assert ended(cluster, start(cluster, "nightly"))["status"] == "succeeded"

    with pytest.raises(Conflict, match="another admin key"):
        replace_admin_key(home, postgres_url, "ann")
    (home / "admin.json").unlink()
    done = json.loads(cluster.cli("gateway", "replace-admin-key", "--home", home, "--json").stdout)
    assert done["revoked"] == [cluster.admin["key"]]
    for url in urls[:2]:
        eventually(lambda url=url: cluster.call(url).status_code == 401)
    with pytest.raises(Unauthenticated):
        cluster.client.token()
    admin = Client(cluster.url, **json.loads((home / "admin.json").read_text()))
    found = admin.send("GET", "audit", scope="admin", channel="home")
    assert [each["action"] for each in found] == ["replace_admin_key", "restore"]
    assert found[0]["objects"] == ["admin", done["key"], cluster.admin["key"]]
