"""Matching's memory on a million rows, and its quality beside Splink models set up by hand.

python -m benchmarks.matching [--data FOLDER] [--rows 0]
"""

import argparse
import csv
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Hashable, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import splink.comparison_library as by
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.internals.comparison_creator import ComparisonCreator

from benchmarks import matching_sets as sets
from benchmarks.results import Figure, keep

THRESHOLD = 0.9

Model = tuple[list[ComparisonCreator], list[tuple[str, ...]]]
"""Comparisons, and blocking keys. The first two keys are strict enough to train on."""


def _exact(column: str) -> ComparisonCreator:
    return by.ExactMatch(column).configure(term_frequency_adjustments=True)


def _edits(column: str) -> ComparisonCreator:
    return by.DamerauLevenshteinAtThresholds(column, [1, 2])


def _text(column: str) -> ComparisonCreator:
    return by.JaroWinklerAtThresholds(column, [0.95, 0.88]).configure(term_frequency_adjustments=True)


FEBRL: Model = (
    [
        *map(by.NameComparison, ["given_name", "surname"]),
        *map(_edits, ["date_of_birth", "soc_sec_id", "postcode"]),
        *map(_text, ["address_1", "address_2", "suburb"]),
        *map(_exact, ["street_number", "state"]),
    ],
    [("soc_sec_id",), ("given_name", "surname"), ("date_of_birth",), ("postcode",), ("address_1",)],
)
FAKE: Model = (
    [
        *map(by.NameComparison, ["first_name", "surname"]),
        by.DateOfBirthComparison("dob", input_is_string=True),
        _exact("city"),
        by.EmailComparison("email"),
    ],
    [("email",), ("first_name", "surname"), ("dob",), ("first_name",), ("surname",)],
)
BREWERIES: Model = (
    [*map(_text, ["name", "address_1"]), *map(_edits, ["phone", "postal_code"]), _exact("city")],
    [("phone",), ("address_1", "city"), ("name",), ("postal_code",), ("city",)],
)


def splink_groups(table: pa.Table, model: Model) -> Sequence[Hashable]:
    comparisons, keys = model
    rules = [block_on(*key) for key in keys]
    settings = SettingsCreator(
        "dedupe_only", comparisons=comparisons, blocking_rules_to_generate_predictions=rules
    )
    rows = DuckDBAPI().register(table.append_column("unique_id", pa.array(range(table.num_rows))))
    linker = Linker(rows, settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(rules[:2], recall=0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=1)
    for rule in rules[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=THRESHOLD)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, THRESHOLD)
    return clusters.as_pyarrow_table().sort_by("unique_id")["cluster_id"].to_pylist()


def _figures(found: sets.Quality) -> str:
    return f"{found.precision:.3f} | {found.recall:.3f} | {found.f1:.3f}"


def print_quality(data: Path) -> None:
    cases: dict[str, tuple[sets.Labelled, Model | None]] = {
        "FEBRL 1": (sets.febrl(data, "1"), FEBRL),
        "FEBRL 2": (sets.febrl(data, "2"), FEBRL),
        "`fake_1000`": (sets.fake_1000(data), FAKE),
        "Breweries": (sets.breweries(data), BREWERIES),
        "Breweries, truth by `id`": (sets.breweries(data, by_id=True), BREWERIES),
        "Breweries, eleven columns": (sets.breweries(data, sets.WIDE_BREWERY_COLUMNS), None),
        "Breweries, name and city": (sets.breweries(data, ["name", "city"]), None),
        "FEBRL 4a and 4b (held out)": (sets.febrl(data, "4a", "4b"), FEBRL),
        "Hospitals (held out)": (sets.hospitals(data), None),
    }
    print("| data | rows | precision | recall | F1 | Splink: precision | recall | F1 |")
    print("|---" * 8 + "|")
    for title, (case, model) in cases.items():
        ours = _figures(sets.quality(sets.groups(case.table), case.truth))
        theirs = _figures(sets.quality(splink_groups(case.table, model), case.truth)) if model else "| |"
        print(f"| {title} | {len(case.truth):,} | {ours} | {theirs} |", flush=True)


def print_scale(rows: int) -> None:
    """A whole `run-local`, from CSV to CSV."""
    with tempfile.TemporaryDirectory() as name:
        folder, columns = Path(name), ", ".join(sets.PERSON_COLUMNS)
        with (folder / "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows(chain([["person", *sets.PERSON_COLUMNS]], sets.people(rows)))
        declared = ", ".join(f"{column}: text" for column in sets.PERSON_COLUMNS)
        (folder / "p.yaml").write_text(
            f"kind: pipeline\nname: people\ninputs: {{people: {{columns: {{{declared}}}}}}}\n"
            f"steps: [match: {{columns: [{columns}]}}]\n"
        )
        command = [Path(sys.executable).with_name("tidegate"), "run-local", "p.yaml", "-i", "in.csv"]
        started = time.monotonic()
        process = subprocess.Popen([*command, "-o", "out.csv"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if status:
            raise SystemExit("the run failed")
        with (folder / "out.csv").open(newline="") as file:
            groups, truth = zip(*((r["match_group"], r["person"]) for r in csv.DictReader(file)), strict=True)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{rows:,} synthetic people: {seconds:.0f} s")
    print(f"precision | recall | F1: {_figures(sets.quality(groups, truth))}")
    keep("matching", [Figure(f"Matching {rows:,} people: memory", peak, "the limit", 4, "GB", at_most=1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("TIDEGATE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--data", type=Path, default=data, help="the folder of public data sets")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of synthetic people; 0 skips them")
    options = parser.parse_args()
    # First, since a child's peak memory starts from that of its parent.
    if options.rows:
        print_scale(options.rows)
    if options.data.is_dir():
        print_quality(options.data)
    else:
        print(
            f"Quality is left out: there is no folder {options.data} of public data sets. --data names one."
        )


if __name__ == "__main__":
    main()
