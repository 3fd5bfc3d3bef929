"""Replaces a MySQL table that is also an input, with no moment in which another session could write to it.

A session that has locked a table cannot portably rename it. So a second session locks it against writers, and
lets go only once the `RENAME TABLE` waits for it, since the server serves that before any waiting writer.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import pymysql
from pymysql.constants import ER

from tidegate.connections.base import Write
from tidegate.connections.sql.mysql.errors import code
from tidegate.connections.sql.mysql.session import MysqlSession
from tidegate.connections.sql.table import Table


@contextmanager
def renaming(session: MysqlSession, table: Table, write: Write) -> Iterator[Callable[[str], object]]:
    """Gives the function that runs the `RENAME TABLE`, once the table is known to be unchanged."""
    if not (write.require_unchanged and table.exists):
        yield session.run
        return
    with closing(session.another()) as holder, closing(session.another()) as probe:
        holder.run(f"LOCK TABLES {session.path(table)} READ")
        write.require_unchanged()
        probe.run("SET lock_wait_timeout = 0")  # MySQL takes it for its least, a second.

        def rename(statement: str) -> None:
            with ThreadPoolExecutor(1) as pool:
                renamed = pool.submit(session.run, statement)
                try:
                    while not wait([renamed], 0.02).done and not _is_awaited(probe, table):
                        pass
                except BaseException:
                    wait([renamed])  # It times out behind the lock.
                    raise
                holder.run("UNLOCK TABLES")
                renamed.result()

        yield rename


def _is_awaited(probe: MysqlSession, table: Table) -> bool:
    """Says whether the rename is waiting. A reader passes the holder's lock, but queues behind a rename."""
    try:
        probe.run(f"SELECT 1 FROM {probe.path(table)} LIMIT 0")
    except pymysql.OperationalError as error:
        if code(error) != ER.LOCK_WAIT_TIMEOUT:
            raise
        return True
    return False
