"""Computes all that a `match` step adds to its rows, and the counts that a run reports of it."""

from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from tidegate.matching.criteria import Criteria
from tidegate.matching.decisions import Contradiction
from tidegate.matching.groups import find_groups
from tidegate.matching.ids import lasting_ids
from tidegate.matching.row_ids import Reviewed, keys_of, unique_keys


def matched(
    table: pa.Table,
    criteria: Criteria,
    row_id: Sequence[str],
    known: pa.Table | None,
    decided: tuple[str, pa.Table] | None,
    *,
    explain: bool,
) -> tuple[list[pa.Array], dict[str, int]]:
    """Gives the group, the score, the reason with `explain`, and the lasting id with `known`.

    `known` has the row id's columns and then the lasting id. `decided` has the name of its input.
    """
    keys = unique_keys(table, row_id) if row_id else pl.Series()
    reviewed = Reviewed(*decided, keys) if decided else None
    compared = dict.fromkeys([*criteria.columns, *(name for key in criteria.keys for name in key)])
    try:
        decisions = reviewed.decisions if reviewed else None
        groups = find_groups(table.select(list(compared)), criteria, decisions, explain=explain)
    except Contradiction as error:
        assert reviewed
        raise reviewed.contradiction(error.position) from None
    columns = [groups.group, groups.score, *[groups.reason] * explain]
    sizes = pl.Series(groups.group).unique_counts().to_numpy()
    counts = {
        "groups": len(sizes),
        "rows_matched": int(sizes[sizes > 1].sum()),
        "largest_group": int(sizes.max()),
        "doubtful_pairs": int(groups.doubtful_pairs),
    }
    if reviewed:
        counts["decisions_ignored"] = reviewed.ignored
    if known is not None:
        *key_columns, id_column, _ = known.column_names
        earlier = pl.DataFrame({"key": keys_of(known, key_columns), "id": pl.Series(known[id_column])})
        ids = lasting_ids(pl.DataFrame({"key": keys, "group": pl.Series(groups.group)}), earlier)
        columns.append(ids.of_row.to_arrow())
        counts["new_ids"] = ids.new
    return columns, counts
