import errno
import itertools
import multiprocessing
import os
import resource
import signal
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.file_datasets import Datasets, die_at_step, stamp
from tidegate.connections.files.local.folder import Folder
from tidegate.connections.kinds import FOLDER
from tidegate.schema.errors import BadData, Conflict, Failed, Invalid, NotFound


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


def names(files):
    return sorted(each.name for each in files.root.iterdir())


def test_the_kind_loads_without_arrow():
    code = (
        "import sys; from tidegate.connections.kinds import FOLDER; FOLDER.open('.').identity('a.csv'); "
        "assert not {'pyarrow', 'polars'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_absolute_url_and_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        Folder.absolute_url("a b") == Folder.absolute_url(f"file://{tmp_path}/a%20b") == str(tmp_path / "a b")
    )
    with pytest.raises(Failed, match="No such file"):
        FOLDER.open("a b").check()


def test_datasets_are_the_files_of_known_formats(files):
    for name in ("x[1]*.csv", "x1.csv", "below/b.parquet"):
        files.write(name, {"a": [name]})
    for name in ("notes.md", ".hidden.csv", "~$open.xlsx"):
        (files.root / name).touch()
    assert files.connection.datasets() == ["below/b.parquet", "x1.csv", "x[1]*.csv"]
    assert files.read("x[1]*.csv") == [{"a": "x[1]*.csv"}]
    with pytest.raises(NotFound, match=r'did you mean "x1\.csv"'):
        files.read("x2.csv")
    with pytest.raises(Invalid, match="format"):
        files.read(".x1.csv.tidegate")


def test_a_name_cannot_leave_the_folder(files, tmp_path):
    outside = tmp_path / "outside.csv"
    outside.write_text("a\n1\n")
    (files.root / "link.csv").symlink_to(outside)
    (files.root / "dangling.csv").symlink_to(tmp_path / "new.csv")
    (files.root / "up").symlink_to(tmp_path)
    for name in ("../outside.csv", str(outside), "link.csv", "dangling.csv", "up/outside.csv", "a\0.csv"):
        with pytest.raises(Invalid, match="not inside"):
            files.read(name)
        with pytest.raises(Invalid, match="not inside"):
            files.connection.write(name, files.staged({"a": [2]}))
    assert files.connection.datasets() == []
    assert outside.read_text() == "a\n1\n"


def test_a_write_keeps_permissions_and_links_and_changes_the_fingerprint(files):
    files.write("a.csv", {"a": [1]})
    (files.root / "a.csv").chmod(0o640)
    (files.root / "link.csv").symlink_to("a.csv")
    before = files.connection.fingerprint("a.csv")
    files.write("link.csv", {"a": [2]})
    assert (files.root / "a.csv").stat().st_mode & 0o777 == 0o640
    assert files.read("a.csv") == [{"a": "2"}]
    assert files.connection.fingerprint("a.csv") != before


def test_a_stamp_outlives_the_file_being_collected(files):
    files.write("a.csv", {"a": [1]}, "append", run=stamp(2))
    (files.root / "a.csv").unlink()
    files.write("a.csv", {"a": [1]}, "append", run=stamp(2))
    with pytest.raises(Conflict):
        files.write("a.csv", {"a": [1]}, run=stamp(1))
    assert files.connection.datasets() == []


@pytest.mark.parametrize("mode", ["append", "truncate"])
def test_a_kill_at_any_step_leaves_old_or_new_and_a_rerun_can_tell(tmp_path, mode):
    old, outcomes = "a\n1\n", set()
    new = "a\n1\n2\n" if mode == "append" else "a\n2\n"
    for step in itertools.count():
        (tmp_path / str(step)).mkdir()
        files = Datasets(tmp_path / str(step))
        files.write("a.csv", {"a": [1]})
        write = files.staged({"a": [2]}, mode)
        writer = multiprocessing.get_context("spawn").Process(
            target=die_at_step, args=(step, files.root, write)
        )
        writer.start()
        writer.join()
        content = (files.root / "a.csv").read_text()
        assert files.connection.last_write("a.csv", "c", "result") == {old: stamp(1), new: stamp(2)}[content]
        files.connection.write("a.csv", write)
        assert (files.root / "a.csv").read_text() == new
        assert names(files) == [".a.csv.tidegate", "a.csv"]
        if writer.exitcode == 0:
            break
        assert writer.exitcode == -signal.SIGKILL
        outcomes.add(content)
    assert outcomes == {old, new}


def spare(files, cells):
    return replace(files.staged({"a": cells}), can_take_rows=True)


def test_a_parquet_target_takes_rows_that_nothing_else_needs(files):
    for cell in (1, 2):
        write = spare(files, [cell])
        os.utime(write.rows, (0, 0))
        inode = write.rows.stat().st_ino
        files.connection.write("a.parquet", write)
        status = (files.root / "a.parquet").stat()
        assert (status.st_ino, status.st_nlink, status.st_mtime > 0) == (inode, 1, True)
        assert files.read("a.parquet") == [{"a": cell}]


@pytest.mark.parametrize("obstacle", ["needed", "mode", "default ACL", "second name", "other file system"])
def test_rows_are_copied_where_taking_them_would_differ(files, monkeypatch, obstacle):
    write, target = spare(files, [2]), files.root / "a.parquet"

    def refuse(*_):
        raise OSError(errno.EXDEV, "")

    match obstacle:
        case "needed":
            write = replace(write, can_take_rows=False)
        case "mode":
            target.touch(0o600)
        case "default ACL":  # Mode 644, and user 12345 may not read.
            entries = [(1, 6, -1), (2, 0, 12345), (4, 4, -1), (16, 4, -1), (32, 4, -1)]
            acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
            try:
                os.setxattr(files.root, "system.posix_acl_default", acl)
            except (OSError, AttributeError):
                pytest.skip("the file system has no ACLs")
        case "second name":
            os.link(write.rows, files.scratch / "other")
        case "other file system":
            monkeypatch.setattr(os, "link", refuse)
    files.connection.write("a.parquet", write)
    assert target.read_bytes() == write.rows.read_bytes()
    assert not target.samefile(write.rows)


def test_a_kill_while_rows_are_taken_leaves_them_for_the_rerun(tmp_path):
    outcomes = set()
    for step in itertools.count():
        (tmp_path / str(step)).mkdir()
        files = Datasets(tmp_path / str(step))
        files.write("a.parquet", {"a": [1]})
        write = spare(files, [2])
        writer = multiprocessing.get_context("spawn").Process(
            target=die_at_step, args=(step, files.root, write, "a.parquet")
        )
        writer.start()
        writer.join()
        [row] = files.read("a.parquet")
        assert files.connection.last_write("a.parquet", "c", "result") == stamp(row["a"])
        files.connection.write("a.parquet", write)
        assert files.read("a.parquet") == [{"a": 2}]
        assert names(files) == [".a.parquet.tidegate", "a.parquet"]
        if writer.exitcode == 0:
            break
        outcomes.add(row["a"])
    assert outcomes == {1, 2}


def test_writers_take_turns(files):
    writes = [files.staged({"a": [n]}, "append", run=stamp(1, f"c{n}")) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda write: FOLDER.open(str(files.root)).write("a.csv", write), writes * 2))
    assert sorted(row["a"] for row in files.read("a.csv")) == list("01234567")


def test_another_programs_change_is_not_overwritten(files):
    files.write("a.csv", {"a": [1]})
    with pytest.raises(Failed, match="another program"):
        files.write(
            "a.csv", {"a": [2]}, "append", before_commit=lambda: (files.root / "a.csv").write_text("a\n77\n")
        )
    assert files.read("a.csv") == [{"a": "77"}]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
def test_running_out_of_room_loses_nothing(files, name):
    files.write(name, {"a": ["x"]})
    write = files.staged({"a": [os.urandom(50).hex() for _ in range(100_000)]}, "append")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        with pytest.raises(Failed, match="cannot write"):
            files.connection.write(name, write)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files.read(name) == [{"a": "x"}]
    assert files.connection.last_write(name, "c", "result") == stamp(1)
    assert names(files) == [f".{name}.tidegate", name]


def test_a_damaged_record_stops_the_write(files):
    files.write("a.csv", {"a": [1]})
    (files.root / ".a.csv.tidegate").write_text("{")
    with pytest.raises(BadData, match="damaged"):
        files.write("a.csv", {"a": [2]}, "append")
