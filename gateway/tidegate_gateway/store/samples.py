"""What a pipeline's inputs are previewed with. Of a dataset only the name is kept, never a row."""

import msgspec
import sqlalchemy as sa

from tidegate.protocol.previews import Sample
from tidegate.schema.names import fold
from tidegate_gateway.store import drafts
from tidegate_gateway.store.database import Db
from tidegate_gateway.store.tables import samples


def of(db: Db, pipeline: str) -> dict[str, Sample]:
    rows = db.execute(sa.select(samples).filter_by(pipeline=fold(pipeline)))
    return {row.input: msgspec.convert(row.sample, Sample) for row in rows}


def remove(db: Db, pipeline: str, input_: str) -> None:
    db.execute(sa.delete(samples).filter_by(pipeline=fold(pipeline), input=input_))


def keep(db: Db, pipeline: str, input_: str, sample: Sample) -> None:
    drafts.get(db, pipeline)
    remove(db, pipeline, input_)
    db.execute(
        sa.insert(samples).values(pipeline=fold(pipeline), input=input_, sample=msgspec.to_builtins(sample))
    )
