"""Answers a service's calls in a warehouse. Only workers import Arrow and the drivers."""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from tidegate.connections.catalog import Catalog
from tidegate.connections.sql.warehouse.connection import warehouse_of
from tidegate.connections.sql.warehouse.session import WarehouseSession
from tidegate.engines.answers import Record
from tidegate.engines.program import Answer, FurtherInput
from tidegate.engines.sql.abilities import DIALECTS, refusals
from tidegate.plan.model import Plan
from tidegate.plan.service import Binding
from tidegate.schema.errors import Failed, Invalid, TidegateError, TimedOut
from tidegate.services.lookups.further_inputs import caller
from tidegate.spec.service import Service

_STOPPING_SECONDS = 1
"""A call's query is stopped this long before its worker would be killed."""


class WarehouseProgram:
    light = False
    reads: Mapping[str, Collection[tuple[str, ...] | None]] = {}

    def __init__(
        self,
        plan: Plan,
        binding: Binding,
        service: Service,
        catalog: Catalog,
        replan: Callable[[], Plan] | None,
    ) -> None:
        self._plan, self._request, self._node = plan, binding.request, plan.outputs[binding.output]
        self._service, self._catalog, self._replan = service, catalog, replan

    def __call__(self, records: list[Record], further: Mapping[str, FurtherInput]) -> Answer:
        from tidegate.engines.sql.calls import Calls

        warehouse = warehouse_of(self._catalog.open(self._service.warehouse or "", "serve"))
        plan, dialect, waiting = self._plan, DIALECTS[warehouse.kind], caller.get()
        if refused := refusals(dialect, plan, plan.needs(self._node) & plan.nodes.keys()):
            raise Invalid("\n".join(refused))
        calls = Calls(plan, self._request, self._node, dialect, self._service.inputs, self._replan)

        def answer(session: WarehouseSession) -> Answer:
            seconds = waiting.seconds_left()
            timer = threading.Timer(max(seconds - _STOPPING_SECONDS, seconds / 2), _interrupt, [session])
            timer.start()
            try:
                return calls(session, records)
            except Failed:
                if waiting.seconds_left() <= _STOPPING_SECONDS:
                    raise TimedOut(
                        "the warehouse did not answer in time, and its query was stopped"
                    ) from None
                raise
            finally:
                timer.cancel()
                timer.join()

        return warehouse.pooled(answer)


def _interrupt(session: WarehouseSession) -> None:
    with suppress(TidegateError):
        session.interrupt()
