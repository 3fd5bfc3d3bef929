import zipfile

import pytest

from tests.file_datasets import Datasets
from tidegate.schema.errors import BadData, Invalid


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


def pack(files, members):
    with zipfile.ZipFile(files.root / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["b.csv", "b.tsv.gz", "b.json", "b.jsonl", "b.parquet", "b.xlsx"])
def test_a_zip_of_one_file_is_that_file(files, name):
    files.write(name, {"id": ["007"], "name": ["Ann"]})
    pack(files, {"in/": "", f"in/{name}": (files.root / name).read_bytes(), f"__MACOSX/._{name}": "x"})
    assert files.read("a.zip", ["id"]) == [{"id": "007", "name": "Ann"}]
    assert "a.zip" in files.connection.datasets()


@pytest.mark.parametrize(
    ("members", "message"),
    [({}, "holds 0 files"), ({"a.csv": "a", "b.csv": "a"}, "holds 2 files"), ({"a.pdf": "a"}, "a format")],
)
def test_any_other_zip_is_refused(files, members, message):
    pack(files, members)
    with pytest.raises(BadData, match=message):
        files.read("a.zip")


def test_a_damaged_zip_is_refused_and_none_is_written(files):
    with pytest.raises(BadData, match="damaged"):
        files.parse("a,b\n", name="a.zip")
    with pytest.raises(Invalid, match="only read"):
        files.write("b.csv.zip", {"a": [1]})
