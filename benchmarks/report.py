"""Prints the kept figures of every benchmark as one table, and draws those that have a target."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure as Drawing
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmarks.results import Figure, kept, table

CHART = Path(__file__).parents[1] / "docs" / "images" / "performance.svg"
_FIRST = ("contacts", "contact_calls", "calls", "nested", "lookups", "busy_agent", "plugins", "batch")
_MET, _MISSED, _GREY = "#1f77a8", "#e08a2e", "#555555"
_TARGET = {"marker": "|", "markersize": 16, "markeredgewidth": 2, "color": "black", "linestyle": ""}


def _advantage(figure: Figure) -> tuple[float, float]:
    """The ratio and its target, turned so that more is better."""
    if figure.at_least is not None:
        return figure.ratio, figure.at_least
    return 1 / figure.ratio, 1 / figure.at_most


def draw(figures: Sequence[Figure], path: Path) -> None:
    drawing = Drawing(figsize=(11, 1.4 + 0.42 * len(figures)), layout="constrained")
    axes, places = drawing.subplots(), range(len(figures))
    advantages, targets = zip(*map(_advantage, figures), strict=True)
    colours = [_MET if each.met else _MISSED for each in figures]
    axes.barh(places, [each - 1 for each in advantages], left=1, height=0.55, color=colours)
    axes.plot(targets, places, **_TARGET)
    axes.axvline(1, color=_GREY, linewidth=0.8)

    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *advantages, *targets) / 1.25, max(1, *advantages, *targets) * 1.25)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("How many times better than the peer")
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

    key = [Patch(color=_MET), Patch(color=_MISSED), Line2D([], [], **_TARGET)]
    drawing.legend(key, ["met", "missed", "target"], loc="outside upper right", ncols=3, frameon=False)
    drawing.suptitle("Tidegate beside its peers, in the same run", x=0.01, ha="left", weight="bold")
    path.parent.mkdir(exist_ok=True)
    # So that the same figures give the same file.
    with mpl.rc_context({"svg.hashsalt": "tidegate"}):
        drawing.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, default=CHART, help="an .svg or .png file")
    chart, results = parser.parse_args().chart, kept()
    figures = [figure for name in dict.fromkeys([*_FIRST, *results]) for figure in results.get(name, [])]
    print(table(figures))
    if not (targeted := [each for each in figures if each.target]):
        sys.exit("there is nothing to draw: run a benchmark first, such as `python -m benchmarks.calls`")
    draw(targeted, chart)
    print(f"\nThe chart is {chart}.")


if __name__ == "__main__":
    main()
