"""The base class of a connection to a database or a warehouse."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from tidegate.connections.base import Connection, Stamp
from tidegate.connections.sql.pool import Pool
from tidegate.connections.sql.session import AnySession
from tidegate.spec.dataset import Properties

Result = TypeVar("Result")


class SqlConnection(Connection, Generic[AnySession]):
    """Answers the questions about a dataset by putting them to a session."""

    def __init__(self, url: str, *, most_idle: int) -> None:
        super().__init__(url)
        self._pool = Pool(self.connect, most_idle)

    @abstractmethod
    def connect(self) -> AnySession:
        """Opens a session, which the caller closes."""

    @abstractmethod
    def _ask(self, dataset: str, question: Callable[[AnySession], Result]) -> Result:
        """Runs a short piece of work that can safely be done twice. Errors may name the dataset."""

    def check(self) -> None:
        self.datasets()

    def datasets(self) -> list[str]:
        return sorted(self._ask("", lambda session: session.datasets()))

    def identity(self, dataset: str) -> Hashable:
        return self._ask(dataset, lambda session: session.identity(dataset))

    def identities_read(self, dataset: str) -> set[Hashable]:
        return self._ask(dataset, lambda session: session.identities_read(dataset))

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        return self._ask(dataset, lambda session: session.has_rows(dataset))

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        return self._ask(dataset, lambda session: session.last_write(dataset, configuration, output))

    def close(self) -> None:
        self._pool.clear()
