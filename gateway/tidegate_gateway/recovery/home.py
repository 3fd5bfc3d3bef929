"""The store as a command sees it: perhaps in use, and perhaps of another release."""

import getpass
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from tidegate.protocol.messages import Json
from tidegate.schema.errors import Failed, Invalid, NotFound
from tidegate_gateway.home_files import STORE_FILE
from tidegate_gateway.store import audit
from tidegate_gateway.store.database import Database, Db, migration_config


class Store(Database):
    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Db]:
        """Its failure has the database's own words, which the gateway keeps from its callers."""
        try:
            with self.engine.execution_options(writes=writes).begin() as db:
                yield db
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise Failed(f"the store failed: {cause}") from None

    def migration(self) -> str | None:
        """The last one that it has had."""
        with self.transaction(writes=False) as db:
            return MigrationContext.configure(db).get_current_revision()

    def is_current(self) -> bool:
        return self.migration() == ScriptDirectory.from_config(migration_config()).get_current_head()

    def migrate_to(self, migration: str) -> None:
        config = migration_config()
        with self.transaction(writes=True) as config.attributes["db"]:
            try:
                command.upgrade(config, migration)
            except CommandError:
                raise Invalid("the store was written by a newer Tidegate; upgrade this one") from None


@contextmanager
def existing_store(home: Path, url: str | None) -> Iterator[Store]:
    """It is not migrated: an older gateway may be using it."""
    if not home.is_dir():
        raise NotFound(f"there is no folder {home}; --home is the gateway's home")
    if not url and not (home / STORE_FILE).exists():
        raise NotFound(f"{home} has no {STORE_FILE}; if its gateway starts with --database, give that too")
    with closing(Store(url or home / STORE_FILE)) as store:
        if store.migration() is None:
            raise NotFound("no gateway has used this store; give the --database that the gateway starts with")
        yield store


def entry_for(action: str, objects: list[str], details: Json) -> audit.Entry:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        details = details | {"user": getpass.getuser()}
    return audit.Entry(action, "home", "done", objects, details)
