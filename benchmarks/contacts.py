"""A contact cleanse beside a plain loop over the same four libraries: `python -m benchmarks.contacts`.

It runs as a batch from CSV to CSV, and as a service on an agent, one record a call, beside the loop's body
on typed FastAPI. Tidegate's steps refuse or correct some doubtful readings of the libraries, so a few rows
differ by design. The benchmark compares every cell, counts those rows, and stops if there are too many.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from benchmarks.batch import LOCAL, SITE, on_site, race
from benchmarks.contacts_by_hand import ADDED
from benchmarks.contacts_data import people
from benchmarks.load import Endpoint, Load
from benchmarks.results import Figure, keep
from benchmarks.stage import Stage, staged

PIPELINE = """
kind: pipeline
name: cleanse
inputs:
  customers:
    columns: {id: text, name: text, email: text, phone: text, address: text}
steps:
  - parse_name: {column: name, parts: [title, given, middle, family, suffix]}
  - parse_email: {column: email, parts: [address, domain]}
  - standardize_phone: {column: phone, region: US, drop_extension: true}
  - parse_address: {column: address, parts: [number, street, unit, box, city, state, zip]}
"""
_GIVEN = ("name", "email", "phone", "address")
_TEXTS = dict.fromkeys(("id", *_GIVEN, *ADDED), pl.String)
_LOOP = "a plain loop"
_COMPARED_CALLS = 5000


def contacts(count: int, own: Path | None) -> pl.DataFrame:
    """Gives that many people, or fewer if the user's own file has fewer. Each gets its number as `id`."""
    if own:
        rows = pl.read_csv(own, columns=_GIVEN, infer_schema=False, n_rows=count, null_values=[""])
    else:
        rows = pl.DataFrame(people(count), dict.fromkeys(_GIVEN, pl.String))
    return rows.select(pl.int_range(pl.len()).cast(pl.String).alias("id"), *_GIVEN)


def require_agreement(ours: pl.DataFrame, theirs: pl.DataFrame, rows: int, most_percent: float) -> None:
    """Compares the rows that each side has kept, out of `rows`."""
    both = ours.join(theirs, on="id", suffix=" by hand", validate="1:1")
    unequal = both.select(pl.col(name).ne_missing(pl.col(f"{name} by hand")) for name in (*_GIVEN, *ADDED))
    changed = unequal.select(pl.any_horizontal(pl.all()).sum()).item()
    only_ours, only_theirs = len(ours) - len(both), len(theirs) - len(both)
    percent = (changed + only_ours + only_theirs) / rows * 100
    print(
        f"Tidegate kept {len(ours):,} of {rows:,} rows. The answers agree on {100 - percent:.2f}%: Tidegate "
        f"alone rejects {only_theirs:,}, the peer alone {only_ours:,}, and {changed:,} differ in a cell.",
        flush=True,
    )
    if percent > most_percent:
        sys.exit(f"More than {most_percent:g}% of the answers differ.")


def batch(folder: Path, rows: pl.DataFrame, options: argparse.Namespace) -> Iterator[Figure]:
    def result(name: str) -> Path:
        return folder / f"{name}.csv"

    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(result(name), infer_schema=False)

    source, pipeline = result("people"), folder / "cleanse.yaml"
    rows.write_csv(source)
    pipeline.write_text(PIPELINE)
    paths = "-i", source, "-o", result(LOCAL), "--rejected", result("rejected"), "--mode", "drop"
    commands = {
        _LOOP: ("benchmarks.contacts_by_hand", source, result(_LOOP)),
        LOCAL: ("tidegate_cli", "run-local", pipeline, *paths),
        SITE: on_site(folder, str(folder), source.name, result(SITE).name, result("rejected").name),
    }
    work = f"Contact cleanse, {len(rows):,} people"
    costs = race(work, commands, options.batch_rounds, lambda name: result(name).unlink(missing_ok=True))
    kept = read(LOCAL)
    if not kept.equals(read(SITE)) or len(kept) + len(read("rejected")) != len(rows):
        sys.exit("Tidegate's two runs differ, or a row is neither kept nor rejected.")
    require_agreement(kept, read(_LOOP), len(rows), options.most_different)
    rates = {name: len(rows) / cost.seconds for name, cost in costs.items()}
    yield Figure(work, rates[LOCAL], _LOOP, rates[_LOOP], "rows/s", at_least=5)
    yield Figure(f"{work}, on a site", rates[SITE], _LOOP, rates[_LOOP], "rows/s", at_least=5)
    peak = max(costs[LOCAL].megabytes, costs[SITE].megabytes)
    yield Figure(f"{work}, peak memory", peak, _LOOP, costs[_LOOP].megabytes, "MB")


def _answers(stage: Stage, endpoint: Endpoint, records: list[Mapping[str, object]]) -> pl.DataFrame:
    """Sends each record in a call of its own, as the load does."""
    kept = []
    for record in records:
        response = stage.cluster.call(endpoint.url, record, headers={"Content-Type": "application/json"})
        kept += json.loads(response.raise_for_status().content)["records"]
    return pl.DataFrame(kept, _TEXTS)


def calls(stage: Stage, rows: pl.DataFrame, options: argparse.Namespace) -> Iterator[Figure]:
    records = rows.to_dicts()
    count = min(_COMPARED_CALLS, len(records) // 20)
    compared, sent = records[:count], records[count:]
    endpoints = [stage.deploy(PIPELINE)[0], stage.fastapi("contacts", "/cleanse", tls=True)]
    require_agreement(*(_answers(stage, each, compared) for each in endpoints), count, options.most_different)
    load, work = Load(stage.folder, ([each] for each in sent), stage.cluster.token), "One contact, direct"
    speeds = load.compare(work, endpoints, connections=32, seconds=options.seconds, rounds=options.rounds)
    ours, theirs = (each.calls_a_second for each in speeds)
    if (needed := (ours + theirs) * (1 + options.seconds * options.rounds)) > len(sent):
        sys.exit(f"Records were sent twice. Give more than {needed:,.0f} records, or fewer seconds.")
    yield Figure(work, ours, "FastAPI", theirs, "calls/s", at_least=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="0 rows or records leave that part out.")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the batch")
    parser.add_argument("--records", type=int, default=200_000, help="that the calls may use")
    parser.add_argument("--csv", type=Path, help="your own people, in columns name, email, phone and address")
    parser.add_argument("--most-different", type=float, default=0.5, help="the percentage that may differ")
    parser.add_argument("--batch-rounds", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=3, help="of each round of calls")
    parser.add_argument("--rounds", type=int, default=3, help="of calls")
    options = parser.parse_args()
    rows = contacts(max(options.rows, options.records), options.csv)
    if options.rows:
        with tempfile.TemporaryDirectory(prefix="tidegate-benchmark-") as folder:
            keep("contacts", batch(Path(folder), rows.head(options.rows), options))
    if options.records:
        with staged() as stage:
            keep("contact_calls", calls(stage, rows.head(options.records), options))


if __name__ == "__main__":
    main()
