"""Run configurations, each with its site's last verdict."""

import uuid
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from tidegate.schema.errors import Conflict, NotFound, Problem
from tidegate.schema.names import fold, quoted, unknown
from tidegate.site.messages import Deployment, Json
from tidegate.spec.service import Service
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.pipelines import Change
from tidegate_gateway.store.tables import configurations, deployments


@dataclass(frozen=True)
class Saved:
    id: str
    name: str
    kind: str
    engine: str | None
    document: Json
    problems: list[Problem] | None
    """None while it is unchecked."""
    deployment: Deployment | None


_SAVED = (
    sa.select(configurations, deployments.c.current).outerjoin(deployments).order_by(configurations.c.key)
)


def _saved(row: sa.Row[*tuple[Any, ...]]) -> Saved:
    problems = msgspec.convert(row.problems, list[Problem] | None)
    deployment = msgspec.convert(row.current, Deployment | None)
    return Saved(row.id, row.name, row.kind, row.engine, row.document, problems, deployment)


def every(db: Db, *, pipeline: str | None = None, site: str | None = None) -> list[Saved]:
    query = _SAVED
    if pipeline is not None:
        query = query.where(configurations.c.pipeline == fold(pipeline))
    if site is not None:
        query = query.where(configurations.c.engine == site)
    return [_saved(row) for row in db.execute(query)]


def find(db: Db, name: str) -> Saved | None:
    row = db.execute(_SAVED.where(configurations.c.key == fold(name))).first()
    return _saved(row) if row else None


def get(db: Db, name: str) -> Saved:
    if found := find(db, name):
        return found
    raise NotFound(unknown("run configuration", name, db.scalars(sa.select(configurations.c.name))))


def save(db: Db, configuration: Service) -> Change:
    document, before = configuration.as_written(), find(db, configuration.name)
    if before and before.document == document:
        return "unchanged"
    values = {
        "key": fold(configuration.name),
        "name": configuration.name,
        "kind": configuration.kind,
        "pipeline": fold(configuration.pipeline),
        "engine": fold(configuration.engine),
        "document": document,
        "problems": None,
    }
    if before:
        db.execute(sa.update(configurations).filter_by(id=before.id).values(values))
        return "updated"
    db.execute(sa.insert(configurations).values(id=uuid.uuid4().hex, **values))
    return "created"


def record_verdict(db: Db, judged: Saved, problems: list[Problem] | None) -> None:
    """A verdict on a document that has changed meanwhile is dropped."""
    now = find(db, judged.name)
    if now and now.document == judged.document:
        db.execute(
            sa.update(configurations).filter_by(id=now.id).values(problems=msgspec.to_builtins(problems))
        )


def delete(db: Db, name: str) -> None:
    saved = get(db, name)
    if saved.deployment:
        raise Conflict(f"{quoted(saved.name)} is deployed; undeploy it first")
    db.execute(sa.delete(configurations).filter_by(id=saved.id))
