"""Corrects what a replica of release 0.1.0 leaves in the store while it runs beside a newer one.

Such a replica ends, resumes and follows runs without keeping their mark `half_written`. A missing mark would
let the next run write rows twice, and a stale one would hold up its batch for good.
"""

import msgspec
import sqlalchemy as sa

from tidegate.runs.record import STOPPED, RunRecord
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import configurations, runs


def wrongly_marked(db: Db) -> dict[str, bool]:
    """Returns the right value of `half_written`, by id, for each run that has the wrong one."""
    later = runs.alias()
    may_hold_up = sa.and_(
        runs.c.status.in_(STOPPED),
        runs.c.closed.is_(None),
        runs.c.configuration.in_(sa.select(configurations.c.id)),
        ~sa.exists().where(
            later.c.key == runs.c.key,
            later.c.created > runs.c.created,
            later.c.configuration == runs.c.configuration,
            later.c.wrote,
        ),
    )
    stale = sa.select(runs.c.id).filter_by(half_written=True).where(~may_hold_up)
    unmarked = sa.select(runs.c.id, runs.c.record, runs.c.document).where(
        runs.c.wrote, ~runs.c.half_written, may_hold_up
    )
    return dict.fromkeys(db.scalars(stale), False) | {
        run.id: True
        for run in db.execute(unmarked)
        if msgspec.convert(run.record, RunRecord).is_half_written(run.document.get("outputs", ()))
    }


def correct_marks(db: Db) -> None:
    for run, is_half_written in wrongly_marked(db).items():
        db.execute(sa.update(runs).filter_by(id=run).values(half_written=is_half_written))
