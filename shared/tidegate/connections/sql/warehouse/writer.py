"""The checks before a write to a warehouse, whose rows are staged there already."""

from typing import TypeVar

import pyarrow as pa

from tidegate.connections.columns import require_match
from tidegate.connections.sql.warehouse.session import StagedWrite, WarehouseSession
from tidegate.connections.sql.writer import Writer
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted

AnyWarehouseSession = TypeVar("AnyWarehouseSession", bound=WarehouseSession)


class WarehouseWriter(Writer[AnyWarehouseSession, StagedWrite]):
    columns: pa.Schema | None = None
    """The table's columns, or None if it does not exist."""

    @property
    def exists(self) -> bool:
        return self.columns is not None

    def check(self) -> None:
        if self.write.require_unchanged:
            self.require_safe_in_place()
        super().check()

    def require_safe_in_place(self) -> None:
        """Raises `Invalid` if the write cannot safely replace a table that its run has read."""
        if self.session.schema(self.dataset) is not None and self.describe().may_mask:
            raise Invalid(
                f"{quoted(self.dataset)} is also an input, and masked values might replace its real ones;"
                " write the output to another table"
            )

    def require_access(self) -> None:
        self.session.syntax.name(*self.write.schema.names)  # This refuses a name that no column can have.
        self.session.require_atomic(self.dataset)
        self.columns = self.session.schema(self.dataset)

    def match_columns(self) -> None:
        if self.columns is not None and self.keeps_table:
            left_out = {*map(fold, self.target.defaulted)} - {*map(fold, self.write.schema.names)}
            needed = pa.schema(each for each in self.columns if fold(each.name) not in left_out)
            require_match(self.write.schema, needed, self.dataset)
