"""`tidegate.api`, as a caller other than the command line uses it."""

import asyncio

import pytest

from tidegate import api
from tidegate.schema.errors import BadArgument

PIPELINE = """
kind: pipeline
name: tidy
inputs:
  people: {columns: {name: text}}
steps:
  - trim: {columns: [name]}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "in.csv").write_text("name\n Ann \n")
    (tmp_path / "tidy.yaml").write_text(PIPELINE)
    return tmp_path / "tidy.yaml"


def test_a_pipeline_is_loaded_and_run_with_the_defaults(file):
    loaded, out = api.load(file), file.with_name("out.csv")
    files = api.Files({"people": api.File(file.with_name("in.csv"))}, {"result": api.File(out)})
    assert asyncio.run(api.run(loaded, files))["status"] == "succeeded"
    assert out.read_text().splitlines() == ["name", "Ann"]


def test_wrong_arguments_raise_our_own_error(file):
    with pytest.raises(BadArgument, match='no pipeline "other"'):
        api.load(file, "other")
    files = api.Files({}, {"result": api.File(file.with_name("out.csv"))})
    with pytest.raises(BadArgument, match="people"):
        asyncio.run(api.run(api.load(file), files))
