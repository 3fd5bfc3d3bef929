import pytest

from tests.runs.site import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    # At a lower priority, the workers would wait for every other test.
    monkeypatch.setattr("tidegate.runs.runs.NICENESS", 0)
    site = Site(tmp_path)
    site.put("in.csv", "id,n", "a,1", "b,2")
    site.open()
    yield site
    site.end()
