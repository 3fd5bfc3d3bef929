import shutil
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.databases import connect, reading, sql, writing
from tidegate.connections.caller import Caller
from tidegate.connections.sql.sqlite.connection import Sqlite
from tidegate.connections.sql.sqlite.session import SqliteSession
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Failed, Invalid, TimedOut
from tidegate.schema.types import INTEGER, TEXT


@pytest.fixture
def connection(sqlite_url):
    with closing(Sqlite(sqlite_url)) as connection:
        yield connection


def test_a_missing_file_is_never_made(tmp_path):
    connection = Sqlite(f"sqlite:///{tmp_path}/crm.db")
    with pytest.raises(Invalid, match=f"touch {tmp_path}/crm.db"):
        connection.check()
    with pytest.raises(Failed, match=r'"crm\.db" is missing'):
        reading(connection, "t")
    with pytest.raises(Failed, match="is missing"):
        connection.lookup("t", Schema({"id": TEXT}), ("id",))
    assert list(tmp_path.iterdir()) == []


def test_settle_makes_the_path_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a #?%41.db").touch()
    url = Sqlite.absolute_url("sqlite:///a #?%41.db")
    assert url == Sqlite.absolute_url(url) == f"sqlite:///{tmp_path}/a #?%41.db"
    assert Sqlite(url).datasets() == []
    assert Sqlite.absolute_url("sqlite:///${DATA}/crm.db") == "sqlite:///${DATA}/crm.db"
    for wrong in ("sqlite://crm.db", "sqlite:///", "sqlite:///:memory:"):
        with pytest.raises(Invalid, match="names a file"):
            Sqlite.absolute_url(wrong)


def test_another_kind_of_file_is_refused(connection, tmp_path):
    (tmp_path / "test.db").write_text("id,name\n" * 100)
    with pytest.raises(BadData, match="not a database"):
        connection.check()


def test_a_column_is_text_unless_every_cell_has_its_type(connection, sqlite_url):
    sql(
        sqlite_url,
        "CREATE TABLE t (n integer, mixed integer, day date, bad date, at datetime, price decimal(5,2), x)",
        "INSERT INTO t VALUES (1, 1, '2024-02-29', '2023-02-29', '2024-02-29 10:00', 0.1, 1.5)",
        "INSERT INTO t VALUES (null, 'n/a', null, '2024-01-01', null, 2, null)",
    )
    assert reading(connection, "t").to_pydict() == {
        "n": [1, None],
        "mixed": ["1", "n/a"],
        "day": [date(2024, 2, 29), None],
        "bad": ["2023-02-29", "2024-01-01"],
        "at": [datetime(2024, 2, 29, 10), None],
        "price": [Decimal("0.10"), Decimal("2.00")],
        "x": [1.5, None],
    }


def test_sqlites_own_ways_to_store_other_types_are_accepted(connection, sqlite_url, tmp_path):
    sql(sqlite_url, "CREATE TABLE t (ok integer, day text, price text) STRICT")
    connection.write("t", writing(tmp_path, {"ok": [True], "day": [date.max], "price": [Decimal("0.10")]}))
    assert sql(sqlite_url, "SELECT * FROM t") == [(1, "9999-12-31", "0.10")]


def test_a_table_that_would_skip_rows_takes_none(connection, sqlite_url, tmp_path):
    sql(
        sqlite_url,
        "CREATE TABLE t (id integer UNIQUE ON CONFLICT REPLACE)",
        "CREATE TRIGGER skip BEFORE INSERT ON t WHEN new.id = 9 BEGIN SELECT RAISE(IGNORE); END",
    )
    with pytest.raises(BadData, match="UNIQUE"):
        connection.write("t", writing(tmp_path, {"id": [1, 1]}))
    with pytest.raises(BadData, match="only 1 of 2 rows"):
        connection.write("t", writing(tmp_path, {"id": [1, 9]}))
    assert sql(sqlite_url, "SELECT * FROM t") == []


def test_sqlites_own_tables_are_no_datasets(connection):
    with pytest.raises(Invalid, match="SQLite's"):
        reading(connection, "main.sqlite_master")


@pytest.mark.parametrize("keys", [("id",), ("code",), ("n", "m"), ("n", "code"), ("code", "n")])
@pytest.mark.parametrize("count", [1, 50])
def test_a_lookup_uses_the_index(connection, sqlite_url, monkeypatch, keys, count):
    sql(
        sqlite_url,
        "CREATE TABLE t (id integer PRIMARY KEY, code text, n integer, m integer)",
        "CREATE INDEX by_code ON t (code)",
        "CREATE INDEX by_numbers ON t (m, n)",
    )
    declared = Schema({"id": INTEGER, "code": TEXT, "n": INTEGER, "m": INTEGER})
    lookup, run, steps = connection.lookup("t", declared, keys), SqliteSession.run, []

    def explained(session, statement, *values):
        steps.extend(step for *_, step in run(session, f"EXPLAIN QUERY PLAN {statement}", *values))
        return run(session, statement, *values)

    monkeypatch.setattr(SqliteSession, "run", explained)
    lookup([tuple(str(n) if key == "code" else n for key in keys) for n in range(count)], Caller(30))
    assert {step.split()[0] for step in steps if step.split()[1] == "t"} == {"SEARCH"}


def test_a_lookup_waits_for_a_lock_no_longer_than_its_timeout(connection, sqlite_url):
    sql(sqlite_url, "CREATE TABLE t (id text)")
    lookup = connection.lookup("t", Schema({"id": TEXT}), ("id",))
    with closing(connect(sqlite_url)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(TimedOut):
            lookup([("a",)], Caller(0.1))
        with pytest.raises(TimedOut):
            lookup([("a",)], Caller(0.1))


def test_a_file_that_is_swapped_for_another_is_followed(connection, sqlite_url, tmp_path):
    sql(sqlite_url, "CREATE TABLE t (id text)")
    lookup, before = connection.lookup("t", Schema({"id": TEXT}), ("id",)), connection.fingerprint("t")
    assert connection.fingerprint("t") == before
    shutil.copy(tmp_path / "test.db", tmp_path / "next.db")
    sql(f"sqlite:///{tmp_path}/next.db", "INSERT INTO t VALUES ('a')")
    (tmp_path / "next.db").replace(tmp_path / "test.db")
    assert list(lookup([("a",)], Caller(30))) == [("a",)]
    assert connection.fingerprint("t") != before
