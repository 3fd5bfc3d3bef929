import random

import pyarrow as pa
import pytest

from benchmarks import matching_sets as sets
from tidegate.matching.criteria import Criteria
from tidegate.matching.groups import find_groups
from tidegate.matching.links import Master


def measured(case):
    return sets.quality(sets.groups(case.table), case.truth)


def test_the_measure_counts_pairs():
    assert sets.quality([1, 1, 1, 2], ["a", "a", "b", "b"]) == sets.Quality(1 / 3, 1 / 2)


@pytest.mark.parametrize("number", ["1", "2"])
def test_febrl(shared_data, number):
    assert measured(sets.febrl(shared_data, number)).f1 >= 0.99


@pytest.mark.parametrize(
    ("case", "f1", "precision"),
    [
        (sets.fake_1000, 0.93, 0.95),
        (sets.childcare, 0.88, 0.95),
        (sets.cora, 0.83, 0.75),
        (sets.senzing, 0.75, 0.94),
    ],
)
def test_other_peoples_data(shared_data, case, f1, precision):
    found = measured(case(shared_data))
    assert found.f1 >= f1
    assert found.precision >= precision


@pytest.mark.parametrize(
    ("case", "one_to_one", "f1"),
    [(sets.dblp_to_acm, False, 0.975), (sets.abt_to_buy, False, 0.85), (sets.abt_to_buy, True, 0.89)],
)
def test_links_between_two_sources(shared_data, case, one_to_one, f1):
    linked = case(shared_data)
    assert sets.quality_of_links(sets.links(linked, one_to_one), linked.truth).f1 >= f1


ADA = {"name": "Ada Lovelace", "email": "ada.l@example.com", "street": "12 Mill Road", "town": "London"}
ELSEWHERE = {"street": "4 Quay Street", "town": "Leeds"}


@pytest.mark.parametrize("size", [200, 1300])
@pytest.mark.parametrize(
    ("changes", "is_ada"),
    [
        ({"street": None, "town": None}, True),
        (ELSEWHERE, True),
        (ELSEWHERE | {"email": "al77@example.net"}, False),
        ({"name": "William Lovelace"}, False),
    ],
)
def test_the_size_of_the_table_does_not_decide(size, changes, is_ada):
    others = [
        {"name": f"{first} {last}", "email": email, "street": street, "town": town}
        for _, first, last, _, street, town, email in sets.people(size)
    ]
    first, second, *_ = sets.groups(pa.Table.from_pylist([ADA, ADA | changes, *others]))
    assert (first == second) == is_ada
    asked = pa.Table.from_pylist([ADA | changes], pa.schema(dict.fromkeys(ADA, pa.string())))
    linked = sets.Linked(asked, pa.Table.from_pylist([ADA, *others]), set())
    assert sets.links(linked) == ({(0, 0)} if is_ada else set())


@pytest.mark.parametrize(
    ("columns", "seed"),
    [(sets.BREWERY_COLUMNS, 1), (sets.BREWERY_COLUMNS, 2), (sets.WIDE_BREWERY_COLUMNS, 1)],
)
def test_breweries_in_one_town_or_building_stay_apart(shared_data, columns, seed):
    found = measured(sets.breweries(shared_data, columns, seed=seed))
    assert found.precision >= 0.95
    assert found.recall >= 0.9


def test_the_order_of_rows_and_columns_changes_no_group_label_or_score():
    rows = [dict(zip(sets.PERSON_COLUMNS, row[1:], strict=True)) for row in sets.people(600)]

    def labelled(rows, columns):
        found = find_groups(pa.Table.from_pylist(rows), Criteria(dict.fromkeys(columns, "fuzzy")))
        return sorted(zip(map(str, rows), found.group.to_pylist(), found.score.to_pylist(), strict=True))

    before = labelled(rows, sets.PERSON_COLUMNS)
    assert len({group for _, group, _ in before}) < 520
    assert labelled(random.Random(1).sample(rows, len(rows)), sets.PERSON_COLUMNS[::-1]) == before


def test_the_members_of_a_household_stay_apart():
    people = [row[1:] for row in sets.people(1800) if int(row[0]) % 6 < 3]
    dice, rows, truth = random.Random(1), [], []
    for number, (first_name, _, born, _, _, _) in enumerate(people):
        head = people[number - number % 2 if number < 400 else number]
        cells = [first_name, head[1], born, *head[3:]]
        copies = [cells, [sets.damaged(cell, dice) for cell in cells]][: 1 + (number % 3 == 0)]
        rows += [dict(zip(sets.PERSON_COLUMNS, copy, strict=True)) for copy in copies]
        truth += [number] * len(copies)
    found = measured(sets.Labelled(pa.Table.from_pylist(rows), truth))
    assert found.precision >= 0.95
    assert found.recall >= 0.9


def residents(count):
    """People in 200 towns, each of which has its postal code."""
    people = [row for row in sets.people(count) if int(row[0]) % 6 < 4]
    return [
        {
            "name": f"{first} {last}",
            "email": email,
            "town": people[place % 200][5],
            "zip": str(10_007 + 431 * (place % 200)),
        }
        for place, (_, first, last, _, _, _, email) in enumerate(people)
    ]


def linked(master, rows):
    table = pa.Table.from_pylist(master)
    found = Master(table, Criteria(dict.fromkeys(table.column_names, "fuzzy")))
    links = found.link(pa.Table.from_pylist(rows, table.schema))
    return links.row.to_pylist(), links.score.to_pylist()


def test_a_town_and_its_postal_code_link_to_nobody():
    master = residents(1500)
    assert linked(master, [row | {"name": None, "email": None} for row in master[:50]])[0] == [None] * 50
    assert linked(master, [row | {"email": None} for row in master[:50]])[0] == list(range(50))


def test_duplicates_in_the_master_do_not_make_a_name_follow_from_an_email():
    people = residents(600)
    master = [row | {"zip": f"{row['zip']}-{copy}"} for copy in (1111, 2222, 3333) for row in people]
    rows, _ = linked(master, [row | {"town": None, "zip": None} for row in people[:50]])
    assert [row % len(people) for row in rows] == list(range(50))


def test_another_rows_spaces_do_not_change_a_link():
    master = residents(600)
    row = {"name": f"{master[0]['name']} jo", "town": master[0]["town"]}
    places, scores = linked(master, [row])
    assert places == [0]
    assert linked(master, [row, {"name": " ".join(row["name"])}])[1][0] == scores[0]


@pytest.mark.parametrize("size", [0, 1300])
def test_twins_with_their_own_emails_stay_apart(size):
    cells = ["Mark", "Tull", "1990-04-02", "12 Mill Road", "London", "mark.tull@example.com"]
    mark, *others = (
        dict(zip(sets.PERSON_COLUMNS, row, strict=True))
        for row in [cells, *(row[1:] for row in sets.people(size))]
    )
    susan = mark | {"first_name": "Susan", "email": "st90@example.net"}
    first, second, *_ = sets.groups(pa.Table.from_pylist([mark, susan, *others]))
    assert first != second
    assert not sets.links(
        sets.Linked(pa.Table.from_pylist([susan]), pa.Table.from_pylist([mark, *others]), set())
    )
