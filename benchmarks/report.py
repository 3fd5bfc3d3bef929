"""Prints the kept figures of every benchmark as one table, and draws those that race another program."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure as Drawing
from matplotlib.patches import Patch

from benchmarks.results import Figure, kept, table

CHART = Path(__file__).parents[1] / "docs" / "images" / "performance.svg"
_DRAWN = ("contacts", "contact_calls", "calls", "nested", "lookups", "batch", "spill", "profile", "upsert")
_FASTER, _SLOWER, _GREY = "#1f77a8", "#e08a2e", "#555555"


def _is_a_race(figure: Figure) -> bool:
    return bool(figure.target) and figure.unit in ("s", "calls/s", "rows/s")


def _advantage(figure: Figure) -> float:
    """Returns the ratio, turned so that more is better."""
    return 1 / figure.ratio if figure.unit == "s" else figure.ratio


def draw(figures: Sequence[Figure], path: Path) -> None:
    drawing = Drawing(figsize=(11, 1.4 + 0.42 * len(figures)), layout="constrained")
    axes, places = drawing.subplots(), range(len(figures))
    advantages = list(map(_advantage, figures))
    colours = [_FASTER if each >= 1 else _SLOWER for each in advantages]
    axes.barh(places, [each - 1 for each in advantages], left=1, height=0.55, color=colours)
    axes.axvline(1, color=_GREY, linewidth=0.8)

    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *advantages) / 1.25, max(1, *advantages) * 1.25)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Tidegate's speed, as a multiple of the peer's")
    axes.grid(axis="x", alpha=0.25)
    axes.set_axisbelow(True)
    axes.set_ylim(len(figures) - 0.5, -0.5)
    axes.set_yticks(places, [each.work.replace("`", "") for each in figures])
    beside = axes.secondary_yaxis("right")
    against = (
        f"Tidegate: {each.shown(each.ours)}\n{each.peer}: {each.shown(each.theirs)}" for each in figures
    )
    beside.set_yticks(places, [each.replace("`", "") for each in against], fontsize=8, color=_GREY)
    for each in (axes, beside):
        each.tick_params(length=0)
        each.spines[:].set_visible(False)

    key = [Patch(color=_FASTER), Patch(color=_SLOWER)]
    drawing.legend(key, ["faster", "slower"], loc="outside upper right", ncols=2, frameon=False)
    drawing.suptitle("Tidegate beside its peers, in the same run", x=0.01, ha="left", weight="bold")
    path.parent.mkdir(exist_ok=True)
    # So that the same figures give the same file.
    with mpl.rc_context({"svg.hashsalt": "tidegate"}):
        drawing.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, default=CHART, help="an .svg or .png file")
    chart, results = parser.parse_args().chart, kept()
    print(table(figure for name in dict.fromkeys([*_DRAWN, *results]) for figure in results.get(name, [])))
    if not (races := [each for name in _DRAWN for each in results.get(name, []) if _is_a_race(each)]):
        sys.exit("there is nothing to draw: run a benchmark first, such as `python -m benchmarks.calls`")
    draw(races, chart)
    print(f"\nThe chart is {chart}.")


if __name__ == "__main__":
    main()
