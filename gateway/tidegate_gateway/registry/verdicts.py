"""Whether a run configuration can run. Its site has the last word, since only it knows its connections."""

import asyncio

from tidegate.plan.resolve import resolve
from tidegate.plan.service import bind_service
from tidegate.schema.errors import Invalid, NotFound, Problem, TidegateError
from tidegate.schema.names import fold, unknown
from tidegate.site.messages import Json, Proposal
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.run_configuration import CLOUD
from tidegate.spec.service import Service
from tidegate_gateway.router import Router
from tidegate_gateway.store import agents, configurations, pipelines
from tidegate_gateway.store.database import Database, Db

_CHECK_SECONDS = 30


def site_of(db: Db, engine: str) -> str:
    sites = [CLOUD, *agents.revoked_by_name(db)]
    if fold(engine) not in sites:
        raise Invalid(unknown("engine", engine, sites), "engine")
    return fold(engine)


def version_for(db: Db, configuration: Service) -> pipelines.Version:
    try:
        return pipelines.version_of(db, configuration.pipeline, configuration.version)
    except NotFound as error:
        known = pipelines.find(db, configuration.pipeline)
        raise Invalid(str(error), "version" if known else "pipeline") from None


class Verdicts:
    def __init__(self, database: Database, router: Router) -> None:
        self._database, self._router = database, router

    async def judge(self, configuration: Service, pipeline: Json | None = None) -> list[Problem] | None:
        """None is unchecked: the site is offline. `pipeline` stands in for the published one."""
        try:
            configuration.effective_identifier()
            pipeline = pipeline or (await self._database.read(version_for, configuration)).content
            site = await self._database.read(site_of, configuration.engine)
        except Invalid as error:
            return error.problems
        proposal = Proposal("", configuration.as_written(), pipeline)
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                instances = self._router.require_online(site)
                found = await asyncio.gather(*(each.link.check(proposal) for each in instances))
        except (TidegateError, TimeoutError):
            return _binding_problems(configuration, pipeline) or None
        return list(dict.fromkeys(problem for problems in found for problem in problems))

    async def renew(self, saved: configurations.Saved) -> list[Problem] | None:
        problems = await self.judge(Service.parse(saved.document))
        if problems != saved.problems:
            await self._database.write(configurations.record_verdict, saved, problems)
        return problems

    async def renew_all(self, *, pipeline: str | None = None, site: str | None = None) -> None:
        for saved in await self._database.read(configurations.every, pipeline=pipeline, site=site):
            await self.renew(saved)


def _binding_problems(configuration: Service, pipeline: Json) -> list[Problem]:
    """What can be told without the site."""
    try:
        bind_service(resolve(Pipeline.parse(pipeline)), configuration)
    except Invalid as error:
        return error.problems
    return []
