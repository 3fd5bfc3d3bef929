"""How a run configuration names a file or table."""

from typing import Literal

from pydantic import Field

from tidegate.spec.model import Description, Model, Name

Mode = Literal["append", "truncate", "drop"]


class Properties(Model):
    """What cannot be known from a dataset itself."""

    description: Description | None = None
    encoding: str | None = None
    """Of a text file. The default is UTF-8."""
    separator: str | None = None
    """Between the cells of a CSV file. By default it is read off the header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a text file's numbers."""
    sheet: str | None = None
    """Of a workbook with several."""
    null_values: list[str] | None = None
    """Cells that stand for null, beside the empty one."""


class Dataset(Model):
    connection: Name
    dataset: str = Field(min_length=1, max_length=1000)
    """A file or table inside the connection."""
    properties: Properties = Properties()
