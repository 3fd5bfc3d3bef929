"""Matching's time and memory on a million rows, and its quality beside TF-IDF and Splink.

python -m benchmarks.matching [--data FOLDER] [--rows 0]
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

from benchmarks import matching_sets as sets
from benchmarks.results import Figure, keep

_ADDED = 10_000


def _print_row(title: str, rows: int, ours: sets.Quality, tf_idf: float, splink: sets.Quality) -> None:
    figures = ours.precision, ours.recall, ours.f1, tf_idf, splink.f1
    print(f"| {title} | {rows:,} | {' | '.join(f'{each:.3f}' for each in figures)} |", flush=True)


def print_quality(data: Path) -> None:
    from benchmarks import matching_peers as peers

    heading = "rows | precision | recall | F1 | TF-IDF's F1 | Splink's F1 |\n|---" + "|--:" * 6 + "|"
    print(f"| `match` on | {heading}")
    for title, case, model in [
        ("Childcare sites", sets.childcare(data), peers.CHILDCARE),
        ("Cora", sets.cora(data), peers.CORA),
        ("Senzing's people", sets.senzing(data), peers.SENZING),
        ("FEBRL 1", sets.febrl(data, "1"), peers.FEBRL),
        ("FEBRL 2", sets.febrl(data, "2"), peers.FEBRL),
        ("FEBRL 4a and 4b", sets.febrl(data, "4a", "4b"), peers.FEBRL),
        ("`fake_1000`", sets.fake_1000(data), peers.FAKE),
        ("Breweries", sets.breweries(data), peers.BREWERIES),
        ("Breweries, truth by `id`", sets.breweries(data, by_id=True), peers.BREWERIES),
        ("Hospitals", sets.hospitals(data), peers.HOSPITALS),
    ]:
        ours, splink = (
            sets.quality(groups, case.truth)
            for groups in (sets.groups(case.table), peers.splink_groups(case.table, model))
        )
        _print_row(title, len(case.truth), ours, peers.tf_idf_groups(case), splink)

    print(f"\n| `link` of | {heading}")
    papers, products = sets.dblp_to_acm(data), sets.abt_to_buy(data)
    for title, linked, model, one_to_one in [
        ("DBLP to ACM", papers, peers.PAPERS, False),
        ("DBLP to ACM, `one_to_one`", papers, peers.PAPERS, True),
        ("Abt to Buy", products, peers.PRODUCTS, False),
        ("Abt to Buy, `one_to_one`", products, peers.PRODUCTS, True),
        ("Buy to Abt", products.reversed(), peers.PRODUCTS, False),
        ("Childcare sites, split", sets.as_master(sets.childcare(data)), peers.CHILDCARE, False),
        ("FEBRL 4, split", sets.as_master(sets.febrl(data, "4a", "4b")), peers.FEBRL, False),
        ("`fake_1000`, split", sets.as_master(sets.fake_1000(data)), peers.FAKE, False),
    ]:
        ours, splink = (
            sets.quality_of_links(found, linked.truth)
            for found in (sets.links(linked, one_to_one), peers.splink_links(linked, model))
        )
        _print_row(title, linked.rows.num_rows, ours, peers.tf_idf_links(linked), splink)


def _night(folder: Path, rows: int, known: str, result: str) -> tuple[float, float]:
    """Matches the first so many people with `run-local`, from CSV to CSV. Gives the seconds and the peak
    GB."""
    with (folder / "in.csv").open("w", newline="") as file:
        numbered = ([number, *row] for number, row in enumerate(sets.people(rows)))
        csv.writer(file).writerows(chain([["row", "person", *sets.PERSON_COLUMNS]], numbered))
    command = [Path(sys.executable).with_name("tidegate"), "run-local", "p.yaml", "-i", "people=in.csv"]
    command += ["-i", f"known={known}", "--if-missing", "known=empty", "-o", result]
    started = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("the run failed")
    return time.monotonic() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _column(file: Path, name: str) -> list[str]:
    with file.open(newline="") as opened:
        return [row[name] for row in csv.DictReader(opened)]


def print_scale(rows: int) -> None:
    """Two nights with lasting ids, of which the second has more rows."""
    with tempfile.TemporaryDirectory() as name:
        folder, columns = Path(name), ", ".join(sets.PERSON_COLUMNS)
        declared = ", ".join(f"{column}: text" for column in ["row", *sets.PERSON_COLUMNS])
        (folder / "p.yaml").write_text(
            "kind: pipeline\nname: people\n"
            f"inputs: {{people: {{columns: {{{declared}}}}}, known: {{columns: {{row: text, id: text}}}}}}\n"
            f"nodes: {{main: {{from: people, steps: [match: {{columns: [{columns}], row_id: [row],"
            " ids: {from: known, column: id}}]}}\noutputs: {result: main}\n"
        )
        seconds, peak = _night(folder, rows, "none.csv", "first.csv")
        _night(folder, rows + _ADDED, "first.csv", "second.csv")
        first, second = (_column(folder / f"{night}.csv", "id") for night in ("first", "second"))
        found = sets.quality(first, _column(folder / "first.csv", "person"))
    kept = sum(before == after for before, after in zip(first, second, strict=False)) / rows
    print(f"{rows:,} synthetic people: precision {found.precision:.3f}, recall {found.recall:.3f}")
    work = f"Matching {rows:,} people"
    keep(
        "matching",
        [
            Figure(work, seconds, "the limit", 60, "s", at_most=1),
            Figure(f"{work}: memory", peak, "the limit", 2, "GB", at_most=1),
            Figure(f"{work}: ids kept after {_ADDED:,} more", 100 * kept, "the limit", 99, "%", at_least=1),
        ],
    )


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
