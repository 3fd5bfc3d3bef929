"""What the older release is given to serve and to run. It uses nothing that release 0.1.0 lacks."""

import json
import shutil

from tests.batches.jobs import ended, start
from tests.databases import sql

PLUGIN = """
import time
from pathlib import Path

from tidegate import RecordStep


class Shout(RecordStep):
    def process(self, record, context):
        return {**record, "word": record["word"].upper()}


class Wait(RecordStep):
    def process(self, record, context):
        gate = Path(context.settings["Gate"]["File"])
        gate.with_suffix(".reached").touch()
        while not gate.exists():
            time.sleep(0.1)
        return record
"""

_UPPER = {"change_case": {"columns": ["word"], "to": "upper"}}
_CODE = {"derive": {"column": "code", "value": "'r'"}}
_ONLY_IF_FOUND = [{"filter": {"where": "colour = 'red'"}}, {"select": {"columns": ["id", "word"]}}, _UPPER]
_ENRICHED = [_CODE, {"enrich": {"reference": "colours", "on": ["code"]}}, *_ONLY_IF_FOUND]
_JOINED = [_CODE, {"join": {"with": "colours", "on": ["code"]}}, *_ONLY_IF_FOUND]
SERVICES = {
    "shout": ("plant-1", [_UPPER]),
    "enriched": ("plant-1", _ENRICHED),
    "joined": ("plant-1", _JOINED),
    "plugged": ("plant-1", [{"plugin": {"module": "own", "class": "Shout"}}]),
    "in-cloud": ("cloud", _ENRICHED),
}
"""The engine and the steps of each. All answer with the word in upper case, as `Callers` expects."""
_WORDS = {"columns": {"id": "text", "word": "text"}}


def _text(*documents):
    return "\n---\n".join(map(json.dumps, documents))


class Workload:
    def __init__(self, cluster, **connections):
        self.cluster, self.files = cluster, cluster.folder / "files"
        self.files.mkdir()
        (self.files / "in.csv").write_text("id,word\n1,a\n")
        (self.files / "colours.csv").write_text("code,colour\nr,red\n")
        (self.files / "local.db").touch()
        self.database = f"sqlite:///{self.files}/local.db"
        self._site = cluster.folder / "site"
        (self._site / "plugins").mkdir(parents=True)
        (self._site / "plugins" / "own.py").write_text(PLUGIN)
        for name, url in {"files": self.files, "sqlite": self.database, **connections}.items():
            allowed = "--allow", "write", "--allow", "serve"
            cluster.older_cli("connection", "add", name, url, "--home", self._site, *allowed)

    def furnish(self, *servers):
        """Gives their homes the connections and the plug-in."""
        for server in servers:
            shutil.copytree(self._site, server.home, dirs_exist_ok=True)

    def deploy_services(self):
        colours = {"name": "colours", "columns": ["code", "colour"], "rows": [["r", "red"]]}
        self.cluster.api("POST", "reference", colours)
        for name in SERVICES:
            self.cluster.deploy(self.service(name))

    def service(self, name):
        engine, steps = SERVICES[name]
        pipeline = {"kind": "pipeline", "name": name, "inputs": {"rows": _WORDS}, "steps": steps}
        service = {"kind": "service", "name": name, "pipeline": name, "engine": engine}
        if steps is _JOINED:
            pipeline["inputs"]["colours"] = {"columns": {"code": "text", "colour": "text"}}
            service["inputs"] = {"colours": {"connection": "files", "dataset": "colours.csv"}}
        return _text(pipeline, service)

    def add_batch(self, name, *targets, steps=(_UPPER,), engine="plant-1", **keys):
        """It appends to each `connection/dataset` of `targets`, by default to a file of its own name."""
        outputs = {
            f"to_{number}": dict(
                zip(("connection", "dataset"), target.split("/"), strict=True), mode="append"
            )
            for number, target in enumerate(targets or [f"files/{name}.csv"])
        }
        pipeline = {"kind": "pipeline", "name": name, "inputs": {"rows": _WORDS}, "rerun_attempts": 0}
        pipeline["nodes"] = {"main": {"from": "rows", "steps": steps}}
        pipeline["outputs"] = dict.fromkeys(outputs, "main")
        batch = {
            "kind": "batch",
            "name": name,
            "pipeline": name,
            "engine": engine,
            "outputs": outputs,
            **keys,
        }
        batch["inputs"] = {"rows": {"connection": "files", "dataset": "in.csv"}}
        self.cluster.apply(_text(pipeline, batch))

    def add_slow_batch(self, name, *targets, **keys):
        """Its runs wait until the file that is returned exists."""
        gate = self.files / f"{name}.gate"
        step = {"plugin": {"module": "own", "class": "Wait", "settings": {"Gate": {"File": str(gate)}}}}
        self.add_batch(name, *targets, steps=[step, _UPPER], **keys)
        return gate

    def half_written_run(self, name, via=None, engine="plant-1"):
        """Leaves a run that has written its file, and whose table refuses the row until `mend_table`."""
        sql(self.database, f"CREATE TABLE {name} (id text CHECK (id = 'none'), word text)")
        self.add_batch(name, f"files/{name}.csv", f"sqlite/{name}", engine=engine)
        run = ended(self.cluster, start(via or self.cluster, name))
        assert (run["status"], self.rows_of(name)) == ("failed", ["1,A"]), run["error"]
        return run["id"]

    def mend_table(self, name):
        sql(self.database, f"DROP TABLE {name}", f"CREATE TABLE {name} (id text, word text)")

    def rows_of(self, name):
        file = self.files / f"{name}.csv"
        return file.read_text().split()[1:] if file.exists() else []
