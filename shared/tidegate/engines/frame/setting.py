"""What an operation can see beside its flow."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from tidegate.plan.model import Plan
from tidegate.schema.columns import Schema

Frames = Mapping[str, pl.LazyFrame]


@dataclass(frozen=True)
class Setting:
    schema: Schema
    """The declared columns before the operation. The flow's others are undeclared."""
    plan: Plan
    frames: Frames
