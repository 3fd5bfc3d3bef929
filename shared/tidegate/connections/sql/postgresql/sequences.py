"""The sequences behind PostgreSQL's identity and serial columns."""

from collections.abc import Iterator

from tidegate.connections.sql.database.output import Output
from tidegate.connections.sql.database.sequences import Sequence
from tidegate.connections.sql.postgresql.session import PostgresSession
from tidegate.connections.sql.table import Table

_MOST_DRAWN = 1000
"""A sequence that is further behind than this many numbers is set rather than drawn from."""

# A partition's rows get their identity from the table that it is a partition of.
_SEQUENCES = """
SELECT attname, seqrelid::regclass::text, seqincrement, seqmin, seqmax, attidentity <> '', seqcycle
FROM pg_attribute
JOIN LATERAL (
    SELECT objid FROM pg_depend
    WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
      AND classid = 'pg_class'::regclass AND deptype = 'i'
  UNION
    SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
    WHERE (adrelid, adnum) = (attrelid, attnum) AND refclassid = 'pg_class'::regclass
      AND starts_with(ltrim(pg_get_expr(adbin, adrelid), '('), 'nextval(')
) AS used (sequence) ON true
JOIN pg_sequence ON seqrelid = sequence
WHERE attrelid = ?::regclass OR attidentity <> '' AND attrelid IN (SELECT pg_partition_ancestors(?::regclass))
"""
_POSITION = """
SELECT coalesce(pg_sequence_last_value(seqrelid), seqstart::numeric - seqincrement)
FROM pg_sequence WHERE seqrelid = ?::regclass"""
_JUMP = f"""
SELECT setval($1::regclass, $2::bigint)
WHERE ($2::numeric - pg_sequence_last_value($1::regclass)) / $3::bigint > {_MOST_DRAWN}"""


def sequences(session: PostgresSession, table: Table) -> list[Sequence]:
    """Lists the table's sequences, apart from those that cycle, which repeat their numbers on purpose."""
    found = session.run(_SEQUENCES, session.path(table), session.path(table))
    return [Sequence(*row) for *row, _, cycles in found if not cycles]


def missing_rights(session: PostgresSession, table: Table, output: Output) -> Iterator[tuple[str, str]]:
    """Yields the privileges that the user lacks on each sequence, with its name."""
    for *row, is_identity, cycles in session.run(_SEQUENCES, session.path(table), session.path(table)):
        sequence = Sequence(*row)
        furthest = None if cycles else sequence.furthest_in(output)
        may_use, may_set = (
            session.run("SELECT has_sequence_privilege(?, ?)", sequence.path, right)[0][0]
            for right in ("USAGE", "UPDATE")
        )
        if furthest is None:
            if not (is_identity or output.has(sequence.column) or may_use or may_set):
                yield "USAGE", sequence.path
        elif not may_use:
            yield "USAGE, UPDATE", sequence.path
        elif not may_set:
            ((position,),) = session.run(_POSITION, sequence.path)
            if (furthest - position) // sequence.step > _MOST_DRAWN:
                yield "UPDATE", sequence.path


def advance(session: PostgresSession, sequence: Sequence, value: int) -> None:
    """Jumps across a wide gap, since an application would get some of the numbers while they were drawn.
    Draws across a narrow one, where a jump could land behind a number that was taken at that moment."""
    ((last,),) = session.run("SELECT pg_sequence_last_value(?::regclass)", sequence.path)
    if last is None:  # Nothing has been drawn since it was made or restarted.
        ((last,),) = session.run("SELECT nextval(?::regclass)", sequence.path)
    behind = (value - last) // sequence.step
    jump = [sequence.path, last + behind * sequence.step, sequence.step]
    if behind > _MOST_DRAWN and session.driver.execute(_JUMP, jump).fetchall():
        return
    if behind > 0:
        statement = "SELECT count(nextval(?::regclass)) FROM generate_series(1, ?::integer)"
        session.run(statement, sequence.path, min(behind, _MOST_DRAWN + 1))
