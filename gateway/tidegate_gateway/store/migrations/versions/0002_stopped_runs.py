"""Marks the runs that are half-written, and those that can no longer be resumed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("requested", sa.Double(), nullable=True))
    op.add_column("runs", sa.Column("half_written", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("closed", sa.Text(), nullable=True))
    op.create_index("ix_runs_half_written", "runs", ["half_written"])

    db, metadata = op.get_bind(), sa.MetaData()
    runs, configurations = (sa.Table(name, metadata, autoload_with=db) for name in ("runs", "configurations"))
    # For each batch that still exists, the newest run that wrote anything.
    newest = (
        sa.select(runs.c.configuration, sa.func.max(runs.c.created).label("created"))
        .where(runs.c.wrote, runs.c.configuration.in_(sa.select(configurations.c.id)))
        .group_by(runs.c.configuration)
        .subquery()
    )
    is_newest = (runs.c.configuration == newest.c.configuration) & (runs.c.created == newest.c.created)
    stopped = runs.c.status.in_(["failed", "timed_out", "cancelled"])
    for run in db.execute(sa.select(runs).join(newest, is_newest).where(stopped)).all():
        writes = [run.record["nodes"].get(f"write:{output}", {}) for output in run.document["outputs"]]
        if any(write.get("status") == "succeeded" for write in writes):
            db.execute(sa.update(runs).filter_by(id=run.id).values(half_written=True))
