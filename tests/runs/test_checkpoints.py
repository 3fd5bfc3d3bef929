import errno
import os
import threading

import pytest

from tidegate.engines.batch import checkpoints as module
from tidegate.engines.batch.checkpoints import Checkpoints
from tidegate.schema.errors import Failed


def test_a_seal_taken_while_a_file_grows_is_that_of_the_whole(tmp_path, monkeypatch):
    checkpoints, flushed = Checkpoints(tmp_path), threading.Event()
    monkeypatch.setattr(module, "sync", lambda _: flushed.set())
    with checkpoints.making("n", sealed=True) as seal:
        checkpoints.file("n", "output").write_bytes(b"first")
        assert flushed.wait(60)
        with checkpoints.file("n", "output").open("ab") as file:
            file.write(b"second")
        checkpoints.file("n", "rows").touch()
    assert seal == checkpoints.seal("n")


def test_a_file_that_never_ends_does_not_hold_up_the_node(tmp_path, monkeypatch):
    checkpoints, flushed = Checkpoints(tmp_path), threading.Event()
    monkeypatch.setattr(module, "sync", lambda _: flushed.set())
    with checkpoints.making("n", sealed=True):
        checkpoints.file("n", "output").symlink_to("/dev/zero")
        assert flushed.wait(60)


def test_an_early_flush_that_fails_fails_the_node(tmp_path, monkeypatch):
    checkpoints, failed = Checkpoints(tmp_path), threading.Event()

    def fail_once(_):
        if not failed.is_set():
            failed.set()
            raise OSError(errno.EIO, "")

    monkeypatch.setattr(module, "sync", fail_once)
    with (
        pytest.raises(Failed, match="Input/output"),
        checkpoints.in_use(),
        checkpoints.making("n", sealed=False),
    ):
        checkpoints.file("n", "output").touch()
        assert failed.wait(60)


def test_computing_again_spares_a_target_that_is_the_old_file(tmp_path):
    checkpoints, target = Checkpoints(tmp_path), tmp_path / "target"
    target.write_text("committed")
    os.link(target, checkpoints.file("n", "output"))
    with checkpoints.making("n", sealed=True):
        checkpoints.file("n", "output").write_text("new")
    assert target.read_text() == "committed"
