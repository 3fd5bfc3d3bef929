"""Registers a site's own engine: Polars for batches, and generated Python or Polars for services."""

from tidegate.engines.base import BoundService, Engine, EngineKind, Job
from tidegate.engines.program import Program


class SiteKind(EngineKind):
    title = "a site's own engine"

    def open(self, job: Job) -> Engine:
        from tidegate.engines.frame.engine import FrameEngine  # It loads Polars.

        return FrameEngine(job)

    def program(self, bound: BoundService) -> Program:
        from tidegate.engines.service import compile_service  # A run's workers start without it.

        return compile_service(bound.plan, bound.binding.request, bound.binding.output)


SITE = SiteKind()
