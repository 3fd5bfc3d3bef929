"""Answers a service's calls in a warehouse, and stops a query that would outlast its call."""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress

from tidegate.connections.sql.warehouse.connection import warehouse_of
from tidegate.connections.sql.warehouse.dialect import Dialect
from tidegate.connections.sql.warehouse.session import WarehouseSession
from tidegate.engines.answers import Record
from tidegate.engines.base import BoundService
from tidegate.engines.program import Answer, FurtherInput
from tidegate.engines.sql.abilities import refusals
from tidegate.engines.sql.calls import Calls
from tidegate.schema.errors import Failed, Invalid, TidegateError, TimedOut

_STOPPING_SECONDS = 1
"""A call's query is stopped this long before its worker would be killed."""


class SqlProgram:
    light = False
    reads: Mapping[str, Collection[tuple[str, ...] | None]] = {}

    def __init__(self, bound: BoundService, dialect: type[Dialect]) -> None:
        self._bound, self._dialect = bound, dialect

    def __call__(self, records: list[Record], further: Mapping[str, FurtherInput]) -> Answer:
        plan, binding, service, catalog, replan, seconds_left = self._bound
        warehouse = warehouse_of(catalog.open(service.warehouse or "", "serve"))
        node = plan.outputs[binding.output]
        if refused := refusals(self._dialect, plan, plan.needs(node) & plan.nodes.keys()):
            raise Invalid("\n".join(refused))
        calls = Calls(plan, binding.request, node, self._dialect, service.inputs, replan)

        def answer(session: WarehouseSession) -> Answer:
            seconds = seconds_left()
            timer = threading.Timer(max(seconds - _STOPPING_SECONDS, seconds / 2), _interrupt, [session])
            timer.start()
            try:
                return calls(session, records)
            except Failed:
                if seconds_left() <= _STOPPING_SECONDS:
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
