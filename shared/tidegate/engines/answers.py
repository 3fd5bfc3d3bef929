"""What every engine does alike to finish a service's answer."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.failures import colliding_extra
from tidegate.engines.program import Answer, Rejection
from tidegate.schema.columns import REJECTED_COLUMNS, Schema
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold

Record = dict[str, Any]


def extras_passer(declared: Schema, output: Schema) -> Callable[[Record, Record], Record]:
    """Gives a function that puts a request record's undeclared fields into its result, in their places."""
    names = frozenset(declared)
    made = {fold(name) for name in output if name not in names}

    def with_extras(record: Record, result: Record) -> Record:
        if names.issuperset(record):
            return result
        merged = record | result
        for name in record.keys() - names:
            if fold(name) in made:
                raise Invalid(colliding_extra(name))
            if fold(name) in REJECTED_COLUMNS:
                del merged[name]
        return merged

    return with_extras


def _place(rejection: Rejection) -> tuple[bool, int, str, str, str]:
    index = rejection["index"]
    return index is None, index or 0, rejection["node"], rejection["step"], rejection["reason"]


def answer(records: list[Record], rejected: list[Rejection], filtered: list[int]) -> Answer:
    """Puts rejections and filtered places in the request's order."""
    if len(rejected) > 1:
        rejected.sort(key=_place)
    if len(filtered) > 1:
        filtered = sorted(set(filtered))
    return {"records": records, "rejected": rejected, "filtered": filtered}
