"""Gives groups ids that last from run to run, from the ids that their rows had before.

An id goes to the group that has the most of the rows that had it, and a group takes at most one. A group
that is left without gets a new id. Nothing is stored here: the earlier ids are a dataset of the user's.
"""

import hashlib
from typing import NamedTuple

import polars as pl

_NEW_ID_BYTES = 10
"""Among a hundred million new ids, two are equal with a chance of four in a billion."""


class Ids(NamedTuple):
    of_row: pl.Series
    new: int
    """How many groups got an id that no row had before."""


def lasting_ids(rows: pl.DataFrame, known: pl.DataFrame) -> Ids:
    """`rows` has a text `key`, which names each row, and its `group`. `known` has a `key` and an `id`.

    A key may be in `known` many times, as it is where each run appends its output.
    """
    known = known.filter(pl.col("key").is_not_null(), pl.col("id").str.strip_chars() != "")
    groups = rows.group_by("group").agg(size=pl.len(), first=pl.col("key").min())
    groups = groups.join(_settled(_claims(rows, groups, known)), on="group", how="left")
    without = groups["id"].is_null().arg_true()
    if len(without):
        ids = groups["id"].scatter(without, _new_ids(groups["first"].gather(without), known))
        groups = groups.with_columns(ids)
    return Ids(rows.join(groups, on="group", maintain_order="left")["id"], len(without))


def _claims(rows: pl.DataFrame, groups: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Lists each group with each id that one of its rows had, the strongest claim first."""
    had = (
        known.lazy()
        .with_row_index("position")
        .join(rows.lazy().with_row_index("row"), on="key")
        .group_by("row", "group", "id")
        .agg(pl.col("position").max())
        .with_columns(is_latest=pl.col("position") == pl.col("position").max().over("row"))
    )
    claims = (
        had.group_by("group", "id")
        .agg(rows=pl.len(), latest=pl.col("is_latest").sum())
        .with_columns(rivals=pl.len().over("id"))
        .join(groups.lazy(), on="group")
    )
    # `latest` differs from `rows` only where a row has had several ids. Leaving a contested id to a rival
    # keeps more ids alive. The last two settle a tie the same way in any order of the rows.
    descending = {"rows": True, "latest": True, "rivals": False, "size": True, "id": False, "first": False}
    return claims.sort(list(descending), descending=list(descending.values())).select("group", "id").collect()


def _settled(claims: pl.DataFrame) -> pl.DataFrame:
    """Grants each claim in turn, unless its group or its id is taken. Most are the first for both."""
    clear = claims.filter(pl.col("group").is_first_distinct(), pl.col("id").is_first_distinct())
    rest = claims.join(clear, on="group", how="anti", maintain_order="left")
    granted, taken = dict[int, str](), set[str]()
    for group, id_ in rest.join(clear, on="id", how="anti", maintain_order="left").iter_rows():
        if group not in granted and id_ not in taken:
            granted[group] = id_
            taken.add(id_)
    return pl.concat([clear, pl.DataFrame(list(granted.items()), claims.schema, orient="row")])


def _new_ids(keys: pl.Series, known: pl.DataFrame) -> pl.Series:
    """Makes each id a hash of a key of its group and of all the known ids.

    A resume therefore makes the same ids. A counter would give a retired id away once the dataset has lost
    it, and a hash of the key alone would give a row that leaves its group that group's id again.
    """
    state = f"{known.height} {known['id'].unique().sort().str.join(' ').item()}"
    salt = hashlib.blake2b(state.encode(), digest_size=16).digest()
    digests = (hashlib.blake2b(salt + key.encode(), digest_size=_NEW_ID_BYTES) for key in keys)
    # With a letter in front, no spreadsheet takes an id for a number.
    return pl.Series([f"m{each.hexdigest()}" for each in digests], dtype=pl.String)
