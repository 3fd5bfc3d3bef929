"""The copies that one service's calls look in."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tidegate.connections.catalog import Catalog
from tidegate.schema.errors import BadData, Unavailable
from tidegate.services.lookups.copies import Copy, KeptFile
from tidegate.services.lookups.copy_sources import CopySource, CopySources
from tidegate.services.lookups.further_inputs import NOT_THE_CALLERS, LookupNeeds

Paths = dict[str, Path]
Compute = Callable[[Paths, Paths], Awaitable[None]]
"""Has a worker read the inputs' copies, and write those of the nodes that are computed from them."""


def paths_of(copies: Mapping[str, KeptFile]) -> Paths:
    """Returns the copies' paths. The files last only as long as the caller holds `copies`."""
    return {name: copy.path for name, copy in copies.items()}


class ServiceInputs:
    """Gives each call its copies by name: those of further inputs, and of nodes that are computed from
    further inputs alone. A call reads or computes for itself what has no copy."""

    def __init__(self, needs: LookupNeeds, catalog: Catalog, shared: CopySources) -> None:
        self._needs, self._catalog, self._shared = needs, catalog, shared
        self._sources: dict[str, CopySource] = {}
        self._computed: dict[str, tuple[list[Copy], Copy]] = {}
        """Each node's copy, after the copies that it was computed from."""
        self._computing = asyncio.Lock()
        self._is_closed = False

    async def read(self, *, newest: bool = False) -> dict[str, Copy]:
        """Gives the inputs' copies. With `newest` it waits even where a recent copy is at hand."""
        copies = {}
        for name, input_ in self._needs.inputs.items():
            source, connection = self._sources.get(name), input_.open(self._catalog)
            if source is None or source.connection is not connection:
                if self._is_closed:
                    raise Unavailable("the service has stopped")
                if source:
                    self._shared.give_back(source)
                source = self._sources[name] = self._shared.take(input_, connection)
            copy = source.copy
            if newest or not source.is_ready():
                with self._waiting_for(source):
                    await source.refresh()
                    copy = source.copy
            if copy:
                copies[name] = copy
        return copies

    @contextmanager
    def _waiting_for(self, source: CopySource) -> Iterator[None]:
        self._shared.take(source.input, source.connection)  # So that it is not closed under the call.
        try:
            yield
        except NOT_THE_CALLERS as error:
            raise BadData(str(error)) from None
        finally:
            self._shared.give_back(source)

    def add_computed(self, copies: dict[str, Copy]) -> list[str]:
        """Adds the nodes' copies that are up to date, and names the nodes that need `compute`."""
        outdated = []
        for name, (inputs, _) in self._needs.computed.items():
            if all(each in copies for each in inputs):
                made_from, copy = self._computed.get(name, (None, None))
                if copy and made_from == [copies[each] for each in inputs]:
                    copies[name] = copy
                else:
                    outdated.append(name)
        return outdated

    async def compute(self, copies: dict[str, Copy], run: Compute) -> None:
        """Adds the nodes' copies, after computing those that are outdated."""
        async with self._computing:
            nodes = self._needs.computed
            made = {name: self._shared.copies.new(nodes[name][1]) for name in self.add_computed(copies)}
            if made:
                await run(paths_of(copies), paths_of(made))
            for name, copy in made.items():
                self._computed[name] = [copies[each] for each in nodes[name][0]], copy
            copies |= made

    def are_by_key(self, copies: Mapping[str, Copy]) -> bool:
        """Whether a call with these copies reads no dataset whole."""
        return all(name in copies or source.is_keyed for name, source in self._sources.items())

    def close(self) -> None:
        self._is_closed = True
        self._computed.clear()
        while self._sources:
            self._shared.give_back(self._sources.popitem()[1])
