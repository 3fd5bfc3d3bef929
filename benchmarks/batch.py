"""A 7-column cleanse in Tidegate, beside the same written by hand: `python -m benchmarks.batch`.

Every contender is a fresh process, timed from its start to its exit. They take turns, and each one's median
counts. Memory is the greatest sum over a process and its descendants, sampled, without a database server.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl
import psutil

from benchmarks.batch_data import PIPELINE, write_customers
from benchmarks.results import Figure, keep
from tidegate.connections.catalog import Catalog, Entry

Command = Sequence[str | Path]
"""A module's name or a program's path, and then its arguments."""
LOCAL, SITE = "Tidegate, run-local", "Tidegate, on a site"
_SAMPLE_SECONDS = 0.1
"""Finding a process's descendants takes milliseconds, on the cores that the contender is using."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    run_seconds: float
    """For a site, this leaves out the start and the end of its own process, which no run waits for."""


def cost_of(arguments: Command) -> Cost:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def end_of(process: subprocess.Popen[bytes]) -> float:
        process.wait()
        return time.perf_counter()

    python = [] if isinstance(arguments[0], Path) else [sys.executable, "-m"]
    before, start, peak = cpu_seconds(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen([*python, *arguments], stdout=said, stderr=said)
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(end_of, process)
            while wait([ended], _SAMPLE_SECONDS).not_done:
                with suppress(psutil.Error):
                    root = psutil.Process(process.pid)
                    peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(True))))
        said.seek(0)
        output = said.read()
    if process.returncode:
        raise subprocess.SubprocessError(f"{arguments[0]} exited with {process.returncode}:\n{output}")
    seconds, of_run = ended.result() - start, re.search(r"seconds from the order: (\S+)", output)
    return Cost(seconds, cpu_seconds() - before, peak / 1e6, float(of_run[1]) if of_run else seconds)


def race(
    title: str, commands: Mapping[str, Command], rounds: int, clear: Callable[[str], object]
) -> dict[str, Cost]:
    """Each one's median times and greatest memory. `clear` removes one's earlier result."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            clear(name)
            os.sync()  # Or a contender would share the machine with the flushing of another's files.
            costs[name].append(cost_of(command))
    print(f"\n{title}\n{'':20}{'seconds':>9}{'CPU seconds':>13}{'peak MB':>9}")
    summary = {}
    for name, each in costs.items():
        medians = Cost(*map(statistics.median, zip(*each, strict=True)))
        summary[name] = medians._replace(megabytes=max(cost.megabytes for cost in each))
        print("{:20}{:9.2f}{:13.2f}{:9.0f}".format(name, *summary[name][:3]))
    return summary


def require_agreement(answers: Mapping[str, tuple[int, ...]], rows: int, rejected: int) -> None:
    """An answer is a count of rows and a checksum of all their cells."""
    kept = next(iter(answers.values()))[0]
    if len(set(answers.values())) > 1 or kept + rejected != rows:
        sys.exit(f"The answers differ: {answers}, with {rejected} rejected of {rows}.")
    print(f"The answers agree: {kept:,} rows, and {rejected:,} rejected.", flush=True)


def on_site(folder: Path, url: str, source: str, target: str, rejected: str) -> Command:
    Catalog(folder / "home").add("data", Entry(url=url, allow=["write"]), replace=True)
    batch = {
        "kind": "batch",
        "name": "cleanse",
        "pipeline": "cleanse",
        "inputs": {"customers": {"connection": "data", "dataset": source}},
        "outputs": {"result": {"connection": "data", "dataset": target, "mode": "drop"}},
        "rejected": {"connection": "data", "dataset": rejected, "mode": "drop"},
    }
    return "benchmarks.batch_site", folder / "home", folder / "cleanse.yaml", json.dumps(batch)


def files(folder: Path, rows: int, peers: Sequence[str], rounds: int) -> dict[str, Cost]:
    def result(name: str) -> Path:
        return folder / f"{name}.parquet"

    def answer(name: str) -> tuple[int, ...]:
        checksum = (pl.struct(pl.all()).hash() % 2**32).sum()
        return pl.scan_parquet(result(name)).select(pl.len(), checksum).collect(engine="streaming").row(0)

    source = folder / "customers.csv"
    write_customers(source, rows)
    commands: dict[str, Command] = {
        peer: ("benchmarks.batch_peers", peer, source, result(peer)) for peer in peers
    }
    paths = "-i", source, "-o", result(LOCAL), "--rejected", result("rejected"), "--mode", "drop"
    commands[LOCAL] = "tidegate_cli", "run-local", folder / "cleanse.yaml", *paths
    commands[SITE] = on_site(folder, str(folder), source.name, result(SITE).name, result("rejected").name)
    title = f"CSV to Parquet, {rows:,} rows ({source.stat().st_size / 1e6:,.0f} MB)"
    costs = race(title, commands, rounds, lambda name: result(name).unlink(missing_ok=True))
    require_agreement({name: answer(name) for name in commands}, rows, answer("rejected")[0])
    return costs


def postgres(folder: Path, rows: int, rounds: int) -> dict[str, Cost]:
    from tests.databases import PostgresServer, connect, running, sql

    source, tables = folder / "customers.csv", {"SQL": "by_hand", SITE: "cleansed"}
    write_customers(source, rows)
    with running(PostgresServer) as server, server.database() as url:
        texts = ", ".join(f"{name} text" for name in ("name", "email", "phone", "country", "joined"))
        sql(url, f"CREATE TABLE customers (id bigint, {texts}, total numeric(12, 2))")
        load = "COPY customers FROM STDIN (FORMAT csv, HEADER)"
        with connect(url) as connection, connection.cursor().copy(load) as copy, source.open("rb") as file:
            while block := file.read(1 << 20):
                copy.write(block)
        sql(url, "VACUUM ANALYZE customers")
        commands = {
            "SQL": ("benchmarks.batch_peers", "SQL", url, "by_hand"),
            SITE: on_site(folder, url, "customers", "cleansed", "rejected"),
        }
        title = f"PostgreSQL to PostgreSQL, {rows:,} rows (the server's CPU time and memory are not counted)"
        costs = race(title, commands, rounds, lambda name: sql(url, f"DROP TABLE IF EXISTS {tables[name]}"))
        answer = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
        answers = {name: sql(url, answer.format(table))[0] for name, table in tables.items()}
        require_agreement(answers, rows, sql(url, answer.format("rejected"))[0][0])
    return costs


def figures(folder: Path, options: argparse.Namespace) -> Iterator[Figure]:
    def times(work: str, ours: str, peer: str, at_most: float | None = None) -> Figure:
        return Figure(work, costs[ours].seconds, peer, costs[peer].seconds, "s", at_most=at_most)

    if rows := options.small_rows:
        costs = files(folder, rows, ["Polars", "DuckDB"], options.rounds)
        yield times(f"Batch, {rows:,} rows, CSV to Parquet", LOCAL, "DuckDB")
    if rows := options.large_rows:
        costs = files(folder, rows, ["Polars"], options.rounds)
        work = f"Batch, {rows:,} rows, CSV to Parquet"
        yield times(work, LOCAL, "Polars", 1.10)
        running, peer = costs[SITE].run_seconds, costs["Polars"].seconds
        yield Figure(f"{work}, on a running site", running, "Polars", peer, "s", at_most=1.10)
        yield times(f"{work}, with the site's own start", SITE, "Polars")
        peak = max(costs[LOCAL].megabytes, costs[SITE].megabytes)
        yield Figure(f"{work}, peak memory", peak, "the limit", 1000, "MB", at_most=1)
    if rows := options.postgres_rows:
        costs = postgres(folder, rows, options.rounds)
        yield times(f"Batch, {rows:,} rows, PostgreSQL to PostgreSQL", SITE, "SQL")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="0 rows leave a race out.")
    parser.add_argument("--small-rows", type=int, default=2_000_000, help="against DuckDB")
    parser.add_argument("--large-rows", type=int, default=20_000_000, help="against Polars")
    parser.add_argument("--postgres-rows", type=int, default=2_000_000, help="against SQL in the server")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tidegate-benchmark-") as name:
        folder = Path(name)
        (folder / "cleanse.yaml").write_text(PIPELINE)
        keep("batch", figures(folder, options))


if __name__ == "__main__":
    main()
