"""The batch document: a run configuration that processes whole datasets."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tidegate.schema.errors import Invalid
from tidegate.spec.dataset import Dataset, Mode
from tidegate.spec.model import Name
from tidegate.spec.run_configuration import EngineName, RunConfiguration, Use
from tidegate.spec.schedule import Schedule
from tidegate.spec.shares import fraction


def most_rejected(limit: str, rows: int) -> int:
    """How many of an input's rows a `max_rejected` allows."""
    if re.fullmatch("[0-9]{1,18}", limit.strip()):
        return int(limit)
    try:
        return int(fraction(limit) * rows)
    except Invalid:
        raise Invalid('"max_rejected" is a count of rows, such as 50, or a share, such as 10%') from None


def _limit(text: str) -> str:
    most_rejected(text, 0)
    return text


Limit = Annotated[str, AfterValidator(_limit)]


class BatchInput(Dataset):
    max_rejected: Limit | None = None
    """Overrides the batch's, for this input."""
    if_missing: Literal["fail", "empty"] = Field("fail", exclude_if=lambda value: value == "fail")
    """With `empty`, a dataset that does not exist yet has no rows. Its folder or schema must exist."""


class Target(Dataset):
    mode: Mode
    """`append` adds rows, `truncate` replaces them, and `drop` makes the dataset anew."""
    allow_empty: bool = False
    """Lets a run with no rows replace the rows that are there."""


class RejectedTarget(Target):
    unmasked: bool = False
    """Keeps in clear the values that the pipeline masks. Without it, rejected rows do not show them."""


class Batch(RunConfiguration):
    kind: Literal["batch"]
    engine: EngineName | None = None
    """`cloud`, an agent, or a warehouse such as `cloud/lake`. Left out, a compatible one is chosen."""
    inputs: dict[Name, BatchInput] = {}
    """A dataset for each of the pipeline's inputs."""
    outputs: dict[Name, Target] = {}
    """A dataset for each of its outputs."""
    rejected: RejectedTarget | None = None
    """Where rejected rows go. Without it, one rejected row fails the run."""
    max_rejected: Limit | None = None
    """A count or a share of each input. The default is 10% where the run would replace rows, else none."""
    schedule: Schedule | None = None
    """When it runs by itself."""

    def datasets(self) -> Iterator[Use]:
        for name, dataset in self.inputs.items():
            yield ("inputs", name), dataset, None
        for name, target in self.outputs.items():
            yield ("outputs", name), target, "write"
        if self.rejected:
            yield ("rejected",), self.rejected, "write"
