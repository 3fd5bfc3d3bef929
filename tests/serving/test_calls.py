"""Calls give the same answers and errors at the gateway's URL, at the agent's, and on `cloud`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.shares_cluster

DOCUMENTS = """
kind: pipeline
name: Exact
inputs:
  rows:
    columns: {id: text, n: integer, price: "decimal(18,2)", at: timestamptz}
steps:
  - trim: {columns: [id]}
  - check: {name: has_id, rule: id is not null}
  - filter: {where: "id <> 'skip'"}
---
{kind: service, name: exact-cloud, pipeline: Exact, identifier: Exact-Cloud}
---
{kind: service, name: exact, pipeline: Exact, engine: plant-1}
"""
MIB = 1 << 20


@pytest.fixture(scope="module")
def urls(cluster):
    on_agent = cluster.deploy(DOCUMENTS)
    on_cloud = cluster.api("POST", "configurations/exact-cloud/deploy")
    assert on_cloud["agent_url"] is None
    return [on_agent["url"], on_agent["agent_url"], on_cloud["url"]]


@pytest.fixture
def call(cluster, urls):
    def everywhere(content, **request):
        answers = [
            cluster.call(url, content=content() if callable(content) else content, **request) for url in urls
        ]
        assert len({(each.status_code, each.headers["content-type"], each.content) for each in answers}) == 1
        return answers[0]

    return everywhere


def test_an_answer_accounts_for_every_record(call):
    records = [{"id": " 007 "}, {"n": 1}, {"id": "skip"}, {" ID ": "NA", "N": "x"}, {"Id": "NA"}]
    assert call(json.dumps({"records": records})).json() == {
        "records": [{"id": id_, "n": None, "price": None, "at": None} for id_ in ("007", "NA")],
        "rejected": [
            {"index": 1, "node": "main", "step": "has_id", "reason": "id is not null: false"},
            {"index": 3, "node": "main", "step": "read", "reason": "n: not a valid integer"},
        ],
        "filtered": [2],
    }


@pytest.mark.parametrize("padding", [0, MIB], ids=["in process", "in a worker"])
def test_numbers_come_back_exact(call, padding):
    body = (
        b'{"records": [{"id": 1.50e3, "n": 9007199254740993, "price": 0.10, "at": "2024-01-01T01:00+01:00"},'
    )
    body += b'{"id": -0}]}' + b" " * padding
    assert call(body).content.startswith(
        b'{"records":[{"id":"1.50e3","n":9007199254740993,"price":0.10,"at":"2024-01-01T00:00:00Z"},{"id":"-0",'
    )


def test_a_body_saved_by_windows_is_read(call):
    assert call(b'\xef\xbb\xbf{"records": [{"id": "a"}]}\r\n').json()["records"][0]["id"] == "a"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b"id,n\n1,2", 400, "not JSON"),
        (b'{"records": [{"id": "a"}', 400, "not JSON"),
        (b'{"records": [{"n": NaN}]}', 400, "not JSON"),
        (b'{"records": [{"id": "\\ud800"}]}', 400, "not JSON"),
        (b'{"records": [{"id": "\xff"}]}', 400, "UTF-8"),
        ('{"records": []}'.encode("utf-16"), 400, "not JSON"),
        (b'{"records": [{"n": ' + b"9" * 5000 + b"}]}", 400, "not JSON"),
        (b'{"records": [{"id": ' + b"[" * 20_000, 400, "nested"),
        (b"[" * MIB, 400, "nested"),
        (b"null", 422, '{"records"'),
        (b'[{"id": "a"}]', 422, '{"records"'),
        (b'{"records": {"id": "a"}}', 422, '{"records"'),
        (b'{"records": [], "more": 1}', 422, '"more"'),
        (b'{"records": [{}, 7]}', 422, "record 1"),
        (b'{"records": [{"prise": 1}]}', 422, 'record 0: no field "prise"; did you mean "price"?'),
        (b'{"records": [{"id": "a", "id": "b"}]}', 422, '"id" is given twice'),
        (b'{"records": [{"id": "1:2", "id": "b"}]}', 422, '"id" is given twice'),
        (b'{"records": [{"id": "1:2", "id"\n: "b"}]}', 422, '"id" is given twice'),
        (b'{"records": [{"id": "a", "ID": "b"}]}', 422, 'two fields are named "id"'),
        (b'{"records": [{"id": "a"}], "records": []}', 422, '"records" is given twice'),
        (b'{"records": [' + b"{}," * 100_000 + b"{}]}", 413, "100,000 records"),
        (b" " * (16 * MIB + 1), 413, "16 MiB"),
        (lambda: iter([b" " * MIB] * 17), 413, "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_a_malformed_body_gets_its_problem_document(call, body, status, cause):
    response = call(body)
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert cause in response.json()["detail"]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
RECORDS = st.lists(st.dictionaries(st.sampled_from(["id", "n", "price", "at"]), ANY_JSON), max_size=3)


def test_no_body_gets_a_server_error(call):
    @settings(max_examples=150)
    @given(RECORDS, st.integers(0, 200), st.binary(max_size=1))
    def send(records, position, damage):
        body = json.dumps({"records": records}).encode()
        response = call(body[:position] + damage + body[position:])
        assert response.status_code in (200, 400, 422)
        if response.is_success:
            assert sum(map(len, response.json().values())) == len(records)

    send()


def test_identifiers_match_in_any_case_and_unknown_ones_are_404(cluster, urls):
    for url in urls[:2]:
        assert cluster.call(url.replace("exact", "EXACT"), {"id": "a"}).is_success
        assert cluster.call(url + "-nothing").status_code == 404
        assert cluster.http.get(url).headers["allow"] == "POST"


def test_an_agent_serves_only_its_own_services(cluster, urls):
    assert cluster.call(urls[1] + "-cloud").status_code == 404


def test_a_deadline_must_be_a_number(call):
    assert call(b'{"records": []}', headers={"Request-Timeout": "soon"}).status_code == 400


def test_small_calls_are_answered_while_large_ones_cross_the_tunnel(cluster, urls):
    records = [{"id": f"{number:0>200}"} for number in range(50_000)]
    body = json.dumps({"records": records})
    assert len(body) > 10 * MIB
    with ThreadPoolExecutor() as threads:
        large = threads.submit(cluster.call, urls[0], content=body)
        answered = 0
        while not large.done():
            assert cluster.call(urls[0], {"id": str(answered)}).json()["records"][0]["id"] == str(answered)
            answered += 1
    assert [each["id"] for each in large.result().json()["records"]] == [each["id"] for each in records]
    assert answered > 10
