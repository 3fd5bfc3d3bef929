import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.cluster import eventually
from tidegate.schema.errors import Conflict, Invalid, NotFound

pytestmark = pytest.mark.shares_cluster


def pipeline(name, mark="1", more=""):
    return f"""kind: pipeline
name: {name}
{more}
inputs: {{rows: {{columns: {{id: text}}}}}}
steps:
  - derive: {{column: mark, value: "'{mark}'"}}
"""


def service(name, pipeline_name=None, **keys):
    return json.dumps({"kind": "service", "name": name, "pipeline": pipeline_name or name, **keys})


def documents(*texts):
    return "\n---\n".join(texts)


def joining(name):
    return f"""kind: pipeline
name: {name}
inputs: {{rows: {{columns: {{id: text}}}}, marks: {{columns: {{id: text, mark: text}}}}}}
steps: [join: {{with: marks, on: [id]}}]
"""


def mark(cluster, url):
    return cluster.call(url, {"id": "a"}).raise_for_status().json()["records"][0]["mark"]


@contextmanager
def steady_calls(cluster, urls):
    """Fails if any call fails."""
    stop, marks = threading.Event(), set()

    def keep_calling(url):
        while not stop.is_set():
            marks.add(mark(cluster, url))

    with ThreadPoolExecutor(len(urls)) as threads:
        callers = [threads.submit(keep_calling, url) for url in urls]
        try:
            yield marks
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def test_only_changed_content_makes_a_version(cluster):
    texts = [
        pipeline("v"),
        pipeline("v"),
        pipeline("v", more="timeout: 2h"),
        pipeline("v", "2"),
        pipeline("v"),
    ]
    results = [cluster.apply(text)[0] for text in texts]
    assert [(each["change"], each["version"]) for each in results] == [
        ("created", 1),
        ("unchanged", 1),
        ("updated", 1),
        ("updated", 2),
        ("updated", 3),
    ]
    assert "'2'" in cluster.cli("export", "V", "--version", "2").stdout


def test_apply_fills_variables_and_a_dry_run_changes_nothing(cluster):
    (cluster.folder / "dry.yaml").write_text(
        documents(pipeline("Dry Run"), service("dry", "dry run", engine="${SITE}"))
    )
    assert "dry.yaml:9: ${SITE} has no value" in cluster.cli("apply", "dry.yaml", code=1).stderr
    said = cluster.cli("apply", "dry.yaml", "--var", "SITE=plant-1", "--dry-run").stdout
    assert (
        said
        == "pipeline Dry Run: would be created (version 1)\nservice dry: would be created (engine plant-1)\n"
    )
    with pytest.raises(NotFound):
        cluster.api("GET", "pipelines/Dry Run")
    results = json.loads(
        cluster.cli("apply", "dry.yaml", "--var", "SITE=plant-1", "--deploy", "--json").stdout
    )
    assert results[1]["deployment"]["agent_url"] == f"{cluster.agent.url}/v1/api/services/dry-run"
    assert "valid, deployed" in cluster.cli("list").stdout
    (cluster.folder / "again.yaml").write_text(cluster.cli("export", "Dry Run").stdout)
    assert "unchanged" in cluster.cli("apply", "again.yaml").stdout


def test_a_wrong_pipeline_is_refused_with_its_line_and_nothing_is_saved(cluster):
    wrong = pipeline("wrong") + "  - trim: {columns: [idd]}\n"
    (cluster.folder / "wrong.yaml").write_text(documents(pipeline("right"), wrong))
    said = cluster.cli("apply", "wrong.yaml", code=1).stderr
    assert said == 'wrong.yaml:15: no column "idd"; did you mean "id"?\n'
    assert "right" not in [each["name"] for each in cluster.api("GET", "pipelines")]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "exactly one request input"),
        ({"engine": "plant1"}, 'did you mean "plant-1"?'),
        ({"pipeline": "nothing"}, 'no pipeline "nothing"'),
        ({"version": 9}, "no version 9"),
        ({"inputs": {"marks": {"connection": "none", "dataset": "m"}}}, 'no connection "none"'),
    ],
)
def test_an_invalid_service_is_saved_with_its_reason_and_cannot_be_deployed(cluster, keys, cause):
    result = cluster.apply(documents(joining("two"), service("two", **keys)))[1]
    assert result["status"] == "invalid"
    assert cause in result["problems"][0]["message"]
    assert cluster.api("GET", "configurations/two")["problems"] == result["problems"]
    with pytest.raises(Invalid, match=cause.rstrip("?")):
        cluster.api("POST", "configurations/two/deploy")


def test_validity_follows_the_sites_connections(cluster, tmp_path):
    inputs = {"marks": {"connection": "late", "dataset": "marks.csv"}}
    (cluster.folder / "late.yaml").write_text(
        documents(joining("late"), service("late", engine="plant-1", inputs=inputs))
    )
    assert "late.yaml:7: no connection" in cluster.cli("apply", "late.yaml", code=1).stderr
    cluster.cli("connection", "add", "late", tmp_path, "--home", cluster.agent.home)
    eventually(lambda: "--allow serve" in str(cluster.api("GET", "configurations/late")["problems"]))
    cluster.agent.connect("late", tmp_path, "serve")
    eventually(lambda: cluster.api("GET", "configurations/late")["status"] == "valid")


def test_a_duplicate_identifier_on_any_site_names_its_holder(cluster):
    cluster.deploy(documents(pipeline("Dup Licate"), service("holder", "Dup Licate", engine="plant-1")))
    cluster.apply(service("second", "Dup Licate", identifier="DUP-licate"))
    assert 'held by the service "holder" on plant-1' in cluster.cli("deploy", "second", code=1).stderr
    cluster.cli("undeploy", "holder")
    assert cluster.call(f"{cluster.agent.url}/v1/api/services/dup-licate").status_code == 404
    assert mark(cluster, json.loads(cluster.cli("deploy", "second", "--json").stdout)["url"]) == "1"


def test_one_of_racing_deploys_wins(cluster):
    engines = itertools.cycle(["cloud", "plant-1"])
    names = [f"racer-{number}" for number in range(8)]
    cluster.apply(
        documents(pipeline("race"), *(service(name, "race", engine=next(engines)) for name in names))
    )
    with ThreadPoolExecutor(len(names)) as threads:
        deploys = [threads.submit(cluster.api, "POST", f"configurations/{name}/deploy") for name in names]
    (winner,) = [name for name, deploy in zip(names, deploys, strict=True) if not deploy.exception()]
    assert sum(f'held by the service "{winner}"' in str(deploy.exception()) for deploy in deploys) == 7


def test_redeploys_and_rollbacks_fail_no_call(cluster):
    deployed = cluster.deploy(documents(pipeline("hot", "1"), service("hot", engine="plant-1")))
    urls = [deployed["url"], deployed["agent_url"]]
    with steady_calls(cluster, urls):
        for version in range(2, 7):
            cluster.apply(pipeline("hot", version))
            assert mark(cluster, urls[0]) == str(version - 1)
            for _ in range(2):
                assert cluster.api("POST", "configurations/hot/deploy")["version"] == version
            assert [mark(cluster, url) for url in urls] == [str(version)] * 2
        assert json.loads(cluster.cli("rollback", "hot", "--json").stdout)["version"] == 5
        for version in (4, 3, 2, 1):
            cluster.api("POST", "configurations/hot/rollback")
            assert [mark(cluster, url) for url in urls] == [str(version)] * 2
    with pytest.raises(Conflict, match="nothing else"):
        cluster.api("POST", "configurations/hot/rollback")


def test_moving_a_service_between_sites_fails_no_call(cluster):
    url = cluster.deploy(documents(pipeline("moving"), service("moving")))["url"]
    with steady_calls(cluster, [url, url]):
        for engine in ("plant-1", "cloud") * 3:
            assert cluster.deploy(service("moving", engine=engine))["engine"] == engine


def test_a_version_that_the_site_cannot_start_leaves_the_old_one_serving(cluster, tmp_path):
    deployed = cluster.deploy(documents(pipeline("stays"), service("stays", engine="plant-1")))
    cluster.agent.connect("empty", tmp_path, "serve")
    inputs = {"marks": {"connection": "empty", "dataset": "missing.csv"}}
    with pytest.raises(Conflict, match=r"plant-1 cannot start .*missing\.csv.*version 1 is still serving"):
        cluster.deploy(documents(joining("stays"), service("stays", engine="plant-1", inputs=inputs)))
    assert [mark(cluster, deployed[url]) for url in ("url", "agent_url")] == ["1", "1"]


def test_what_is_in_use_cannot_be_deleted(cluster):
    cluster.deploy(documents(pipeline("used"), service("used")))
    assert "--kind" in cluster.cli("delete", "used", code=1).stderr
    with pytest.raises(Conflict, match='used by "used"'):
        cluster.api("DELETE", "pipelines/used")
    with pytest.raises(Conflict, match="undeploy it first"):
        cluster.api("DELETE", "configurations/used")
    cluster.api("POST", "configurations/used/undeploy")
    cluster.cli("delete", "used", "--kind", "service")
    cluster.cli("delete", "used")
    assert "used" not in [each["name"] for each in cluster.api("GET", "pipelines")]


PIPELINE_JSON = (
    b'{"documents": [{"kind": "pipeline", "name": "a", "steps": [%s], "inputs": {"r": {"columns": {%s}}}}]}'
)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[" * 100_000,
        b'{"documents": [7, {"kind": []}]}',
        PIPELINE_JSON % (b"", b'"\\ud800": "text"'),
        PIPELINE_JSON % (b'{"derive": {"column": "b", "value": NaN}}', b'"a": "text"'),
        b'{"documents": [{"kind": "service", "name": "a", "pipeline": "a", "engine": "\\u0000"}]}',
    ],
    ids=range(7),
)
def test_a_malformed_management_request_is_a_4xx(cluster, body):
    token = cluster.client.token("operate")["access_token"]
    headers = {"Content-Type": "application/json"}
    answer = cluster.call(f"{cluster.url}/v1/api/apply", content=body, token=token, headers=headers)
    assert answer.status_code in (400, 422)
    assert answer.headers["content-type"] == "application/problem+json"
