"""Copies every row of one store into another, whatever kinds of database the two are."""

import sqlalchemy as sa

from tidegate_gateway.store.database import Db

_ROWS_AT_ONCE = 200
_MIGRATIONS_OWN = "alembic_version"


def tables_in(db: Db) -> list[sa.Table]:
    """As the database has them, which for an older store is not as `tables` says. Referents come first."""
    found = sa.MetaData()
    found.reflect(db)
    return [table for table in found.sorted_tables if table.name != _MIGRATIONS_OWN]


def copy(source: Db, target: Db, tables: list[sa.Table]) -> None:
    """JSON goes as text, so that its nulls, its numbers and the order of its keys stay as they are."""
    for table in tables:
        as_text = {each.name for each in table.c if isinstance(each.type, sa.JSON)}
        read = [sa.cast(each, sa.Text) if each.name in as_text else each for each in table.c]
        columns = [sa.column(each.name, None if each.name in as_text else each.type) for each in table.c]
        names = [each.name for each in table.c]  # The key by which the code knows a column may differ.
        insert = sa.insert(sa.table(table.name, *columns))
        rows = source.execute(sa.select(*read).execution_options(yield_per=_ROWS_AT_ONCE))
        for some in rows.partitions():
            target.execute(insert, [dict(zip(names, row, strict=True)) for row in some])
        if target.dialect.name == "postgresql" and (counted := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, counted.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(counted))))
