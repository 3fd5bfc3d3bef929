"""The gateway's own row, and a snapshot of all that sites must follow."""

import time
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from tidegate.serving.tokens import MAX_SECONDS
from tidegate.site.messages import Deployment, Json
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.reference import with_data
from tidegate_gateway.store.tables import api_keys, deployments, gateway, instances, versions


@dataclass(frozen=True)
class Secrets:
    ca_key: str
    ca_certificate: str
    signing_key: str


@dataclass(frozen=True)
class Snapshot:
    epoch: int
    revision: int
    revoked_keys: frozenset[str]
    instances: frozenset[str]
    """Those that are enrolled, and not revoked."""
    deployments: list[Deployment]
    pipelines: dict[str, Json]


def secrets_of(db: Db) -> Secrets | None:
    row = db.execute(sa.select(gateway.c.ca_key, gateway.c.ca_certificate, gateway.c.signing_key)).first()
    return Secrets(*row) if row else None


def found(db: Db, secrets: Secrets) -> None:
    db.execute(sa.insert(gateway).values(id=1, epoch=int(time.time()), revision=1, **vars(secrets)))


def revise(db: Db) -> None:
    """Goes with every change to what a snapshot holds."""
    db.execute(sa.update(gateway).values(revision=gateway.c.revision + 1))


def snapshot(db: Db) -> Snapshot:
    epoch, revision = db.execute(sa.select(gateway.c.epoch, gateway.c.revision)).one()
    # The second day allows for an agent whose clock is behind.
    revoked = sa.select(api_keys.c.key).where(api_keys.c.revoked > time.time() - 2 * MAX_SECONDS)
    same_version = (versions.c.pipeline == deployments.c.pipeline) & (
        versions.c.version == deployments.c.version
    )
    deployed = db.execute(
        sa.select(deployments.c.current, versions.c.content)
        .join_from(deployments, versions, same_version)
        .order_by(deployments.c.identifier)
    ).all()
    served = [(msgspec.convert(row.current, Deployment), row.content) for row in deployed]
    return Snapshot(
        epoch,
        revision,
        frozenset(db.scalars(revoked)),
        frozenset(db.scalars(sa.select(instances.c.id))),
        [each for each, _ in served],
        {each.content: with_data(db, version, each.reference) for each, version in served},
    )
