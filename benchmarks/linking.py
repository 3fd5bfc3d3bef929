"""One record a call, linked to a master of seeded synthetic people at an agent.

Half of the records are damaged copies of people in the master, and the others are strangers.
"""

import csv
import random
import sys
import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.load import Load
from benchmarks.matching_sets import PERSON_COLUMNS, damaged, people
from benchmarks.results import Figure, keep
from benchmarks.stage import Stage, staged, timing

PIPELINE = f"""
kind: pipeline
name: known
inputs:
  leads: {{columns: {dict.fromkeys(PERSON_COLUMNS, "text")}}}
  customers: {{columns: {dict.fromkeys(["id", *PERSON_COLUMNS], "text")}}}
steps:
  - link: {{with: customers, on: {PERSON_COLUMNS}}}
"""
ASKED = 10_000
LIMIT_MS = 10


def figures(stage: Stage, rows: int, **timed: int) -> Iterator[Figure]:
    originals = (row for number, row in enumerate(people(2 * rows + ASKED)) if row[0] == str(number))
    master, strangers = list(islice(originals, rows)), list(islice(originals, ASKED // 2))
    with (stage.folder / "customers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", *PERSON_COLUMNS], *master])
    dice = random.Random(1)
    asked = [
        [row[0], *(damaged(cell, dice) for cell in row[1:])] for row in dice.choices(master, k=ASKED // 2)
    ]
    asked += [[None, *row[1:]] for row in strangers]
    dice.shuffle(asked)
    leads = [dict(zip(PERSON_COLUMNS, row[1:], strict=True)) for row in asked]

    stage.agent.connect("crm", stage.folder, "serve")
    began = time.monotonic()
    endpoints = stage.deploy(
        PIPELINE, inputs={"customers": {"connection": "crm", "dataset": "customers.csv"}}
    )
    (index,) = stage.agent.home.glob("copies/*/master.index")
    print(
        f"Deployed in {time.monotonic() - began:.1f} s, with an index of {index.stat().st_size / 1e6:,.0f} MB"
    )

    stage.require_same_answers(endpoints, leads[:1000])
    found = stage.cluster.call(endpoints[0].url, *leads[:1000]).json()["records"]
    right = sum(each["id"] == row[0] for each, row in zip(found, asked, strict=False)) / len(found)
    print(f"{right:.1%} of {len(found):,} records got the right answer")
    if right < 0.9:
        sys.exit("too many answers are wrong for their speed to mean anything")

    work = f"Linking one record to {rows:,} people"
    load = Load(stage.folder, ([each] for each in leads), stage.cluster.token)
    direct, routed = load.compare(work, endpoints, connections=1, **timed)
    yield Figure(f"{work}, direct: p99", direct.p99_ms, "the limit", LIMIT_MS, "ms", at_most=1)
    yield Figure(f"{work}, through the gateway: p99", routed.p99_ms, "the limit", LIMIT_MS, "ms")


if __name__ == "__main__":
    options = timing(__doc__, rows=1_000_000)
    with staged() as stage:
        keep("linking", figures(stage, **options))
