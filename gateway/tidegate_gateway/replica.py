"""This process as one of the replicas of a store: it hears of the others' changes, and says that it lives."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tidegate.disk import write_private
from tidegate.protocol.messages import Replica
from tidegate.schema.errors import Unavailable
from tidegate.spec.run_configuration import CLOUD
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.periodic_tasks import repeating
from tidegate_gateway.store import replicas, signing_keys, state

_LOOK_EVERY_SECONDS = 0.2
_REPORT_EVERY_SECONDS = replicas.SILENT_SECONDS / 4


def replica_of(home: Path) -> str:
    """The id goes with the home, since the checkpoints of its runs are there."""
    file = home / "replica"
    if not file.exists():
        write_private(file, f"{CLOUD}-{secrets.token_hex(6)}\n")
    return file.read_text().strip()


@asynccontextmanager
async def among_replicas(gateway: Gateway) -> AsyncIterator[None]:
    database, router = gateway.database, gateway.router
    reported, report_at = 0, 0.0

    async def report(*, is_live: bool = True) -> None:
        nonlocal reported, report_at
        revision = router.snapshot.revision
        if is_live:
            await router.followed(CLOUD)
        await database.write(
            replicas.report, Replica(router.replica, gateway.addresses.tunnel, is_live), revision
        )
        reported, report_at = revision, time.monotonic() + _REPORT_EVERY_SECONDS

    async def report_when_due() -> None:
        """Other replicas wait to hear that this one has a new revision, so that is reported at once."""
        with suppress(TimeoutError):
            async with asyncio.timeout(report_at - time.monotonic()):
                while router.snapshot.revision == reported or not router.peers:
                    await router.revised.wait()
        await report()

    async def settle_doubts() -> None:
        if router.doubts_store:
            await database.write(state.begin_epoch)
            await router.refresh()
            router.doubts_store = False

    if database.file:
        await database.write(replicas.forget_others, router.replica)
    await report()
    await router.refresh()
    try:
        with repeating(
            (router.refresh, _LOOK_EVERY_SECONDS),
            (settle_doubts, _LOOK_EVERY_SECONDS),
            (report_when_due, _LOOK_EVERY_SECONDS / 4),
            (lambda: database.write(signing_keys.forget_expired), 600),
        ):
            yield
    finally:
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(report(is_live=False), 2)
