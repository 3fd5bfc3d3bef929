"""What the author of a record step sees."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

from tidegate.schema.names import fold

Record = dict[str, Any]


class Reject(Exception):
    """Rejects the record. The reason goes to the caller, or into the dataset of rejected rows."""


class Settings(dict[str, Any]):
    """Read-only at every depth, with lists as tuples. Keys match in any letter case."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__({key: _frozen(value) for key, value in given.items()})
        self._folded = {fold(key): value for key, value in self.items()}

    def __missing__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._folded[fold(key)]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and fold(key) in self._folded

    def __reduce__(self) -> tuple[Any, ...]:
        return Settings, (dict(self),)

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("settings are read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Settings(value)
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Context:
    settings: Mapping[str, Any] = field(default_factory=dict)
    pipeline: str = ""
    table: str | None = None
    """Only in a pipeline from a settings file."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", Settings(self.settings))


class RecordStep(ABC):
    """A step that sees one record at a time, in order. An instance is never called concurrently."""

    adds: ClassVar[Mapping[str, str]] = {}
    """The columns that it adds or retypes, with their types."""

    def setup(self, context: Context) -> None:  # noqa: B027
        """Runs before the first record."""

    @abstractmethod
    def process(self, record: Record, context: Context) -> Record | None:
        """The record as it goes on, or None to filter it out. It may change the one that it is given."""

    def teardown(self) -> None:  # noqa: B027
        """Runs after the last record, unless `setup` failed or the worker is killed."""
