"""Pages of pipelines, published or not, with what a list shows of each."""

from dataclasses import dataclass

import sqlalchemy as sa

from tidegate.schema.names import fold
from tidegate_gateway.store import configurations, runs
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import drafts, pipelines


@dataclass(frozen=True)
class LastRun:
    id: str
    status: str


@dataclass(frozen=True)
class Summary:
    name: str
    description: str
    version: int | None
    """Null until it is published."""
    edited: bool
    """Whether it has a draft."""
    batches: int
    services: int
    last_run: LastRun | None


@dataclass(frozen=True)
class Overview:
    total: int
    pipelines: list[Summary]


def _last_run(db: Db, batches: list[str]) -> LastRun | None:
    newest = [run for name in batches for run in runs.newest(db, 1, name, None, None)]
    last = max(newest, key=lambda run: run.created, default=None)
    return LastRun(last.id, last.record.status) if last else None


def search(db: Db, text: str, offset: int, limit: int) -> Overview:
    """By name. `text` is looked for in names and descriptions."""
    edited = pipelines.c.key.in_(sa.select(drafts.c.pipeline))
    every = sa.union_all(
        sa.select(pipelines.c.key, pipelines.c.document, pipelines.c.version, edited.label("edited")),
        sa.select(drafts.c.pipeline, drafts.c.document, sa.null(), sa.true()).where(
            drafts.c.pipeline.not_in(sa.select(pipelines.c.key))
        ),
    ).subquery()
    found = every.c.key.contains(fold(text), autoescape=True) | every.c.document[
        "description"
    ].as_string().icontains(text.strip(), autoescape=True)
    summaries = []
    for row in db.execute(
        sa.select(every).where(found).order_by(every.c.key).offset(offset).limit(limit)
    ).all():
        saved = configurations.every(db, pipeline=row.key)
        batches = [each.name for each in saved if each.kind == "batch"]
        name, description = row.document["name"], row.document.get("description", "")
        counts = len(batches), len(saved) - len(batches)
        summaries.append(Summary(name, description, row.version, row.edited, *counts, _last_run(db, batches)))
    return Overview(db.scalar(sa.select(sa.func.count()).select_from(every).where(found)) or 0, summaries)
