"""What a gateway does with its first calls."""

import asyncio
import time
from datetime import timedelta

import pytest

from tests.cluster import free_port
from tests.servers import needs_server
from tidegate.protocol.messages import Deployment, Signature
from tidegate.schema.errors import Unavailable
from tidegate_gateway import router, server


def test_after_a_slow_start_a_call_still_waits_for_its_agent(tmp_path, monkeypatch):
    needs_server("a running gateway")
    routers, build_app, day = [], server.management_app, timedelta(days=1)
    ports = free_port(), free_port()
    settings = server.Settings(tmp_path, "127.0.0.1", *ports, None, None, None, None, day, 1, day, None)

    def build_slowly(gateway):
        app = build_app(gateway)
        time.sleep(0.5)
        routers.append((gateway.router, time.monotonic()))
        return app

    async def seconds_until_refused():
        async with server.running_gateway(settings):
            ((started, since),) = routers
            started.deployments = {
                "s": Deployment("d", "s", "plant-1", 1, "", {}, 30, Signature({}, {}, False))
            }
            with pytest.raises(Unavailable, match="is offline"):
                await started.call("s", "d", b"", 30)
            return time.monotonic() - since

    monkeypatch.setattr(router, "_ARRIVAL_SECONDS", 0.5)
    monkeypatch.setattr(server, "management_app", build_slowly)
    assert asyncio.run(seconds_until_refused()) >= 0.5
