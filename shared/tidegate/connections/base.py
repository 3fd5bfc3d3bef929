"""What every kind of connection can do. Nothing here imports a driver or Arrow at run time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from tidegate.connections.caller import Caller
from tidegate.connections.progress import Progress
from tidegate.connections.since import Since
from tidegate.connections.upsert import Changes, Upsert
from tidegate.schema.cells import Row
from tidegate.schema.columns import Schema
from tidegate.schema.errors import Conflict, Failed, Invalid, NotFound, TidegateError
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Mode, Properties, replaces_rows

if TYPE_CHECKING:
    import pyarrow as pa

FAULT = "\x00fault"
"""An optional last text column of a source. Where it is not null, the row could not be split into the
source's columns, and it says why, with the line but no cell. The row's text is in its other columns."""

ONLY_NULLS = {b"tidegate.only_nulls": b""}
"""The metadata of a source's column that is text only because it has no value to tell its type by."""

BLANK = "blank"
"""Why a row with no cell was skipped. A file cannot tell it from a row of nulls."""


Nesting = Literal["json", "typed", "flat"]
"""How a target holds objects and lists: as columns of Arrow's JSON type, as structs and lists, or not at all.
The last two get a `json` value as its text."""

LONG_ROW_BYTES = 2048


@dataclass(frozen=True)
class Read:
    """Asks a connection, or a file's format, for the rows of a dataset."""

    dataset: str
    properties: Properties = field(default_factory=Properties)
    declared: Schema = field(default_factory=Schema)
    """The columns that the dataset must have."""
    extra: bool = True
    """Whether its other columns are read too."""
    clears: bool = False
    """Whether the input has `on_error: clear`. It matters for a bad cell that only the format can tell from
    text, such as a workbook's error."""
    since: Since | None = None
    """Lets the connection leave out old rows. Only a kind that declares `has_cursors` is given one."""
    only: str | None = None
    """Lets the connection leave out all columns but this one, which the dataset may lack."""


@dataclass(frozen=True)
class LayoutNote:
    """How a file's lines were read, for a profile or a suggestion to state. It holds no cell."""

    description: str
    needed: dict[str, object] = field(default_factory=dict)
    """The properties that a run should set, such as `footer_rows`. It is complete after the last row."""


@dataclass(frozen=True)
class Source:
    """A dataset's rows, in order, streamed once. Column names are as the dataset spells them."""

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    skipped: Counter[str] = field(default_factory=Counter)
    """How many rows were passed over, by reason. It is complete once `batches` has ended."""
    may_swell: Callable[[], bool] = lambda: False
    """Whether later rows may average over `LONG_ROW_BYTES`, however short the first ones are."""
    layout: LayoutNote | None = None
    """None for a dataset that states its own columns, as a table does."""
    cleared: Counter[str] = field(default_factory=Counter)
    """How many bad cells the format made null, by column. It is complete once `batches` has ended."""


class NoDataset(NotFound):
    """The dataset does not exist, though the connection and the dataset's folder or schema do."""


class SourceChanged(Failed):
    """Another program is writing the dataset, so what was read of it may be neither its old nor new rows."""

    @classmethod
    def during_read(cls, dataset: str) -> SourceChanged:
        return cls(f"{quoted(dataset)} changed while it was read; try again once nothing is writing to it")


def watched(begin: Callable[[], Source], require_unchanged: Callable[[], None]) -> Source:
    """Reads a dataset that has no snapshot. `require_unchanged` is called before each batch is handed on,
    after the last one, and after any error, since a change can be the cause of that error."""

    @contextmanager
    def blaming_a_change() -> Iterator[None]:
        try:
            yield
        except Exception:
            require_unchanged()
            raise

    def batches() -> Iterator[pa.RecordBatch]:
        with blaming_a_change():
            for batch in source.batches:
                require_unchanged()
                yield batch
        require_unchanged()

    with blaming_a_change():
        source = begin()
    require_unchanged()
    return replace(source, batches=batches())


class Lookup(Protocol):
    """Reads a table live, by key. Threads may call it at the same time."""

    def __call__(self, keys: Collection[Row], caller: Caller) -> Sequence[Sequence[object]]:
        """Returns the declared columns, in order and not yet typed, of at least every row that has one of
        the keys once it is typed. The statement is stopped when the caller no longer waits."""


@dataclass(frozen=True)
class Stamp:
    """What a write records at its target, in the same commit as its rows."""

    configuration: str
    """The run configuration's unique id."""
    output: str
    run: str
    started: datetime
    """When the run first started, in UTC. It orders runs."""


def already_written(recorded: Stamp | None, stamp: Stamp, dataset: str) -> bool:
    """Says whether the target has this run's write. Raises `Conflict` if it has a later run's."""
    if recorded is None:
        return False
    if recorded.run == stamp.run:
        return True
    if recorded.started > stamp.started:
        raise Conflict(
            f"{quoted(dataset)} has been written by a later run, {recorded.run}; this run leaves it as it is"
        )
    return False


def _ignore(changes: Changes) -> None:
    """Stands in for a caller that wants no counts. Unlike a lambda, it can be pickled."""


@dataclass(frozen=True)
class Write:
    """Asks a connection to put rows into a dataset."""

    rows: Path
    """A Parquet file of exactly the rows and columns to write. The write never changes its bytes."""
    mode: Mode
    stamp: Stamp
    properties: Properties
    before_commit: Callable[[], None] = lambda: None
    """Called last before the commit begins. If it raises, the target stays as it was."""
    can_take_rows: bool = False
    """Nothing needs `rows` after the commit, so the file itself may move to the target then."""
    require_unchanged: Callable[[], None] | None = None
    """Set when the target is also an input of the run. It reads that input again, and raises if it has
    changed. A write calls it at a moment after which nobody's change can be lost: other writers wait, or
    their change fails the commit. A write that is done already does not call it."""
    upsert: Upsert | None = None
    """It is set exactly when the mode is `upsert`. Only then may `rows` have a `lacking_column`."""
    on_counted: Callable[[Changes], None] = _ignore
    """An upsert calls it before `before_commit`, with what the commit will change. A write that is done
    already does not call it."""
    progress: tuple[Progress, ...] = ()
    """It is stored in the commit of the stamp, even if no row changes. A write that is not done already calls
    `require_current` while other writers are shut out. Only a kind that `keeps_progress` is given any."""
    adapts_columns: bool = False
    """Whether the dataset is Tidegate's own, such as that of rejected rows. An existing one then gains the
    columns that it lacks, and those that the rows lack are null. `columns_to_add` refuses any other table."""

    @property
    def builds_on_target(self) -> bool:
        """Says whether the target's new content is made of the rows that it has."""
        return not replaces_rows(self.mode) or self.require_unchanged is not None


class Connection(ABC):
    """Reaches the datasets at one URL. Its `Kind` declares what it can do.

    Methods raise only Tidegate's errors, whose messages hold no secret and no cell value.

        with open_connection("sqlite:///crm.db").read(Read("customers")) as source:
            rows = sum(batch.num_rows for batch in source.batches)
    """

    def __init__(self, url: str) -> None:
        """Connects to nothing yet."""
        self.url = url

    @classmethod
    def absolute_url(cls, url: str) -> str:
        """Returns the URL as a site should record it, with any relative path made absolute."""
        return url

    @abstractmethod
    def check(self) -> None:
        """Tries the connection."""

    @abstractmethod
    def datasets(self) -> list[str]:
        """Lists the names of the datasets, in order."""

    @abstractmethod
    def read(self, request: Read) -> AbstractContextManager[Source]:
        """Opens a dataset. A missing declared column and two columns of one name are `BadData`. Cells are
        not converted to the declared types.

        The rows are those of one moment. If a change prevents that, it raises `SourceChanged`. A dataset
        that is missing raises `NoDataset` if only the dataset itself is, and else `NotFound`."""

    def lookup(self, dataset: str, declared: Schema, keys: tuple[str, ...]) -> Lookup | None:
        """Returns a way to read the dataset by key, or None if it must be read whole."""
        return None

    def fingerprint(self, dataset: str) -> Hashable | None:
        """Returns a cheap value that changes whenever the dataset does, or None if there is none."""
        return None

    def seconds_unchanged(self, dataset: str) -> float:
        """Says how long ago the dataset last changed, or 0 if that is not known."""
        return 0

    def identity(self, dataset: str) -> Hashable:
        """Returns a value that is equal for two names of one dataset, even through two connections, as far
        as this kind can tell. It never leaves the site."""
        return self.url, dataset

    def identities_read(self, dataset: str) -> set[Hashable]:
        """Returns the identity of the dataset, and of those whose rows it shows, such as a view's tables."""
        return {self.identity(dataset)}

    def identities_referred(self, dataset: str) -> set[Hashable]:
        """Returns the identities of the tables that the dataset's foreign keys refer to."""
        return set()

    # A kind that declares any mode implements `has_rows`, `last_write`, `check_write` and `write`.

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        """Says whether the dataset exists and has a row."""
        raise read_only(dataset)

    def may_have_rows(self, dataset: str, properties: Properties) -> bool:
        """Is like `has_rows`, but a user who may only add rows cannot look, and the answer is then yes."""
        with suppress(TidegateError):
            return self.has_rows(dataset, properties)
        return True

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        """Returns the stamp of the newest write that this output has committed to the dataset."""
        raise read_only(dataset)

    def check_write(self, dataset: str, write: Write) -> None:
        """Raises what `write` would for a target that cannot take the rows, and changes nothing."""
        raise read_only(dataset)

    def write(self, dataset: str, write: Write) -> None:
        """Writes all of the rows or none. If the target has this run's stamp, the write is done already; if
        it has a later run's, that is a `Conflict`."""
        raise read_only(dataset)

    def progress(self, dataset: str, key: str) -> bytes | None:
        """Returns what the last write with this key of a `Progress` has stored, if there was one."""
        return None

    @property
    def can_remove(self) -> bool:
        """Whether it has `remove`, without which `connection check` writes nothing."""
        return type(self).remove is not Connection.remove

    def remove(self, dataset: str) -> None:
        """Deletes a dataset that `connection check` has made, if it exists, and its stamps and progress."""
        raise read_only(dataset)

    def close(self) -> None:  # noqa: B027
        """Gives up what the connection holds open."""


def read_only(dataset: str) -> Invalid:
    return Invalid(f"cannot write {quoted(dataset)}: its connection can only be read")
