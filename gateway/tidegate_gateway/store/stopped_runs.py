"""What becomes of a run that failed, timed out or was cancelled.

A half-written run holds up its batch, since a new run would write some outputs a second time. A closed run
can no longer be resumed, so its site is told to delete its checkpoints.
"""

from typing import Literal

import sqlalchemy as sa

from tidegate.runs.record import STOPPED
from tidegate.schema.errors import Conflict
from tidegate.schema.names import quoted
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import runs

Closed = Literal["abandoned", "superseded", "deleted"]
"""Why a run cannot be resumed: a user gave it up, a later run has written, or its batch is gone."""


class HalfWritten(Conflict):
    """The batch has a half-written run."""


def require_none_half_written(db: Db, configuration: str, name: str, *, besides: str = "") -> None:
    query = sa.select(runs.c.id).filter_by(half_written=True, configuration=configuration)
    if run := db.scalar(query.where(runs.c.id != besides)):
        raise HalfWritten(
            f"the run {run} of {quoted(name)} is half-written, and another run could write the same rows "
            f"twice; finish it with `tidegate runs resume {run}`, or give it up with "
            f"`tidegate runs abandon {run}`"
        )


def close(db: Db, why: Closed, *conditions: sa.ColumnElement[bool]) -> None:
    """Closes the stopped runs that meet the conditions. A cancel that is still to be sent goes first."""
    pending_request = sa.func.coalesce(
        runs.c.pending_request, sa.case((runs.c.instance.is_not(None), "discard"))
    )
    update = sa.update(runs).where(runs.c.status.in_(STOPPED), runs.c.closed.is_(None), *conditions)
    db.execute(update.values(closed=why, half_written=False, pending_request=pending_request))
