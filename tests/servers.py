"""Leaves out the tests that need a server, when `make test-fast` sets TIDEGATE_NO_SERVERS.

Whatever starts a server calls `needs_server` first. So no test is marked or listed, and it makes no
difference whether a test gets its server from a fixture, from a parameter or in its own body.
"""

import os

import pytest


def needs_server(name):
    if os.environ.get("TIDEGATE_NO_SERVERS"):
        pytest.skip(f"needs {name}, and TIDEGATE_NO_SERVERS is set")
