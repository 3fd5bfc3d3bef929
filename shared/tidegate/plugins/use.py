"""What can be told of a pipeline's plug-ins without loading any."""

from collections.abc import Collection, Iterator
from typing import Any

from tidegate.plan.model import Plan
from tidegate.plan.resolve import resolve_outline
from tidegate.plugins.step import Plugin
from tidegate.spec.pipeline import Pipeline
from tidegate.steps.catalog import built_in_steps


def _entries(pipeline: Pipeline) -> Iterator[tuple[str, Any]]:
    for node in pipeline.all_nodes().values():
        for entry in node.steps:
            yield from entry.items() if isinstance(entry, dict) else ()


def foreign_steps(pipeline: Pipeline) -> set[str]:
    """The keywords that are not built in, `plugin` among them."""
    return {keyword for keyword, _ in _entries(pipeline)} - built_in_steps().keys()


def uses_tables(pipeline: Pipeline) -> bool:
    return any(
        keyword == Plugin.keyword and isinstance(options, dict) and options.get("table") is not None
        for keyword, options in _entries(pipeline)
    )


def outline(pipeline: Pipeline, named: Collection[str]) -> Plan:
    """Checks all that does not depend on a site, which may have these named steps."""
    return resolve_outline(pipeline, {**dict.fromkeys(named), Plugin.keyword: Plugin})
