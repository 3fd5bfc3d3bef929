"""The gateways that share the store. Each is also an instance of the site `cloud`."""

import time

import sqlalchemy as sa

from tidegate.protocol.messages import Replica
from tidegate.runs.record import KEPT_FOR
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.state import revise
from tidegate_gateway.store.tables import replicas

SILENT_SECONDS = 20


def every(db: Db) -> list[Replica]:
    rows = db.execute(sa.select(replicas).order_by(replicas.c.id))
    return [Replica(row.id, row.tunnel, row.is_live) for row in rows]


def report(db: Db, replica: Replica, revision: int) -> None:
    """Also notes which others have fallen silent, and forgets those whose checkpoints would be gone."""
    now = time.time()
    before = every(db)
    values = {"tunnel": replica.tunnel, "is_live": replica.is_live, "last_seen": now, "revision": revision}
    if not db.execute(sa.update(replicas).filter_by(id=replica.id).values(values)).rowcount:
        db.execute(sa.insert(replicas).values(id=replica.id, **values))
    db.execute(sa.update(replicas).where(replicas.c.last_seen < now - SILENT_SECONDS).values(is_live=False))
    db.execute(sa.delete(replicas).where(replicas.c.last_seen < now - KEPT_FOR.total_seconds()))
    if every(db) != before:
        revise(db)


def forget_others(db: Db, replica: str) -> None:
    if db.execute(sa.delete(replicas).where(replicas.c.id != replica)).rowcount:
        revise(db)


def behind(db: Db, revision: int) -> list[str]:
    """The live ones that have not taken it up yet."""
    return list(
        db.scalars(sa.select(replicas.c.id).where(replicas.c.is_live, replicas.c.revision < revision))
    )
