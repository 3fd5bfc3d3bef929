"""Sequences that number a table's rows. An insert that gives its own numbers does not move them."""

from dataclasses import dataclass

from tidegate.connections.sql.database.output import Output
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted


@dataclass(frozen=True)
class Sequence:
    column: str
    path: str
    """Its name in a statement."""
    step: int
    least: int
    greatest: int

    def furthest_in(self, output: Output) -> int | None:
        """Returns the output's value that the sequence would reach last, or None if it would reach none."""
        found = output.integer_range(self.column, self.least, self.greatest)
        if found is None:
            return None
        return found[1] if self.step > 0 else found[0]

    def require_room(self, output: Output, dataset: str) -> None:
        """Refuses values after which the application's next insert would get no number."""
        furthest = self.furthest_in(output)
        if furthest is not None and not self.least <= furthest + self.step <= self.greatest:
            raise BadData(
                f"{quoted(dataset)} cannot hold the output: a value of {quoted(self.column)} is at the end"
                " of the column's sequence, which would have no number left for later rows"
            )
