"""The names of the plug-in steps that each site last reported."""

from collections.abc import Collection

import sqlalchemy as sa

from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import steps


def every(db: Db) -> set[str]:
    return set(db.scalars(sa.select(steps.c.name)))


def report(db: Db, site: str, names: Collection[str]) -> None:
    db.execute(sa.delete(steps).filter_by(site=site))
    for name in names:
        db.execute(sa.insert(steps).values(site=site, name=name))
