"""What a site has workers do with its plug-ins. A worker is given one snapshot, and one service at most."""

import gc
from contextlib import ExitStack
from pathlib import Path

from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog
from tidegate.plugins.loader import loader_for, standard_steps
from tidegate.plugins.snapshot import Snapshot
from tidegate.plugins.step import running
from tidegate.site.further_inputs import Needs
from tidegate.site.messages import Proposal, Signature, StepSummary
from tidegate.site.responder import Responder
from tidegate.site.step_summaries import summaries

_responder: Responder
_steps = ExitStack()


def load(home: Path, proposal: Proposal, snapshot: Snapshot) -> tuple[Signature, Needs]:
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


def named_steps(snapshot: Snapshot) -> list[StepSummary]:
    steps, problems = loader_for(snapshot).survey()
    return summaries({name: step for name, step in steps.items() if name not in standard_steps()}, problems)
