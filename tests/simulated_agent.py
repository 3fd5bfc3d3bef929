"""An enrolled instance that speaks the real protocol, with no site behind it."""

import asyncio
from contextlib import nullcontext, suppress

import grpc

from tidegate.protocol.call_counts import CallCounts
from tidegate.protocol.messages import Signature, StatusReport
from tidegate.tunnel.greeting import Hello, Welcome
from tidegate.tunnel.host import SiteHost
from tidegate_agent.dialling import dial
from tidegate_agent.identity import Identity


class SimulatedAgent:
    """It finds every proposal valid and answers a call with its body. `Uplinks` takes it for a site."""

    def __init__(self, home):
        self.identity = Identity(home)
        self.replicas, self._followed = [], asyncio.Event()
        self.states, self.host, self.stream = [], None, None
        self._report, self._asked, self._changed = StatusReport(1, [], []), None, asyncio.Event()

    async def connect(self):
        """Returns the code with which the stream ended."""
        hello = Hello(url="https://localhost:1", process="simulated")
        async with dial(self.identity.enrolment.tunnel, self.identity, hello) as self.stream:
            with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
                if Welcome.read(await self.stream.initial_metadata()).replica:
                    self.host = SiteHost(self.stream, self, self.identity)
                    await self.host.run()
            self.host = None
            return await self.stream.code()

    def announce(self, *, runs=(), tables=(), connections=()):
        self._report = StatusReport(self._report.cursor + 1, list(connections), list(runs), list(tables))
        self._changed.set()

    @property
    def is_heard(self):
        """The gateway has stored its last status report."""
        return self._asked == self._report.cursor

    async def status_report(self, cursor):
        self._asked = cursor
        while cursor == self._report.cursor:
            self._changed.clear()
            await self._changed.wait()
        return self._report

    async def follow(self, state):
        self.states, self.replicas = [*self.states[-9:], state], state.replicas
        self._followed.set()

    async def other_replicas_than(self, known):
        while self.replicas == known:
            self._followed.clear()
            await self._followed.wait()
        return self.replicas

    def listened_to(self):
        return nullcontext()

    async def call(self, identifier, deployment, body, timeout):
        return body

    async def prepare(self, proposal):
        return Signature({"id": "text"}, {"id": "text"}, False)

    async def call_counts(self, identifier):
        return CallCounts()

    async def registered(self, registration):
        self.registration = registration

    async def _nothing(self, *_):
        return []

    check = steps = datasets = start_run = cancel_run = _nothing
    profile = suggest = explain = try_engine = plugin_modules = preview = _nothing
