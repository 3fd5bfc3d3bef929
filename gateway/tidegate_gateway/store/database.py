"""Opens the store, brings it up to date, and runs transactions off the event loop."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from tidegate.schema.errors import Invalid, Unavailable
from tidegate_gateway.store.tables import gateway

log = logging.getLogger(__name__)

Result = TypeVar("Result")
P = ParamSpec("P")
Db = sa.Connection


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() in ("postgres", "postgresql"):
        try:
            return sa.create_engine(
                url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True
            )
        except ModuleNotFoundError:
            raise Invalid("a PostgreSQL store needs its driver: pip install 'tidegate[postgres]'") from None
    if url.get_backend_name() != "sqlite" or not url.database:
        raise Invalid("the store's URL must be sqlite:///FILE or postgresql://…")
    Path(url.database).touch(mode=0o600)
    engine = sa.create_engine(
        url, connect_args={"timeout": 30, "isolation_level": None}, hide_parameters=True
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON")

    @sa.event.listens_for(engine, "begin")
    def begin(db: Db) -> None:
        db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options().get("writes") else "BEGIN")

    return engine


class Database:
    def __init__(self, url: str | Path) -> None:
        try:
            parsed = sa.make_url(url) if isinstance(url, str) else sa.URL.create("sqlite", database=str(url))
        except (sa.exc.ArgumentError, ValueError):
            raise Invalid("the store's URL must be sqlite:///FILE or postgresql://…") from None
        self.engine = _engine(parsed)

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "tidegate_gateway.store:migrations")
        try:
            with self.engine.execution_options(writes=True).begin() as db:
                config.attributes["db"] = db
                command.upgrade(config, "head")
        except CommandError as error:
            raise Invalid(f"the store was written by a newer Tidegate; upgrade this one ({error})") from None
        except sa.exc.DBAPIError as error:
            raise Unavailable(f"the store cannot be opened: {error.orig}") from None

    async def read(
        self, function: Callable[Concatenate[Db, P], Result], /, *args: P.args, **kwargs: P.kwargs
    ) -> Result:
        return await asyncio.to_thread(self._run, lambda db: function(db, *args, **kwargs), False)

    async def write(
        self, function: Callable[Concatenate[Db, P], Result], /, *args: P.args, **kwargs: P.kwargs
    ) -> Result:
        """Writers take turns, on every kind of database."""
        return await asyncio.to_thread(self._run, lambda db: function(db, *args, **kwargs), True)

    def _run(self, work: Callable[[Db], Result], writes: bool) -> Result:
        try:
            with self.engine.execution_options(writes=writes).begin() as db:
                if writes:
                    db.execute(sa.select(gateway.c.id).with_for_update())
                return work(db)
        except sa.exc.OperationalError as error:
            log.error("the store failed: %s", error.orig)
            raise Unavailable("the gateway's database is not available") from None
