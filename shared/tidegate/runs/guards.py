"""What keeps a broken source from losing rows or emptying a good dataset."""

from collections.abc import Callable, Mapping, Sequence

from tidegate.runs.graph import Computation, Delivery, Graph
from tidegate.runs.record import NodeRecord
from tidegate.schema.names import quoted
from tidegate.spec.batch import most_rejected

DEFAULT_LIMIT = "10%"
_STEPS_NAMED = 5


def objection(
    graph: Graph,
    output: Delivery,
    counts: Mapping[str, NodeRecord],
    *,
    replaces_rows: bool,
    distinct_rejected: Callable[[Sequence[Computation]], int],
) -> str | None:
    """Why the output must not be written. Each reason says what to set."""
    batch, reasons = graph.batch, []
    rejecting = [each for each in graph.computations.values() if counts[each.name].rows_rejected]
    if rejecting and not batch.rejected:
        total = sum(counts[each.name].rows_rejected for each in rejecting)
        reasons.append(
            f"{_rows(total)} rejected ({_by_step(rejecting, counts)}), with nowhere to keep rejected rows; "
            'set "rejected" to a dataset (run-local: --rejected)'
        )
    # Below a union, nothing tells which input a row came from, so those inputs share what they allow.
    for inputs in dict.fromkeys(each.origins for each in rejecting if each.origins <= {*output.inputs}):
        stated = {name: batch.inputs[name].max_rejected or batch.max_rejected for name in sorted(inputs)}
        if not (replaces_rows or all(stated.values())):
            continue
        nodes = [each for each in rejecting if each.origins <= inputs]
        rows = {
            each.input: counts[each.name].rows_in - counts[each.name].rows_added
            for each in graph.computations.values()
            if each.input in inputs
        }
        most = sum(most_rejected(limit or DEFAULT_LIMIT, rows[name]) for name, limit in stated.items())
        lost = sum(counts[each.name].rows_rejected for each in nodes)
        if lost > most and (lost := distinct_rejected(nodes)) > most:
            default = f"{DEFAULT_LIMIT}, the default where a run would replace rows"
            limits = " and ".join(dict.fromkeys(limit or default for limit in stated.values()))
            reasons.append(
                f"{lost:,} of {_rows(sum(rows.values()))} of {' and '.join(map(quoted, stated))} rejected "
                f"({_by_step(nodes, counts)}), which is more than {limits}; "
                'mend the source, or raise "max_rejected" (run-local: --max-rejected)'
            )
    if replaces_rows and not counts[output.reads[0]].rows_out and not output.target.allow_empty:
        reasons.append(
            f"the output {quoted(output.output)} has no rows, "
            f"and would empty {quoted(output.target.dataset)}; "
            'if that is meant, set "allow_empty: true" on it (run-local: --allow-empty)'
        )
    return "\n".join(reasons) or None


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _by_step(nodes: Sequence[Computation], counts: Mapping[str, NodeRecord]) -> str:
    parts = [
        f"{rows:,} by {quoted(step)} in {quoted(node.name)}"
        for node in nodes
        for step, rows in counts[node.name].rejected_by_step.items()
    ]
    return ", ".join(parts[:_STEPS_NAMED]) + (", and more" if len(parts) > _STEPS_NAMED else "")
