"""The columns of a file whose rows must stay at its site."""

import polars as pl
import pytest

from tidegate.connections.catalog import Catalog, Entry
from tidegate.previews.datasets import describe
from tidegate.protocol.messages import DatasetQuery
from tidegate.schema.errors import Forbidden


def test_a_line_that_may_be_a_row_is_shown_only_with_previews(tmp_path):
    (files := tmp_path / "files").mkdir()
    for name, allow in (("private", []), ("open", ["preview"])):
        Catalog(tmp_path).add(name, Entry(url=str(files), allow=allow))
    people = pl.DataFrame({"name": ["Ann", "Bob"], "city": ["Berlin", "Paris"]})
    people.write_csv(files / "a.json.csv", include_header=False)
    people.write_excel(files / "a.xlsx", include_header=False)
    people.write_parquet(files / "a.parquet")
    people.write_ndjson(files / "a.jsonl")

    def columns(connection, dataset):
        return list(describe(tmp_path, DatasetQuery(connection, dataset), "preview")[0].columns)

    for dataset in ("a.json.csv", "a.xlsx"):
        assert columns("open", dataset) == ["Ann", "Berlin"]
        with pytest.raises(Forbidden, match="may be a row"):
            columns("private", dataset)
    assert columns("private", "a.parquet") == columns("private", "a.jsonl") == ["name", "city"]
