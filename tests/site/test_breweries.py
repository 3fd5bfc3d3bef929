"""The main job on real data: 11,822 breweries through a service on an agent."""

import sqlite3
from contextlib import closing

import pytest

from tests.breweries import PIPELINE, read, through

pytestmark = pytest.mark.shares_cluster

SERVICE = """
---
kind: service
name: breweries
pipeline: breweries
engine: plant-1
inputs: {countries: {connection: reference, dataset: countries}}
"""


def test_every_url_and_call_size_gives_the_same_rows(cluster, shared_data, tmp_path):
    with closing(sqlite3.connect(tmp_path / "reference.db")) as db, db:
        db.execute("create table countries (code text, name text primary key, continent text)")
        db.executemany(
            "insert into countries values (:code, :name, :continent)",
            read(shared_data / "countries/countries.csv"),
        )
    cluster.agent.connect("reference", f"sqlite:///{tmp_path}/reference.db", "serve")
    deployed = cluster.deploy(PIPELINE + SERVICE)
    rows = read(shared_data / "breweries/breweries.csv")

    records, rejected = through(cluster, deployed["url"], rows, 5000)
    assert through(cluster, deployed["agent_url"], rows, 5000) == (records, rejected)
    assert (len(records), len(rejected)) == (11_822 - 81, 81)
    refused = {each["index"] for each in rejected}
    kept = [row for index, row in enumerate(rows) if index not in refused]
    assert [(each["id"], each["longitude"]) for each in records] == [
        (row["id"], row["longitude"]) for row in kept
    ]
    assert [each["postal_code"] for each in records] == [
        row["postal_code"] and row["postal_code"].strip() for row in kept
    ]
    assert {each["continent"] for each in records if each["country_code"] == "US"} == {"NA"}
    assert records[0]["phone"] == "+499261628000"

    sample = rows[::20]
    together = through(cluster, deployed["url"], sample, 5000)
    assert [through(cluster, deployed[url], sample, 1) for url in ("url", "agent_url")] == [together] * 2
