"""Reference datasets, for the step `enrich`."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from tidegate.spec.model import Name
from tidegate.steps.reference_data import ReferenceData
from tidegate_gateway.api.access import OPERATE, Body, PathName, TheGateway
from tidegate_gateway.store import configurations, reference
from tidegate_gateway.store.pipelines import Change

router = APIRouter(prefix="/reference", tags=["reference data"], dependencies=[OPERATE])


class NewReference(Body):
    name: Name
    columns: list[str] = Field(fail_fast=True)
    rows: list[Annotated[list[str | None], Field(fail_fast=True)]] = Field(fail_fast=True)


@dataclass
class Added:
    reference: reference.Reference
    change: Change
    invalid: list[str]
    """The run configurations of the pipelines that use it, as far as they are invalid now."""


@router.get("")
async def list_reference(gateway: TheGateway) -> list[reference.Reference]:
    return await gateway.database.read(reference.every)


@router.post("")
async def add_reference(gateway: TheGateway, new: NewReference) -> Added:
    """Adds or replaces it. The next run or deploy takes it; what is running or deployed does not."""
    data, database = ReferenceData([name.strip() for name in new.columns], new.rows), gateway.database
    await asyncio.to_thread(data.check)
    await asyncio.to_thread(lambda: data.packed)
    change, invalid = await database.write(reference.add, new.name, data), []
    for pipeline in await database.read(reference.pipelines_using, new.name):
        await gateway.validator.revalidate_all(pipeline=pipeline)
        invalid += [
            each.name
            for each in await database.read(configurations.every, pipeline=pipeline)
            if each.problems
        ]
    return Added(await database.read(reference.get, new.name), change, invalid)


@router.delete("/{name}", status_code=204)
async def remove_reference(gateway: TheGateway, name: PathName) -> None:
    """Refused while a pipeline, a deployed service or an active run uses it."""
    await gateway.database.write(reference.remove, name)
