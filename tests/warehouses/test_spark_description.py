"""What a description of a Delta table rules out. No server here has Delta, so these are its lines as text."""

from types import SimpleNamespace

import pytest

from tidegate.connections.sql.spark.description import described
from tidegate.schema.errors import BadData

BLANK = ("", "", "")
MASKS = [BLANK, ("# Column Masks", "", ""), ("id", "`main`.`rules`.`hide`", "")]
FILTER = [("Row Filter", "`main`.`rules`.`mine` ON (id)", "")]
PARTITIONS = [("# Partition Information", "", ""), ("# col_name", "data_type", "comment"), ("id", "int", "")]
OLD_PARTITIONS = [BLANK, ("# Partitioning", "", ""), ("Part 0", "id", "")]
NO_PARTITIONS = [BLANK, ("# Partitioning", "", ""), ("Not partitioned", "", "")]
APPEND_ONLY = [("Table Properties", "[delta.appendOnly=true,delta.minReaderVersion=1]", "")]


def target(before=(), after=()):
    details = [BLANK, ("# Detailed Table Information", "", ""), ("Provider", "delta", "")]
    lines = [("id", "int", None), *before, *details, *after]
    return described(SimpleNamespace(run=lambda _: lines, path=str), "t").target


@pytest.mark.parametrize(
    ("lines", "refused", "cause"),
    [
        ({"before": NO_PARTITIONS}, [], ""),
        ({"before": PARTITIONS}, ["drop"], "its partitioning"),
        ({"before": OLD_PARTITIONS}, ["drop"], "its partitioning"),
        ({"after": MASKS}, ["drop"], "its column masks"),
        ({"after": FILTER}, ["truncate", "drop"], "its row filter"),
        ({"after": APPEND_ONLY}, ["truncate", "drop"], "delta.appendOnly"),
    ],
)
def test_the_modes_that_would_damage_a_table_are_refused(lines, refused, cause):
    for mode in ("append", "truncate", "drop"):
        if mode in refused:
            with pytest.raises(BadData, match=cause):
                target(**lines).require("t", mode)
        else:
            target(**lines).require("t", mode)


def test_a_table_with_column_masks_may_give_masked_values():
    assert (target(after=MASKS).may_mask, target().may_mask) == (True, False)
