"""Fields that an input lets pass come back as they were sent, wherever the call runs."""

import pytest

DOCUMENTS = """
{kind: pipeline, name: NAME, inputs: {rows: {columns: {id: text}, extra: pass}}, steps: [STEP]}
---
{kind: service, name: NAME, pipeline: NAME, engine: plant-1}
"""
STEPS = {"passing-rows": "{trim: {columns: [id]}}", "passing-frames": "{sort: {by: [id]}}"}


@pytest.fixture(scope="module", params=STEPS)
def url(cluster, request):
    documents = DOCUMENTS.replace("NAME", request.param).replace("STEP", STEPS[request.param])
    return cluster.deploy(documents)["url"]


@pytest.mark.parametrize(
    "value",
    [b"0.10", b"1e400", b"-0", b"[-0]", b"9" * 30, b'[1.50,{"a":1,"b":"c:d"}]', b"[" * 32 + b"]" * 32],
)
def test_numbers_keep_their_digits(cluster, url, value):
    record = b'{"id":"a","x":%b}' % value
    answer = cluster.call(url, content=b'{"records":[%b]}' % record)
    assert answer.content == b'{"records":[%b],"rejected":[],"filtered":[]}' % record


@pytest.mark.parametrize("levels", [33, 600])
def test_deep_nesting_is_the_callers_fault(cluster, url, levels):
    answer = cluster.call(url, content=b'{"records":[{"x":%b1%b}]}' % (b'{"a":' * levels, b"}" * levels))
    assert answer.status_code == 400
    assert "nested more than 32 levels" in answer.json()["detail"]
