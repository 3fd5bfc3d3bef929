"""Suggestions as a commented pipeline. Whatever a name or a cell holds, it stays text."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from tidegate.profiling.model import Profile, Suggestion, counted
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Properties

_WIDTH = 110
_NOT_TEXT = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")


def visible(text: str) -> str:
    """What would end a line, steer a terminal or not show is escaped, as YAML does it."""
    return "".join(
        each if each.isprintable() else f"\\u{ord(each):04x}" if each <= "\uffff" else f"\\U{ord(each):08x}"
        for each in text
    )


def scalar(text: str) -> str:
    if re.fullmatch("[A-Za-z][A-Za-z0-9_-]*", text) and text.lower() not in _NOT_TEXT:
        return text
    if text.isprintable() and "'" not in text and '"' in text:
        return f"'{text}'"
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _flow(value: object) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_flow, value)) + "]"
        case str():
            return scalar(value)
    return str(value).lower()


def _comment(text: str, indent: str = "") -> list[str]:
    lead = f"{indent}# "
    return textwrap.wrap(
        visible(text), _WIDTH, initial_indent=lead, subsequent_indent=lead, break_on_hyphens=False
    )


def _step(step: Mapping[str, Mapping[str, object]]) -> list[str]:
    ((keyword, options),) = step.items()
    line = f"  - {keyword}: {_flow(options)}"
    if len(line) <= _WIDTH:
        return [line]
    return [f"  - {keyword}:", *(f"      {key}: {_flow(value)}" for key, value in options.items())]


def write(
    name: str,
    profile: Profile,
    properties: Properties,
    columns: Mapping[str, str],
    suggestions: Sequence[Suggestion],
) -> str:
    lines = _comment(
        f"Suggested for {quoted(profile.dataset)}, from all of its {counted(profile.rows, 'row')}. No "
        "enabled step rounds a number, clears a value or removes a row of it."
    )
    if given := properties.as_written():
        lines += _comment(f"Read it with the same properties: {_flow(given)}")
    input_ = "rows" if name.lower() == "main" else name
    lines += ["kind: pipeline", f"name: {scalar(name)}", "inputs:", f"  {scalar(input_)}:"]
    lines += ["    columns:" if columns else "    columns: {}"]
    lines += (f"      {scalar(column)}: {scalar(type_)}" for column, type_ in columns.items())
    lines += ["steps:" if any(each.steps for each in suggestions) else "steps: []"]
    for place, each in enumerate(suggestions):
        names = [name if scalar(name) == name else quoted(name) for name in each.columns]
        lines += [""] if place else []
        lines += _comment(f"{', '.join(names)}: {each.finding}" if names else each.finding, "  ")
        lines += (line for step in each.steps for line in _step(step))
    return "\n".join([*lines, *([] if suggestions else _comment("Nothing needs mending.", "  ")), ""])
