"""The connections that each site last reported: names, kinds and permissions, never a URL."""

import sqlalchemy as sa

from tidegate.protocol.messages import ConnectionSummary
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import connections


def by_site(db: Db) -> dict[str, list[ConnectionSummary]]:
    found: dict[str, list[ConnectionSummary]] = {}
    for row in db.execute(sa.select(connections).order_by(connections.c.site, connections.c.name)):
        found.setdefault(row.site, []).append(ConnectionSummary(row.name, row.kind, row.allow))
    return found


def report(db: Db, site: str, summaries: list[ConnectionSummary]) -> None:
    db.execute(sa.delete(connections).filter_by(site=site))
    for each in summaries:
        db.execute(sa.insert(connections).values(site=site, name=each.name, kind=each.kind, allow=each.allow))
