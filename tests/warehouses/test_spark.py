"""All that runs against a real Apache Spark. It is one file, so that one process starts one server."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.batches.jobs import ended, start
from tests.cluster import eventually, is_running
from tests.connections.test_conformance import NEW, OLD, people
from tests.databases import reading
from tests.engines import random_pipelines, test_agreement, test_datasets
from tests.engines.running import plan_of
from tests.runs.site import batch, is_running_node, pipeline
from tests.site.test_breweries import PIPELINE, read, through
from tests.warehouses.suite import *  # noqa: F403
from tests.warehouses.suite import IN_EACH_MODE, Refused, Warehouse, mangled_cells, seeded, table
from tidegate.connections.base import Stamp
from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.kinds import kind_of
from tidegate.connections.warehouse import stamps
from tidegate.connections.warehouse.spark_tables import Delta, Swapped
from tidegate.engines.sql.reading import read as read_table
from tidegate.engines.sql.tables import Tables
from tidegate.plugins.snapshot import take_snapshot
from tidegate.schema.errors import Invalid, TimedOut
from tidegate.site.messages import Proposal
from tidegate.site.responder import Responder
from tidegate.spec.dataset import Dataset


@pytest.fixture(scope="module")
def warehouse(spark_url):
    with closing(kind_of(spark_url)(spark_url)) as server:

        def new_url(schema):
            server.pooled(lambda session: session.run(f"CREATE SCHEMA {schema}"))
            return f"{spark_url}/;schema={schema}"

        warehouse = Warehouse(new_url, {"match": Refused}, ["truncate", "drop"])
        with closing(warehouse.connection):
            yield warehouse


@seeded
def test_random_pipelines(warehouse, seed, monkeypatch):
    monkeypatch.setenv(random_pipelines.KEY, "a key for tests")
    for steps, plan, records in random_pipelines.pipelines(seed, 3):
        print(steps)
        warehouse.agrees(plan, records)


@seeded
@pytest.mark.parametrize("test", [test_agreement.test_patterns, test_agreement.test_joins])
def test_agreement_of(warehouse, test, seed, monkeypatch):
    monkeypatch.setattr(test_agreement, "assert_agree", warehouse.agrees)
    test(seed)


@seeded
def test_random_cells_are_read_alike(warehouse, seed):
    warehouse.agrees(*mangled_cells(seed))


def test_the_two_zeros_are_alike(warehouse):
    test_datasets.test_the_two_zeros_are_alike(warehouse)


def test_the_case_of_every_character_up_to_u_ffff(warehouse):
    characters = [chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000]
    records = [{"s": " a".join(characters[at : at + 256])} for at in range(0, len(characters), 256)]
    warehouse.agrees(
        plan_of({"s": "text"}, [{"derive": {"column": "s", "value": "upper(s) || lower(s)"}}]), records
    )


@pytest.mark.parametrize("test", IN_EACH_MODE)
def test_each_mode(target, test):
    test(target, ["truncate", "drop"][IN_EACH_MODE.index(test) % 2])


def test_a_format_without_a_commit_is_refused_with_the_reason(target):
    target.write(people(OLD))
    with pytest.raises(Invalid, match="plain parquet files, which have no commit"):
        target.write(people(NEW), "append")
    target.connection.pooled(lambda session: session.run("CREATE TABLE loose (id BIGINT) USING csv"))
    assert target.rows() == OLD
    target.name = "loose"
    with pytest.raises(Invalid, match="cannot be written all or nothing, as it is a csv table"):
        target.write({"id": [1]}, "drop")


def test_a_crash_between_the_renamings_loses_nothing(target, monkeypatch):
    first, rename = target.write(people(OLD)), Swapped._rename
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Swapped, "_rename", lambda *arguments: (rename(*arguments), 1 / 0))
        target.write(people(NEW))
    assert target.stamp() == first.stamp
    target.write({"name": ["Grace"], "id": [3]})
    assert (target.rows(), target.connection.pooled(lambda session: session.tables())) == (NEW, ["people"])


def test_rows_stay_apart_in_a_table_that_has_grown_since_it_was_counted(warehouse):
    with closing(warehouse.connection.connect()) as session:
        session.run("CREATE TEMPORARY VIEW counted AS SELECT * FROM RANGE(0, 2, 1, 2)")
        grown = "RANGE(0, 6, 1, 2)", session.existing("counted"), session.numbering("counted")
        store = Tables(warehouse.dialect, None, session, "grown_", {})
        input_, dataset = plan_of({"id": "integer"}, []).inputs["rows"], Dataset(**table("counted"))
        rows, _ = read_table(store, input_, dataset, grown, extra=False).finish()
        assert session.run(f"SELECT COUNT(DISTINCT _order) FROM {rows.source()}") == [(6,)]


def test_delta_s_history_is_read_by_a_statement_of_its_own(warehouse, monkeypatch):
    """A query stands in for the history. Apache Spark parses no `DESCRIBE` inside a query."""
    stamp = Stamp("c", "result", "r", datetime.now(UTC))
    with closing(warehouse.connection.connect()) as session:
        note = session.syntax.text(stamps.spelt([stamp]))
        notes = f"VALUES (1, NULL), (2, {note}) AS h(version, userMetadata)"
        history = {"DESCRIBE HISTORY `people`": session.spark.sql(f"SELECT * FROM {notes}")}
        monkeypatch.setattr(session.spark, "sql", history.get)
        assert Delta(session, "people", exists=True).last_write("c", "result") == stamp


def test_a_table_has_one_place_however_it_is_spelt(warehouse, spark_url):
    schema, place = warehouse.url.rpartition("=")[2], warehouse.connection.place
    with closing(kind_of(spark_url)(spark_url)) as other:
        assert place("people") == place(f"{schema.upper()}.People") == other.place(f"{schema}.people")
        assert place("people") != other.place("people")


def test_a_session_that_has_ended_is_replaced(warehouse):
    ended_one = warehouse.connection.pooled(lambda session: session.spark.client.release_session() or session)
    assert warehouse(plan_of({"i": "integer"}, []), [{"i": 1}])["records"] == [{"i": 1}]
    assert warehouse.connection.pooled(lambda session: session) is not ended_one


PLUGIN = """
import os, pathlib, time
from tidegate import RecordStep, Reject

class Double(RecordStep):
    adds = {"twice": "integer"}

    def process(self, record, context):
        if record["n"] < 0:
            raise Reject("negative")
        while record["n"] == 99:
            pathlib.Path(context.settings["file"]).write_text(str(os.getpid()))
            time.sleep(0.05)
        return {**record, "twice": 2 * record["n"]} if record["n"] else None
"""


def test_a_plug_in_runs_in_spark_and_a_cancel_stops_its_query(site, tmp_path):
    (site.home / "plugins").mkdir()
    (site.home / "plugins" / "doubling.py").write_text(PLUGIN)
    site.restart(plugins=lambda _: take_snapshot(site.home))
    beat = tmp_path / "beat"
    document = pipeline(
        steps=[{"plugin": {"module": "doubling", "class": "Double", "settings": {"file": str(beat)}}}]
    )
    bound = batch(
        engine="cloud/lake", inputs={"rows": table("rows")}, outputs={"result": table("result", "drop")}
    )
    bound["rejected"] = table("rejected", "drop")
    site.load("rows", {"id": ["a", "b", "c"], "n": [2, -1, 0]})
    record = site.run(document, bound)
    assert (record.error, record.nodes["main"].rows_filtered) == (None, 1)
    assert site.read("result") == [{"id": "a", "n": 2, "twice": 4}]
    assert [(row["id"], row["_reason"]) for row in site.read("rejected")] == [("b", "negative")]

    site.load("rows", {"id": ["a"], "n": [99]})
    run = site.start(document, bound)
    site.wait(run, is_running_node("main"))
    in_spark = int(eventually(lambda: beat.exists() and beat.read_text()))
    site.cancel(run)
    record = site.wait(run)
    assert (record.status, record.notes) == ("cancelled", [])
    eventually(lambda: not is_running(in_spark))


def test_a_call_that_runs_out_of_time_stops_its_query(warehouse, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "doubling.py").write_text(PLUGIN)
    step = {"module": "doubling", "class": "Double", "settings": {"file": str(tmp_path / "beat")}}
    service = {"kind": "service", "name": "s", "pipeline": "p", "engine": "cloud/lake"}
    with closing(Catalog(tmp_path)) as catalog:
        catalog.add("lake", Entry(url=warehouse.url, allow=["serve"]))
        proposal = Proposal("", service, pipeline(steps=[{"plugin": step}]))
        answer = Responder(proposal, catalog, take_snapshot(tmp_path)).answer
        with pytest.raises(TimedOut, match="its query was stopped"):
            answer(b'{"records": [{"n": 99}]}', Caller(3))
        assert json.loads(answer(b'{"records": [{"n": 4}]}', Caller(120)))["records"][0]["twice"] == 8


def test_the_breweries_on_an_agent_and_on_spark(cluster, shared_data, warehouse, tmp_path):
    url, names = warehouse.new_url(), ("breweries", "countries")
    for name in names:
        shutil.copyfile(shared_data / name / f"{name}.csv", tmp_path / f"{name}.csv")
    cluster.agent.connect("files", tmp_path, "write", "serve")
    cluster.agent.connect("lake", url, "write", "serve")
    eventually(lambda: "plant-1/lake" in [each["name"] for each in cluster.api("GET", "engines")])
    files = {
        name: {"connection": "files", "dataset": f"{name}.csv"} for name in (*names, "result", "rejected")
    }

    def run(name, pipeline, inputs, outputs, **rest):
        outputs = {key: each | {"mode": "drop"} for key, each in outputs.items()}
        rejected = {"rejected": outputs.pop("rejected")} if "rejected" in outputs else {}
        document = {"kind": "batch", "name": name, "pipeline": pipeline, "inputs": inputs, "outputs": outputs}
        cluster.apply(json.dumps(document | rejected | rest))
        record = ended(cluster, start(cluster, name))
        assert record["status"] == "succeeded", record["error"]
        return record["engine"]

    copy = {
        "kind": "pipeline",
        "name": "copy",
        "inputs": {name: {"columns": {"name": "text"}} for name in names},
        "nodes": {f"{name} out": {"from": name} for name in names},
        "outputs": {name: f"{name} out" for name in names},
    }
    cluster.apply(f"{PIPELINE}---\n{json.dumps(copy)}")
    sources, tables = {name: files[name] for name in names}, {name: table(name) for name in names}
    written = ("result", "rejected")
    assert run("load", "copy", sources, tables) == "plant-1"
    assert run("here", "breweries", sources, {name: files[name] for name in written}) == "plant-1"
    assert run("there", "breweries", tables, {name: table(name) for name in written}) == "plant-1/lake"
    with closing(kind_of(url)(url)) as lake:
        for name, count in zip(written, (11_741, 81), strict=True):
            here, there = read(tmp_path / f"{name}.csv"), reading(lake, name).to_pylist()
            spelt = [
                {
                    row["id"]: [(key, str(cell or "")) for key, cell in row.items() if key != "_run"]
                    for row in rows
                }
                for rows in (here, there)
            ]
            assert len(there) == count and spelt[0] == spelt[1]

    rows, answers = read(tmp_path / "breweries.csv")[::8], []
    for engine, countries in (("plant-1", files["countries"]), ("plant-1/lake", table("countries"))):
        service = {"kind": "service", "name": "s", "pipeline": "breweries", "engine": engine, "timeout": "1m"}
        deployed = cluster.deploy(json.dumps(service | {"inputs": {"countries": countries}}))
        assert deployed["engine"] == engine
        answers.append(through(cluster, deployed["url"], rows, 5000))
    assert answers[0] == answers[1] and answers[0][1]

    explained = cluster.cli("explain", "there").stdout
    assert "FROM `breweries`" in explained and "reject, by us_postal_code" in explained
    assert "takes no SQL" in cluster.cli("explain", "here", code=1).stderr
    checked = cluster.cli("engines", "check", "plant-1/lake", "--step", "trim", "--step", "match").stdout
    assert "refused: match" in checked and "same" in checked.splitlines()[-1]
