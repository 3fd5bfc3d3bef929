"""Pages of pipelines, published or not, with what a list shows of each."""

from dataclasses import dataclass
from typing import Any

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


def _description(row: sa.Row[*tuple[Any, ...]]) -> str:
    return str(row.document.get("description", ""))


def _summary(db: Db, row: sa.Row[*tuple[Any, ...]]) -> Summary:
    saved = configurations.every(db, pipeline=row.key)
    batches = [each.name for each in saved if each.kind == "batch"]
    counts = len(batches), len(saved) - len(batches)
    name, last = row.document["name"], _last_run(db, batches)
    return Summary(name, _description(row), row.version, row.edited, *counts, last)


def search(db: Db, text: str, offset: int, limit: int) -> Overview:
    """By name. `text` is looked for in names and descriptions."""
    edited = pipelines.c.key.in_(sa.select(drafts.c.pipeline))
    every = sa.union_all(
        sa.select(pipelines.c.key, pipelines.c.document, pipelines.c.version, edited.label("edited")),
        sa.select(drafts.c.pipeline, drafts.c.document, sa.null(), sa.true()).where(
            drafts.c.pipeline.not_in(sa.select(pipelines.c.key))
        ),
    ).subquery()
    in_order = sa.select(every).order_by(every.c.key)
    if text := fold(text):
        # Not in SQL, where SQLite folds only ASCII, and PostgreSQL cannot look into JSON that has a NUL.
        found = [row for row in db.execute(in_order) if text in row.key or text in fold(_description(row))]
        total, rows = len(found), found[offset : offset + limit]
    else:
        total = db.scalar(sa.select(sa.func.count()).select_from(every)) or 0
        rows = list(db.execute(in_order.offset(offset).limit(limit)))
    return Overview(total, [_summary(db, row) for row in rows])
