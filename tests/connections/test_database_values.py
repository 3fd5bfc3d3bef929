"""Cells that a database holds in a way of its own give the right value, or reject one row."""

from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.databases import reading, sql, writing
from tidegate.connections.base import FAULT, Read
from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.kinds import open_connection
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.sources import scan
from tidegate.plugins.loader import plan_of
from tidegate.schema.errors import BadData
from tidegate.services.lookups.copy_file import Layout
from tidegate.services.lookups.further_inputs import BoundInput, LiveDataset, caller
from tidegate.spec.dataset import Properties
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.service import ServiceInput

AT = datetime(2024, 1, 15, 10, 0, 0, 500000)
DAY = ("date", "2024-01-15", AT.date(), "2024-01-15")
TIME = ("timestamp", "2024-01-15 10:00:00.5", AT, "2024-01-15T10:00:00.500000")
INSTANT = ("timestamptz", "2024-01-15 11:00:00.5+01", AT.replace(tzinfo=UTC), "2024-01-15T10:00:00.500000Z")
# The database and its type; our type, and an ordinary cell as a literal, a value and text; an odd cell.
ODD = [
    ("postgres", "date", *DAY, "infinity"),
    ("postgres", "date", *DAY, "0044-03-15 BC"),
    ("postgres", "date", *DAY, "12024-01-15"),
    ("postgres", "timestamp", *TIME, "-infinity"),
    ("postgres", "timestamp", *TIME, "12024-01-15 10:00:00"),
    ("postgres", "timestamptz", *INSTANT, "infinity"),
    ("postgres", "timestamptz", *INSTANT, "0044-03-15 10:00:00+00 BC"),
    ("postgres", "numeric(5,2)", "decimal(5,2)", "1.5", Decimal("1.50"), "1.50", "NaN"),
    ("mysql", "date", *DAY, "0000-00-00"),
    ("mysql", "date", *DAY, "2024-00-15"),
    ("mysql", "datetime(6)", *TIME, "0000-00-00 00:00:00.000000"),
    ("mysql", "timestamp(6) null", "timestamptz", TIME[1], *INSTANT[2:], "0000-00-00 00:00:00.000000"),
]


class Table:
    """The table `t`, of the columns `id` and `c`, as a batch and a service read it."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.catalog = Catalog(folder)
        self.catalog.add("db", Entry(url=url, allow=["serve"]), replace=True)
        self.connection = open_connection(url)

    def close(self):
        self.catalog.close()
        self.connection.close()

    def fill(self, spelling, *literals):
        rows = ", ".join(f"({n}, {literal})" for n, literal in enumerate(literals))
        sql(self.url, f"CREATE TABLE t (id integer, c {spelling})", f"INSERT INTO t VALUES {rows}")

    def planned(self, type_, on_error):
        columns = {"id": "integer", **({"c": type_} if type_ else {})}
        inputs = {"t": {"columns": columns, "on_error": on_error}}
        pipeline = Pipeline.parse({"kind": "pipeline", "name": "p", "inputs": inputs, "steps": []})
        return plan_of(pipeline, None).inputs["t"]

    def batch(self, type_=None, on_error="reject", decimal=None):
        """The cells of the rows that are not rejected."""
        input_ = self.planned(type_, on_error)
        properties = Properties.parse({"decimal": decimal} if decimal else {})
        with self.connection.read(Read("t", properties, input_.schema, extra=True)) as source:
            return read_input(input_, scan(source), decimal).rows.collect()["c"].to_list()

    def lookup(self, type_, column, keys):
        bound = ServiceInput.parse({"connection": "db", "dataset": "t"})
        layout = Layout(self.planned(type_, "clear").schema, ((column,),))
        dataset = LiveDataset(self.catalog, BoundInput(bound, layout, "clear", False))
        caller.set(Caller(60))
        found = dataset.find((column,), [(key,) for key in keys])
        return [row[1] for key in keys for row in found.get((key,), ())]

    def assert_reads(self, type_, expected):
        assert self.batch(type_, "clear") == expected
        assert self.lookup(type_, "id", range(len(expected))) == expected

    def assert_writes_back(self, cells):
        before = sql(self.url, "SELECT concat(c, '') FROM t ORDER BY id")
        rows = {"id": range(len(cells)), "c": cells}
        self.connection.write("t", writing(self.folder, rows, "truncate"))
        assert sql(self.url, "SELECT concat(c, '') FROM t ORDER BY id") == before


@pytest.fixture
def table(database_url, tmp_path):
    with closing(Table(database_url, tmp_path)) as table:
        yield table


@pytest.mark.parametrize(
    ("database_url", "spelling", "type_", "literal", "value", "text", "odd"), ODD, indirect=["database_url"]
)
def test_a_cell_that_its_type_cannot_hold_is_text_or_one_bad_cell(
    table, spelling, type_, literal, value, text, odd
):
    table.fill(spelling, f"'{literal}'", f"'{odd}'", "NULL")
    assert table.batch() == table.batch(type_) == table.batch(type_, decimal=",") == [value, None]
    fault = reading(table.connection, "t")[FAULT][1].as_py()
    assert fault.startswith('"c" holds') and "declare the column as text" in fault
    table.assert_reads(type_, [value, None, None])
    table.assert_reads("text", [text, odd, None])
    assert table.lookup("text", "c", [text, odd]) == [text, odd]
    table.assert_writes_back([text, odd, None])


@pytest.mark.parametrize(
    ("database_url", "spelling", "literals", "undeclared", "declared"),
    [
        (
            "mysql",
            "int(5) zerofill",
            "1220, 123456",
            ["01220", "123456"],
            {"text": None, "integer": [1220, 123456]},
        ),
        (
            "mysql",
            "float",
            "19.99, 1234567.9",
            [19.99, 1234567.9],
            {"decimal(10,2)": [Decimal("19.99"), Decimal("1234567.90")]},
        ),
        (
            "postgres",
            "real",
            "19.99, 'Infinity'",
            [19.99, float("inf")],
            {"float": [19.99, None], "text": ["19.99", "Infinity"]},
        ),
        (
            "postgres",
            "money",
            "1234.56, -5",
            [Decimal("1234.56"), Decimal("-5.00")],
            {"decimal(18,2)": None, "text": ["$1,234.56", "-$5.00"]},
        ),
    ],
    indirect=["database_url"],
)
def test_a_number_has_the_digits_that_the_database_shows(table, spelling, literals, undeclared, declared):
    table.fill(spelling, *literals.split(", "))
    assert table.batch() == undeclared
    for type_, expected in declared.items():
        table.assert_reads(type_, expected or undeclared)
    table.assert_writes_back(undeclared)


@pytest.mark.parametrize(
    ("database_url", "spelling", "text"),
    [
        ("postgres", "date", "01/02/2024"),
        ("postgres", "date", "today"),
        ("postgres", "timestamp", "2024-01-15T10:00:00Z"),
        ("postgres", "timestamptz", "2024-01-15T10:00:00"),
        ("postgres", "numeric(5,2)", "007"),
        ("postgres", "numeric(5,2)", "1.255"),
        ("mysql", "date", "24-1-2"),
        ("mysql", "datetime", "2024-01-15T10:00:00.5"),
        ("mysql", "int(5) zerofill", "1220"),
        ("mysql", "int(5) zerofill", "001220"),
    ],
    indirect=["database_url"],
)
def test_text_that_the_column_would_guess_at_or_change_is_not_written(table, tmp_path, spelling, text):
    table.fill(spelling, "NULL")
    with pytest.raises(BadData, match=r'row 1 has .* for "c"'):
        table.connection.write("t", writing(tmp_path, {"id": [1], "c": [text]}))


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_last_instant_is_read_in_any_time_zone(table):
    name = table.url.rpartition("/")[2]
    sql(table.url, f"ALTER DATABASE {name} SET timezone = 'Asia/Tokyo'")
    table.fill("timestamptz", "'9999-12-31 23:59:59Z'")
    table.assert_reads("timestamptz", [datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("odd", "said"), [("x'ff'", "binary data"), ("CAST(x'ff' AS text)", "text that is not UTF-8")]
)
def test_a_sqlite_cell_that_is_no_text_rejects_one_row(table, odd, said):
    table.fill("text", "'é'", odd, "NULL")
    assert table.batch() == table.batch("text") == ["é", None]
    assert reading(table.connection, "t")[FAULT][1].as_py().startswith(f'"c" holds {said}')


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("type_", "literals", "values", "texts"),
    [
        ("date", ["'2024-01-15'", "'0000-00-00'"], [date(2024, 1, 15), None], ["2024-01-15", "0000-00-00"]),
        ("float", ["1e20", "9e999"], [1e20, None], ["1e+20", "inf"]),
    ],
)
def test_sqlite_s_zero_dates_and_infinities(table, type_, literals, values, texts):
    table.fill(type_, *literals)
    table.assert_reads(type_, values)
    table.assert_reads("text", texts)
