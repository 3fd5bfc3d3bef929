"""MySQL's catalogue leaves out a table that another session is renaming."""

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
WHERE db = DATABASE() AND info LIKE 'RENAME%' AND state = 'Waiting for table metadata lock'"""
both_kinds = pytest.mark.parametrize("kind", ["", "sql+"], ids=["mysql", "sql+mysql"])


@pytest.fixture
def url(mysql_url):
    sql(
        mysql_url,
        "CREATE TABLE people (id bigint PRIMARY KEY)",
        "CREATE TABLE orders (id bigint, FOREIGN KEY (id) REFERENCES people (id) ON DELETE CASCADE)",
        "CREATE TABLE zones (id bigint)",
        "INSERT INTO people VALUES (1)",
        "INSERT INTO orders VALUES (1)",
    )
    return mysql_url


@contextmanager
def renaming(url, table, *, ends_once_awaited):
    """Keeps a rename of the table under way, since it also wants `zones`, which has a reader."""
    with (
        ThreadPoolExecutor(1) as threads,
        closing(connect(url)) as reader,
        pytest.MonkeyPatch.context() as patch,
    ):
        reader.begin()
        reader.cursor().execute("SELECT * FROM zones")
        renamed = threads.submit(sql, url, f"RENAME TABLE {table} TO away, away TO {table}, zones TO away")
        eventually(lambda: sql(url, WAITING))
        if ends_once_awaited:
            clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: reader.commit())
            patch.setattr(skipped_tables, "time", clock)
        else:
            patch.setattr(skipped_tables, "_WAIT_SECONDS", 0.2)
        yield
    renamed.result()


@both_kinds
@pytest.mark.parametrize(
    ("ends", "error", "cause"), [(True, BadData, "orders"), (False, Failed, "another session is renaming")]
)
def test_a_cascade_is_never_overlooked(url, kind, tmp_path, monkeypatch, ends, error, cause):
    require_allowed = Writer.require_allowed

    def during_a_rename(writer):
        with renaming(url, "orders", ends_once_awaited=ends):
            require_allowed(writer)

    monkeypatch.setattr(Writer, "require_allowed", during_a_rename)
    with closing(open_connection(kind + url)) as connection, pytest.raises(error, match=cause):
        connection.write("people", writing(tmp_path, {"id": [2]}, "truncate"))
    assert sql(url, "SELECT * FROM orders") == [(1,)]


def test_a_write_waits_for_a_rename_of_its_own_table(url, tmp_path):
    with closing(open_connection(url)) as connection, renaming(url, "orders", ends_once_awaited=True):
        connection.write("orders", writing(tmp_path, {"id": [1]}))
    assert sql(url, "SELECT * FROM orders") == [(1,), (1,)]


@both_kinds
def test_a_write_does_not_wait_for_the_working_table_of_another(url, kind, tmp_path):
    sql(url, "CREATE TABLE _tidegate_new (id int)")
    with (
        closing(open_connection(kind + url)) as connection,
        renaming(url, "_tidegate_new", ends_once_awaited=False),
    ):
        connection.write("orders", writing(tmp_path, {"id": [None, 1]}, "truncate"))
    assert sql(url, "SELECT * FROM orders ORDER BY id") == [(None,), (1,)]
