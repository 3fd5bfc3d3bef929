"""A write keeps whatever protects a table or routes its rows, or it is refused and changes nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.cluster import eventually
from tests.databases import connect, sql, writing
from tidegate.connections.kinds import open_connection
from tidegate.schema.errors import BadData

TABLE = "CREATE TABLE t (id integer)"
LOG = "CREATE TABLE log (id integer)"
PARTITIONED = "CREATE TABLE {} (id integer) PARTITION BY RANGE (id)"
PARTITION = "CREATE TABLE {} PARTITION OF {} FOR VALUES FROM (0) TO (100)"


def trigger(event, body):
    """The statements that make a PostgreSQL trigger on `t`."""
    return [
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$",
        f"CREATE TRIGGER f {event} ON t FOR EACH ROW EXECUTE FUNCTION f()",
    ]


REFUSED = [
    ("postgres", "drop", [PARTITIONED.format("p"), PARTITION.format("t", "p")], 'a partition of "p"'),
    ("postgres", "drop", [PARTITIONED.format("t"), PARTITION.format("p", "t")], "its partitioning"),
    ("postgres", "drop", [LOG, "CREATE TABLE t () INHERITS (log)"], 'its inheritance from "log"'),
    ("postgres", "drop", [TABLE, "CREATE TABLE child () INHERITS (t)"], "child"),
    ("postgres", "truncate", [TABLE, "CREATE TABLE child () INHERITS (t)"], '"child" inherits from it'),
    ("postgres", "drop", [TABLE, "ALTER TABLE t ENABLE ROW LEVEL SECURITY"], "its row security"),
    ("postgres", "drop", [TABLE, "CREATE POLICY mine ON t USING (id = 1)"], "its row security"),
    ("postgres", "drop", [TABLE, *trigger("AFTER UPDATE", "RETURN new")], 'its trigger "f"'),
    ("postgres", "drop", [TABLE, "CREATE RULE r AS ON UPDATE TO t DO INSTEAD NOTHING"], 'its rule "r"'),
    ("postgres", "drop", [TABLE, "CREATE PUBLICATION feed FOR TABLE t"], 'the publication "feed"'),
    ("postgres", "drop", [TABLE, "CREATE FUNCTION g() RETURNS SETOF t LANGUAGE sql AS 'TABLE t'"], r"g\(\)"),
    ("postgres", "truncate", [TABLE, "CREATE PUBLICATION feed FOR TABLE t"], "REPLICA IDENTITY"),
    ("postgres", "truncate", [TABLE, "CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING"], 'rule "r"'),
    *(
        (
            "postgres",
            mode,
            [TABLE, LOG, "CREATE RULE r AS ON INSERT TO t DO INSERT INTO log VALUES (0)"],
            '"r"',
        )
        for mode in ("append", "truncate")
    ),
    ("mysql", "drop", [f"{TABLE} WITH SYSTEM VERSIONING"], "its system versioning"),
    ("mysql", "drop", [f"{TABLE} PARTITION BY HASH (id) PARTITIONS 2"], "its partitioning"),
    ("mysql", "drop", [TABLE, "CREATE TRIGGER f AFTER DELETE ON t FOR EACH ROW DO 1"], 'its trigger "f"'),
    (
        "mysql",
        "drop",
        [f"{LOG} ENGINE=MyISAM", f"{TABLE} ENGINE=MERGE UNION=(log) INSERT_METHOD=LAST"],
        "its engine MRG_MyISAM",
    ),
    ("sqlite", "drop", [TABLE, "CREATE TRIGGER f AFTER DELETE ON T BEGIN SELECT 1; END"], 'its trigger "f"'),
    ("sqlite", "drop", ["CREATE VIRTUAL TABLE t USING fts5(id)"], "a virtual table"),
]
MISCOUNTED = [
    ("sqlite", "truncate", ["BEFORE DELETE ON t BEGIN SELECT RAISE(IGNORE); END"]),
    ("sqlite", "truncate", ["AFTER DELETE ON t BEGIN INSERT INTO t VALUES (-1); END"]),
    ("postgres", "truncate", trigger("BEFORE DELETE", "RETURN NULL")),
    *(
        case
        for mode in ("append", "truncate")
        for change in ("DELETE FROM t WHERE id = 3", "INSERT INTO t SELECT 9 WHERE new.id = 3")
        for case in (
            ("sqlite", mode, [f"AFTER INSERT ON t BEGIN {change}; END"]),
            ("postgres", mode, trigger("AFTER INSERT", f"{change}; RETURN new")),
        )
    ),
    (
        "postgres",
        "truncate",
        [
            trigger("", "INSERT INTO t VALUES (old.id); RETURN old")[0],
            "CREATE CONSTRAINT TRIGGER f AFTER DELETE ON t DEFERRABLE FOR EACH ROW EXECUTE FUNCTION f()",
        ],
    ),
]


@pytest.fixture
def connection(database_url):
    with closing(open_connection(database_url)) as connection:
        yield connection


def ids(url, table="t"):
    return sorted(each for (each,) in sql(url, f"SELECT id FROM {table}"))


@pytest.mark.parametrize(("database_url", "mode", "statements", "cause"), REFUSED, indirect=["database_url"])
def test_a_write_that_would_damage_a_table_is_refused_by_the_check_too(
    database_url, connection, tmp_path, mode, statements, cause
):
    sql(database_url, *statements, "INSERT INTO t VALUES (1)")
    for attempt in (connection.write, connection.check_write):
        with pytest.raises(BadData, match=cause) as caught:
            attempt("t", writing(tmp_path, {"id": [2]}, mode))
        assert "mode: drop" not in str(caught.value)
    assert ids(database_url) == [1]


@pytest.mark.parametrize(("database_url", "mode", "statements"), MISCOUNTED, indirect=["database_url"])
def test_a_trigger_that_keeps_loses_or_adds_rows_fails_the_write(
    database_url, connection, tmp_path, mode, statements
):
    if database_url.startswith("sqlite"):
        statements = [f"CREATE TRIGGER f {each}" for each in statements]
    sql(database_url, TABLE, "INSERT INTO t VALUES (1)", *statements)
    with pytest.raises(BadData, match="a trigger"):
        connection.write("t", writing(tmp_path, {"id": [2, 3]}, mode))
    assert ids(database_url) == [1]
    assert connection.last_write("t", "configuration", "result") is None


def test_a_trigger_that_writes_to_another_table_fires(database_url, connection, tmp_path):
    copy = "INSERT INTO log VALUES (new.id)"
    statements = [f"CREATE TRIGGER f AFTER INSERT ON t FOR EACH ROW BEGIN {copy}; END"]
    if database_url.startswith("postgres"):
        statements = trigger("AFTER INSERT", f"{copy}; RETURN new")
    sql(database_url, TABLE, LOG, *statements)
    for number, mode in enumerate(["append", "truncate", "append"]):
        connection.write("t", writing(tmp_path, {"id": [number]}, mode))
    assert (ids(database_url), ids(database_url, "log")) == ([1, 2], [0, 1, 2])


@pytest.mark.parametrize("dataset", ["t", "missing"])
def test_an_unknown_mode_writes_nothing(database_url, connection, tmp_path, dataset):
    sql(database_url, TABLE, "INSERT INTO t VALUES (1)")
    for attempt in (connection.write, connection.check_write):
        with pytest.raises(AssertionError, match="shuffle"):
            attempt(dataset, writing(tmp_path, {"id": [2]}, "shuffle"))
    assert (connection.datasets(), ids(database_url)) == (["t"], [1])


def test_no_error_advises_to_drop_a_table(database_url, connection, tmp_path):
    sql(database_url, TABLE)
    with pytest.raises(BadData, match='the target lacks "other"') as caught:
        connection.check_write("t", writing(tmp_path, {"other": [1]}))
    assert "drop" not in str(caught.value)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
class TestPostgresql:
    def test_partitions_are_filled_through_their_parent_or_one_by_one(
        self, database_url, connection, tmp_path
    ):
        sql(
            database_url,
            PARTITIONED.format("t"),
            PARTITION.format("low", "t"),
            "CREATE TABLE high PARTITION OF t DEFAULT",
            *trigger("AFTER INSERT", "RETURN new"),
            "INSERT INTO t VALUES (1), (101)",
        )
        connection.write("t", writing(tmp_path, {"id": [2, 102]}, "truncate"))
        connection.write("low", writing(tmp_path, {"id": [3]}, "truncate"))
        assert ids(database_url) == [3, 102]

    def test_rows_that_others_add_during_an_append_are_not_blamed_on_a_trigger(
        self, database_url, connection, tmp_path
    ):
        wait = "IF new.id = 2 THEN PERFORM pg_advisory_xact_lock(7); END IF; RETURN new"
        sql(database_url, TABLE, *trigger("AFTER INSERT", wait))
        with ThreadPoolExecutor(1) as threads, closing(connect(database_url)) as application:
            application.execute("SELECT pg_advisory_lock(7)")
            appending = threads.submit(connection.write, "t", writing(tmp_path, {"id": [2]}))
            eventually(lambda: sql(database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            application.execute("INSERT INTO t VALUES (1)")
        appending.result()
        assert ids(database_url) == [1, 2]

    def test_row_security_that_is_turned_on_during_a_drop_stays(self, database_url, connection, tmp_path):
        sql(database_url, TABLE, "INSERT INTO t VALUES (1)")
        with ThreadPoolExecutor(1) as threads, closing(connect(database_url)) as owner:
            with owner.transaction():
                owner.execute("SELECT * FROM t")
                dropping = threads.submit(connection.write, "t", writing(tmp_path, {"id": [2]}, "drop"))
                eventually(lambda: sql(database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
                owner.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
            with pytest.raises(BadData, match="its row security"):
                dropping.result()
        assert ids(database_url) == [1]

    def test_our_own_tables_work_where_every_table_is_published(self, database_url, connection, tmp_path):
        sql(database_url, "CREATE PUBLICATION feed FOR ALL TABLES")
        for number, mode in enumerate(["append", "truncate"]):
            connection.write("t", writing(tmp_path, {"id": [number]}, mode))
        with pytest.raises(BadData, match='the publication "feed"'):  # Subscribers would keep the old rows.
            connection.write("t", writing(tmp_path, {"id": [2]}, "drop"))
        assert ids(database_url) == [1]


@pytest.mark.parametrize("database_url", ["mysql"], indirect=True)
class TestMariadb:
    def test_truncate_keeps_the_history_of_a_versioned_table(self, database_url, connection, tmp_path):
        sql(database_url, f"{TABLE} WITH SYSTEM VERSIONING", "INSERT INTO t VALUES (1)")
        connection.write("t", writing(tmp_path, {"id": [2]}, "truncate"))
        assert (ids(database_url), ids(database_url, "t FOR SYSTEM_TIME ALL")) == ([2], [1, 2])

    def test_a_sequence_is_no_target(self, database_url, connection, tmp_path):
        sql(database_url, "CREATE SEQUENCE t")
        with pytest.raises(BadData, match="is not a table"):
            connection.write("t", writing(tmp_path, {"id": [2]}, "drop"))
        assert sql(database_url, "SELECT NEXTVAL(t)") == [(1,)]

    @pytest.mark.parametrize("version", ["10.5.23-MariaDB-log", "5.7.44"])
    def test_drop_is_refused_where_a_crash_could_leave_it_half_done(
        self, database_url, connection, tmp_path, version
    ):
        sql(database_url, TABLE)
        with (
            closing(connection.connect()) as session,
            pytest.raises(BadData, match="a crash of this server"),
        ):
            session.version = version
            connection._writer(session, "t", writing(tmp_path, {"id": [2]}, "drop")).check()
