"""The labelled tables that matching is measured on, and the measure."""

import csv
import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import permutations
from pathlib import Path

import pyarrow as pa

from tidegate.matching.criteria import Criteria
from tidegate.matching.groups import find_groups
from tidegate.matching.links import Master

Row = dict[str, str | None]
BREWERY_COLUMNS = ["name", "address_1", "city", "state_province", "postal_code", "phone"]
WIDE_BREWERY_COLUMNS = [*BREWERY_COLUMNS, "brewery_type", "country", "website_url", "longitude", "latitude"]
SENZING_COLUMNS = [
    *(f"PRIMARY_NAME_{part}" for part in ("FULL", "LAST", "FIRST", "MIDDLE")),
    *(f"{kind}_NUMBER" for kind in ("PASSPORT", "DRIVERS_LICENSE", "SSN", "NATIONAL_ID", "PHONE")),
    *(f"ADDR_{part}" for part in ("FULL", "LINE1", "CITY", "STATE", "POSTAL_CODE")),
    *("NATIVE_NAME_FULL", "DATE_OF_BIRTH", "EMAIL_ADDRESS"),
]
PERSON_COLUMNS = ["first_name", "surname", "born", "street", "town", "email"]


@dataclass(frozen=True)
class Labelled:
    table: pa.Table
    """Only the columns to match on."""
    truth: Sequence[Hashable]


@dataclass(frozen=True)
class Linked:
    """Two tables with the same columns."""

    rows: pa.Table
    master: pa.Table
    truth: set[tuple[int, int]]
    """The places of a row and of its master's row."""

    def reversed(self) -> "Linked":
        return Linked(self.master, self.rows, {(other, one) for one, other in self.truth})


@dataclass(frozen=True)
class Quality:
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def groups(table: pa.Table) -> list[int]:
    """What `match` finds in a table of text, given only the list of its columns."""
    found = find_groups(table, Criteria(dict.fromkeys(table.column_names, "fuzzy"))).group
    return list(found.to_pylist())


def links(case: Linked, one_to_one: bool = False) -> set[tuple[int, int]]:
    """What `link` finds, given only the list of columns."""
    master = Master(case.master, Criteria(dict.fromkeys(case.master.column_names, "fuzzy")))
    found = master.link(case.rows, one_to_one=one_to_one).row.to_pylist()
    return {(row, partner) for row, partner in enumerate(found) if partner is not None}


def quality_of_links(found: set[tuple[int, int]], truth: set[tuple[int, int]]) -> Quality:
    return Quality(len(found & truth) / (len(found) or 1), len(found & truth) / len(truth))


def quality(groups: Sequence[Hashable], truth: Sequence[Hashable]) -> Quality:
    """Over all the pairs of rows that share a group."""
    right = _pairs(zip(groups, truth, strict=True))
    return Quality(right / (_pairs(groups) or 1), right / (_pairs(truth) or 1))


def _pairs(labels: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def _rows(path: Path, separator: str = ",") -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter=separator, skipinitialspace=True)
        return [{name: cell or None for name, cell in row.items()} for row in rows]


def _table(rows: list[Row], columns: Sequence[str]) -> pa.Table:
    return pa.table({name: pa.array([row[name] for row in rows], pa.string()) for name in columns})


def childcare(data: Path) -> Labelled:
    rows = _rows(data / "childcare" / "csv_example_input_with_true_ids.csv")
    return Labelled(_table(rows, ["Site name", "Address", "Zip", "Phone"]), [row["True Id"] for row in rows])


def cora(data: Path) -> Labelled:
    """The truth lists every pair of a group, so a row's group is named by its lowest partner."""
    rows = _rows(data / "cora" / "cora.csv", "|")
    lowest = {int(str(row["Entity Id"])): int(str(row["Entity Id"])) for row in rows}
    for line in (data / "cora" / "cora_gt.csv").read_text().split():
        low, high = sorted(map(int, line.split("|")))
        lowest[high] = min(lowest[high], low)
    return Labelled(_table(rows, ["author", "title", "venue", "year", "pages"]), list(lowest.values()))


def senzing(data: Path) -> Labelled:
    key = _rows(data / "senzing" / "actual_truthset_key.csv")
    truth = {row["RECORD_ID"]: row["CLUSTER_ID"] for row in key if row["DATA_SOURCE"] == "CUSTOMERS"}
    rows = [row for row in _rows(data / "senzing" / "customers.csv") if row["RECORD_TYPE"] == "PERSON"]
    return Labelled(_table(rows, SENZING_COLUMNS), [truth[row["RECORD_ID"]] for row in rows])


def _linked(folder: Path, separator: str, names: tuple[str, str], columns: Sequence[str]) -> Linked:
    sides = [_rows(folder / f"{name}.csv", separator) for name in names]
    ours, theirs = ({row["id"]: place for place, row in enumerate(rows)} for rows in sides)
    truth = {(ours[pair["D1"]], theirs[pair["D2"]]) for pair in _rows(folder / "gt.csv", separator)}
    return Linked(_table(sides[0], columns), _table(sides[1], columns), truth)


def dblp_to_acm(data: Path) -> Linked:
    return _linked(data / "dblp_acm", "%", ("dblp", "acm"), ["title", "authors", "venue", "year"])


def abt_to_buy(data: Path) -> Linked:
    return _linked(data / "abt_buy", "|", ("abt", "buy"), ["name", "description", "price"])


def as_master(case: Labelled) -> Linked:
    """A master with one row of two things in three. All the other rows are looked for in it."""
    dice, places, master, asked = random.Random(1), dict[Hashable, int | None](), list[int](), list[int]()
    for row in dice.sample(range(len(case.truth)), len(case.truth)):
        is_first = case.truth[row] not in places
        places.setdefault(case.truth[row], len(master) if dice.random() < 2 / 3 else None)
        (master if is_first and places[case.truth[row]] is not None else asked).append(row)
    pairs = ((place, places[case.truth[row]]) for place, row in enumerate(asked))
    truth = {(place, partner) for place, partner in pairs if partner is not None}
    return Linked(case.table.take(asked), case.table.take(master), truth)


def febrl(data: Path, *numbers: str) -> Labelled:
    rows = [row for number in numbers for row in _rows(data / "febrl" / f"dataset{number}.csv")]
    truth = [str(row.pop("rec_id")).split("-")[1] for row in rows]
    return Labelled(pa.Table.from_pylist(rows), truth)


def fake_1000(data: Path) -> Labelled:
    table = pa.Table.from_pylist(_rows(data / "splink" / "fake_1000.csv"))
    return Labelled(table.drop_columns(["unique_id", "cluster"]), table["cluster"].to_pylist())


def hospitals(data: Path) -> Labelled:
    dirty, clean = (_rows(data / "raha" / "hospital" / f"{name}.csv") for name in ("dirty", "clean"))
    columns = ["HospitalName", "Address1", "City", "State", "ZipCode", "CountyName", "PhoneNumber"]
    return Labelled(pa.Table.from_pylist(dirty).select(columns), [row["ProviderNumber"] for row in clean])


def breweries(
    data: Path,
    columns: Sequence[str] = BREWERY_COLUMNS,
    copies: int = 1000,
    by_id: bool = False,
    seed: int = 1,
) -> Labelled:
    """A copy has a slip in its name. Each other cell has one a fifth of the time, and is blank a tenth.

    The file lists some breweries twice, as `Boon` and `Boon Brewery`. So rows at one street address count as
    one brewery if the words of one name are all in the other, unless `by_id` makes every row its own.
    """
    rows, dice = _rows(data / "breweries" / "breweries.csv"), random.Random(seed)
    at_address = defaultdict[str, list[Row]](list)
    for row in rows:
        if not by_id and row["address_1"]:
            at_address[re.sub(r"\W", "", f"{row['address_1']}_{row['city']}").casefold()].append(row)
    for neighbours in at_address.values():
        for one, other in permutations(neighbours, 2):
            if _name_words(one) <= _name_words(other):
                for row in [each for each in neighbours if each["id"] == other["id"]]:
                    row["id"] = one["id"]
    for row in dice.sample(rows, copies):
        copy = {name: damaged(cell, dice) for name, cell in row.items() if name != "id"}
        rows.append({**copy, "id": row["id"], "name": misspelt(str(row["name"]), dice)})
    return Labelled(pa.Table.from_pylist(rows).select(columns), [row["id"] for row in rows])


def _name_words(brewery: Row) -> set[str]:
    return set(re.findall(r"\w+", str(brewery["name"]).casefold())) - {"co", "company"}


def people(rows: int) -> Iterator[list[str | None]]:
    """A person's number, then `PERSON_COLUMNS`. One row in six is a damaged copy of the row before it."""
    dice = random.Random(1)
    syllables = [a + b + c for a in "bdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "l")]

    def words(count: int, length: int) -> Callable[[], str]:
        """Draws from so many words, the first of them far more often than the last."""
        pool = ["".join(dice.choices(syllables, k=length)) for _ in range(count)]
        return lambda: pool[int(count * dice.random() ** 3)]

    first_name, surname, street, town = words(3_000, 2), words(50_000, 3), words(20_000, 3), words(2_000, 3)
    cells: list[str] = []
    for number in range(rows):
        if number % 6 == 5:
            yield [str(number - 1), *(damaged(cell, dice) for cell in cells)]
            continue
        cells = [first_name(), surname(), str(date(1940, 1, 1) + timedelta(dice.randrange(24_000)))]
        cells += [f"{dice.randrange(1, 200)} {street()} Road", town()]
        cells += [f"{cells[0]}.{cells[1]}{dice.randrange(100)}@example.org"]
        yield [str(number), *cells]


def damaged(cell: str | None, dice: random.Random) -> str | None:
    roll = dice.random()
    return None if cell is None or roll < 0.1 else misspelt(cell, dice) if roll < 0.3 else cell


def misspelt(text: str, dice: random.Random) -> str:
    """With one character dropped, added, replaced or swapped with the next."""
    at = dice.randrange(len(text))
    head, here, tail = text[:at], text[at], text[at + 1 :]
    stray = dice.choice(string.digits if here.isdigit() else string.ascii_lowercase)
    return head + dice.choice([tail, stray + here + tail, stray + tail, tail[:1] + here + tail[1:]])
