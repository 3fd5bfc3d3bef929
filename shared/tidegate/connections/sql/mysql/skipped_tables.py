"""Gets a whole answer from MySQL's catalogue while other sessions rename, alter or drop tables.

To a session that holds any lock, the server leaves such a table out rather than wait for it. `SHOW COLUMNS`
then fails, and `information_schema` gives only a warning. A write that took that answer could miss a foreign
key that cascades, and so empty another table.
"""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from tidegate.connections.sql.session import Cells
from tidegate.schema.errors import Failed

Answer = TypeVar("Answer")

LOCK_REFERRERS = "DELETE FROM {} WHERE false"
"""Until the transaction ends, this keeps the definitions of all tables with a foreign key to the table `{}`.
A search for those keys may then skip other tables, such as one that a long `CREATE TABLE` is filling."""
LIST_WARNINGS = "/*M! , max_error_count = 64 */"
"""Ends a `SET`, in case a MariaDB server is told to list no warnings. In MySQL that needs a privilege."""

_SKIPPED = 1684
_WAIT_SECONDS = 10
"""The other session may be waiting for a lock of this one, and the server would not notice that deadlock."""
_PAUSE_SECONDS = 0.02


def has_skipped(run: Callable[[str], Sequence[Cells]]) -> bool:
    """Says whether the last statement of `run`'s session has left a table out."""
    return any(number == _SKIPPED for _, number, _ in run("SHOW WARNINGS"))


def until_not_skipped(ask: Callable[[], Answer], run: Callable[[str], Sequence[Cells]]) -> Answer:
    """Calls `ask`, which reads one table's definition in `run`'s session, until the server gives that."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            answer = ask()
        except Exception as error:  # The general SQL kind may use any driver.
            if error.args[:1] != (_SKIPPED,):
                raise
        else:
            if not has_skipped(run):
                return answer
        time.sleep(_PAUSE_SECONDS)
    raise Failed(
        f"another session has been changing the table's definition for {_WAIT_SECONDS} seconds; try again"
    )
