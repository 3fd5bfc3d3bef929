"""Once a write has found its target unchanged, another program's change is kept, or fails the write."""

import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from tests.cluster import eventually
from tests.databases import reading, sql, writing
from tests.object_store import below
from tidegate.connections.files.local.watching import leased
from tidegate.connections.kinds import FOLDER, open_connection
from tidegate.schema.errors import Conflict, Failed

in_each_mode = pytest.mark.parametrize("mode", ["truncate", "drop"])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")


def ids(connection, dataset):
    return sorted(reading(connection, dataset)["id"].to_pylist())


def cleaning(folder, mode, require_unchanged, **options):
    return replace(writing(folder, {"id": ["A", "B"]}, mode, **options), require_unchanged=require_unchanged)


@in_each_mode
@pytest.mark.parametrize(
    ("statement", "expected"),
    [("INSERT INTO t VALUES ('c')", ["A", "B", "c"]), ("DELETE FROM t WHERE lower(id) = 'a'", ["B"])],
)
def test_a_database_makes_the_other_writer_wait(database_url, tmp_path, mode, statement, expected):
    sql(database_url, "CREATE TABLE t (id varchar(9))", "INSERT INTO t VALUES ('a'), ('b')")
    with closing(open_connection(database_url)) as connection, ThreadPoolExecutor(1) as pool:
        late = []

        def require_unchanged():
            if not late:
                late.append(pool.submit(sql, database_url, statement))
            assert not wait(late, 0.2).done
            assert ids(connection, "t") == ["a", "b"]

        connection.write("t", cleaning(tmp_path, mode, require_unchanged))
        late[0].result()
        assert ids(connection, "t") == expected


@in_each_mode
def test_a_delta_commit_fails_after_another(tmp_path, mode):
    deltalake = pytest.importorskip("deltalake")
    connection = open_connection(f"delta://{tmp_path}")
    connection.write("t", writing(tmp_path, {"id": ["a", "b"]}))

    def insert():
        deltalake.write_deltalake(tmp_path / "t", pa.table({"id": ["c"]}), mode="append")

    with pytest.raises(Failed, match="another program committed at the same time"):
        connection.write("t", cleaning(tmp_path, mode, insert))
    assert ids(connection, "t") == ["a", "b", "c"]


def test_s3_looks_again_after_another_writer(s3_url, tmp_path):
    with closing(open_connection(below(s3_url))) as connection:
        connection.write("t.csv", writing(tmp_path, {"id": ["a", "b"]}))
        other = writing(tmp_path, {"id": ["c"]})

        def require_unchanged():
            if ids(connection, "t.csv") != ["a", "b"]:
                raise Conflict("changed")
            connection.write("t.csv", other)

        with pytest.raises(Conflict, match="changed"):
            connection.write("t.csv", cleaning(tmp_path, "truncate", require_unchanged))
        assert ids(connection, "t.csv") == ["a", "b", "c"]


@on_linux
@pytest.mark.parametrize("mode", ["append", "truncate"])
def test_a_file_that_a_program_keeps_open_is_not_taken_from_under_it(tmp_path, mode):
    (path := tmp_path / "t.csv").write_text("id\na\n")
    write = cleaning(tmp_path, mode, None if mode == "append" else lambda: None)
    with path.open("a") as application:
        with pytest.raises(Failed, match=r'another program has "t\.csv" open for writing'):
            FOLDER.open(str(tmp_path)).write("t.csv", write)
        application.write("c\n")
    assert path.read_text() == "id\na\nc\n"


@on_linux
def test_a_program_that_opens_the_file_as_it_is_renamed_keeps_its_row(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text("id\na\n")
    connection, rename, write = (
        FOLDER.open(str(tmp_path)),
        Path.replace,
        cleaning(tmp_path, "drop", lambda: None),
    )

    def append():
        with path.open("a") as application:
            application.write("c\n")

    def is_waiting():
        with path.open("rb") as file, leased(file) as has_writer:
            return has_writer()

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:

        def rename_late(old, new):
            if old.name.endswith("-rows"):
                pool.submit(append)
                eventually(is_waiting)
            return rename(old, new)

        patch.setattr(Path, "replace", rename_late)
        with pytest.raises(Failed, match="changed by another program"):
            connection.write("t.csv", write)
    assert path.read_text() == "id\na\nc\n"
    assert connection.last_write("t.csv", "configuration", "result") is None
    assert [each.name for each in tmp_path.glob(".t.csv*")] == [".t.csv.tidegate"]
