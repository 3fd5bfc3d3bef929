"""What a database says of a table that is to be written to, and the writes that this rules out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tidegate.connections.sql.modes import Effect, effect_of
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Mode


@dataclass(frozen=True)
class Target:
    """The facts about an existing table. Each database supplies them, and `require` judges them.

    For example, `Target(lost_by_drop=["its row security"])` allows `append` and `truncate`, but not `drop`.
    """

    defaulted: Collection[str] = ()
    """The columns that the database fills when an insert leaves them out."""
    has_triggers: bool = False
    lost_by_drop: Collection[str] = ()
    """What protects the table or routes its rows, and a new table would lack: "its partitioning"."""
    against_insert: Collection[str] = ()
    """Why rows cannot be added safely. Each reason is a clause that can follow "since"."""
    against_delete: Collection[str] = ()
    """Why the table cannot be emptied safely."""
    against_drop: Collection[str] = ()
    """Why the table cannot be replaced, apart from what would be lost."""
    may_mask: bool = False
    """A read may give masked values in place of the stored ones."""

    def require(self, dataset: str, mode: Mode) -> None:
        """Refuses a write that would damage the table, or that the database would refuse."""
        effect = effect_of(mode)
        if effect.keeps_table:
            reasons = [*self.against_insert, *(self.against_delete if effect.empties_table else ())]
        else:
            reasons = [*self.against_drop]
            if self.lost_by_drop:
                reasons.append(f"a new table would lack {' and '.join(self.lost_by_drop)}")
        if reasons:
            can_truncate = not (effect.keeps_table or self.against_insert or self.against_delete)
            advice = ". `mode: truncate` replaces the rows and keeps the table" if can_truncate else ""
            raise BadData(
                f"{quoted(dataset)} cannot be {effect.participle}, since {'; and '.join(reasons)}{advice}"
            )


def require_independent(dataset: str, effect: Effect, dependants: Iterable[str]) -> None:
    """Refuses a write that would break other objects, or change the rows of other tables."""
    if names := ", ".join(map(quoted, sorted(set(dependants)))):
        harm = f"a foreign key would change rows of {names}" if effect.keeps_table else f"{names} would break"
        raise BadData(f"{quoted(dataset)} cannot be {effect.participle}, since {harm}")
