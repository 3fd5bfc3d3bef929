"""Real PostgreSQL and MariaDB servers on loopback: one of each per test process, and a database per test."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.cluster import eventually
from tests.servers import needs_server
from tidegate.connections.base import FAULT, Read, Stamp, Write
from tidegate.schema.columns import Schema
from tidegate.spec.dataset import Properties

PASSWORD = "hunter2-of-the-tests"
_numbers = itertools.count(1)


def connect(url):
    """The driver's own connection to any of the three databases, committing each statement."""
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        return sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None, check_same_thread=False)
    if parts.scheme == "postgresql":
        import psycopg

        return psycopg.connect(url, autocommit=True)
    import pymysql

    return pymysql.connect(
        host=parts.hostname,
        port=parts.port,
        user=parts.username,
        password=parts.password,
        database=parts.path[1:],
        autocommit=True,
        ssl_disabled=True,
    )


def sql(url, *statements):
    """Runs the statements, and returns the last one's rows."""
    with closing(connect(url)) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else []


def writing(folder, columns, mode="append", *, run=None, before_commit=lambda: None, **properties):
    """A write of a table or a dict of columns, by way of Polars and Parquet like a run's. Runs count up."""
    import polars as pl

    run = next(_numbers) if run is None else run
    path = folder / f"rows-{next(_numbers)}.parquet"
    pl.DataFrame(columns).write_parquet(path)
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=run, microseconds=1)
    stamp = Stamp("configuration", "result", f"run-{run}", started)
    return Write(path, mode, stamp, Properties(**properties), before_commit)


def reading(connection, dataset):
    """The whole dataset, as an Arrow table. It has a column of faults only if a row has one."""
    import pyarrow as pa

    with connection.read(Read(dataset, Properties(), Schema(), extra=True)) as source:
        table = pa.Table.from_batches(list(source.batches), source.schema)
    is_clean = FAULT in table.column_names and table[FAULT].null_count == len(table)
    return table.drop_columns(FAULT) if is_clean else table


class Server:
    """`stop` and `start` keep the data and the port."""

    def __init__(self, folder):
        self.folder = folder
        self.owner = {}
        if os.geteuid() == 0:  # Neither server runs as root.
            nobody = pwd.getpwnam("nobody")
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, database):
        return f"{self.scheme}://tidegate:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def set_up(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.owner)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=log, stderr=log, **self.owner
            )
        eventually(self._answers)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    @contextmanager
    def database(self):
        name = f"test{next(_numbers)}"
        sql(self.url(self.first_database), f"CREATE DATABASE {name}")
        yield self.url(name)
        self.discard(name)

    def discard(self, name):
        """Frees the database's disk space, where that is worth the wait."""

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return sql(self.url(self.first_database), "SELECT 1")
        except self.refused:
            return False


class PostgresServer(Server):
    scheme, first_database, stop_signal = "postgresql", "postgres", signal.SIGINT

    def __init__(self, folder):
        super().__init__(folder)
        self.refused = pytest.importorskip("psycopg").OperationalError
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
        initdb, postgres = _programs("PostgreSQL", debian, "initdb", "postgres")
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        options = "-D data -U tidegate -A password --pwfile=password -E UTF8 --locale=C --no-sync"
        self.set_up(initdb, *options.split())
        settings = "listen_addresses=127.0.0.1 unix_socket_directories= fsync=off full_page_writes=off"
        self.command = [postgres, "-D", "data", "-p", str(self.port), *(f"--{s}" for s in settings.split())]

    def discard(self, name):
        sql(self.url(self.first_database), f"DROP DATABASE {name} WITH (FORCE)")


class MariaServer(Server):
    scheme, first_database, stop_signal = "mysql", "mysql", signal.SIGTERM

    def __init__(self, folder):
        super().__init__(folder)
        self.refused = pytest.importorskip("pymysql").OperationalError
        install, server = _programs("MariaDB", ["/usr/sbin"], "mariadb-install-db", "mariadbd")
        options = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
            "--debug-no-sync",
            "--skip-name-resolve",
        ]
        self.set_up(install, *options, "--skip-test-db")
        (folder / "users.sql").write_text(
            f"GRANT ALL ON *.* TO tidegate@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        (folder / "users.sql").chmod(0o644)
        place = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        # The lax sql_mode of old servers, which Tidegate must not depend on.
        self.command = [server, *options, *place, f"--init-file={folder}/users.sql", "--sql-mode="]


def _programs(product, folders, *names):
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    found = [shutil.which(name, path=path) for name in names]
    if not all(found):
        pytest.skip(f"{product} is not installed: no {' or '.join(names)}")
    return found


@contextmanager
def running(kind):
    needs_server("a database server")
    # Not under pytest's own folder, which the server's user may not enter.
    with tempfile.TemporaryDirectory(prefix="tidegate-database-") as folder:
        server = kind(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with running(PostgresServer) as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with running(MariaServer) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    with postgres_server.database() as url:
        yield url


@pytest.fixture
def mysql_url(mysql_server):
    with mysql_server.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    (tmp_path / "test.db").touch()
    return f"sqlite:///{tmp_path}/test.db"


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def database_url(request):
    """Runs a test on each of the three."""
    return request.getfixturevalue(f"{request.param}_url")
