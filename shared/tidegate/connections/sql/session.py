"""The base class of an open connection to a database or a warehouse."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from tidegate.connections.base import Stamp

Cells = tuple[Any, ...]


class Session(ABC):
    """One sign-in to a server, or one open file. Only one thread uses it at a time."""

    @abstractmethod
    def run(self, statement: str) -> Sequence[Cells]:
        """Runs a statement and returns all of its rows."""

    @abstractmethod
    def datasets(self) -> list[str]:
        """Lists the tables and views, apart from Tidegate's own."""

    @abstractmethod
    def identity(self, dataset: str) -> Hashable:
        """Returns a value that is equal for two names of one table, however a connection reaches it."""

    @abstractmethod
    def identities_read(self, dataset: str) -> set[Hashable]:
        """Returns the identity of the table and of each one whose rows it shows, such as a view's tables."""

    @abstractmethod
    def has_rows(self, dataset: str) -> bool:
        """Says whether a target exists and has a row."""

    @abstractmethod
    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        """Returns the stamp of the newest write that this output has committed to the table."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stops the statement that another thread is running, if it can."""

    @abstractmethod
    def close(self) -> None:
        """Ends the session, which rolls back a transaction that is still open."""


AnySession = TypeVar("AnySession", bound=Session)
