"""What every kind of connection promises, seen through `Connection` alone."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow.parquet as pq
import pytest

from tests.databases import reading, writing
from tests.object_store import below
from tidegate.connections.base import FAULT, Read
from tidegate.connections.kinds import kind_of, open_connection
from tidegate.schema.cells import reader
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Conflict, Invalid, NotFound, TidegateError
from tidegate.schema.names import fold
from tidegate.schema.types import INTEGER, TEXT, parse_type
from tidegate.spec.dataset import Properties

FILES = ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"]
DATABASES = ["sqlite", "postgres", "mysql"]
KINDS = [*DATABASES, *(f"folder.{each}" for each in FILES), "s3.csv", "s3.parquet", "delta"]
TYPED = [*DATABASES, "folder.parquet", "s3.parquet", "delta"]
MODES = ["append", "truncate", "drop"]

PEOPLE = Schema({"id": INTEGER, "name": TEXT})
OLD, NEW = [(1, "Ada"), (2, None)], [(3, "Grace")]
TEXTS = ["007", "NA", "null", "1e5", " a ", "=1+1", 'a,"b"\t\'c', "a\r\nb\n\\.\n", "\\N", "\ufeffß😀", "%s ?"]
VALUES = {
    "text": (pl.String, TEXTS),
    "integer": (pl.Int64, [0, 9007199254740993, 2**63 - 1, -(2**63)]),
    "float": (pl.Float64, [0.1, -2.0, 0.30000000000000004, 1e300, 1e-300]),
    "decimal(18,2)": (pl.Decimal(18, 2), [Decimal("0.10"), Decimal("-9999999999999999.99")]),
    "decimal(38,10)": (pl.Decimal(38, 10), [Decimal("1e-10"), Decimal("9" * 28 + "." + "9" * 10)]),
    "boolean": (pl.Boolean, [True, False]),
    "date": (pl.Date, [date(1, 1, 1), date(1900, 2, 28), date(2024, 2, 29), date.max]),
    "timestamp": (pl.Datetime("us"), [datetime(2024, 3, 31, 2, 30, 0, 1), datetime.min, datetime.max]),
    "timestamptz": (
        pl.Datetime("us", "UTC"),
        [datetime(1800, 1, 1, tzinfo=UTC), datetime(2099, 10, 27, 0, 30, 0, 999999, tzinfo=UTC)],
    ),
}


class Stop(Exception):
    pass


def stop():
    raise Stop


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def people(rows):
    return pl.DataFrame(rows, schema={"id": pl.Int64, "name": pl.String}, orient="row")


class Target:
    """One dataset of a connection."""

    def __init__(self, url, suffix, folder):
        self.url, self.suffix, self.folder = url, suffix, folder
        self.connection, self.name = self.connect(), f"people{suffix}"

    def connect(self):
        return open_connection(self.url)

    def write(self, columns, mode="append", **options):
        write = writing(self.folder, columns, mode, **options)
        self.connection.write(self.name, write)
        return write

    def rows(self, declared=PEOPLE):
        """Typed, and sorted by the first column: a table has no order."""
        with self.connection.read(Read(self.name, Properties(), declared, extra=False)) as source:
            records = [record for batch in source.batches for record in batch.to_pylist()]
        assert not any(record.get(FAULT) for record in records)
        folded = ({fold(name): cell for name, cell in record.items()} for record in records)
        rows = [tuple(reader(t)(record[fold(name)]) for name, t in declared.items()) for record in folded]
        return sorted(rows, key=lambda row: (row[0] is None, row[0]))

    def names(self, declared, extra):
        with self.connection.read(Read(self.name, Properties(), declared, extra=extra)) as source:
            return [name for name in source.schema.names if name != FAULT]

    def stamp(self):
        return self.connection.last_write(self.name, "configuration", "result")


@pytest.fixture(params=KINDS)
def target(request, tmp_path):
    kind, point, ending = request.param.partition(".")
    (root := tmp_path / "root").mkdir()
    if kind == "delta":
        pytest.importorskip("deltalake")
    if kind in ("folder", "delta"):
        url = str(root) if kind == "folder" else f"delta://{root}"
    else:
        url = request.getfixturevalue(f"{kind}_url")
    target = Target(below(url) if kind == "s3" else url, point + ending, tmp_path)
    with closing(target.connection):
        yield target


def test_every_type_comes_back_exactly(target):
    height = len(TEXTS) + 1
    columns = {
        name: pl.Series(values + [None] * (height - len(values)), dtype=dtype)
        for name, (dtype, values) in VALUES.items()
    }
    frame = pl.DataFrame({"n": range(height), **columns})
    declared = Schema({"n": INTEGER, **{name: parse_type(name) for name in VALUES}})
    target.write(frame)
    assert target.rows(declared) == frame.rows()
    more = frame.with_columns(pl.col("n") + height)
    target.write(more)
    assert target.rows(declared) == frame.rows() + more.rows()


@pytest.mark.parametrize("target", TYPED, indirect=True)
def test_a_typed_target_keeps_its_types_and_takes_its_own_rows_back(target):
    columns = {name: pl.Series([values[0], None], dtype=dtype) for name, (dtype, values) in VALUES.items()}
    frame = pl.DataFrame({**columns, "binary": [b"\0\xff'\\", b""]})
    target.write(frame)
    for mode in ("truncate", "drop"):
        found = pl.DataFrame(reading(target.connection, target.name))
        assert (found.schema, found.rows()) == (frame.schema, frame.rows())
        target.write(found, mode)


def test_null_and_empty_text_stay_apart(target):
    target.write(people([(1, None), (2, "")]))
    assert target.rows() == [(1, None), (2, "")]


def test_a_single_column_keeps_its_nulls(target):
    target.write({"name": [None, "", "a", None]})
    assert target.rows(Schema({"name": TEXT})) == [("",), ("a",), (None,), (None,)]


def test_awkward_column_names_stay_names(target):
    names = ["select", 'a "b"', "a`b", "a.b", "^a.*$", "*", "100% ?", "%s", "$1", "Größe", "x'); --"]
    target.write({name: [f"{name}!"] for name in names})
    target.write({name: [f"{name}!"] for name in names})
    assert target.names(Schema(), extra=True) == names
    assert target.rows(Schema(dict.fromkeys(names, TEXT))) == [tuple(f"{name}!" for name in names)] * 2


def test_columns_are_chosen_by_name(target):
    target.write({"ID": [1], "note": ["n"], "name": ["Ada"]})
    assert target.names(PEOPLE, extra=False) == ["ID", "name"]
    assert target.names(PEOPLE, extra=True) == ["ID", "note", "name"]
    with pytest.raises(BadData, match='no column "nme"; did you mean "name"'):
        target.rows(Schema({"id": INTEGER, "nme": TEXT}))


@pytest.mark.parametrize("mode", MODES)
def test_a_missing_target_is_made(target, mode):
    connection = target.connection
    connection.check()
    write = writing(target.folder, people(OLD), mode)
    connection.check_write(target.name, write)
    assert (connection.datasets(), connection.has_rows(target.name, Properties())) == ([], False)
    assert target.stamp() is None
    with pytest.raises(NotFound, match="people"):
        target.rows()
    content = write.rows.read_bytes()
    connection.write(target.name, write)
    assert (connection.datasets(), connection.has_rows(target.name, Properties())) == ([target.name], True)
    assert (target.rows(), target.stamp(), write.rows.read_bytes()) == (OLD, write.stamp, content)


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_takes_columns_in_any_order_and_case(target, mode):
    target.write(people(OLD))
    before = target.connection.fingerprint(target.name)
    target.write({"NAME": ["Grace"], "Id": [3]}, mode)
    assert target.rows() == (OLD + NEW if mode == "append" else NEW)
    assert target.names(Schema(), extra=True) == (["NAME", "Id"] if mode == "drop" else ["id", "name"])
    assert before is None or target.connection.fingerprint(target.name) != before


@pytest.mark.parametrize("mode", MODES)
def test_a_write_of_no_rows_is_a_write(target, mode):
    target.write(people(OLD))
    write = target.write(people([]), mode)
    assert (target.rows(), target.stamp()) == (OLD if mode == "append" else [], write.stamp)
    assert target.connection.has_rows(target.name, Properties()) == (mode == "append")


@pytest.mark.parametrize("mode", ["append", "truncate"])
def test_other_columns_are_a_mismatch_that_changes_nothing(target, mode):
    first = target.write(people(OLD))
    write = writing(target.folder, {"id": [3], "email": ["a@example.org"]}, mode)
    for attempt in (target.connection.check_write, target.connection.write):
        with pytest.raises(BadData) as caught:
            attempt(target.name, write)
        assert '"name"' in str(caught.value) and '"email"' in str(caught.value)
    assert (target.rows(), target.stamp()) == (OLD, first.stamp)


@pytest.mark.parametrize("target", TYPED, indirect=True)
@pytest.mark.parametrize("ids", [["007"], [1.5], [Decimal("1.50")]])
def test_a_lossy_type_is_a_mismatch_that_only_drop_ignores(target, ids):
    target.write(people(OLD))
    for mode in ("append", "truncate"):
        with pytest.raises(BadData, match=r'"id" is \S+ in the output'):
            target.write({"id": ids, "name": ["Grace"]}, mode)
    assert target.rows() == OLD
    target.write({"id": ids}, "drop")
    assert target.rows(Schema({"id": TEXT})) == [(str(ids[0]),)]


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_at_the_last_moment_leaves_the_target_as_it_was(target, mode):
    with pytest.raises(Stop):
        target.write(people(NEW), mode, run=1, before_commit=stop)
    assert (target.connection.datasets(), target.stamp()) == ([], None)
    first = target.write(people(OLD), run=2)
    with pytest.raises(Stop):
        target.write(people(NEW), mode, run=3, before_commit=stop)
    assert (target.rows(), target.stamp(), target.connection.datasets()) == (OLD, first.stamp, [target.name])
    target.write(people(NEW), mode, run=3)
    assert target.rows() == (OLD + NEW if mode == "append" else NEW)


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_at_the_last_row_leaves_the_target_as_it_was(target, mode):
    first = target.write(people(OLD))
    write = writing(target.folder, people(NEW), mode)
    pq.write_table(people([(n, "x") for n in range(2001)]).to_arrow(), write.rows, row_group_size=1000)
    last = pq.read_metadata(write.rows).row_group(2).column(1)
    with write.rows.open("r+b") as file:
        file.seek(last.dictionary_page_offset or last.data_page_offset)
        file.write(b"\xff" * last.total_compressed_size)
    # A Parquet file that is replaced gets a copy, with no row decoded. There the disk fills at the last byte.
    is_copy = (target.suffix, mode) == (".parquet", "drop")
    with (
        files_up_to(write.rows.stat().st_size - 1) if is_copy else nullcontext(),
        pytest.raises(TidegateError),
    ):
        target.connection.write(target.name, write)
    assert (target.rows(), target.stamp(), target.connection.datasets()) == (OLD, first.stamp, [target.name])


@pytest.mark.parametrize("mode", MODES)
def test_a_run_writes_once_and_never_after_a_later_one(target, mode):
    target.write(people(OLD), mode, run=2)
    again = writing(target.folder, people(NEW), mode, run=2, before_commit=stop)
    earlier = writing(target.folder, people(NEW), mode, run=1)
    with closing(target.connect()) as other:
        for attempt in (other.check_write, other.write):
            attempt(target.name, again)
            with pytest.raises(Conflict, match="run-2"):
                attempt(target.name, earlier)
    assert (target.rows(), target.stamp()) == (OLD, again.stamp)


@pytest.mark.parametrize("mode", MODES)
def test_a_stamp_outlasts_the_writes_of_other_configurations(target, mode):
    ours = target.write(people(OLD), run=2)
    theirs = writing(target.folder, people(NEW), mode, run=1)
    target.connection.write(target.name, replace(theirs, stamp=replace(theirs.stamp, configuration="other")))
    target.connection.write(target.name, ours)
    assert (target.rows(), target.stamp()) == (OLD + NEW if mode == "append" else NEW, ours.stamp)
    assert target.connection.last_write(target.name, "configuration", "rejected") is None
    assert target.connection.last_write(f"others{target.suffix}", "configuration", "result") is None


@pytest.mark.parametrize("mode", MODES)
def test_writers_that_race_neither_mix_nor_double_their_rows(target, mode):
    sets = [[(n, "a"), (n + 1, "b")] for n in (10, 20)]
    writes = [writing(target.folder, people(rows), mode) for rows in sets]
    writes = [replace(write, stamp=replace(write.stamp, configuration=write.stamp.run)) for write in writes]
    start = threading.Barrier(4)

    def attempt(write):
        with closing(target.connect()) as connection:
            start.wait(60)
            connection.write(target.name, write)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(attempt, writes * 2))
    assert target.rows() in ([sets[0] + sets[1]] if mode == "append" else sets)


def test_a_reader_that_stops_early_holds_nothing(target):
    target.write(people([(n, "x") for n in range(2000)]))
    with target.connection.read(Read(target.name, Properties(), PEOPLE, extra=False)) as source:
        assert next(source.batches).num_rows
    target.write(people(NEW), "drop")
    assert target.rows() == NEW


def test_a_name_cannot_leave_the_connection(target):
    target.write(people(OLD))
    outside = target.folder / f"outside{target.suffix}"
    quoting = [f"x{mark}; DROP TABLE people; --{target.suffix}" for mark in "\"'`"]
    for name in [
        f"../{outside.name}",
        f"a/../../{outside.name}",
        str(outside),
        f"a\0{outside.name}",
        *quoting,
    ]:
        with (
            pytest.raises((Invalid, NotFound)),
            target.connection.read(Read(name, Properties(), PEOPLE, extra=False)),
        ):
            pass
        with suppress(Invalid, NotFound):
            target.connection.write(name, writing(target.folder, people(NEW), "drop"))
            assert any(each.endswith(name) for each in target.connection.datasets())
    assert not outside.exists()
    assert target.rows() == OLD


@pytest.mark.parametrize("target", [*DATABASES, "folder.csv", "s3.csv", "delta"], indirect=True)
def test_a_dataset_has_one_place_however_its_connection_is_spelt(target):
    kind, url = kind_of(target.url).name, target.url
    respelt = {
        "postgresql": url.replace("postgresql://", "postgres://"),
        "mysql": url.replace("mysql://", "mariadb://"),
        "sqlite": url.replace("/test.db", "/root/../test.db"),
        "s3": url.replace("s3://", "S3://"),
    }.get(kind, f"{url}/../root")
    assert respelt != url
    with closing(open_connection(respelt)) as other:
        place = other.identity(target.name)
    assert (
        target.connection.identity(target.name)
        == place
        != target.connection.identity(f"other{target.suffix}")
    )
