"""Finds the steps. There is no list to edit: a module of this package, named as its step, is enough.

Listing the steps imports every module of this package. So a module that imports an extra's library as it
loads belongs in a subpackage.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from types import ModuleType

from tidegate import steps
from tidegate.steps.base import Step

StepCatalog = Mapping[str, type[Step]]


def steps_in(module: ModuleType) -> StepCatalog:
    classes = (each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Step))
    return {each.keyword: each for each in classes if "keyword" in vars(each)}


class _BuiltIn(StepCatalog):
    """A step is imported when it is looked up, so a run starts with only those that it uses."""

    def __init__(self) -> None:
        self._modules = [module.name for module in pkgutil.iter_modules(steps.__path__)]

    def __getitem__(self, keyword: str) -> type[Step]:
        if keyword not in self._modules:
            raise KeyError(keyword)
        return steps_in(importlib.import_module(f"{steps.__name__}.{keyword}"))[keyword]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._modules if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@cache
def built_in_steps() -> StepCatalog:
    return _BuiltIn()
