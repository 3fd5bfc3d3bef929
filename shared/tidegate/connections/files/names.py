"""Keeps the name of a dataset from leading out of its connection."""

from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted


def require_inside(dataset: str) -> None:
    if dataset.startswith("/") or ".." in dataset.replace("\\", "/").split("/") or "\0" in dataset:
        raise outside(dataset)


def outside(dataset: str) -> Invalid:
    return Invalid(f"the dataset {quoted(dataset)} is not inside its connection")
