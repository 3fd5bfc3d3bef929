"""The figures behind the charts of runs."""

from dataclasses import dataclass

from tidegate.protocol.messages import Json
from tidegate.runs.record import WRITE


@dataclass(frozen=True)
class Bar:
    node: str
    step: str
    rows: int


@dataclass(frozen=True)
class Point:
    run: Json
    rate: float


def rejects_by_step(run: Json) -> list[Bar]:
    """The most first."""
    bars = [
        Bar(name, step, rows)
        for name, node in run["nodes"].items()
        for step, rows in node["rejected_by_step"].items()
    ]
    return sorted(bars, key=lambda bar: -bar.rows)


def rows_of(run: Json) -> tuple[int, int]:
    """How many rows a run has read, and how many it has rejected."""
    computing = [node for name, node in run["nodes"].items() if not name.startswith(WRITE)]
    read = sum(node["rows_in"] for node in computing if not node["reads"])
    return read, sum(node["rows_rejected"] for node in computing)


def pass_rates(newest_first: list[Json]) -> list[Point]:
    """The share of the rows read that no step rejected, for each run that computed all its nodes."""
    points = []
    for run in reversed(newest_first):
        read, rejected = rows_of(run)
        states = {node["status"] for name, node in run["nodes"].items() if not name.startswith(WRITE)}
        if read and states == {"succeeded"}:
            points.append(Point(run, max(0, 1 - rejected / read)))
    return points


def floor_of(points: list[Point]) -> float:
    """Where the axis begins."""
    least = min((point.rate for point in points), default=1)
    return next(floor for floor in (0.98, 0.9, 0.8, 0.5, 0) if floor <= least)
