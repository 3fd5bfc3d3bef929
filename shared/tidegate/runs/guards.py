"""What keeps a broken source from losing rows or emptying a good dataset."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from tidegate.plan.model import READ
from tidegate.runs.graph import Computation, Delivery, Graph
from tidegate.runs.record import NodeRecord
from tidegate.schema.names import quoted
from tidegate.spec.batch import most_rejected

DEFAULT_LIMIT = "10%"
_STEPS_NAMED = 5
_UNREAD = (
    f"{quoted(READ)} rejects a row that does not fit the header or a declared type. For numbers such as 1,5 "
    "set the input's property `decimal`, and for nulls such as NA, `null_values` (run-local: --property); "
    'for other spellings of dates and numbers, declare the column as text and "convert" it'
)


def objection(
    graph: Graph,
    output: Delivery,
    counts: Mapping[str, NodeRecord],
    *,
    replaces_rows: bool,
    rejected_by_input: Callable[[], Mapping[frozenset[str], int]],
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
    sizes = {
        each.input: counts[each.name].rows_in - counts[each.name].rows_added
        for each in graph.computations.values()
        if each.input
    }
    counted = cache(rejected_by_input)
    for name in output.inputs:
        limit = batch.inputs[name].max_rejected or batch.max_rejected
        nodes = [each for each in rejecting if name in each.origins]
        most = most_rejected(limit or DEFAULT_LIMIT, sizes[name])
        if not (limit or replaces_rows) or sum(counts[each.name].rows_rejected for each in nodes) <= most:
            continue
        # A row that was made of several inputs' rows counts against the largest of them.
        lost = sum(rows for of, rows in counted().items() if name == max(sorted(of), key=sizes.__getitem__))
        if lost > most:
            default = f"{DEFAULT_LIMIT}, the default where a run would replace rows"
            reasons.append(
                f"{lost:,} of {_rows(sizes[name])} of {quoted(name)} rejected ({_by_step(nodes, counts)}), "
                f"which is more than {limit or default}; "
                'mend the source and start a new run, or raise "max_rejected" (run-local: --max-rejected)'
            )
    if reasons and any(READ in counts[each.name].rejected_by_step for each in rejecting):
        reasons.append(_UNREAD)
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
