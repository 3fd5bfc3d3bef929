"""Agents, connections and API keys."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from tidegate.schema.errors import NotFound, TidegateError
from tidegate.schema.names import fold, quoted
from tidegate_gateway.api import agents, configurations, engines, keys
from tidegate_gateway.api.access import PathName, QueryName, TheGateway
from tidegate_gateway.console.pages.pipelines import Number
from tidegate_gateway.console.rendering import page
from tidegate_gateway.console.session import TheHolder

router = APIRouter()

_PAGE = 50


@router.get("/agents")
async def agent_list(request: Request, gateway: TheGateway) -> Response:
    async def plugins_of(name: str) -> dict[str, list[str]] | None:
        with suppress(TidegateError):
            return await agents.list_plugins(gateway, name)
        return None

    found = await agents.list_agents(gateway)
    plugins = await asyncio.gather(*(plugins_of(each.name) for each in found))
    services = await configurations.list_configurations(gateway, None, "service")
    return page(request, "agents", agents=list(zip(found, plugins, strict=True)), services=services)


@router.get("/connections")
async def connection_list(request: Request, gateway: TheGateway) -> Response:
    sites = [each for each in await engines.list_engines(gateway) if "/" not in each.name]
    return page(request, "connections", sites=sites)


@router.get("/connections/{site}/{name}")
async def connection(
    request: Request,
    gateway: TheGateway,
    site: PathName,
    name: PathName,
    search: QueryName = None,
    skip: Number = 0,
) -> Response:
    known = (
        each
        for engine in await engines.list_engines(gateway)
        if engine.name == site
        for each in engine.connections
    )
    if (found := next((each for each in known if fold(each.name) == fold(name)), None)) is None:
        raise NotFound(f"{quoted(site)} has no connection {quoted(name)}")
    names, problem = [], None
    try:
        listed = await engines.list_datasets(gateway, site, name)
        names = [each.name for each in listed if fold(search or "") in fold(each.name)]
    except TidegateError as error:
        problem = error
    shown = {"datasets": names[skip : skip + _PAGE], "total": len(names), "skip": skip, "size": _PAGE}
    return page(
        request, "connection", site=site, connection=found, problem=problem, search=search or "", **shown
    )


@router.get("/keys")
async def key_list(request: Request, gateway: TheGateway, holder: TheHolder) -> Response:
    return page(request, "keys", keys=await keys.list_keys(gateway) if holder.scope == "admin" else None)
