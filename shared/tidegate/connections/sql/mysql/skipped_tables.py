"""Gets a whole answer from MySQL's catalogue while other sessions rename, alter or drop tables.

To a session that holds any lock, the server leaves such a table out rather than wait for it. `SHOW COLUMNS`
then fails, and `information_schema` gives only a warning. A write that took that answer could miss a foreign
key that cascades, and so empty another table.
"""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import OWN_PREFIX
from tidegate.schema.errors import Failed

Answer = TypeVar("Answer")

_SKIPPED = 1684
_WAIT_SECONDS = 10
"""The other session may be waiting for a lock of this one, and the server would not notice that deadlock."""
_PAUSE_SECONDS = 0.02


def with_none_skipped(ask: Callable[[], Answer], run: Callable[[str], Sequence[Cells]]) -> Answer:
    """Calls `ask`, which reads the catalogue in `run`'s session, until no table of a user's is left out."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            answer = ask()
        except Exception as error:  # The general SQL kind may use any driver.
            if error.args[:1] != (_SKIPPED,):
                raise
        else:
            skipped = [message for _, number, message in run("SHOW WARNINGS") if number == _SKIPPED]
            if all(f"'.'{OWN_PREFIX}" in message for message in skipped):
                return answer
        time.sleep(_PAUSE_SECONDS)
    raise Failed(
        f"MySQL's catalogue stayed incomplete for {_WAIT_SECONDS} seconds, since another session is renaming,"
        " altering or dropping a table; try again"
    )
