"""Suggestions as a commented pipeline. Whatever a name or a cell holds, it stays text."""

import textwrap
from collections.abc import Mapping, Sequence

from tidegate.profiling.model import Profile, Suggestion
from tidegate.schema.names import counted, quoted
from tidegate.spec.yaml_flow import flow, visible

_WIDTH = 110


def _comment(text: str, indent: str = "") -> list[str]:
    lead = f"{indent}# "
    return textwrap.wrap(
        visible(text), _WIDTH, initial_indent=lead, subsequent_indent=lead, break_on_hyphens=False
    )


def _step(step: Mapping[str, Mapping[str, object]]) -> list[str]:
    ((keyword, options),) = step.items()
    line = f"  - {keyword}: {flow(options)}"
    if len(line) <= _WIDTH:
        return [line]
    return [f"  - {keyword}:", *(f"      {key}: {flow(value)}" for key, value in options.items())]


def write(
    name: str,
    profile: Profile,
    properties: Mapping[str, object],
    columns: Mapping[str, str],
    suggestions: Sequence[Suggestion],
) -> str:
    lines = _comment(
        f"Suggested for {quoted(profile.dataset)}, from all of its {counted(profile.rows, 'row')}. No "
        "enabled step rounds a number, clears a value or removes a row of it."
    )
    lines += _comment(profile.reading)
    if properties:
        lines += _comment(f"Read it with these properties: {flow(properties)}")
    input_ = "rows" if name.lower() == "main" else name
    lines += ["kind: pipeline", f"name: {flow(name)}", "inputs:", f"  {flow(input_)}:"]
    lines += ["    columns:" if columns else "    columns: {}"]
    lines += (f"      {flow(column)}: {flow(type_)}" for column, type_ in columns.items())
    lines += ["steps:" if any(each.steps for each in suggestions) else "steps: []"]
    for index, each in enumerate(suggestions):
        names = [name if flow(name) == name else quoted(name) for name in each.columns]
        lines += [""] if index else []
        lines += _comment(f"{', '.join(names)}: {each.finding}" if names else each.finding, "  ")
        lines += (line for step in each.steps for line in _step(step))
    return "\n".join([*lines, *([] if suggestions else _comment("Nothing needs mending.", "  ")), ""])
