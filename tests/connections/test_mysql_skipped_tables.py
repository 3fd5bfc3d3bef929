"""MySQL's catalogue leaves out a table that another session is renaming."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from tests.cluster import eventually
from tests.databases import connect, sql, writing
from tidegate.connections.kinds import open_connection
from tidegate.connections.sql.mysql import skipped_tables
from tidegate.connections.sql.writer import Writer
from tidegate.schema.errors import BadData, Failed

WAITING = """SELECT 1 FROM information_schema.processlist
WHERE db = DATABASE() AND info LIKE '{}%' AND state = 'Waiting for table metadata lock'"""


@pytest.fixture
def url(mysql_url):
    sql(
        mysql_url,
        "CREATE TABLE people (id bigint PRIMARY KEY)",
        "CREATE TABLE orders (id bigint, FOREIGN KEY (id) REFERENCES people (id) ON DELETE CASCADE)",
        "CREATE TABLE visits (id bigint)",
        "CREATE TABLE zones (id bigint)",
        "INSERT INTO people VALUES (1)",
        "INSERT INTO orders VALUES (1)",
    )
    return mysql_url


def waiting(url, statement):
    """Says whether a statement that begins so is waiting for a table's definition."""
    return sql(url, WAITING.format(statement))


@contextmanager
def renaming(url, table, until):
    """Keeps a rename of the table under way, since it also wants `zones`, which has a reader. The reader
    leaves once `until` is true, or with the block."""
    with ThreadPoolExecutor(2) as threads, closing(connect(url)) as reader:
        reader.begin()
        reader.cursor().execute("SELECT * FROM zones")
        renamed = threads.submit(sql, url, f"RENAME TABLE {table} TO away, away TO {table}, zones TO away")
        eventually(lambda: waiting(url, "RENAME"))
        ended = threading.Event()
        left = threads.submit(lambda: eventually(lambda: ended.is_set() or until()) and reader.commit())
        try:
            yield
        finally:
            ended.set()
            left.result()
    renamed.result()


def write(url, table, folder, mode):
    with closing(open_connection(url)) as connection:
        connection.write(table, writing(folder, {"id": [1, 2]}, mode))


@pytest.mark.parametrize(("kind", "mode"), [("", "truncate"), ("", "drop"), ("sql+", "truncate")])
def test_a_foreign_key_is_found_though_its_table_is_being_renamed(url, tmp_path, monkeypatch, kind, mode):
    require_allowed = Writer.require_allowed

    def during_a_rename(writer):
        with renaming(url, "orders", until=lambda: waiting(url, "DELETE")):
            require_allowed(writer)

    monkeypatch.setattr(Writer, "require_allowed", during_a_rename)
    with pytest.raises(BadData, match="orders"):
        write(kind + url, "people", tmp_path, mode)
    assert sql(url, "SELECT * FROM orders") == [(1,)]


def test_a_write_waits_for_a_rename_of_its_own_table(url, tmp_path, monkeypatch):
    paused = threading.Event()
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: paused.set())
    monkeypatch.setattr(skipped_tables, "time", clock)
    with renaming(url, "visits", until=paused.is_set):
        write(url, "visits", tmp_path, "append")
    assert sql(url, "SELECT * FROM visits") == [(1,), (2,)]


def test_a_rename_that_does_not_end_fails_the_write(url, tmp_path, monkeypatch):
    monkeypatch.setattr(skipped_tables, "_WAIT_SECONDS", 0.5)
    with renaming(url, "visits", until=bool), pytest.raises(Failed, match="changing the table's definition"):
        write(url, "visits", tmp_path, "append")


@pytest.mark.parametrize(("kind", "mode"), [("", "truncate"), ("", "drop"), ("sql+", "truncate")])
def test_a_write_does_not_wait_for_an_unrelated_table(url, tmp_path, kind, mode):
    with renaming(url, "orders", until=bool):
        write(kind + url, "visits", tmp_path, mode)
    assert sql(url, "SELECT * FROM visits") == [(1,), (2,)]


def test_a_check_takes_no_lock_while_no_table_is_skipped(url, tmp_path):
    with closing(connect(url)) as reader, closing(open_connection(url)) as connection:
        reader.cursor().execute("LOCK TABLES visits READ")
        with ThreadPoolExecutor(1) as threads:
            checked = threads.submit(connection.check_write, "visits", writing(tmp_path, {"id": [1]}, "drop"))
            eventually(lambda: checked.done() or waiting(url, "DELETE"))
            has_waited = not checked.done()
            reader.cursor().execute("UNLOCK TABLES")
    assert not has_waited and checked.result() is None


@pytest.mark.parametrize("kind", ["", "sql+"])
def test_warnings_are_listed_whatever_the_server_is_told(url, kind):
    sql(url, "SET GLOBAL max_error_count = 0")
    try:
        with closing(open_connection(kind + url)) as connection, closing(connection.connect()) as session:
            session.run("DO 1 / 0, CAST('x' AS SIGNED)")
            assert session.run("SHOW WARNINGS")
    finally:
        sql(url, "SET GLOBAL max_error_count = DEFAULT")
