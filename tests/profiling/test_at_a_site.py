import json
import sqlite3
from contextlib import closing

import pytest

from tests.cluster import eventually
from tidegate.schema.errors import Invalid

pytestmark = pytest.mark.shares_cluster


def test_only_a_connection_that_allows_previews_is_profiled(cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database:
        database.executescript(
            "create table people (n integer, email text);"
            "insert into people values (1, 'ada@example.org'), (2, 'bo@example'), (3, null)"
        )
    url = f"sqlite:///{tmp_path}/crm.db"
    cluster.agent.connect("crm", url, "serve", "write")
    for what in ("profiles", "suggestions"):
        with pytest.raises(Invalid, match="does not allow preview"):
            cluster.api("POST", f"sites/plant-1/{what}", {"connection": "crm", "dataset": "people"})

    cluster.agent.connect("crm", url, "preview")
    eventually(lambda: any(each["connections"] for each in cluster.api("GET", "engines")))
    n, email = json.loads(cluster.cli("profile", "people", "--connection", "crm", "--json").stdout)["columns"]
    assert (n["type"], n["maximum"], email["meaning"], email["nulls"]) == ("integer", "3", "email", 1)
    suggested = cluster.cli("suggest", "people", "--connection", "crm", "--site", "plant-1").stdout
    assert "email_ok" in suggested
    assert cluster.apply(suggested)[0]["change"] == "created"
