"""Applying documents, and the pipelines that it publishes."""

from typing import Annotated, Any

from fastapi import APIRouter, Path
from pydantic import Field

from tidegate.spec.model import Model
from tidegate_gateway.api.access import OPERATE, PathName, TheGateway
from tidegate_gateway.registry.apply import Applied, apply
from tidegate_gateway.store import pipelines

router = APIRouter(tags=["pipelines"], dependencies=[OPERATE])


class Application(Model):
    documents: list[Any] = Field(max_length=1000)
    """Pipelines and run configurations, as JSON."""
    dry_run: bool = False


@router.post("/apply")
async def apply_documents(gateway: TheGateway, application: Application) -> list[Applied]:
    """Publishes pipelines and saves run configurations. It never changes what a service is serving."""
    return await apply(gateway.database, gateway.verdicts, application.documents, application.dry_run)


@router.get("/pipelines")
async def list_pipelines(gateway: TheGateway) -> list[pipelines.Published]:
    return await gateway.database.read(pipelines.every)


@router.get("/pipelines/{name}")
async def get_pipeline(gateway: TheGateway, name: PathName) -> pipelines.Published:
    return await gateway.database.read(pipelines.get, name)


@router.get("/pipelines/{name}/versions")
async def list_versions(gateway: TheGateway, name: PathName) -> list[pipelines.Version]:
    return await gateway.database.read(pipelines.versions_of, name)


@router.get("/pipelines/{name}/versions/{version}")
async def get_version(
    gateway: TheGateway, name: PathName, version: Annotated[int, Path(ge=1, lt=2**31)]
) -> pipelines.Version:
    return await gateway.database.read(pipelines.version_of, name, version)


@router.delete("/pipelines/{name}", status_code=204)
async def delete_pipeline(gateway: TheGateway, name: PathName) -> None:
    await gateway.database.write(pipelines.delete, name)
