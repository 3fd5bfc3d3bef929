"""The ways by which a user takes files through a pipeline. Each returns the rows as text, and the reasons."""

import json
import subprocess

import polars as pl

from tests.cluster import TIDEGATE
from tidegate.connections.catalog import Catalog, Entry
from tidegate.previews.samples import read_upload
from tidegate.previews.step_preview import preview
from tidegate.protocol.previews import DatasetSample, PreviewQuery
from tidegate.spec.dataset import Properties
from tidegate.spec.pipeline import Input


def _document(pipeline):
    return {"kind": "pipeline", "name": "p", **pipeline}


class Folder:
    """A folder of files, which is also the connection `files` of a site."""

    def __init__(self, path):
        self.path, self.home = path, path / "home"
        self.home.mkdir(exist_ok=True)
        Catalog(self.home).add("files", Entry(url=str(path), allow=["serve"]), replace=True)

    def run_local(self, pipeline, *arguments):
        (self.path / "p.yaml").write_text(json.dumps(_document(pipeline), ensure_ascii=False))
        command = [*TIDEGATE, "run-local", "p.yaml", "--max-rejected", "100%", *arguments]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self, file):
        return pl.read_csv(self.path / file, infer_schema=False).to_dicts()

    def run(self, pipeline, files, properties):
        arguments = [f"--input={name}={file}" for name, file in files.items()]
        arguments += [f"--property={name}={value}" for name, value in properties.items()]
        self.run_local(pipeline, *arguments, "-o", "out.csv", "--rejected", "rejected.csv")
        return self.read("out.csv"), [row["_reason"] for row in self.read("rejected.csv")]

    def upload(self, pipeline, files, properties):
        def sample(name, file):
            input_ = Input.parse(pipeline["inputs"][name])
            return read_upload(file, (self.path / file).read_bytes(), Properties.parse(properties), input_)

        return self._preview(pipeline, {name: sample(name, file) for name, file in files.items()})

    def sample(self, pipeline, files, properties):
        def sample(file):
            return DatasetSample("cloud", {"connection": "files", "dataset": file, "properties": properties})

        return self._preview(pipeline, {name: sample(file) for name, file in files.items()})

    def _preview(self, pipeline, samples):
        steps = len(pipeline["steps"])
        query = PreviewQuery(_document(pipeline), samples, "main" if steps else "rows", steps)
        shown = preview(self.home, query, None)
        rows = [dict(zip(shown.columns, row.cells, strict=True)) for row in shown.rows if not row.left_out]
        left_out = [row.left_out for row in shown.rows if row.left_out not in (None, "Filtered")]
        return rows, [each.removeprefix("Rejected: ") for each in left_out]
