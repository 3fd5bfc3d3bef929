from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.cluster import eventually
from tests.databases import PASSWORD, reading, sql, writing
from tidegate.connections.caller import Caller
from tidegate.connections.kinds import open_connection
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Invalid, NotFound
from tidegate.schema.types import INTEGER, TEXT

FOREIGN = {
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "json": '{"b":1,  "a":"\\n"}',
    "jsonb": '{"a": 9007199254740993}',
    "mood": "calm",
    "mood[]": "{calm,NULL}",
    "text[]": '{"a,b","\\\\"}',
    "time": "10:00:00.5",
    "timetz": "10:00:00+05:30",
    "interval": "1 year -2 days +03:00:00",
    "inet": "10.0.0.1",
    "int4range": "[1,5)",
    "numeric": "1" * 50 + ".100",
    "code": "abc",
}


@pytest.fixture
def connection(postgres_url):
    with closing(open_connection(postgres_url)) as connection:
        yield connection


def test_types_that_tidegate_lacks_pass_through_as_text(connection, postgres_url, tmp_path):
    sql(
        postgres_url,
        "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN code AS varchar(3)",
        f"CREATE TABLE t ({', '.join(f'c{n} {name}' for n, name in enumerate(FOREIGN))})",
        f"INSERT INTO t VALUES ({', '.join(f'$${text}$$' for text in FOREIGN.values())})",
    )
    connection.write("t", writing(tmp_path, reading(connection, "t")))
    assert [list(row.values()) for row in reading(connection, "t").to_pylist()] == [[*FOREIGN.values()]] * 2
    declared = Schema({f"c{n}": TEXT for n in range(len(FOREIGN) - 2)})
    found = connection.lookup("t", declared, ("c0",))([(FOREIGN["uuid"],)], Caller(30))
    assert list(found) == [tuple(FOREIGN.values())[:-2]] * 2


def test_the_servers_habits_change_no_value(connection, postgres_url, tmp_path):
    habits = [
        "DateStyle = 'SQL, DMY'",
        "TimeZone = 'Europe/Berlin'",
        "extra_float_digits = -5",
        "bytea_output = escape",
    ]
    sql(postgres_url, *(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {each}" for each in habits))
    columns = {
        "at": [datetime(1800, 2, 3, tzinfo=UTC)] * 2,
        "x": [1 / 3, float("-inf")],
        "b": [b"\xff", None],
    }
    connection.write("t", writing(tmp_path, columns))
    assert reading(connection, "t").to_pydict() == columns


def test_a_read_that_fails_late_is_an_error_and_quotes_no_value(connection, postgres_url):
    cell = "CASE WHEN n < 900000 THEN n::text ELSE 'secret' END::integer"
    sql(postgres_url, f"CREATE VIEW v AS SELECT {cell} AS n FROM generate_series(1, 900000) n")
    with pytest.raises(BadData, match="invalid text representation") as caught:
        reading(connection, "v")
    assert "secret" not in str(caught.value)


def test_a_triggers_message_stays_on_the_server(connection, postgres_url, tmp_path):
    sql(
        postgres_url,
        "CREATE TABLE t (mail text)",
        """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF new.mail = 'skip' THEN RETURN NULL; END IF;
            RAISE 'bad %', new.mail USING ERRCODE = '42501';
        END $$""",
        "CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
    )
    with pytest.raises(BadData, match=r"a trigger .*row 1") as caught:
        connection.write("t", writing(tmp_path, {"mail": ["secret"]}))
    assert "secret" not in str(caught.value)
    with pytest.raises(BadData, match="only 0 of 1 rows"):
        connection.write("t", writing(tmp_path, {"mail": ["skip"]}))


def test_datasets_in_other_schemas(connection, postgres_url, tmp_path):
    sql(postgres_url, "CREATE SCHEMA sales")
    write = writing(tmp_path, {"id": [1]})
    for name in ("sales.t", "t", "public.t", "public.a.b"):
        connection.write(name, write)
    assert connection.datasets() == ["public.a.b", "sales.t", "t"]
    assert [reading(connection, name).num_rows for name in connection.datasets()] == [1, 1, 1]
    with pytest.raises(NotFound, match='did you mean "sales"'):
        connection.write("sale.t", write)
    for name in ("pg_catalog.pg_authid", "information_schema.tables", "pg_shadow"):
        with pytest.raises((Invalid, NotFound)):
            reading(connection, name)


def test_names_are_never_cut(connection, tmp_path):
    connection.write("t" * 63, writing(tmp_path, {"c" * 63: [1]}))
    with pytest.raises(Invalid, match="63 bytes"):
        connection.write("t" * 64, writing(tmp_path, {"id": [1]}, "drop"))
    with pytest.raises(BadData, match="63 bytes"):
        connection.write("t", writing(tmp_path, {"ä" * 32: [1]}))


def test_drop_breaks_no_view(connection, postgres_url, tmp_path):
    sql(postgres_url, "CREATE TABLE t (id integer)", "CREATE VIEW report AS TABLE t")
    with pytest.raises(BadData, match='"report" would break'):
        connection.check_write("t", writing(tmp_path, {"id": [1]}, "drop"))


def test_truncate_keeps_grants_and_needs_no_ownership(connection, postgres_url, tmp_path):
    user = f"loader_{postgres_url.rpartition('/')[2]}"
    connection.write("t", writing(tmp_path, {"id": [1]}))
    sql(postgres_url, f"CREATE USER {user} PASSWORD '{PASSWORD}'", f"GRANT ALL ON _tidegate_writes TO {user}")
    sql(postgres_url, f"GRANT SELECT, INSERT ON t TO {user}")
    loader = type(connection)(postgres_url.replace("//tidegate", f"//{user}"))
    with pytest.raises(BadData, match="GRANT DELETE ON"):
        loader.check_write("t", writing(tmp_path, {"id": [2]}, "truncate"))
    sql(postgres_url, f"GRANT DELETE ON t TO {user}")
    loader.write("t", writing(tmp_path, {"id": [2]}, "truncate"))
    assert reading(loader, "t").to_pydict() == {"id": [2]}


@pytest.mark.parametrize("key", ["id", "code", "tag", "n", "pair"])
@pytest.mark.parametrize("count", [1, 20])
def test_a_lookup_uses_the_index(connection, postgres_url, key, count):
    sql(
        postgres_url,
        "CREATE TABLE t AS SELECT n AS id, n::text::char(9) AS code, md5(n::text)::uuid AS tag,"
        " n::numeric AS n FROM generate_series(1, 20000) n",
        f"CREATE INDEX ON t ({'code, id' if key == 'pair' else key}); ANALYZE t",
    )
    keys = ("id", "code") if key == "pair" else (key,)
    wanted = sql(postgres_url, f"SELECT {', '.join(f'{name}::text' for name in keys)} FROM t LIMIT {count}")
    lookup = connection.lookup("t", Schema(dict.fromkeys(keys, TEXT)), keys)
    assert [len(lookup(wanted, Caller(30))) for _ in range(10)] == [count] * 10
    connection.close()
    eventually(lambda: sql(postgres_url, "SELECT idx_scan FROM pg_stat_user_tables")[0][0] >= 10)


@pytest.mark.parametrize("keys", [("a",), ("a", "b")])
def test_a_few_keys_reach_inside_a_view_that_groups(connection, postgres_url, keys):
    sql(
        postgres_url,
        "CREATE TABLE t AS SELECT n AS a, n AS b FROM generate_series(0, 9) n",
        "CREATE VIEW v AS SELECT a, b, sum(6 / a) AS fails_at_zero FROM t GROUP BY a, b",
    )
    lookup = connection.lookup("v", Schema(dict.fromkeys(("a", "b", "fails_at_zero"), TEXT)), keys)
    wanted = [("1",) * len(keys), ("2",) * len(keys)]
    for _ in range(10):
        assert sorted(lookup(wanted, Caller(30))) == [(1, 1, 6), (2, 2, 3)]


def test_a_key_that_the_databases_encoding_lacks_finds_nothing(postgres_url):
    url = postgres_url + "_latin"
    sql(postgres_url, f"CREATE DATABASE {url.rpartition('/')[2]} ENCODING LATIN1 TEMPLATE template0")
    sql(url, "CREATE TABLE t AS SELECT 'é' AS k, 1 AS n")
    with closing(open_connection(url)) as connection:
        lookup = connection.lookup("t", Schema({"k": TEXT, "n": INTEGER}), ("k",))
        assert list(lookup([("😀",), ("é",)], Caller(30))) == [("é", 1)]
