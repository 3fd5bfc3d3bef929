"""The names and columns of a connection's datasets. It loads drivers and Arrow, so it runs in a worker."""

from contextlib import closing
from pathlib import Path

from tidegate.connections.arrow_types import type_name
from tidegate.connections.base import FAULT, Read
from tidegate.connections.catalog import Catalog
from tidegate.connections.files.formats import format_of
from tidegate.connections.kinds import FileKind, kind_of
from tidegate.protocol.messages import DatasetQuery, DatasetSummary
from tidegate.schema.errors import Forbidden
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Properties
from tidegate.spec.run_configuration import Permission


def describe(home: Path, query: DatasetQuery, needs: Permission | None = None) -> list[DatasetSummary]:
    """`needs` is what a connection must allow for its rows to be shown. Nothing in a CSV or Excel file says
    whether its first line is a header or a row (`Ann,Berlin`), so that line needs the same."""
    with closing(Catalog(home)) as catalog:
        connection = catalog.open(query.connection)
        if query.dataset is None:
            return [DatasetSummary(name) for name in connection.datasets()]
        if (
            needs
            and needs not in catalog.entry(query.connection).allow
            and isinstance(kind_of(connection.url), FileKind)
            and not format_of(query.dataset).names_columns
        ):
            raise Forbidden(
                f"the first line of {quoted(query.dataset)} may be a row, and the connection "
                f"{quoted(query.connection)} does not allow {needs}; its owner can allow that, or look on "
                "the agent's machine with `tidegate datasets --home`"
            )
        with connection.read(Read(query.dataset, Properties.parse(query.properties))) as source:
            columns = {field.name: type_name(field.type) for field in source.schema if field.name != FAULT}
        return [DatasetSummary(query.dataset, columns)]
