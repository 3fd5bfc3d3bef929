"""Lists and pages with 5,000 services and 500 agents. The gateway runs in process, to count its queries."""

import asyncio
from contextlib import closing
from datetime import timedelta

import httpx
import msgspec
import pytest
import sqlalchemy as sa

from tidegate.protocol.messages import Deployment, Signature
from tidegate.spec.batch import Batch
from tidegate.spec.pipeline import Pipeline
from tidegate_gateway.api.app import management_app
from tidegate_gateway.auth.authority import Authority, new_authority
from tidegate_gateway.auth.issuer import new_signing_key
from tidegate_gateway.gateway import Addresses, Gateway
from tidegate_gateway.store import configurations, keys, pipelines, runs, signing_keys, state, tables
from tidegate_gateway.store.database import Database

URL = "http://127.0.0.1:1"
LISTS = ["agents", "configurations", "engines", "keys", "pipelines", "pipeline-summaries", "runs"]
PAGES = {
    "/": "30 batches, 5,000 services",
    "/services?skip=4950": "4,951–5,000 of 5,000",
    "/services?search=AGENT-499": "1–10 of 10",
    "/services?search=%25": "No service matches",
    "/agents": "1–50 of 500",
    "/agents?search=service-4999": "1–1 of 1",
    "/keys?skip=50": "51–100 of 201",
    "/pipelines/p/run": "All 5,000 services",
    "/connections": "No connections yet",
}


def seed(db):
    signing_keys.add(db, new_signing_key(), alone=True)
    inputs = {"rows": {"columns": {"id": "text"}}}
    pipelines.publish(db, Pipeline.parse({"kind": "pipeline", "name": "p", "inputs": inputs, "steps": []}))
    version, dataset = pipelines.version_of(db, "p"), {"connection": "files", "dataset": "a.csv"}
    bound = {"inputs": {"rows": dataset}, "outputs": {"result": dataset | {"mode": "drop"}}}
    for name in (f"batch-{number}" for number in range(30)):
        configurations.save(db, Batch.parse({"kind": "batch", "name": name, "pipeline": "p", **bound}))
        for status in ("failed", "cancelled"):
            run = runs.create(db, configurations.get(db, name), "cloud", version, 60, "request")
            runs.end(db, run, status, None)
    sites = [f"agent-{number}" for number in range(500)]
    db.execute(sa.insert(tables.agents), [{"name": site} for site in sites])
    db.execute(
        sa.insert(tables.instances).values(hostnames=[], revision=1), [{"id": s, "agent": s} for s in sites]
    )
    saved, deployed = [], []
    for number, site in enumerate(sites * 10):
        name = f"service-{number}"
        document = {"kind": "service", "name": name, "pipeline": "p", "engine": site, "identifier": name}
        current = Deployment(name, name, site, 1, version.digest, document, 30, Signature({}, {}, False))
        saved.append({"id": name, "key": name, "name": name, "engine": site, "document": document})
        named = dict.fromkeys(("configuration", "identifier"), name)
        deployed.append(named | {"current": msgspec.to_builtins(current)})
    db.execute(sa.insert(tables.configurations).values(kind="service", pipeline="p"), saved)
    db.execute(
        sa.insert(tables.deployments).values(pipeline="p", version=1, earlier=[], revision=1), deployed
    )
    for number in range(200):
        keys.create(db, f"key-{number}", "call", [])
    return keys.create(db, "admin", "admin", [])


async def visit(database):
    secrets = new_authority()
    await database.write(state.found, state.Secrets(*secrets))
    admin = await database.write(seed)
    gateway = Gateway(database, Authority(*secrets, timedelta(1)), Addresses(URL, "", ""), "replica")
    await gateway.router.refresh()
    headers = {"Origin": URL, "Authorization": f"Bearer {gateway.issuer.issue(admin.key, 'admin', [], 600)}"}
    queries = []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *each: queries.append(each[2]))
    transport = httpx.ASGITransport(management_app(gateway))
    async with httpx.AsyncClient(transport=transport, base_url=URL, headers=headers) as client:
        await client.post("/sign-in", data=vars(admin))
        for path in (*(f"/v1/api/{each}" for each in LISTS), *PAGES):
            queries.clear()
            text = (await client.get(path)).raise_for_status().text
            assert 0 < sum(each.startswith("SELECT") for each in queries) < 10, path
            if path in PAGES:
                assert PAGES[path] in text and "Failed" not in text
                assert text.count("<tr>") <= 100, path


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_no_list_takes_a_query_for_each_row_and_no_page_shows_all(request, kind):
    with closing(Database(request.getfixturevalue(f"{kind}_url"))) as database:
        database.migrate()
        asyncio.run(visit(database))
