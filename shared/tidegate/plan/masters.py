"""Takes the masters of a service's `link` steps out of its plan, so that no call reads or computes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tidegate.plan.model import Plan, PlannedNode
from tidegate.steps.operations import Compute, Join, Link, Operation, Union


@dataclass(frozen=True)
class BoundMaster:
    """The master of one link, which is made from further inputs alone."""

    plan: Plan
    """The whole plan, which still computes the master."""
    link: Link

    @property
    def inputs(self) -> list[str]:
        return sorted(self.plan.inputs_of(self.link.other))


def without_masters(
    plan: Plan, request: str, output: str, index_file: Callable[[str], Path]
) -> tuple[Plan, dict[str, BoundMaster]]:
    """Gives the plan for calls to the node `output`, and the masters to index for it.

    Each master has a name that no input or node can have, by which `index_file` finds its index.
    """
    nodes, masters, needed = dict(plan.nodes), dict[str, BoundMaster](), {output}

    def indexed(name: str, operation: Operation) -> Operation:
        if not isinstance(operation, Link) or request in plan.inputs_of(operation.other):
            return operation
        masters[name] = BoundMaster(plan, operation)
        return replace(operation, index_file=partial(index_file, name))

    for node in reversed(list(plan.nodes.values())):
        if node.name in needed:
            steps = (
                replace(
                    step,
                    operations=tuple(indexed(f"{node.name}\n{step.name}", each) for each in step.operations),
                )
                for step in node.steps
            )
            changed = replace(node, steps=tuple(steps))
            unread = set(_read_by(node)) - set(_read_by(changed))
            nodes[node.name] = replace(
                changed, others=tuple(each for each in node.others if each not in unread)
            )
            needed.update((node.source, *nodes[node.name].others))
    return replace(plan, nodes=nodes), masters


def _read_by(node: PlannedNode) -> Iterator[str]:
    for operation in node.operations():
        match operation:
            case Join() | Union() | Link(index_file=None):
                yield operation.other
            case Compute():
                yield from (each.name for each in operation.others)
