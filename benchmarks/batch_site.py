"""One run on a site with no gateway: `python -m benchmarks.batch_site HOME PIPELINE BATCH`."""

import asyncio
import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from tidegate.connections.catalog import Catalog
from tidegate.runs.record import ACTIVE, RunOrder
from tidegate.runs.runs import Runs
from tidegate.spec.documents import read_documents


async def run(home: Path, pipeline: Path, batch: str) -> str | None:
    """Returns the run's error, and prints how long it took from its order to its end."""
    now, changed = datetime.now(UTC), asyncio.Event()
    document = read_documents([pipeline])[0][0].as_written()
    runs = Runs(home, Catalog(home), changed.set)
    async with runs.running():
        start = time.perf_counter()
        await runs.start(
            RunOrder(f"{now:%Y%m%d%H%M%S%f}", 1, "bench", now, 3600, json.loads(batch), document)
        )
        while (record := runs.unreported()[0]).status in ACTIVE:
            await changed.wait()
            changed.clear()
        print("seconds from the order:", time.perf_counter() - start)
        runs.reported([record])
    return record.error


if __name__ == "__main__":
    sys.exit(asyncio.run(run(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])))
