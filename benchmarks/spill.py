"""The time and the memory of the steps over a whole dataset, beside DuckDB under the same cap on memory."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.batch import Command, race
from benchmarks.results import Figure, keep

CAP_MEGABYTES = 2000
STEPS = {
    "sort": {"by": "email"},
    "distinct": {"columns": ["email"]},
    "group": {
        "by": "email",
        "aggregates": {"orders": "count(*)", "total": "sum(amount)", "latest": "max(seen)"},
    },
    "join": {"with": "accounts", "on": ["email"]},
    "consolidate": {"by": "email", "rules": {"city": {"newest": "seen"}, "amount": "sum", "seen": "max"}},
}
_PEOPLE = {
    "id": "integer",
    "email": "text",
    "name": "text",
    "city": "text",
    "amount": "integer",
    "seen": "date",
}
_ACCOUNTS = {"email": "text", "plan": "text"}


def write_inputs(folder: Path, rows: int) -> None:
    """About 63% of the people's emails differ. There are as many accounts as people, and each differs."""
    people = f"""SELECT i AS id, 'user' || hash(i) % {rows} || '@example.org' AS email,
        CASE WHEN hash(i, 5) % 10 > 0 THEN 'Person ' || hash(i, 1) % 1000000 END AS name,
        'City ' || hash(i, 2) % 5000 AS city, (hash(i, 3) % 100000)::BIGINT AS amount,
        DATE '2020-01-01' + (hash(i, 4) % 2000)::INTEGER AS seen FROM range({rows}) numbers(i)"""
    accounts = f"""SELECT 'user' || (i * 2654435761) % {rows + rows // 10} || '@example.org' AS email,
        'Plan ' || hash(i) % 100 AS plan FROM range({rows}) numbers(i)"""
    for name, query in {"people": people, "accounts": accounts}.items():
        duckdb.execute(f"COPY ({query}) TO ?", [str(folder / f"{name}.parquet")])


def our_command(folder: Path, step: str, target: Path) -> Command:
    inputs = {"people": _PEOPLE, **({"accounts": _ACCOUNTS} if step == "join" else {})}
    pipeline = {
        "kind": "pipeline",
        "name": step,
        "inputs": {name: {"columns": columns} for name, columns in inputs.items()},
        "steps": [{step: STEPS[step]}],
    }
    (file := folder / f"{step}.yaml").write_text(json.dumps(pipeline))
    sources = [each for name in inputs for each in ("-i", f"{name}={folder / name}.parquet")]
    return "tidegate_cli", "run-local", file, *sources, "-o", target


def answer(file: Path) -> tuple[int, ...]:
    """Counts the rows, and sums a hash of each row's cells and its place."""
    rows = pl.scan_parquet(file).with_row_index()
    return (
        rows.select(pl.len(), (pl.struct(pl.all()).hash() % 2**32).sum()).collect(engine="streaming").row(0)
    )


def figures(folder: Path, step: str, rows: int, rounds: int) -> Iterator[Figure]:
    targets = {name: folder / f"{name}.parquet" for name in ("Tidegate", "DuckDB")}
    commands: dict[str, Command] = {
        "Tidegate": our_command(folder, step, targets["Tidegate"]),
        "DuckDB": ("benchmarks.spill_peer", step, folder, targets["DuckDB"], str(CAP_MEGABYTES)),
    }
    work = f"`{step}` of {rows:,} rows"
    ours, theirs = race(work, commands, rounds, lambda name: targets[name].unlink(missing_ok=True)).values()
    if len(answers := {answer(each) for each in targets.values()}) > 1:
        sys.exit(f"The answers differ: {answers}.")
    print(f"The answers agree: {answers.pop()[0]:,} rows.", flush=True)
    yield Figure(work, ours.seconds, "DuckDB", theirs.seconds, "s", at_most=1.5)
    yield Figure(f"{work}, peak memory", ours.megabytes, "the limit", CAP_MEGABYTES, "MB", at_most=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--steps", nargs="+", choices=list(STEPS), default=list(STEPS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name), options.rows)
        found = [
            each for step in options.steps for each in figures(folder, step, options.rows, options.rounds)
        ]
    keep("spill", found)


if __name__ == "__main__":
    main()
