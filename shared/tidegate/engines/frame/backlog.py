"""Keeps a quick source from running ahead of the file that its rows go to.

Polars feeds the branches of a query at the pace of the fastest, which only counts rows. What the slowest has
not taken yet, it holds in memory without a limit.
"""

import polars as pl

from tidegate.engines.frame.checkpoints import Window


class Backlog(Window):
    """Lets only a few batches be between a source and the sink of its live rows.

    It holds nothing back until the first rows reach the sink, since a step may need all of them before that.
    """

    def __init__(self) -> None:
        super().__init__()
        # To put batches back in order, Polars holds two for each thread but one. Each thread gets one more.
        threads = pl.thread_pool_size()
        self._batches = 2 * (threads - 1) + max(threads, 2)

    def _wait_until_passed(self, rows: int) -> bool:
        if not self._passed or super()._wait_until_passed(rows):
            return True
        self._batches *= 2  # A step holds batches of its own, and will go on doing so.
        return False
