"""Real data from CSV to PostgreSQL on an agent."""

import csv
import json
import shutil

import pytest

from tests.batches.jobs import ended, start
from tests.breweries import PIPELINE, read, through
from tests.databases import sql

pytestmark = pytest.mark.shares_cluster


def test_each_mode_then_mended_rejects_and_the_same_rows_as_a_service(
    cluster, shared_data, postgres_url, tmp_path
):
    for name in ("breweries", "countries"):
        shutil.copyfile(shared_data / name / f"{name}.csv", tmp_path / f"{name}.csv")
    cluster.agent.connect("files", tmp_path, "write", "serve")
    cluster.agent.connect("db", postgres_url, "write")
    countries = {"connection": "files", "dataset": "countries.csv"}

    def run(source, mode):
        document = {
            "kind": "batch",
            "name": "load",
            "pipeline": "breweries",
            "inputs": {"breweries": {"connection": "files", "dataset": source}, "countries": countries},
            "outputs": {"result": {"connection": "db", "dataset": "breweries", "mode": mode}},
            "rejected": {"connection": "files", "dataset": "rejected.csv", "mode": "drop"},
        }
        cluster.apply(f"{PIPELINE}---\n{json.dumps(document)}")
        record = ended(cluster, start(cluster, "load"))
        assert record["status"] == "succeeded", record["error"]
        return record["nodes"]["main"]["rejected_by_step"], sql(
            postgres_url, "select count(*) from breweries"
        )[0][0]

    for mode, times in (("drop", 1), ("append", 2), ("truncate", 1)):
        assert run("breweries.csv", mode) == ({"us_postal_code": 81}, times * 11_741)

    service = {"kind": "service", "name": "s", "pipeline": "breweries", "engine": "plant-1"}
    url = cluster.deploy(json.dumps(service | {"inputs": {"countries": countries}}))["url"]
    records, rejections = through(cluster, url, read(tmp_path / "breweries.csv"), 5000)
    stored = [row[0] for row in sql(postgres_url, "select to_json(breweries) from breweries")]
    assert {each["id"]: each for each in stored} == {each["id"]: each for each in records}
    rejected = read(tmp_path / "rejected.csv")
    assert [(int(row["_row"]) - 1, row["_reason"]) for row in rejected] == [
        (each["index"], each["reason"]) for each in rejections
    ]

    with (tmp_path / "mended.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rejected[0])
        writer.writeheader()
        writer.writerows(
            row | {"postal_code": row["postal_code"].strip("-")[:5].zfill(5)} for row in rejected
        )
    assert run("mended.csv", "append") == ({}, 11_822)
    assert sql(postgres_url, "select count(distinct id) from breweries") == [(11_822,)]
