"""A cleansing service on an agent, token checked, beside the same function on FastAPI and on BentoML.

The two sides have the same transport: HTTPS for direct calls, and HTTP at a gateway on loopback.
`--bentoml 0` leaves BentoML out.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.load import Load
from benchmarks.records import PHONES, PIPELINE, sign_ups
from benchmarks.results import Figure, keep
from benchmarks.stage import Stage, staged, timing

MANY = 1000


def figures(stage: Stage, *, bentoml: int, **timed: int) -> Iterator[Figure]:
    records = list(sign_ups(100_000))

    def compare(work, endpoints, connections=32):
        # At once, so that all of the agent's workers have started before the load does.
        parts = [records[start : start + MANY] for start in range(0, 4 * MANY, MANY)]
        with ThreadPoolExecutor(len(parts)) as callers:
            list(callers.map(partial(stage.require_same_answers, endpoints), [*parts, records[:1]]))
        return load.compare(work, endpoints, connections=connections, **timed)

    def rate(work, ours, peer, theirs, target=None):
        return Figure(work, ours.calls_a_second, peer, theirs.calls_a_second, "calls/s", at_least=target)

    direct, relayed = stage.deploy(PIPELINE)
    by_https, by_http = (stage.fastapi("cleansing", "/plain", tls=tls) for tls in (True, False))
    load = Load(stage.folder, ([each] for each in records), stage.cluster.token)

    work = "One record, direct"
    ours, fastapi = compare(work, [direct, by_https])
    yield rate(work, ours, "FastAPI", fastapi, 2.5)
    yield Figure(f"{work}: p99", ours.p99_ms, "FastAPI", fastapi.p99_ms, "ms", at_most=1)

    work = "One record, through the gateway"
    ours, fastapi, *others = compare(
        work, [relayed, by_http, *([stage.bentoml("/plain")] if bentoml else [])]
    )
    yield rate(work, ours, "FastAPI", fastapi, 1.8)
    for theirs in others:
        yield rate(work, ours, "BentoML", theirs, 8)

    work = "One record with a phone number, direct"
    # More of them, since Tidegate remembers the numbers that were not valid.
    load = Load(stage.folder, ([each] for each in sign_ups(250_000)), stage.cluster.token)
    with_phones, _ = stage.deploy(PIPELINE.replace("name: cleanse", "name: phones") + PHONES)
    ours, fastapi = compare(
        work, [with_phones, by_https._replace(url=by_https.url.replace("plain", "phones"))]
    )
    yield rate(work, ours, "FastAPI", fastapi, 1.2)

    calls = (records[start : start + MANY] for start in range(0, len(records), MANY))
    load = Load(stage.folder, calls, stage.cluster.token)
    # One caller: with more, the agent would use a worker for each core, and the peer has one process.
    work = f"{MANY:,} records, direct, one caller"
    ours, fastapi = compare(work, [direct, by_https], 1)
    yield rate(work, ours, "FastAPI", fastapi, 2)


if __name__ == "__main__":
    options = timing(__doc__, bentoml=1)
    with staged() as stage:
        keep("calls", figures(stage, **options))
