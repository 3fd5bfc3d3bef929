"""The functions that a plug-in service runs in its workers. A worker serves only that one service."""

import gc
from contextlib import ExitStack
from pathlib import Path

from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog
from tidegate.plugins.loader import loader_for
from tidegate.plugins.snapshot import Snapshot
from tidegate.plugins.step import running
from tidegate.protocol.messages import Proposal, Signature
from tidegate.services.lookups.further_inputs import LookupNeeds
from tidegate.services.responder import Responder

_responder: Responder
_steps = ExitStack()


def load(home: Path, proposal: Proposal, snapshot: Snapshot) -> tuple[Signature, LookupNeeds]:
    global _responder
    _responder = Responder(proposal, Catalog(home), snapshot)
    return _responder.signature, _responder.needs


def set_up() -> None:
    _steps.enter_context(running(_responder.nodes, threaded=not _responder.program.light))
    gc.freeze()


def compute(paths: dict[str, Path], targets: dict[str, Path]) -> None:
    _responder.compute(paths, targets)


def warm(timeout: float, paths: dict[str, Path]) -> None:
    _responder.warm(Caller(timeout), paths)


def answer(body: bytes, timeout: float, paths: dict[str, Path]) -> bytes:
    waits = _responder.live or not _responder.program.light
    return _responder.answer(body, Caller(timeout) if waits else None, paths)


def tear_down() -> None:
    _steps.close()


def recent_faults(snapshot: Snapshot) -> list[str]:
    return list(loader_for(snapshot).faults.recent)
