"""Run configurations, and deploying those that are services."""

from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter

from tidegate.schema.errors import Problem
from tidegate.serving.openapi import PREFIX
from tidegate.site.messages import Deployment, Json
from tidegate_gateway.api.access import OPERATE, PathName, TheGateway
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.registry.apply import Validity, validity
from tidegate_gateway.store import configurations

router = APIRouter(prefix="/configurations", tags=["run configurations"], dependencies=[OPERATE])


@dataclass
class DeploymentView:
    identifier: str
    version: int
    engine: str
    url: str
    agent_url: str | None
    """Null on `cloud`, and while the agent is offline."""


@dataclass
class ConfigurationView:
    name: str
    kind: str
    pipeline: str
    engine: str | None
    status: Validity
    problems: list[Problem]
    deployment: DeploymentView | None
    next_run: datetime | None
    document: Json


def _deployment(gateway: Gateway, deployment: Deployment) -> DeploymentView:
    path = f"{PREFIX}/{deployment.identifier}"
    agent_url = next((each.url + path for each in gateway.router.online(deployment.site) if each.url), None)
    url = gateway.addresses.url + path
    return DeploymentView(deployment.identifier, deployment.version, deployment.site, url, agent_url)


def _view(gateway: Gateway, saved: configurations.Saved) -> ConfigurationView:
    return ConfigurationView(
        name=saved.name,
        kind=saved.kind,
        pipeline=saved.document["pipeline"],
        engine=saved.engine,
        status=validity(saved.problems),
        problems=saved.problems or [],
        deployment=_deployment(gateway, saved.deployment) if saved.deployment else None,
        next_run=datetime.fromtimestamp(saved.due, UTC) if saved.due and not saved.problems else None,
        document=saved.document,
    )


@router.get("")
async def list_configurations(gateway: TheGateway) -> list[ConfigurationView]:
    return [_view(gateway, saved) for saved in await gateway.database.read(configurations.every)]


@router.get("/{name}")
async def get_configuration(gateway: TheGateway, name: PathName) -> ConfigurationView:
    return _view(gateway, await gateway.database.read(configurations.get, name))


@router.delete("/{name}", status_code=204)
async def delete_configuration(gateway: TheGateway, name: PathName) -> None:
    await gateway.database.write(configurations.delete, name)


@router.post("/{name}/deploy")
async def deploy(gateway: TheGateway, name: PathName) -> DeploymentView:
    """Answers once the service does. If the site cannot start it, what was serving goes on serving."""
    return _deployment(gateway, await gateway.deployer.deploy(name))


@router.post("/{name}/rollback")
async def rollback(gateway: TheGateway, name: PathName) -> DeploymentView:
    return _deployment(gateway, await gateway.deployer.rollback(name))


@router.post("/{name}/undeploy", status_code=204)
async def undeploy(gateway: TheGateway, name: PathName) -> None:
    await gateway.deployer.undeploy(name)
