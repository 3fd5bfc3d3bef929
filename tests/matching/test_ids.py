"""Lasting ids over many nights, from groups that are given. A row is a letter, and a group is a word."""

import random

import polars as pl
import pytest

from tidegate.matching.ids import lasting_ids


class Nights:
    def __init__(self, appends, known=()):
        self.appends, self.known = appends, list(known)

    def ids(self, groups, known):
        rows = [(key, number) for number, group in enumerate(groups) for key in group]
        frames = (
            pl.DataFrame(rows, {"key": pl.String, "group": pl.Int64}, orient="row"),
            pl.DataFrame(known, {"key": pl.String, "id": pl.String}, orient="row"),
        )
        return dict(zip(frames[0]["key"], lasting_ids(*frames).of_row, strict=True))

    def __call__(self, *groups):
        """Gives each group's id. The same must come of the rows in another order."""
        ids = self.ids(groups, self.known)
        known = self.known if self.appends else self.known[::-1]
        assert self.ids([group[::-1] for group in groups[::-1]], known) == ids
        self.known = [*self.known * self.appends, *ids.items()]
        found = [ids[group[0]] for group in groups]
        assert len(set(found)) == len(groups) == len(set(ids.values()))
        return found


@pytest.fixture(params=[False, True], ids=["replaced", "appended"])
def night(request):
    return Nights(request.param)


def test_a_group_keeps_its_id_until_none_of_its_first_rows_is_left(night):
    first = night("ab", "x")
    assert night("bc", "x") == night("cd", "xy") == night("d", "y") == first


def test_a_merge_keeps_the_id_of_the_larger_group_for_good(night):
    _, larger = night("a", "bc")
    assert night("abc") == night("abc") == night("a") == night("a") == [larger]


def test_a_split_leaves_the_id_with_the_larger_part(night):
    (old,) = night("abcde")
    new, kept = night("abxyz", "cde")
    assert kept == old
    assert night("ab", "e") == [new, old]
    assert night("a") == [new]


def test_an_even_split_and_an_even_merge_are_settled_once(night):
    before = night("ab", "c", "d")
    after = night("a", "b", "cd")
    assert (after[0], after[2] in before[1:]) == (before[0], True)
    assert night("a", "b", "cd") == after


def test_a_group_that_loses_one_id_keeps_another(night):
    one, other = night("abcde", "fg")
    assert night("abc", "defg") == [one, other]


def test_a_retired_id_does_not_come_back_with_the_row_that_it_was_made_of():
    night = Nights(appends=False)
    (old,) = night("a")
    assert night("abc") == night("a", "bc")[1:] == [old]
    night("z")
    assert old not in night("a", "z")


def test_a_dataset_that_is_appended_to_remembers_a_row_that_was_away():
    night = Nights(appends=True)
    first = night("a", "b")
    night("b")
    assert night("a", "b") == first


def test_a_user_s_own_ids_are_kept_and_blank_ones_are_none():
    night = Nights(False, [("a", "007"), ("b", " "), ("c", None), (None, "008")])
    kept, *new = night("a", "b", "c")
    assert (kept, {len(each) for each in new}) == ("007", {21})


def test_random_nights_give_no_id_to_a_stranger(night):
    dice, holders, last = random.Random(1), {}, {}
    for _ in range(40):
        present = [key for key in "abcdefghijklmnop" if dice.random() < 0.8]
        numbers = {key: dice.randrange(8) for key in present}
        groups = ["".join(key for key in present if numbers[key] == each) for each in set(numbers.values())]
        ids = night(*groups)
        for group, id_ in zip(groups, ids, strict=True):
            assert id_ not in holders or holders[id_] & set(group)
            if id_ not in holders:  # Then others have taken each id that its rows had.
                assert {last[key] for key in group if key in last} <= set(ids)
            holders[id_] = holders.get(id_, set()) | set(group)
        assert night(*groups) == ids
        last = {key: id_ for group, id_ in zip(groups, ids, strict=True) for key in group}
