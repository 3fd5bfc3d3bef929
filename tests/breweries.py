"""The example pipeline for the public list of breweries, and that list's way through a service."""

import csv
from pathlib import Path

PIPELINE = (Path(__file__).parents[1] / "examples" / "breweries.yaml").read_text()


def read(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return [{name: cell or None for name, cell in row.items()} for row in csv.DictReader(stream)]


def through(cluster, url, rows, size):
    records, rejected = [], []
    for start in range(0, len(rows), size):
        answer = cluster.call(url, *rows[start : start + size]).raise_for_status().json()
        records += answer["records"]
        rejected += [each | {"index": each["index"] + start} for each in answer["rejected"]]
        assert answer["filtered"] == []
    return records, rejected
