"""A pipeline with every name resolved and every type known. Engines run this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tidegate.schema.columns import Schema
from tidegate.steps.operations import Operation

READ = "read"
"""The step that rejected rows name when an input's declared types refused them. Their node is the input."""


@dataclass(frozen=True)
class PlannedInput:
    name: str
    schema: Schema
    extra: Literal["pass", "refuse"] | None
    """None leaves it to the run configuration: `pass` in a batch, `refuse` in a request."""
    on_error: Literal["reject", "clear", "fail"]


@dataclass(frozen=True)
class PlannedStep:
    name: str
    """Its own, or one such as `convert#4`."""
    operations: tuple[Operation, ...]


@dataclass(frozen=True)
class PlannedNode:
    name: str
    source: str
    others: tuple[str, ...]
    """The inputs and nodes that its steps look in."""
    steps: tuple[PlannedStep, ...]
    """Those that are enabled."""
    schema: Schema


@dataclass(frozen=True)
class Plan:
    name: str
    inputs: Mapping[str, PlannedInput]
    nodes: Mapping[str, PlannedNode]
    """Those that the outputs need, each after all that it reads."""
    outputs: Mapping[str, str]
    """The node of each output."""

    def schema_of(self, name: str) -> Schema:
        """The declared and computed columns of an input or node."""
        return self.inputs[name].schema if name in self.inputs else self.nodes[name].schema

    def needs(self, *names: str) -> set[str]:
        """These inputs or nodes, and all that they read, directly or not."""
        needed = set(names)
        for node in reversed(list(self.nodes.values())):
            if node.name in needed:
                needed.update((node.source, *node.others))
        return needed

    def inputs_of(self, name: str) -> set[str]:
        return self.needs(name) & set(self.inputs)

    def chain(self, name: str) -> tuple[str, list[PlannedNode]]:
        """The input whose rows become this node's, and the nodes that they pass on the way, in order."""
        nodes = []
        while name in self.nodes:
            nodes.append(self.nodes[name])
            name = self.nodes[name].source
        return name, nodes[::-1]
