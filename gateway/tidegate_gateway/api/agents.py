"""Inviting, enrolling, listing and revoking agents."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, Field

from tidegate.network import host_of, is_loopback
from tidegate.protocol import requests
from tidegate.schema.errors import Conflict, Invalid
from tidegate.schema.names import fold, quoted
from tidegate.spec.durations import Duration, seconds
from tidegate.spec.run_configuration import CLOUD
from tidegate.tasks import within
from tidegate.tunnel.join_token import JoinToken
from tidegate_gateway.api.access import ADMIN, OPERATE, Body, PathName, TheGateway
from tidegate_gateway.auth.authority import check_hostname, requested_key
from tidegate_gateway.store import agents

router = APIRouter(tags=["agents"])


def _agent_name(text: str) -> str:
    name = text.lower()
    if name == CLOUD or not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", name):
        raise Invalid(
            f'{quoted(text)} cannot name an agent: use letters, digits and hyphens, and not "cloud"'
        )
    return name


class NewInvitation(Body):
    agent: Annotated[str, AfterValidator(_agent_name)]
    """A name that exists gets one more instance."""
    hostnames: list[Annotated[str, AfterValidator(check_hostname)]] = Field(min_length=1, max_length=20)
    ttl: Duration = "1h"


@dataclass
class Invitation:
    token: str


class Enrolment(Body):
    secret: str = Field(pattern=r"^[\w-]{1,100}$")
    signing_request: str = Field(max_length=4096)
    replaces: str | None = Field(None, pattern=r"^\w{1,100}$")
    """An earlier instance of the same agent, which is then revoked."""


@dataclass
class Enrolled:
    agent: str
    instance: str
    hostnames: list[str]
    tunnel: str
    certificate: str
    authority: str


@dataclass
class InstanceView:
    id: str
    online: bool
    hostnames: list[str]
    url: str | None
    last_seen: datetime | None


@dataclass
class AgentView:
    name: str
    online: bool
    revoked: bool
    instances: list[InstanceView]
    services: list[str]


@router.post("/invitations", status_code=201, dependencies=[ADMIN])
async def invite_agent(gateway: TheGateway, new: NewInvitation) -> Invitation:
    addresses, hostnames = gateway.addresses, list(dict.fromkeys(new.hostnames))
    own = check_hostname(host_of(addresses.url))
    if own in hostnames and not is_loopback(own):
        raise Conflict(f"the hostname {own} belongs to the gateway; give the agent a name of its own")
    if seconds(new.ttl) > 7 * 24 * 3600:
        raise Invalid("a join token lasts at most 168h")
    secret = await gateway.database.write(agents.invite, new.agent, hostnames, seconds(new.ttl))
    return Invitation(str(JoinToken(addresses.url, secret, addresses.trusted)))


@router.post("/enrolments", status_code=201)
async def enrol_agent(gateway: TheGateway, enrolment: Enrolment) -> Enrolled:
    """Takes a join token's secret in place of a bearer token."""
    key, authority = requested_key(enrolment.signing_request), gateway.authority
    instance = await gateway.database.write(agents.enrol, enrolment.secret, enrolment.replaces)
    await gateway.router.refresh()
    certificate = authority.for_agent(instance.id, instance.hostnames, key)
    tunnel = gateway.addresses.tunnel
    return Enrolled(
        instance.agent, instance.id, instance.hostnames, tunnel, certificate, authority.certificate
    )


@router.get("/agents", dependencies=[OPERATE])
async def list_agents(gateway: TheGateway) -> list[AgentView]:
    instances = await gateway.database.read(agents.instances_of)
    views = {
        name: AgentView(name, bool(gateway.router.online(name)), revoked, [], [])
        for name, revoked in (await gateway.database.read(agents.revoked_by_name)).items()
    }
    for instance in instances:
        online = any(each.id == instance.id for each in gateway.router.online(instance.agent))
        last_seen = datetime.fromtimestamp(int(instance.last_seen), UTC) if instance.last_seen else None
        view = InstanceView(
            instance.id, online, instance.hostnames, instance.url, None if online else last_seen
        )
        views[instance.agent].instances.append(view)
    for deployment in gateway.router.deployments.values():
        if deployment.site in views:
            views[deployment.site].services.append(deployment.identifier)
    return list(views.values())


@router.get("/agents/{name}/plugins", dependencies=[OPERATE])
async def list_plugins(gateway: TheGateway, name: PathName) -> dict[str, list[str]]:
    """Its modules and entry points, each with the named steps that it seems to define. None is imported."""
    instances = gateway.router.require_online(fold(name))
    async with within(5, f"the agent {quoted(name)} did not list its plug-ins"):
        found = await asyncio.gather(*(each.link.ask(requests.PLUGIN_MODULES, None) for each in instances))
    return {module: steps for each in found for module, steps in each.items()}


@router.delete("/agents/{name}", status_code=204, dependencies=[ADMIN])
async def revoke_agent(gateway: TheGateway, name: PathName) -> None:
    await gateway.database.write(agents.revoke, fold(name))
    await gateway.router.publish()


@router.delete("/agents/{name}/instances/{instance}", status_code=204, dependencies=[ADMIN])
async def revoke_instance(gateway: TheGateway, name: PathName, instance: PathName) -> None:
    await gateway.database.write(agents.retire, fold(name), instance)
    await gateway.router.publish()
