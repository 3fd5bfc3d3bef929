"""Records what this release stores, for every later one to open: `python -m tests.released.record`.

Keys and channels' URLs are left out. The test makes new ones.
"""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from tests.alerts.receivers import SECRET, Webhook
from tests.batches.jobs import ended, start
from tests.cluster import Cluster, eventually
from tests.databases import sql
from tidegate_gateway import store

DOCUMENTS = """
kind: pipeline
name: tidy
inputs: {rows: {columns: {id: integer, name: text}}}
steps: [trim: {columns: [name]}]
---
kind: batch
name: nightly
pipeline: tidy
engine: plant-1
inputs: {rows: {connection: files, dataset: in.csv}}
outputs: {result: {connection: files, dataset: out.csv, mode: append}}
schedule: {cron: "0 0 1 1 *", enabled: false}
---
{kind: service, name: tidy, pipeline: tidy, engine: plant-1}
"""
ENRICHING = """
kind: pipeline
name: colour
inputs: {rows: {columns: {code: text}}}
steps: [enrich: {reference: colours, on: [code]}]
---
{kind: service, name: colour, pipeline: colour, engine: cloud}
"""
CURRENT = """
kind: rule_set
name: contact
columns: {email: text}
steps:
  - change_case: {columns: [email], to: lower}
  - check: {name: has_email, rule: "email like '%_@_%'"}
---
kind: pipeline
name: contacts
parameters: {source: text}
inputs: {rows: {columns: {id: integer, mail: text}}}
nodes:
  main:
    from: rows
    steps:
      - use: {rule_set: contact, columns: {email: mail}}
      - derive: {column: source, value: ":source"}
outputs: {file: main, table: main, log: main}
---
kind: batch
name: contacts
pipeline: contacts
engine: plant-1
parameters: {source: acme}
inputs: {rows: {connection: files, pattern: "{source}-*.csv", read: new}}
outputs:
  file: {connection: files, dataset: contacts.csv, mode: upsert, key: [id]}
  table: {connection: crm, dataset: contacts, mode: upsert, key: [id]}
  log: {connection: crm, dataset: log, mode: append}
rejected: {connection: crm, dataset: rejected, mode: append}
---
kind: pipeline
name: people
inputs:
  rows: {columns: {id: text, name: text, email: text}}
  known: {columns: {id: text, person: text}}
steps:
  - match: {columns: [name, email], row_id: [id], ids: {from: known, column: person}}
  - select: {columns: [id, person]}
---
kind: batch
name: people
pipeline: people
engine: plant-1
inputs:
  rows: {connection: files, dataset: people.csv}
  known: {connection: crm, dataset: people, if_missing: empty}
outputs: {result: {connection: crm, dataset: people, mode: upsert, key: [id]}}
---
kind: pipeline
name: halves
parameters: {part: text}
inputs: {rows: {columns: {id: integer, name: text}}}
nodes: {main: {from: rows, steps: [trim: {columns: [name]}]}}
outputs: {file: main, table: main}
---
kind: batch
name: halves
pipeline: halves
engine: plant-1
parameters: {part: usual}
inputs: {rows: {connection: files, dataset: in.csv}}
outputs:
  file: {connection: files, dataset: "{part}.csv", mode: append}
  table: {connection: crm, dataset: halves, mode: append}
alerts: {to: [ops]}
"""
MIGRATIONS = Path(store.__file__).with_name("migrations") / "versions"
_LEFT_OUT = ".lock", "*.lock", "*.sock", "*.pem", "admin.json", "gateway.db*"


def _furnish(cluster: Cluster, files: Path) -> None:
    """Two versions, a deploy to roll back, a run that has appended, and one whose write failed."""
    files.mkdir()
    (files / "in.csv").write_text("id,name\n007, Ab \n")
    cluster.add_agent("plant-1").connect("files", "${FILES}", "write")
    cluster.api(
        "POST", "reference", {"name": "colours", "columns": ["code", "colour"], "rows": [["r", "red"]]}
    )
    cluster.deploy(ENRICHING)
    cluster.deploy(DOCUMENTS)
    assert ended(cluster, start(cluster, "nightly"))["status"] == "succeeded"
    cluster.deploy(DOCUMENTS.replace("]}]", "]}, change_case: {columns: [name], to: upper}]"))
    (files / "out.csv").rename(files / "aside.csv")
    (files / "out.csv").write_text("other\n1\n")
    assert ended(cluster, start(cluster, "nightly"))["status"] == "failed"
    (files / "aside.csv").replace(files / "out.csv")
    draft = cluster.api("GET", "pipelines/tidy/draft")
    edit = {"document": draft["document"] | {"description": "edited"}, "revision": draft["revision"]}
    cluster.api("PUT", "pipelines/tidy/draft", edit)
    cluster.api("POST", "keys", {"name": "shop", "services": ["tidy"], "rate": 5}, scope="admin")


def _furnish_since_0_2_0(cluster: Cluster, files: Path, webhook: Webhook) -> None:
    """Upserts of new files with one of two rejected rows mended, lasting ids, and a half-written run that has
    alerted."""
    crm = f"sqlite:///{files}/crm.db"
    sql(crm, "CREATE TABLE halves (id integer CHECK (id < 0), name text)")
    cluster.agents[0].connect("crm", "sqlite:///${FILES}/crm.db", "write", "preview", "mend")
    cluster.api("POST", "channels", {"name": "ops", "url": webhook.url}, scope="admin")
    cluster.api("POST", "keys", {"name": "auditor", "scope": "view"}, scope="admin")
    (files / "acme-1.csv").write_text("id,mail\n1,A@x.example\n2,none\n3,none\n")
    (files / "people.csv").write_text("id,name,email\na,Ada King,ada@x.example\nb,Bo Lind,bo@y.example\n")
    cluster.apply(CURRENT)

    first = ended(cluster, start(cluster, "contacts"))["id"]
    row = cluster.api("POST", f"runs/{first}/rows")["rows"][0]["id"]
    mending = cluster.api("POST", f"runs/{first}/mend", {"rows": {row: {"mail": "b@x.example"}}})
    assert ended(cluster, mending["id"])["status"] == "succeeded"
    assert ended(cluster, start(cluster, "people"))["status"] == "succeeded"
    halves = cluster.api("POST", "configurations/halves/runs", {"parameters": {"part": "first"}})
    assert ended(cluster, halves["id"])["half_written"]
    eventually(lambda: cluster.api("GET", "channels")[0]["last_sent"])


def checksums_of_migrations() -> dict[str, str]:
    return {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(MIGRATIONS.glob("*.py"))
    }


def _require_nothing_private(kept: Path, *texts: str) -> None:
    for file in filter(Path.is_file, kept.rglob("*")):
        assert not any(text.encode() in file.read_bytes() for text in texts), f"{file} holds a key or a path"


def main() -> None:
    # An installed version can be stale, and would name a release whose record must stay.
    top = Path(__file__).parents[2]
    kept = Path(__file__).with_name(tomllib.loads((top / "pyproject.toml").read_text())["project"]["version"])
    shutil.rmtree(kept, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "files")
        os.environ["FILES"] = str(files)
        with Cluster(Path(scratch)) as cluster, Webhook() as webhook:
            _furnish(cluster, files)
            _furnish_since_0_2_0(cluster, files, webhook)
            cluster.gateway.stop()
            cluster.agents[0].stop()
        for name, folder in (
            ("gateway", cluster.gateway.home),
            ("agent", cluster.agents[0].home),
            ("files", files),
        ):
            shutil.copytree(folder, kept / name, ignore=shutil.ignore_patterns(*_LEFT_OUT))
        with closing(sqlite3.connect(cluster.gateway.home / "gateway.db")) as db:
            dump = "\n".join(db.iterdump()).replace(webhook.url, "")
        (kept / "store.sql").write_text(re.sub(r"'-----BEGIN [^']*'", "''", dump) + "\n")
    (kept / "migrations.json").write_text(json.dumps(checksums_of_migrations(), indent=2) + "\n")
    paths = scratch, str(top), sys.prefix
    _require_nothing_private(kept, "-----BEGIN PRIVATE", cluster.admin["secret"], SECRET, *paths)


if __name__ == "__main__":
    main()
