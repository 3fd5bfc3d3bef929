"""The batch document: a run configuration that processes whole datasets."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import AfterValidator

from tidegate.schema.errors import Invalid
from tidegate.spec.dataset import Dataset, Mode
from tidegate.spec.model import Name
from tidegate.spec.run_configuration import EngineName, RunConfiguration, Use
from tidegate.spec.schedule import Schedule


def most_rejected(limit: str, rows: int) -> int:
    """How many of an input's rows a `max_rejected` allows."""
    match = re.fullmatch(r"([0-9]{1,18})|([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", limit.strip())
    if match is None or (match[2] and Fraction(match[2]) > 100):
        raise Invalid('"max_rejected" is a count of rows, such as 50, or a share, such as 10%')
    return int(match[1]) if match[1] else int(Fraction(match[2]) * rows / 100)


def _limit(text: str) -> str:
    most_rejected(text, 0)
    return text


Limit = Annotated[str, AfterValidator(_limit)]


class BatchInput(Dataset):
    max_rejected: Limit | None = None
    """Overrides the batch's, for this input."""


class Target(Dataset):
    mode: Mode
    allow_empty: bool = False
    """Lets a run with no rows replace the rows that are there."""


class Batch(RunConfiguration):
    kind: Literal["batch"]
    engine: EngineName | None = None
    """Left out, a compatible one is chosen."""
    inputs: dict[Name, BatchInput] = {}
    outputs: dict[Name, Target] = {}
    rejected: Target | None = None
    """Where rejected rows go. Without it, one rejected row fails the run."""
    max_rejected: Limit | None = None
    """A count or a share of each input. The default is 10% where the run would replace rows, else none."""
    schedule: Schedule | None = None

    def datasets(self) -> Iterator[Use]:
        for name, dataset in self.inputs.items():
            yield ("inputs", name), dataset, None
        for name, target in self.outputs.items():
            yield ("outputs", name), target, "write"
        if self.rejected:
            yield ("rejected",), self.rejected, "write"
