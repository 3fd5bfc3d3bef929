"""Engines, their connections, and the names, columns and profiles of datasets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec
from fastapi import APIRouter

from tidegate.schema.errors import TimedOut
from tidegate.site.messages import DatasetQuery, Json, SiteLink
from tidegate.spec.dataset import Dataset
from tidegate_gateway.api.access import OPERATE, Body, PathName, TheGateway
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.registry.verdicts import site_of, usable_sites
from tidegate_gateway.store import connections

router = APIRouter(tags=["engines"], dependencies=[OPERATE])

_SECONDS = 60
_PROFILE_SECONDS = 240


class WantedDataset(Dataset, Body):
    def query(self) -> DatasetQuery:
        return DatasetQuery(self.connection, self.dataset, self.properties.as_written())


@dataclass
class ConnectionView:
    name: str
    kind: str
    allow: list[str]


@dataclass
class EngineView:
    name: str
    online: bool
    connections: list[ConnectionView]


@dataclass
class DatasetView:
    name: str
    columns: dict[str, str] | None


@dataclass
class StepView:
    name: str
    summary: str
    options: Json
    manual: str
    problem: str | None


@router.get("/engines")
async def list_engines(gateway: TheGateway) -> list[EngineView]:
    reported = await gateway.database.read(connections.by_site)
    return [
        EngineView(
            site,
            bool(gateway.router.online(site)),
            [ConnectionView(each.name, each.kind, each.allow) for each in reported.get(site, [])],
        )
        for site in await gateway.database.read(usable_sites)
    ]


@router.get("/sites/{site}/steps")
async def list_steps(gateway: TheGateway, site: PathName) -> list[StepView]:
    """The named steps of the site's plug-ins."""
    steps = await gateway.verdicts.steps_of(await gateway.database.read(site_of, site))
    return [StepView(**msgspec.structs.asdict(each)) for each in steps]


@asynccontextmanager
async def _asking(gateway: Gateway, site: str, seconds: int, late: str) -> AsyncIterator[SiteLink]:
    instance = gateway.router.require_online(await gateway.database.read(site_of, site))[0]
    try:
        async with asyncio.timeout(seconds):
            yield instance.link
    except TimeoutError:
        raise TimedOut(f"{late} within {seconds} s") from None


async def _ask(gateway: Gateway, site: str, query: DatasetQuery) -> list[DatasetView]:
    async with _asking(gateway, site, _SECONDS, "the connection did not answer") as link:
        return [DatasetView(**msgspec.structs.asdict(each)) for each in await link.datasets(query)]


@router.get("/sites/{site}/connections/{connection}/datasets")
async def list_datasets(gateway: TheGateway, site: PathName, connection: PathName) -> list[DatasetView]:
    return await _ask(gateway, site, DatasetQuery(connection))


@router.post("/sites/{site}/schemas")
async def describe_dataset(gateway: TheGateway, site: PathName, dataset: WantedDataset) -> DatasetView:
    """A dataset's columns, with the types that it holds them in."""
    return (await _ask(gateway, site, dataset.query()))[0]


@router.post("/sites/{site}/profiles")
async def profile_dataset(gateway: TheGateway, site: PathName, dataset: WantedDataset) -> Json:
    """What `tidegate profile --json` prints. The connection must allow `preview`."""
    async with _asking(gateway, site, _PROFILE_SECONDS, "the dataset was not profiled") as link:
        return dict(msgspec.to_builtins(await link.profile(dataset.query())))


@router.post("/sites/{site}/suggestions")
async def suggest_steps(gateway: TheGateway, site: PathName, dataset: WantedDataset) -> Json:
    """What `tidegate suggest --json` prints. The connection must allow `preview`."""
    async with _asking(gateway, site, _PROFILE_SECONDS, "the dataset was not profiled") as link:
        return dict(msgspec.to_builtins(await link.suggest(dataset.query())))
