"""One record through one record step, the same on every engine: what it returns is checked, never altered."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Integral
from typing import Any

from tidegate.engines import failures
from tidegate.expressions.code import Code
from tidegate.plan.model import PlannedNode
from tidegate.plan.secrets import MASKED
from tidegate.plugins.faults import text_of
from tidegate.plugins.interface import Record, Reject
from tidegate.plugins.step import Process
from tidegate.schema.cells import BadCell, Value, reader, to_text
from tidegate.schema.errors import BadData, Failed
from tidegate.schema.names import quoted
from tidegate.schema.types import MAX_INTEGER, MIN_INTEGER, Type
from tidegate.steps.operations import RECOVERY

Apply = Callable[[Record, int | None], Record | str | None]
"""Takes a record that it may change, and its row from 1. Gives a record that nobody else holds, the reason
for a rejection, or None for a record that is filtered out."""

_IS_DOUBTFUL = {
    "text": "type(value) is not str",
    "integer": f"type(value) is not int or not {MIN_INTEGER} <= value <= {MAX_INTEGER}",
    "float": "type(value) is not float or value - value",
    "boolean": "type(value) is not bool",
}
_SHORTEST_PART = 3
"""A shorter word is in too many texts by chance."""


class Unfit(Exception):
    """What a step returned breaks its declaration. The message holds no value."""


def fitted(name: str, type_: Type, value: object) -> Value:
    """Returns the same value in the column's own Python type, such as 2.0 for 2."""
    match type_.kind, value:
        case _, None:
            return None
        case "boolean", bool():
            return value
        case "text", str():
            return str.__str__(value)
        case "integer" | "float" | "decimal", Integral() | float() | Decimal() if not isinstance(value, bool):
            if (number := _exactly(value, type_)) is not None:
                return number
        case "date", date() if not isinstance(value, datetime):
            return value
        case "timestamp", datetime() if value.utcoffset() is None:
            return value
        case "timestamptz", datetime() if value.utcoffset() is not None:
            return value.astimezone(UTC)
    raise Unfit(f"returned a Python {type(value).__name__} for {quoted(name)} that is not a valid {type_}")


def _exactly(number: Any, type_: Type) -> Value:
    if isinstance(number, float) and type_.kind == "float":
        return float(number) if math.isfinite(number) else None
    if isinstance(number, float):
        number = int(number) if number.is_integer() else Decimal(repr(float(number)))
    try:
        value = reader(type_)(number if isinstance(number, Decimal) else int(number))
    except BadCell:
        return None
    return value if value == number or Decimal(str(value)) == number else None


def _without_secrets(reason: str, cells: Sequence[Value]) -> str:
    """Masks the cells in a plug-in's reason, and each word there that is part of one or has one in it."""
    texts = sorted(filter(str.strip, (to_text(cell) for cell in cells if cell is not None)), key=len)
    if not texts:
        return reason
    plain = [found for text in texts if (found := re.sub(r"\W", "", text).casefold())]

    def shown(match: re.Match[str]) -> str:
        word = match[0].casefold()
        is_telling = len(word) >= _SHORTEST_PART or word.isdigit()
        is_part = any(
            (is_telling and word in each) or (len(each) >= _SHORTEST_PART and each in word) for each in plain
        )
        return MASKED if match[0] in texts or is_part else match[0]

    whole = (rf"(?<!\w){re.escape(text)}(?!\w)" for text in reversed(texts))
    return re.sub("|".join([*whole, r"\w+"]), shown, reason)


class _SlowPath:
    """Handles all but a plain result, so that the generated function stays short."""

    def __init__(self, operation: Process, node: str, step: str, on_recovery: Callable[[], object]) -> None:
        self._operation, self._node, self._step = operation, node, step
        self._on_recovery = on_recovery
        self._logged = set[str]()

    def record(self, result: object) -> Record:
        if not isinstance(result, Mapping):
            raise Unfit(f"returned a Python {type(result).__name__}, and not a record or None")
        return dict(result)

    def cell(self, result: Record, name: str) -> None:
        operation = self._operation
        if name not in result and name not in operation.adds and not operation.sees_extra:
            raise Unfit(f"returned a record without {quoted(name)}; set it to None, or use drop_columns")
        result[name] = fitted(name, operation.after[name], result.get(name))

    def undeclared(self, result: Record) -> None:
        raise Unfit(failures.unannounced(next(key for key in result if key not in self._operation.after)))

    def rejection(self, error: Reject, secrets: Sequence[Value]) -> str:
        return _without_secrets(text_of(error), secrets) or "rejected"

    def failure(self, error: BaseException, record: Record, row: int | None) -> Record | str:
        operation, faults = self._operation, self._operation.instance.faults
        location = failures.location(self._node, self._step, row)
        if operation.on_error == "fail":
            if isinstance(error, Unfit):
                raise BadData(f"{location}: {error}") from None
            raise Failed(f"{location}: {faults.report(location, error)}") from None
        reason = str(error) if isinstance(error, Unfit) else f"failed with {faults.summary(error)}"
        if reason not in self._logged:
            self._logged.add(reason)
            faults.report(location, error)
        if operation.on_error == "reject":
            return reason
        try:
            for name in operation.adds:
                is_retyped = operation.before.get(name, operation.after[name]) != operation.after[name]
                kept = None if operation.on_error == "clear" or is_retyped else record.get(name)
                record[name] = fitted(name, operation.after[name], kept)
        except Unfit as unfit:
            raise BadData(f"{location}: {unfit}") from None
        self._on_recovery()
        return record


def applier(
    operation: Process, node: PlannedNode, step: str, on_recovery: Callable[[], object] = lambda: None
) -> Apply:
    """`on_recovery` is called for each record that goes on only because `on_error` lets it."""
    code, slow_path = Code(), _SlowPath(operation, node.name, step, on_recovery)
    instance, context, help_ = map(code.constant, (operation.instance, operation.instance.context, slow_path))
    given = "record.copy()" if operation.on_error in RECOVERY else "record"
    code.open("def apply(record, row)")
    secrets = "".join(f"record.get({code.constant(name)}), " for name in node.step(step).secret)
    code.add(f"secrets = ({secrets})")
    with code.block("try"):
        code.add(
            f"result = {instance}.step.process({given}, {context})",
            "if result is None: return None",
            # The step may keep what it returns, and the next may change what it gets.
            f"result = result.copy() if type(result) is dict else {help_}.record(result)",
        )
        for name, type_ in operation.after.items():
            key, own = code.constant(name), code.constant(operation.adds.get(name))
            if operation.adds.get(name, name) != name:
                code.add(f"if {own} in result: result[{key}] = result.pop({own})")
            code.add(f"try: value = result[{key}]", "except KeyError: value = ...")
            with code.block(f"if ({_IS_DOUBTFUL.get(type_.kind, 'True')}) and value is not None"):
                code.add(f"{help_}.cell(result, {key})")
        if not operation.sees_extra:
            code.add(f"if len(result) != {len(operation.after)}: {help_}.undeclared(result)")
        code.add("return result")
    with code.block(f"except {code.constant(Reject)} as error"):
        code.add(f"return {help_}.rejection(error, secrets)")
    with code.block("except BaseException as error"):
        code.add(f"return {help_}.failure(error, record, row)")
    return code.function("apply")
