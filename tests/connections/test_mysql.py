import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest

from tests.cluster import eventually
from tests.databases import connect, reading, sql, writing
from tidegate.connections.base import FAULT, Read
from tidegate.connections.caller import Caller
from tidegate.connections.kinds import open_connection
from tidegate.connections.sql.mysql import catalog
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Failed, Invalid
from tidegate.schema.types import INTEGER, TEXT
from tidegate.spec.dataset import Properties

FOREIGN = {
    "json": ('\'{"b":1,  "a":2}\'', '{"b":1,  "a":2}'),
    "time(1)": ("'-838:00:00.5'", "-838:00:00.5"),
    "enum('a', 'b')": ("'b'", "b"),
    "set('a', 'b')": ("'b,a'", "a,b"),
    "inet6": ("'::1'", "::1"),
    "bit(64)": (str(2**64 - 1), Decimal(2**64 - 1)),
    "bigint unsigned": (str(2**64 - 1), Decimal(2**64 - 1)),
    "float": ("16777216", 16777216.0),
    "year": ("2007", 2007),
    "decimal(65,30)": ("1e-30", "0." + "0" * 29 + "1"),
    "point": ("POINT(0, 0)", b"\0\0\0\0\1\1" + b"\0" * 19),
}


@pytest.fixture
def connection(mysql_url):
    with closing(open_connection(mysql_url)) as connection:
        yield connection


def test_types_that_tidegate_lacks_pass_through(connection, mysql_url, tmp_path):
    sql(
        mysql_url,
        f"CREATE TABLE t ({', '.join(f'c{n} {name}' for n, name in enumerate(FOREIGN))})",
        f"INSERT INTO t VALUES ({', '.join(literal for literal, _ in FOREIGN.values())})",
    )
    connection.write("t", writing(tmp_path, reading(connection, "t")))
    expected = [value for _, value in FOREIGN.values()]
    assert [list(row.values()) for row in reading(connection, "t").to_pylist()] == [expected] * 2


def test_a_boolean_that_holds_other_numbers_is_read_once_declared(connection, mysql_url):
    sql(mysql_url, "CREATE TABLE t (level tinyint(1))", "INSERT INTO t VALUES (2)")
    assert "declare it as an integer" in reading(connection, "t")[FAULT][0].as_py()
    with connection.read(Read("t", Properties(), Schema({"level": INTEGER}), extra=True)) as source:
        assert next(source.batches).to_pydict() == {"level": [2]}


def test_a_table_without_transactions_can_only_be_dropped(connection, mysql_url, tmp_path):
    sql(mysql_url, "CREATE TABLE t (id integer) ENGINE=MyISAM")
    with pytest.raises(BadData, match="MyISAM"):
        connection.write("t", writing(tmp_path, {"id": [1]}))
    connection.write("t", writing(tmp_path, {"id": [2]}, "drop"))
    assert sql(mysql_url, "SHOW TABLES") == [("_tidegate_writes",), ("t",)]
    assert sql(mysql_url, "SELECT * FROM t") == [(2,)]


def test_a_name_stays_in_its_database_and_is_never_cut(connection, mysql_url, tmp_path):
    connection.write(f"{mysql_url.rpartition('/')[2]}.t", writing(tmp_path, {"id": [1]}))
    assert connection.datasets() == ["t"]
    with pytest.raises(Invalid, match="outside"):
        reading(connection, "mysql.user")
    with pytest.raises(Invalid, match="64 characters"):
        connection.write("t" * 65, writing(tmp_path, {"id": [1]}))
    with pytest.raises(BadData, match="64 characters"):
        connection.write("t", writing(tmp_path, {"id ": [1]}, "drop"))


def test_a_drop_that_waits_for_a_reader_lets_other_writes_pass(connection, mysql_url, tmp_path):
    connection.write("t", writing(tmp_path, {"id": [1]}))
    ready = threading.Event()
    drop, other = (
        writing(tmp_path, {"id": [2]}, "drop", before_commit=ready.set),
        writing(tmp_path, {"id": [3]}),
    )
    with ThreadPoolExecutor(1) as threads, closing(connect(mysql_url)) as reader:
        reader.begin()
        reader.cursor().execute("SELECT * FROM t")
        dropping = threads.submit(connection.write, "t", drop)
        eventually(ready.is_set)
        connection.write("other", other)
        assert not dropping.done()
    dropping.result()
    stamps = [connection.last_write(name, "configuration", "result") for name in ("t", "other")]
    assert (stamps, sql(mysql_url, "SELECT * FROM t")) == ([drop.stamp, other.stamp], [(2,)])


@pytest.mark.parametrize("keys", [("id",), ("code",), ("old",), ("id", "code")])
@pytest.mark.parametrize("count", [1, 20])
def test_a_lookup_uses_the_index(connection, mysql_url, keys, count):
    sql(
        mysql_url,
        f"CREATE TABLE t (id int, code varchar(9), old varchar(9) CHARSET latin1, KEY ({', '.join(keys)}))",
        "INSERT INTO t SELECT seq, seq, seq FROM seq_0_to_20000",
    )
    lookup = connection.lookup("t", Schema(dict.fromkeys(("id", "code", "old"), TEXT)), keys)

    def rows_read():
        return sum(int(n) for _, n in sql(mysql_url, "SHOW GLOBAL STATUS LIKE 'Handler_read%next'"))

    before = rows_read()
    assert len(lookup([(str(n),) * len(keys) for n in range(count)], Caller(30))) == count
    assert rows_read() - before < 1000


def test_swaps_of_the_ledger_hide_and_lose_no_stamp(connection, tmp_path):
    first = writing(tmp_path, {"id": [0]})
    for name in ("kept", "dropped"):
        connection.write(name, first)

    def repeat(name, mode):
        for n in range(1, 16):
            write = writing(tmp_path, {"id": [n]}, mode)
            connection.write(name, write)
            assert connection.last_write(name, "configuration", "result") == write.stamp

    with ThreadPoolExecutor(2) as threads, closing(connection.connect()) as session:
        writers = [threads.submit(repeat, "dropped", "drop"), threads.submit(repeat, "kept", "append")]
        while not all(writer.done() for writer in writers):
            assert session.has_ledger(session.locate("kept")) and session.locate("dropped").exists
    for writer in writers:
        writer.result()
    assert reading(connection, "kept")["id"].to_pylist() == list(range(16))


@pytest.mark.parametrize("ask", [catalog.comment, catalog.describe])
def test_the_catalogue_is_asked_again_for_a_table_that_is_being_swapped(connection, mysql_url, ask):
    """The table is away just while the catalogue is first read, as in another write's `RENAME TABLE`."""
    sql(mysql_url, "CREATE TABLE t (id int DEFAULT 1) COMMENT 'kept'")
    with closing(connection.connect()) as session:
        table, run = session.locate("t"), session.run
        expected = ask(session, table)

        def run_during_a_swap(*statement):
            session.run = run
            run("RENAME TABLE t TO away")
            rows = run(*statement)
            run("RENAME TABLE away TO t")
            return rows

        session.run = run_during_a_swap
        assert ask(session, table) == expected


def test_a_server_that_never_greets_is_given_up(monkeypatch):
    monkeypatch.setattr("tidegate.connections.sql.mysql.session.PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mysql://user@127.0.0.1:{silent.getsockname()[1]}/crm"
        with pytest.raises(Failed, match="cannot be reached"):
            open_connection(url).check()
