"""`tidegate profile` beside DuckDB computing the same counts: `python -m benchmarks.profile`.

Start it as a module. Started by its path, this file would hide the standard library's `profile`.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.batch import Command, race
from benchmarks.batch_data import write_customers
from benchmarks.results import Figure, keep

OURS, PEER, LESSER_PEER = "Tidegate", "DuckDB", "DuckDB, no patterns"


def differences(ours: dict, theirs: dict) -> list[str]:
    """Names each figure of the peer's that ours does not equal."""
    found = [name for name in theirs if name != "columns" and ours[name] != theirs[name]]
    for own, other in zip(ours["columns"], theirs["columns"], strict=True):
        found += (f"{name} of {own['name']}" for name in other if own[name] != other[name])
    return found


def measure(folder: Path, rows: int, rounds: int) -> list[Figure]:
    def answer(name: str) -> Path:
        return folder / f"{name}.json"

    def printing(name: str, *arguments: str | Path) -> Command:
        return Path("/bin/sh"), "-c", '"$@" > "$0"', answer(name), sys.executable, "-m", *arguments

    source = folder / "customers.csv"
    write_customers(source, rows)
    commands = {
        OURS: printing(OURS, "tidegate_cli", "profile", source, "--json"),
        PEER: printing(PEER, "benchmarks.profile_peer", source),
        LESSER_PEER: printing(LESSER_PEER, "benchmarks.profile_peer", source, "--no-patterns"),
    }
    title = f"A profile of {rows:,} rows ({source.stat().st_size / 1e6:,.0f} MB)"
    costs = race(title, commands, rounds, lambda name: answer(name).unlink(missing_ok=True))
    answers = {name: json.loads(answer(name).read_text()) for name in commands}
    for peer in (PEER, LESSER_PEER):
        if different := differences(answers[OURS], answers[peer]):
            sys.exit(f"The answers differ from those of {peer}: {', '.join(different)}.")
    print("The answers agree.")
    work, seconds = f"`profile` of {rows:,} rows", costs[OURS].seconds
    return [
        Figure(work, seconds, PEER, costs[PEER].seconds, "s", at_most=1.5),
        Figure(work, seconds, LESSER_PEER, costs[LESSER_PEER].seconds, "s"),
        Figure(f"{work}, peak memory", costs[OURS].megabytes, PEER, costs[PEER].megabytes, "MB"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tidegate-benchmark-") as folder:
        keep("profile", measure(Path(folder), options.rows, options.rounds))


if __name__ == "__main__":
    main()
