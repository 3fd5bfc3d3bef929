"""Finds the kinds of connection, formats and engines that installed packages offer through entry points.

Tidegate's own are listed in its `pyproject.toml`, in the same way. An entry point names a descriptor: a
small object in a module that imports no driver, which says where the code that does the work is.
"""

import logging
import pkgutil
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted, unknown

Descriptor = TypeVar("Descriptor")

log = logging.getLogger(__name__)


@cache
def _installed() -> dict[str, dict[str, list[EntryPoint]]]:
    """Returns the entry points by group and name. This visits every package, so a process does it once."""
    everything = entry_points()
    found: dict[str, dict[str, list[EntryPoint]]] = {}
    for group in everything.groups:
        if group.startswith("tidegate."):
            for entry in everything.select(group=group):
                found.setdefault(group, {}).setdefault(entry.name.lower(), []).append(entry)
    return found


class Registry(Generic[Descriptor]):
    """The descriptors of one group of entry points. Each is imported when it is first asked for, so a
    broken package harms only those who use it. No package can take a name that Tidegate has.

        KINDS = Registry("tidegate.connections", Kind, "kind of connection")
        KINDS.get("postgresql").modes
    """

    def __init__(self, group: str, descriptor: type[Descriptor], what: str) -> None:
        self._group, self._descriptor, self._what = group, descriptor, what
        self._loaded: dict[str, Descriptor] = {}

    def __contains__(self, name: str) -> bool:
        return name in _installed().get(self._group, {})

    def names(self) -> list[str]:
        """Lists the names in lower case, without importing anything."""
        return sorted(_installed().get(self._group, {}))

    def get(self, name: str) -> Descriptor:
        """Raises `Invalid` if no package has that name, or if its entry point is broken."""
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def all(self) -> dict[str, Descriptor]:
        """Returns the descriptors by name. A broken one is logged and left out."""
        found = {}
        for name in self.names():
            try:
                found[name] = self.get(name)
            except Invalid as error:
                log.warning("%s", error)
        return found

    def _load(self, name: str) -> Descriptor:
        if name not in self:
            raise Invalid(unknown(self._what, name, self.names()))
        entries = _installed()[self._group][name]
        entries = [each for each in entries if each.value.startswith("tidegate.")] or entries
        if len(entries) > 1:
            packages = " and ".join(sorted(each.dist.name for each in entries if each.dist))
            raise Invalid(f"{packages} each add the {self._what} {quoted(name)}; keep only one installed")
        broken = f"the {self._what} {quoted(name)} cannot be loaded from {entries[0].value}"
        try:
            descriptor = entries[0].load()
        except (Exception, SystemExit) as error:
            raise Invalid(f"{broken}: {_cause(error)}") from None
        if not isinstance(descriptor, self._descriptor):
            raise Invalid(f"{broken}: it is no {self._descriptor.__name__}")
        return descriptor


def implementation(path: str, users: str, requirement: str | None = None) -> Any:
    """Imports what a descriptor names as `module:attribute`. For the error, `users` says who needs it, such
    as "s3 connections", and `requirement` is what pip should install if a driver is missing."""
    try:
        return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        if requirement and isinstance(error, ModuleNotFoundError):
            raise missing_driver(users, error, requirement) from None
        raise Invalid(f"{users} need {path}, which cannot be loaded: {_cause(error)}") from error


def missing_driver(users: str, error: ModuleNotFoundError, requirement: str) -> Invalid:
    return Invalid(f"{users} need {error.name}: pip install '{requirement}'")


def _cause(error: BaseException) -> str:
    """Errors may leave the site, and another package's own words could hold a secret."""
    if isinstance(error, ModuleNotFoundError):
        return f"there is no module {error.name}"
    return f"importing it raised {type(error).__name__}"
