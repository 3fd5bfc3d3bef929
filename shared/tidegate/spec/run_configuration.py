"""What batches and services have in common."""

from typing import Annotated

from pydantic import Field

from tidegate.spec.model import Description, Model, Name

CLOUD = "cloud"
"""The site inside the gateway, and its engine."""

EngineName = Annotated[str, Field(pattern=r"^[\w ./-]{1,200}$")]


class RunConfiguration(Model):
    kind: str
    name: Name
    description: Description = ""
    pipeline: Name
    version: int | None = Field(None, ge=1, lt=2**31)
    """Pins a version. The default is the newest when a run starts or a service is deployed."""
