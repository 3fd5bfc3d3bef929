"""A 7-column cleanse in Tidegate, beside the same written by hand: `python -m benchmarks.batch`.

Every contender is a fresh process, timed from its start to its exit. They take turns, and each one's median
counts. Memory is the greatest sum over a process and its descendants, sampled, without a database server.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl
import psutil

from benchmarks.batch_data import PIPELINE, write_customers
from tidegate.connections.catalog import Catalog, Entry

Command = Sequence[str | Path]
PEERS = ("Polars", "DuckDB", "pandas")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(arguments: Command) -> Cost:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, start, peak = cpu_seconds(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = psutil.Popen([sys.executable, "-m", *arguments], stdout=said, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            time.sleep(0.025)
        if process.returncode:
            said.seek(0)
            raise subprocess.SubprocessError(
                f"{arguments[0]} exited with {process.returncode}:\n{said.read()}"
            )
    return Cost(time.perf_counter() - start, cpu_seconds() - before, peak / 1e6)


def race(title: str, commands: Mapping[str, Command], rounds: int, clear: Callable[[str], object]) -> None:
    """Ratios are to the first contender. `clear` removes one's earlier result."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            clear(name)
            costs[name].append(cost_of(command))
    print(f"\n{title}\n{'':20}{'seconds':>9}{'ratio':>7}{'CPU seconds':>13}{'peak MB':>9}")
    base = statistics.median(cost.seconds for cost in next(iter(costs.values())))
    for name, each in costs.items():
        seconds, cpu_seconds, megabytes = zip(*each, strict=True)
        median = statistics.median(seconds)
        cpu = statistics.median(cpu_seconds)
        print(f"{name:20}{median:9.2f}{median / base:7.2f}{cpu:13.2f}{max(megabytes):9.0f}")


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


def files(folder: Path, rows: int, peers: Sequence[str], rounds: int) -> None:
    def result(name: str) -> Path:
        return folder / f"{name}.parquet"

    def answer(name: str) -> tuple[int, ...]:
        checksum = (pl.struct(pl.all()).hash() % 2**32).sum()
        return pl.scan_parquet(result(name)).select(pl.len(), checksum).collect(engine="streaming").row(0)

    source, local, site = folder / "customers.csv", "Tidegate, run-local", "Tidegate, on a site"
    write_customers(source, rows)
    commands: dict[str, Command] = {
        peer: ("benchmarks.batch_peers", peer, source, result(peer)) for peer in peers
    }
    paths = "-i", source, "-o", result(local), "--rejected", result("rejected"), "--mode", "drop"
    commands[local] = "tidegate_cli", "run-local", folder / "cleanse.yaml", *paths
    commands[site] = on_site(folder, str(folder), source.name, result(site).name, result("rejected").name)
    title = f"CSV to Parquet, {rows:,} rows ({source.stat().st_size / 1e6:,.0f} MB)"
    race(title, commands, rounds, lambda name: result(name).unlink(missing_ok=True))
    require_agreement({name: answer(name) for name in commands}, rows, answer("rejected")[0])


def postgres(folder: Path, rows: int, rounds: int) -> None:
    from tests.databases import PostgresServer, connect, running, sql

    source, tables = folder / "customers.csv", {"SQL": "by_hand", "Tidegate, on a site": "cleansed"}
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
            "Tidegate, on a site": on_site(folder, url, "customers", "cleansed", "rejected"),
        }
        title = f"PostgreSQL to PostgreSQL, {rows:,} rows (the server's CPU time and memory are not counted)"
        race(title, commands, rounds, lambda name: sql(url, f"DROP TABLE IF EXISTS {tables[name]}"))
        answer = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
        answers = {name: sql(url, answer.format(table))[0] for name, table in tables.items()}
        require_agreement(answers, rows, sql(url, answer.format("rejected"))[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, nargs="*", default=[2_000_000, 20_000_000], help="of the CSV files"
    )
    parser.add_argument("--postgres-rows", type=int, default=5_000_000, help="0 leaves PostgreSQL out")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tidegate-benchmark-") as name:
        folder = Path(name)
        (folder / "cleanse.yaml").write_text(PIPELINE)
        for rows in options.rows:
            files(folder, rows, options.peers, options.rounds)
        if options.postgres_rows:
            postgres(folder, options.postgres_rows, options.rounds)


if __name__ == "__main__":
    main()
