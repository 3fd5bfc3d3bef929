"""What each release stored opens whole. A folder here is never recorded again once its release is out."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.alerts.receivers import Webhook
from tests.batches.jobs import ended, resumed, start
from tests.cluster import Cluster, Server, eventually, free_port
from tests.databases import sql
from tests.released.record import checksums_of_migrations
from tidegate.schema.errors import Conflict
from tidegate_agent.identity import key_and_request
from tidegate_gateway.auth.authority import Authority, new_authority, requested_key
from tidegate_gateway.auth.issuer import new_signing_key
from tidegate_gateway.recovery.admin_key import replace_admin_key
from tidegate_gateway.recovery.home import Store
from tidegate_gateway.store import copying, runs, snapshot, tables
from tidegate_gateway.store.database import Database

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/store.sql"))


def lay_out(release, cluster):
    """With new keys, and with no time passed since the runs, which would otherwise be forgotten."""
    shutil.copytree(release, cluster.folder, dirs_exist_ok=True)
    home = cluster.folder / "agent"
    authority = new_authority()
    with closing(sqlite3.connect(cluster.gateway.home / "gateway.db")) as db, db:
        db.executescript((release / "store.sql").read_text())
        db.execute("update gateway set ca_key = ?, ca_certificate = ?", authority)
        db.execute("update signing_keys set private_key = ?", [new_signing_key()])
        db.execute("update audit set time = ?", [time.time()])
    with closing(Database(cluster.gateway.home / "gateway.db")) as store:
        store.migrate()
    replace_admin_key(cluster.gateway.home, None, "admin")

    options = ["--port", free_port(), "--tunnel-address", f"127.0.0.1:{cluster.tunnel_port}"]
    agent = Server("agent", home, options, cluster.environment | {"FILES": str(cluster.folder / "files")})
    agent.instance = json.loads((home / "agent.json").read_text())["instance"]
    key, request = key_and_request()
    issued = Authority(*authority, timedelta(days=90)).for_agent(
        agent.instance, ["localhost"], requested_key(request)
    )
    (home / "identity.pem").write_text(key + issued)
    (home / "ca.pem").write_text(authority[1])
    for file in home.glob("runs/*/run.json"):
        state = json.loads(file.read_text())
        state["record"]["ended"] = "2999-01-01T00:00:00Z"
        file.write_text(json.dumps(state))
    return agent


def check_what_came_with_0_2_0(cluster):
    files, crm = cluster.folder / "files", f"sqlite:///{cluster.folder}/files/crm.db"

    def succeeds(run):
        return ended(cluster, run)["status"] == "succeeded"

    assert ("auditor", "view") in [
        (key["name"], key["scope"]) for key in cluster.api("GET", "keys", scope="admin")
    ]
    assert [each["name"] for each in cluster.api("GET", "rule-sets")] == ["contact"]

    # Of the two rejected rows one is mended, and only the file that comes now is new.
    _, first = (each["id"] for each in cluster.api("GET", "runs", configuration="contacts"))
    assert [each["id"] for each in cluster.api("GET", "quality/contacts")["runs"]] == [first]
    mended, still_open = cluster.api("POST", f"runs/{first}/rows", {"state": "all"})["rows"]
    assert (mended["is_mended"], still_open["is_mended"]) == (True, False)
    edits = {"rows": {still_open["id"]: {"mail": "c@x.example"}}}
    assert succeeds(cluster.api("POST", f"runs/{first}/mend", edits)["id"])
    (files / "acme-2.csv").write_text("id,mail\n1,NEW@x.example\n")
    run = ended(cluster, start(cluster, "contacts"))
    assert (run["status"], run["inputs"]["rows"]["files"]) == ("succeeded", ["acme-2.csv"])
    current = [(1, "new@x.example", "acme"), (2, "b@x.example", "acme"), (3, "c@x.example", "acme")]
    assert sql(crm, "SELECT * FROM contacts ORDER BY id") == current
    assert sorted((files / "contacts.csv").read_text().split()[1:]) == [
        ",".join(map(str, row)) for row in current
    ]
    assert sql(crm, "SELECT id FROM log ORDER BY id") == [(1,), (1,), (2,), (3,)]

    ids = dict(sql(crm, "SELECT id, person FROM people"))
    (files / "people.csv").write_text("id,name,email\n0,Bo Lind,bo@y.example\nb,Bo Lind,bo@y.example\n")
    assert succeeds(start(cluster, "people"))
    assert dict(sql(crm, "SELECT id, person FROM people")) == ids | {"0": ids["b"]}

    # The half-written run keeps its parameter, and the channel hears that its fault is over.
    (halves,) = cluster.api("GET", "runs", configuration="halves")
    with pytest.raises(Conflict, match="half-written"):
        start(cluster, "halves")
    sql(crm, "DROP TABLE halves", "CREATE TABLE halves (id integer, name text)")
    with Webhook() as webhook:
        cluster.api("POST", "channels", {"name": "ops", "url": webhook.url, "replace": True}, scope="admin")
        assert resumed(cluster, halves["id"])["parameters"] == {"part": "first"}
        eventually(lambda: webhook.titles("halves"))
    assert (files / "first.csv").read_text().split() == ["id,name", "7,Ab"]
    assert sql(crm, "SELECT * FROM halves") == [(7, "Ab")]


each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)


@each_release
def test_a_store_and_a_home_open_whole(release, tmp_path):
    cluster = Cluster(tmp_path, "--keep-runs", "876000h")
    agent = lay_out(release, cluster)

    def answer(service, **record):
        return cluster.call(f"{cluster.url}/v1/api/services/{service}", record).json()["records"]

    with cluster:
        cluster.agents.append(agent)
        cluster.start_agent(agent)
        assert "damaged" not in agent.log() + cluster.gateway.log()
        assert answer("colour", code="r") == [{"code": "r", "colour": "red"}]
        assert answer("tidy", id=1, name=" Ab ") == [{"id": 1, "name": "AB"}]
        cluster.api("POST", "configurations/tidy/rollback")
        assert answer("tidy", id=1, name=" Ab ") == [{"id": 1, "name": "Ab"}]
        assert cluster.api("GET", "pipelines/tidy/draft")["document"]["description"] == "edited"
        (shop,) = (each for each in cluster.api("GET", "keys", scope="admin") if each["name"] == "shop")
        assert (shop["services"], shop["rate"]) == (["tidy"], 5)
        assert "create_key" in json.dumps(cluster.api("GET", "audit", scope="admin"))

        failed, succeeded = cluster.api("GET", "runs", configuration="nightly")
        assert (failed["status"], succeeded["status"]) == ("failed", "succeeded")
        (tmp_path / "files" / "in.csv").unlink()  # So the rows can come only from the checkpoint.
        assert resumed(cluster, failed["id"])["status"] == "succeeded"
        assert (tmp_path / "files" / "out.csv").read_text().split() == ["id,name", "7,Ab", "7,AB"]
        if release.name != "0.1.0":
            check_what_came_with_0_2_0(cluster)


@each_release
def test_a_store_in_postgresql_is_migrated_with_all_its_rows(release, tmp_path, postgres_url):
    def rows_of(store, of_tables):
        with store.transaction(writes=False) as db:
            return [
                db.execute(sa.select(each).order_by(*each.primary_key)).mappings().all() for each in of_tables
            ]

    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.executescript((release / "store.sql").read_text())
    with closing(Store(tmp_path / "store.db")) as recorded, closing(Store(postgres_url)) as store:
        store.migrate_to(recorded.migration())
        with recorded.transaction(writes=False) as source, store.transaction(writes=True) as target:
            as_released = copying.tables_in(source)
            copying.copy(source, target, as_released)
        before = rows_of(recorded, as_released)
        store.migrate()
        recorded.migrate()
        assert rows_of(store, as_released) == before
        assert rows_of(store, tables.metadata.sorted_tables) == rows_of(
            recorded, tables.metadata.sorted_tables
        )
        with store.transaction(writes=False) as db:
            assert list(snapshot.after(db, snapshot.Snapshot()).deployments) == ["colour", "tidy"]
            assert [run.record.status for run in runs.newest(db, 9, "nightly", None, None)] == [
                "failed",
                "succeeded",
            ]


def test_no_released_migration_has_changed():
    released = [json.loads(file.read_text()) for file in Path(__file__).parent.glob("*/migrations.json")]
    assert released
    for checksums in released:
        assert checksums.items() <= checksums_of_migrations().items(), "add a new migration instead"
