import pytest

from tests.browser import chromium
from tests.cluster import Cluster
from tests.console.visits import signed_in


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The agent `plant-1` has the folder `cluster.files` twice: `files` allows all, and `private` nothing."""
    with Cluster(tmp_path_factory.mktemp("console")) as started:
        started.files = started.folder / "files"
        started.files.mkdir()
        started.agent = started.add_agent("plant-1", start=False)
        started.agent.connect("files", started.files, "write", "serve", "preview")
        started.agent.connect("private", started.files)
        started.start_agent(started.agent)
        yield started


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def tab(cluster, browser):
    with signed_in(cluster, browser) as opened:
        yield opened


@pytest.fixture
def page(tab):
    """At the list of pipelines. It must leave no error in Chromium's console."""
    tab.visit("/")
    yield tab
    errors, tab.errors[:] = tab.errors[:], []
    assert errors == []
