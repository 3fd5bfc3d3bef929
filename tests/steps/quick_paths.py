"""Compares a step's quick path with its library."""

import polars as pl

from tidegate.engines.frame import quick_paths
from tidegate.expressions.quick_paths import QuickPath


def quick_share(path, rows, monkeypatch):
    """Asserts that Python, Polars and the library agree on each row of a text and its further arguments.

    It returns the share of the rows that have a common shape.
    """
    monkeypatch.setattr(quick_paths, "FEWEST_ROWS", 1)
    alone = QuickPath(lambda *_: None, path.shapes, path.ignoring, path.key)
    in_python = {row: alone(*row) for row in rows}
    on_polars = quick_paths.quick_answers(path, [pl.Series(each) for each in zip(*in_python, strict=True)])
    different = [
        (row, quick, vectorised)
        for (row, quick), vectorised in zip(in_python.items(), on_polars, strict=True)
        if quick != vectorised or (quick is not None and quick != path.library(*row))
    ]
    assert not different, f"{len(different)} differ, such as {different[:10]}"
    return sum(in_python[row] is not None for row in rows) / len(rows)
