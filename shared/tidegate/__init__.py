"""Tidegate: data-quality pipelines, run as batches or served in real time.

The names here are what plug-ins are written with. Each is imported on first use, since every command
starts by importing this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidegate.plugins.interface import Context as Context
    from tidegate.plugins.interface import Record as Record
    from tidegate.plugins.interface import RecordStep as RecordStep
    from tidegate.plugins.interface import Reject as Reject
    from tidegate.schema.errors import Invalid as Invalid
    from tidegate.steps.base import CellStep as CellStep
    from tidegate.steps.base import Example as Example
    from tidegate.steps.base import Step as Step
    from tidegate.steps.base import Table as Table
    from tidegate.steps.scope import Scope as Scope

_HOMES = {
    **dict.fromkeys(("Context", "Record", "RecordStep", "Reject"), "plugins.interface"),
    **dict.fromkeys(("CellStep", "Example", "Step", "Table"), "steps.base"),
    "Scope": "steps.scope",
    "Invalid": "schema.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
