"""The OpenAPI documents of deployed services."""

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from tidegate.serving.openapi import PREFIX

pytestmark = pytest.mark.shares_cluster

TYPED = """
kind: pipeline
name: typed
inputs:
  rows:
    columns: {id: text, n: integer, ratio: float, price: "decimal(18,2)", ok: boolean, day: date,
              at: timestamp, at utc: timestamptz, joined: text}
steps:
  - check: {name: positive, rule: "n > 0"}
  - filter: {where: "n <> 3"}
  - convert: {column: joined, to: integer, on_error: clear}
  - derive: {column: large, value: "n > 100"}
---
kind: service
name: typed
pipeline: typed
engine: plant-1
description: "Checks *all* <b>rows</b>.\\n  - See [it](https://a.test), www.a.test or a@a.test\\n1. Done"
"""
OPEN = """
{kind: pipeline, name: open, inputs: {rows: {columns: {id: text}, extra: pass}}, steps: []}
---
{kind: service, name: %s, identifier: %s, pipeline: open, engine: %s}
"""


@pytest.fixture(scope="module", autouse=True)
def services(cluster):
    for documents in (TYPED, OPEN % ("open", "open", "plant-1"), OPEN % ("central", "central", "cloud")):
        cluster.deploy(documents)


@pytest.fixture(params=["gateway", "agent"])
def base(request, cluster):
    return (cluster.url if request.param == "gateway" else cluster.agent.url) + PREFIX


def get(cluster, url, token=None):
    return cluster.http.get(url, headers={"Authorization": f"Bearer {token or cluster.token}"})


def identifiers(document):
    return {path.removeprefix(f"{PREFIX}/") for path in document["paths"]}


def validator(document, part):
    (content,) = part["content"].values()
    schema = {**content["schema"], "components": document["components"]}
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def test_each_host_describes_the_services_that_it_answers(cluster, base):
    everything, one = (get(cluster, f"{base}{each}/openapi.json").json() for each in ("", "/TYPED"))
    assert identifiers(everything) == {"typed", "open"} | ({"central"} if cluster.url in base else set())
    assert identifiers(one) == {"typed"}
    assert one == get(cluster, f"{cluster.url}{PREFIX}/typed/openapi.json").json()
    for document in (everything, one):
        OpenAPIV31SpecValidator(document).validate()
    assert get(cluster, f"{base}/missing/openapi.json").status_code == 404


def test_columns_have_their_real_types_in_their_order(cluster, base):
    schemas = get(cluster, f"{base}/typed/openapi.json").json()["components"]["schemas"]
    request, answer = (
        [(name, each["type"][0], each.get("format")) for name, each in schemas[side]["properties"].items()]
        for side in ("typed.input", "typed.output")
    )
    unchanged = [
        ("id", "string", None),
        ("n", "integer", "int64"),
        ("ratio", "number", "double"),
        ("price", "number", "decimal"),
        ("ok", "boolean", None),
        ("day", "string", "date"),
        ("at", "string", "date-time-local"),
        ("at utc", "string", "date-time"),
    ]
    assert request == [*unchanged, ("joined", "string", None)]
    assert answer == [*unchanged, ("joined", "integer", "int64"), ("large", "boolean", None)]
    assert schemas["typed.input"]["properties"]["price"]["description"] == "decimal(18,2)"


def test_real_requests_answers_and_errors_fit_their_schemas(cluster, base):
    document = get(cluster, f"{base}/openapi.json").json()
    operation = document["paths"][f"{PREFIX}/typed"]["post"]
    columns = document["components"]["schemas"]["typed.input"]["properties"]
    records = [{name: each["examples"][0] for name, each in columns.items()}, {"n": 2}, {"n": 3}, {"n": -1}]
    request, answers = (
        validator(document, operation["requestBody"]),
        validator(document, operation["responses"]["200"]),
    )
    request.validate({"records": records})
    answer = cluster.call(f"{base}/typed", *records).json()
    assert [len(answer[part]) for part in ("records", "filtered", "rejected")] == [2, 1, 1]
    answers.validate(answer)
    answer["records"][0]["day"] = "31 Jan"
    assert not answers.is_valid(answer)

    assert not request.is_valid({"records": [{"other": 1}]})
    refusal = cluster.call(f"{base}/typed", {"other": 1})
    described = operation["responses"][str(refusal.status_code)]
    assert list(described["content"]) == [refusal.headers["content-type"]]
    validator(document, described).validate(refusal.json())

    passed = cluster.call(f"{base}/open", {"other": 1}).json()
    assert passed["records"] == [{"id": None, "other": 1}]
    validator(document, document["paths"][f"{PREFIX}/open"]["post"]["responses"]["200"]).validate(passed)


def test_a_limited_token_sees_only_its_services(cluster, base):
    token = cluster.client.token(services=["open"])["access_token"]
    everything = get(cluster, f"{base}/openapi.json", token)
    assert identifiers(everything.json()) == {"open"}
    assert "typed" not in everything.text
    assert [each["identifier"] for each in get(cluster, base, token).json()] == ["open"]
    for hidden in ("typed", "missing"):
        assert get(cluster, f"{base}/{hidden}/openapi.json", token).status_code == 403
    for path in ("", "/openapi.json", "/open/openapi.json"):
        assert cluster.http.get(base + path).status_code == 401


def test_a_description_is_not_markdown(cluster, base):
    operation = get(cluster, f"{base}/typed/openapi.json").json()["paths"][f"{PREFIX}/typed"]["post"]
    assert operation["description"].splitlines() == [
        r"Checks \*all\* \<b\>rows\</b\>.",
        r"\- See \[it\](https\://a.test), www\.a.test or a\@a.test",
        r"1\. Done",
    ]


def test_the_management_document_is_valid(cluster):
    document = cluster.http.get(f"{cluster.url}/v1/api/openapi.json").json()
    assert "/v1/api/agents" in document["paths"]
    OpenAPIV31SpecValidator(document).validate()
