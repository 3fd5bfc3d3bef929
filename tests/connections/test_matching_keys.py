"""A keyed lookup finds what a join over the whole table finds, in every database."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.databases import sql
from tidegate.connections.base import Read
from tidegate.connections.caller import Caller, TooManyRows
from tidegate.connections.kinds import open_connection
from tidegate.schema.cells import BadCell, reader
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, NotFound, TimedOut
from tidegate.schema.types import INTEGER, TEXT, parse_type
from tidegate.spec.dataset import Properties

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
AWKWARD_TEXT = ["abc", "007", "7.0", " 7", "", "a\0", "A", "a ", "'; --", "%s?$1", "9" * 30, "😀", "\ud800"]
PROBES = {
    "text": [*AWKWARD_TEXT, UUID.upper(), "nan", "1e400"],
    "integer": [0, -1, 2**63 - 1, -(2**63)],
    "decimal(20,2)": [Decimal("7.01"), Decimal("999999999999999999.99")],
    "float": [0.0, 1e300],
    "boolean": [True, False],
    "date": [date(1, 1, 1)],
    "timestamp": [datetime(2024, 2, 29, 0, 0, 1)],
    "timestamptz": [datetime(2024, 2, 29, tzinfo=UTC)],
}
NUMBERS = "7, 0, 1, 9007199254740993, 9007199254740992"
TEXTS = "'7', ' 7', '007', '7.0', 'a', 'A', 'a ', '', 'true', '2024-02-29', 'é', '\xa07', 'a\"b\\c'"
TIMES = "'2024-02-29 00:00:00', '2024-02-29 10:00:00.5'"
EVERYWHERE = [
    ("bigint", NUMBERS, {"text", "integer", "decimal(20,2)", "boolean"}),
    ("smallint", "7, -7", {"text", "integer"}),
    ("decimal(10,2)", "7, 7.5, 0.1", {"text", "integer", "decimal(20,2)"}),
    ("double precision", "7, 0.1, 1e20", {"float"}),
    ("varchar(20)", TEXTS, {"text"}),
    ("char(12)", TEXTS, {"text"}),
    ("boolean", "true, false", {"boolean"}),
    ("date", "'2024-02-29'", {"text"}),
]
COLUMNS = [
    *((database, *case) for database in ("sqlite", "postgres", "mysql") for case in EVERYWHERE),
    ("sqlite", "", f"{NUMBERS}, {TEXTS}, 7.0, 0.1", {"text"}),
    ("sqlite", "integer", f"{NUMBERS}, {TEXTS}, 7.5", {"text", "integer"}),
    ("sqlite", "text collate nocase", f"{TEXTS}, 'a' || char(0)", {"text"}),
    ("sqlite", "timestamp", TIMES, {"text"}),
    ("postgres", "uuid", f"'{UUID}'", {"text"}),
    ("postgres", "numeric", f"{NUMBERS}, 7.00, 7.5, 'NaN'", {"text", "integer", "decimal(20,2)"}),
    ("postgres", "real", "0.1, 7", set()),
    ("postgres", "inet", "'10.0.0.1'", set()),
    ("postgres", "jsonb", "'7', '{\"a\": 1}'", set()),
    ("postgres", "timestamp", TIMES, {"text", "date", "timestamp"}),
    ("postgres", "timestamptz", TIMES, {"text", "timestamptz"}),
    ("mysql", "varchar(20) character set latin1", TEXTS, {"text"}),
    ("mysql", "uuid", f"'{UUID}'", {"text"}),
    ("mysql", "decimal(50,2)", f"{NUMBERS}, 7.5", {"text", "integer"}),
    ("mysql", "float", "0.1, 7", set()),
    ("mysql", "enum('a', '2', '1')", "'a', '1', '2'", set()),
    ("mysql", "time", "'10:00:00'", set()),
    ("mysql", "year", "2007", set()),
    ("mysql", "bit(8)", "7, 1", set()),
    ("mysql", "datetime(6)", TIMES, {"text", "date", "timestamp"}),
    ("mysql", "timestamp(6) null", TIMES, {"text", "timestamptz"}),
]


@pytest.fixture
def connection(database_url):
    with closing(open_connection(database_url)) as connection:
        yield connection


def typed(rows, declared):
    """Without the rows that the declared types cannot hold."""
    found = []
    for row in rows:
        with suppress(BadCell):
            found.append(tuple(reader(t)(cell) for t, cell in zip(declared.values(), row, strict=True)))
    return found


def whole(connection, declared):
    with connection.read(Read("t", Properties(), declared, extra=False)) as source:
        rows = [row for batch in source.batches for row in batch.to_pylist()]
    return typed([[row[name] for name in declared] for row in rows], declared)


def fill(database_url, count):
    digits = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
    places = range(len(str(count - 1)))
    number = " + ".join(f"p{place}.d * {10**place}" for place in places)
    tables = ", ".join(f"{digits} p{place}" for place in places)
    sql(
        database_url,
        "CREATE TABLE t (a integer, b varchar(10), PRIMARY KEY (b, a))",
        f"INSERT INTO t SELECT n, n FROM (SELECT {number} AS n FROM {tables}) numbers",
    )


@pytest.mark.parametrize(("database_url", "spelling", "cells", "keyed"), COLUMNS, indirect=["database_url"])
def test_a_lookup_agrees_with_the_whole_table_for_every_declared_type(
    database_url, connection, spelling, cells, keyed
):
    values = ", ".join(f"({cell}, {n})" for n, cell in enumerate([*cells.split(", "), "null"]))
    sql(database_url, f"CREATE TABLE t (k {spelling}, n integer)", f"INSERT INTO t VALUES {values}")
    for name, probes in PROBES.items():
        declared = Schema({"k": parse_type(name), "n": INTEGER})
        lookup = connection.lookup("t", declared, ("k",))
        if lookup is None:
            assert name not in keyed
            continue
        table = [row for row in whole(connection, declared) if row[0] is not None]
        keys = {(key,) for key, _ in table} | {(probe,) for probe in probes}
        for some in [keys, *({key} for key in keys)]:
            found = [row for row in typed(lookup(some, Caller(30)), declared) if row[:1] in some]
            assert Counter(found) == Counter(row for row in table if row[:1] in some), (name, some)
        pairs = connection.lookup("t", declared, ("n", "k"))
        for some in [table, *([row] for row in table)]:
            found = typed(pairs([(n, key) for key, n in some], Caller(30)), declared)
            assert Counter(row for row in found if row in some) == Counter(some), (name, some)


def test_only_declared_columns_come_back_in_their_order(database_url, connection):
    sql(
        database_url,
        "CREATE TABLE t (id integer, secret text, name text)",
        "INSERT INTO t VALUES (1,'s','a'), (2,'s','b')",
    )
    lookup = connection.lookup("T", Schema({"Name": TEXT, "ID": INTEGER}), ("ID",))
    assert list(lookup([(2,), (3,), (None,)], Caller(30))) == [("b", 2)]
    assert list(lookup([], Caller(30))) == []


def test_a_missing_table_or_column_is_named(database_url, connection):
    sql(database_url, "CREATE TABLE people (id integer)")
    with pytest.raises(NotFound, match='no table "peple"; did you mean "people"'):
        connection.lookup("peple", Schema({"id": TEXT}), ("id",))
    with pytest.raises(BadData, match='no column "idd"; did you mean "id"'):
        connection.lookup("people", Schema({"idd": TEXT}), ("idd",))


def test_a_hundred_thousand_keys_find_each_row_once(database_url, connection):
    fill(database_url, 100_000)
    declared = Schema({"a": INTEGER, "b": TEXT})
    expected = [(n, str(n)) for n in range(100_000)]
    assert sorted(connection.lookup("t", declared, ("a", "b"))(expected, Caller(120))) == expected
    assert (
        sorted(connection.lookup("t", declared, ("b",))([(b,) for _, b in expected], Caller(120))) == expected
    )


def test_a_lookup_refuses_more_rows_than_its_caller_can_hold(database_url, connection):
    fill(database_url, 20_001)
    lookup = connection.lookup("t", Schema({"b": TEXT}), ("b",))
    for count in (1, 50, 20_001):
        keys = [(str(n),) for n in range(count)]
        assert len(lookup(keys, Caller(60, most_rows=count))) == count
        with pytest.raises(TooManyRows, match=f"more than {count - 1:,} rows"):
            lookup(keys, Caller(60, most_rows=count - 1))


def test_threads_share_a_lookup(database_url, connection):
    fill(database_url, 1000)
    lookup = connection.lookup("t", Schema({"b": TEXT, "a": INTEGER}), ("b",))
    with ThreadPoolExecutor(24) as threads:
        found = list(threads.map(lambda n: list(lookup([(str(n),)], Caller(60))), range(1000)))
    assert found == [[(str(n), n)] for n in range(1000)]


def test_a_lookup_follows_its_table_into_another_type(database_url, connection):
    sql(database_url, "CREATE TABLE t (id integer)", "INSERT INTO t VALUES (7)")
    as_text, as_integer = (connection.lookup("t", Schema({"id": t}), ("id",)) for t in (TEXT, INTEGER))
    assert list(as_text([("7",)], Caller(30))) == list(as_integer([(7,)], Caller(30))) == [(7,)]
    sql(
        database_url, "DROP TABLE t", "CREATE TABLE t (id varchar(5))", "INSERT INTO t VALUES ('abc'), (' 7')"
    )
    assert ("abc",) in as_text([("abc",)], Caller(30))
    assert (" 7",) in as_integer([(7,)], Caller(30))


def test_a_slow_statement_is_stopped(database_url, connection):
    fill(database_url, 1000)
    sql(database_url, "CREATE VIEW slow AS SELECT max(w.a + x.a + y.a + z.a) AS id FROM t w, t x, t y, t z")
    lookup = connection.lookup("slow", Schema({"id": TEXT}), ("id",))
    with pytest.raises(TimedOut, match='"slow"'):
        lookup([("1",)], Caller(0.2))
    assert list(connection.lookup("t", Schema({"b": TEXT}), ("b",))([("1",)], Caller(30))) == [("1",)]


def test_a_lookup_loads_neither_arrow_nor_polars(database_url):
    sql(database_url, "CREATE TABLE t (id integer)", "INSERT INTO t VALUES (7)")
    code = """if True:
        import sys
        from tidegate.connections.caller import Caller
        from tidegate.connections.kinds import open_connection
        from tidegate.schema.columns import Schema
        from tidegate.schema.types import TEXT
        lookup = open_connection(sys.argv[1]).lookup("t", Schema({"id": TEXT}), ("id",))
        print(list(lookup([("7",)], Caller(30))), {"pyarrow", "polars"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code, database_url], text=True) == "[(7,)] set()\n"
