"""Fixed tables and steps over a whole dataset, in deployed services."""

import json

import pytest

from tidegate.schema.errors import Invalid

pytestmark = pytest.mark.shares_cluster

DOCUMENTS = """\
kind: pipeline
name: {name}
inputs: {{rows: {{columns: {{t: text}}}}}}
steps: {steps}
---
kind: service
name: {name}
pipeline: {name}
engine: plant-1
"""


def test_a_version_holds_its_table(cluster, tmp_path):
    text = DOCUMENTS.format(name="lookup", steps="[table_lookup: {column: t, file: t.csv}]")
    (tmp_path / "p.yaml").write_text(text)

    def applied(entry):
        (tmp_path / "t.csv").write_text("key,value\n" + "".join(f"k{n},{entry} {n}\n" for n in range(50_000)))
        pipeline, service = json.loads(cluster.cli("apply", tmp_path / "p.yaml", "--deploy", "--json").stdout)
        (tmp_path / "t.csv").unlink()
        (record,) = cluster.call(service["deployment"]["url"], {"t": "k49999"}).json()["records"]
        return pipeline["version"], record["t"]

    assert [applied(each) for each in ("old", "old", "new")] == [(1, "old 49999")] * 2 + [(2, "new 49999")]
    with pytest.raises(Invalid, match="only the tidegate command reads a file"):
        cluster.apply(text)


def test_a_group_sees_one_call(cluster):
    steps = '[group: {by: t, aggregates: {n: "count(*)"}}, check: {rule: n > 1}]'
    url = cluster.deploy(DOCUMENTS.format(name="totals", steps=steps))["url"]
    for _ in range(2):
        assert cluster.call(url, {"t": "a"}, {"t": "b"}, {"t": "a"}).json() == {
            "records": [{"t": "a", "n": 2}],
            "rejected": [{"index": None, "node": "main", "step": "check#2", "reason": "n > 1: false"}],
            "filtered": [2],
        }


def test_a_rule_that_no_rows_fail_does_not_stop_a_deploy(cluster):
    url = cluster.deploy(DOCUMENTS.format(name="unique", steps="[check_dataset: {rules: [unique: t]}]"))[
        "url"
    ]
    assert cluster.call(url, {"t": "a"}, {"t": "b"}).status_code == 200
    refused = cluster.call(url, {"t": "a"}, {"t": "a"})
    assert (refused.status_code, "1 passed, 1 failed" in refused.text) == (502, True)
