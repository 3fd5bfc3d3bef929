"""Writes to tables that their owners made, in every database."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from tests.databases import reading, sql, writing
from tidegate.connections.kinds import open_connection
from tidegate.schema.errors import BadData, Invalid

NOON = datetime(2024, 2, 29, 12)
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
ON_SERVERS = [
    ("varchar(3)", "äöü", "abcd"),
    ("varchar(3)", "ab ", "abc "),
    ("char(3)", "ab", "ab "),
    ("integer", 2**31 - 1, 2**31),
    ("smallint", -(2**15), -(2**15) - 1),
    ("decimal(5,2)", Decimal("1.2300"), Decimal("1.2345")),
    ("decimal(5,2)", 999, 1000),
    ("decimal(50,2)", "1" * 45 + ".25", "1.255"),
    ("time(0)", "10:00:01", "10:00:01.5"),
    ("uuid", UUID, "no-uuid"),
    ("text not null", "", None),
]
NARROW = [
    *((database, *case) for database in ("postgres", "mysql") for case in ON_SERVERS),
    ("postgres", "timestamp(0)", NOON, NOON + timedelta(microseconds=1)),
    ("postgres", "timestamptz(3)", NOON.replace(tzinfo=UTC), NOON.replace(microsecond=10, tzinfo=UTC)),
    ("postgres", "real", 0.1, 0.123456789),
    ("postgres", "text", "a", "a\0"),
    ("postgres", "varchar(2)[]", "{ab,NULL}", '{"ab "}'),
    ("postgres", "numeric(3,1)[]", "{1.5}", "{1.55}"),
    ("postgres", "interval(0)", "00:00:01", "00:00:01.5"),
    ("postgres", "money", Decimal("1.25"), Decimal("1.255")),
    ("postgres", "name", "n" * 63, "n" * 64),
    ("postgres", "jsonb", '{"a": 1}', '{"secret'),
    ("mysql", "datetime", NOON, NOON + timedelta(microseconds=1)),
    ("mysql", "timestamp null", NOON.replace(tzinfo=UTC), datetime(1960, 1, 1, tzinfo=UTC)),
    ("mysql", "float", 0.5, 0.123456789),
    ("mysql", "double(5,2)", 1.25, 1.255),
    ("mysql", "double", 1e308, float("inf")),
    ("mysql", "bigint unsigned", 2**63 - 1, -1),
    ("mysql", "binary(2)", b"ab", b"a"),
    ("mysql", "tinytext character set utf8mb4", "ä" * 127, "ä" * 128),
    ("mysql", "text character set latin1", "é", "😀"),
    ("mysql", "enum('it''s', 'b')", "it's", "2"),
    ("mysql", "year", 2007, 7),
    ("mysql", "integer primary key auto_increment", 0, None),
    ("sqlite", "decimal(30,2)", Decimal("1234567890123.45"), Decimal("1234567890123456.78")),
    ("sqlite", "decimal(5,2)", Decimal("0.1000"), Decimal("0.1010")),
    ("sqlite", "string", "7", "007"),
    ("sqlite", "real", 0.1, float("nan")),
    ("sqlite", "integer primary key", 0, None),
]


@pytest.fixture
def connection(database_url):
    with closing(open_connection(database_url)) as connection:
        yield connection


@pytest.mark.parametrize(("database_url", "spelling", "fits", "changes"), NARROW, indirect=["database_url"])
def test_a_narrow_column_takes_only_what_it_keeps(
    database_url, connection, tmp_path, spelling, fits, changes
):
    sql(database_url, f"CREATE TABLE t (c {spelling})")
    write = writing(tmp_path, {"c": [fits]})
    connection.check_write("t", write)
    connection.write("t", write)
    with pytest.raises(BadData) as caught:
        connection.write("t", writing(tmp_path, {"c": [fits, changes]}, "truncate"))
    message = str(caught.value)
    assert '"c"' in message and "row 2" in message
    assert len(str(changes)) < 4 or str(changes) not in message
    (kept,) = reading(connection, "t")["c"].to_pylist()
    assert kept == fits or (spelling, kept) == ("string", 7)


def test_check_write_finds_the_row_that_does_not_fit(database_url, connection, tmp_path):
    sql(database_url, "CREATE TABLE t (c decimal(8,0))")
    with pytest.raises(BadData, match='row 100001 has too large a number for "c"'):
        connection.check_write("t", writing(tmp_path, {"c": [*range(100_000), 10**8]}))


@pytest.mark.parametrize("mode", ["append", "truncate"])
@pytest.mark.parametrize(("last", "named"), [("secret0", "mail"), ("secret", "long_enough")])
def test_a_broken_constraint_is_named_without_its_value(
    database_url, connection, tmp_path, mode, last, named
):
    constraints = "CONSTRAINT one_mail UNIQUE (mail), CONSTRAINT long_enough CHECK (length(mail) > 6)"
    sql(
        database_url,
        f"CREATE TABLE t (mail varchar(20), {constraints})",
        "INSERT INTO t VALUES ('the old row')",
    )
    with pytest.raises(BadData, match=named) as caught:
        connection.write(
            "t", writing(tmp_path, {"mail": [*(f"secret{n}" for n in range(70_000)), last]}, mode)
        )
    assert "secret" not in str(caught.value)
    assert caught.value.__cause__ is None and caught.value.__suppress_context__
    assert sql(database_url, "SELECT * FROM t") == [("the old row",)]
    assert connection.last_write("t", "configuration", "result") is None


def test_truncate_keeps_constraints_and_views(database_url, connection, tmp_path):
    sql(database_url, "CREATE TABLE t (id integer PRIMARY KEY)", "CREATE VIEW v AS SELECT id FROM t")
    for ids in ([1], [2]):
        connection.write("t", writing(tmp_path, {"id": ids}, "truncate"))
    with pytest.raises(BadData):
        connection.write("t", writing(tmp_path, {"id": [2]}))
    assert reading(connection, "v").to_pydict() == {"id": [2]}
    with pytest.raises(BadData, match='"v" is not a table'):
        connection.write("v", writing(tmp_path, {"id": [3]}, "drop"))


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "NO ACTION"])
@pytest.mark.parametrize("mode", ["truncate", "drop"])
def test_a_write_never_harms_another_table(database_url, connection, tmp_path, action, mode):
    sql(
        database_url,
        "CREATE TABLE t (id integer PRIMARY KEY)",
        f"CREATE TABLE child (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE {action})",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO child VALUES (1)",
    )
    with pytest.raises(BadData, match=r"(?i)child|foreign key"):
        connection.write("t", writing(tmp_path, {"id": [2]}, mode))
    assert sql(database_url, "SELECT * FROM t") == sql(database_url, "SELECT * FROM child") == [(1,)]


def test_a_computed_column_is_left_to_the_database(database_url, connection, tmp_path):
    sql(database_url, "CREATE TABLE t (a integer, b integer GENERATED ALWAYS AS (a + 1) STORED)")
    connection.write("t", writing(tmp_path, {"a": [1]}))
    with pytest.raises(BadData, match='the database computes "b"'):
        connection.write("t", writing(tmp_path, {"a": [1], "b": [5]}))
    assert reading(connection, "t").to_pydict() == {"a": [1], "b": [2]}


def test_columns_of_other_files_widen_or_are_refused_by_name(connection, tmp_path):
    columns = {
        "small": pl.Series([-1], dtype=pl.Int8),
        "huge": pl.Series([2**64 - 1], dtype=pl.UInt64),
        "single": pl.Series([0.5], dtype=pl.Float32),
        "kind": pl.Series(["a"], dtype=pl.Categorical),
        "nothing": pl.Series([None]),
        "zoned": pl.Series([NOON], dtype=pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"),
    }
    for _ in range(2):
        connection.write("t", writing(tmp_path, columns, "truncate"))
    assert reading(connection, "t").to_pylist() == pl.DataFrame(columns).to_dicts()
    with pytest.raises(BadData, match='"tags" is list of text'):
        connection.write("t", writing(tmp_path, {"tags": [["a"]]}, "drop"))
    with pytest.raises(BadData, match='too fine a fraction of a second for "at"'):
        connection.write("t", writing(tmp_path, {"at": pl.Series([1]).cast(pl.Datetime("ns"))}, "drop"))


def test_the_ledger_is_no_dataset(database_url, connection, tmp_path):
    for _ in range(3):
        connection.write("t", writing(tmp_path, {"id": [1]}, "drop"))
    assert sql(database_url, "SELECT dataset, configuration FROM _tidegate_writes") == [
        ("t", "configuration")
    ]
    with pytest.raises(Invalid, match="Tidegate's"):
        connection.write("_Tidegate_writes", writing(tmp_path, {"id": [1]}, "drop"))


def test_two_spellings_of_a_table_share_its_stamps(connection, tmp_path):
    write = writing(tmp_path, {"id": [1]})
    connection.write("Orders", write)
    connection.write("orders", write)
    assert (connection.datasets(), reading(connection, "ORDERS").num_rows) == (["Orders"], 1)
