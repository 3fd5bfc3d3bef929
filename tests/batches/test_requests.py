"""What a request for a run or a deploy may say, and what earlier runs leave behind."""

import pytest

from tests.batches.jobs import batch, ended, start
from tests.cluster import eventually
from tidegate.schema.errors import Conflict, Invalid

pytestmark = pytest.mark.shares_cluster


@pytest.fixture
def files(cluster, tmp_path):
    for name in ("mine", "theirs"):
        (tmp_path / f"{name}.csv").write_text(f"id,name\n1,{name}\n")
    cluster.agent.connect("files", tmp_path, "write")
    return tmp_path


def apply(cluster, name, source, **keys):
    """Gives what a request says to run just that."""
    pipeline, _ = cluster.apply(batch(name, f"files/{source}", "files/out.csv", engine="plant-1", **keys))
    return {
        "document": cluster.api("GET", f"configurations/{name}")["document"],
        "version": pipeline["version"],
    }


def test_a_run_is_of_what_its_caller_applied(cluster, files):
    mine, theirs = (apply(cluster, "race", source) for source in ("mine.csv", "theirs.csv"))
    for stale in (mine, theirs | {"version": 2}):
        with pytest.raises(Conflict, match="someone else has changed"):
            cluster.api("POST", "configurations/race/runs", stale)
    with pytest.raises(Invalid, match="variables"):
        cluster.api("POST", "configurations/race/runs", {"variables": {"F": "mine.csv"}})
    assert cluster.api("GET", "runs", configuration="race") == []
    run = ended(cluster, cluster.api("POST", "configurations/race/runs", theirs)["id"])
    assert (run["status"], run["inputs"]["rows"]["dataset"]) == ("succeeded", "theirs.csv")


def test_a_deploy_is_of_what_its_caller_applied(cluster, files):
    apply(cluster, "served", "mine.csv")
    service = {"kind": "service", "name": "serving", "pipeline": "served"}
    cluster.api("POST", "apply", {"documents": [service | {"identifier": "theirs"}]})
    with pytest.raises(Conflict, match="someone else has changed"):
        cluster.api("POST", "configurations/serving/deploy", {"document": service | {"identifier": "mine"}})


@pytest.mark.parametrize("then", ["a later run writes", "the batch is deleted"])
def test_checkpoints_go_once_their_run_cannot_be_resumed(cluster, files, then):
    (files / "bad.csv").write_text("id,name\nx,bad\n")
    apply(cluster, "stale", "bad.csv")
    run = ended(cluster, start(cluster, "stale"))
    checkpoints = cluster.agent.home / "runs" / run["id"] / "checkpoints"
    assert (run["status"], run["resumable"], checkpoints.exists()) == ("failed", True, True)
    if then == "a later run writes":
        apply(cluster, "stale", "mine.csv")
        ended(cluster, start(cluster, "stale"))
    else:
        cluster.api("DELETE", "configurations/stale")
    eventually(lambda: not checkpoints.exists())
    assert not cluster.api("GET", f"runs/{run['id']}")["resumable"]
