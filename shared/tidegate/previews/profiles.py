"""Profiles a dataset of the site. Only the worker loads Polars."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.connections.catalog import Catalog
from tidegate.profiling.model import Advice, Profile
from tidegate.protocol.messages import DatasetQuery
from tidegate.spec.dataset import Properties
from tidegate.workers.process import Result, Worker

if TYPE_CHECKING:
    from tidegate.profiling.rows import TextRows


class Profiles:
    """Runs one profile at a time, in a new worker. It may take minutes, and calls must not wait for it."""

    def __init__(self, home: Path) -> None:
        self._home, self._turn = home, asyncio.Lock()

    async def run(self, function: Callable[[Path, DatasetQuery], Result], query: DatasetQuery) -> Result:
        async with self._turn:
            worker = Worker(background=True)
            try:
                return await worker.run(function, self._home, query)
            finally:
                await worker.close()


@contextmanager
def _rows(home: Path, query: DatasetQuery) -> Iterator["TextRows"]:
    from tidegate.profiling.rows import TextRows

    with closing(Catalog(home)) as catalog:
        connection = catalog.open(query.connection, "preview")
        yield TextRows(connection, query.dataset or "", Properties.parse(query.properties))


def profile_of(home: Path, query: DatasetQuery) -> Profile:
    from tidegate.profiling.profile import profile

    with _rows(home, query) as rows:
        return profile(rows)


def advice_for(home: Path, query: DatasetQuery) -> Advice:
    from tidegate.profiling.suggest import suggest

    with _rows(home, query) as rows:
        return suggest(rows)
