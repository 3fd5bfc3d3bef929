"""The one decision about a file's layout, as a reader of text files and a reader of sheets meet it."""

import csv
import io
import json
import random

import pytest

from tests.file_datasets import Datasets
from tidegate.connections.base import FAULT, Read
from tidegate.connections.files import formats
from tidegate.connections.files.formats import text
from tidegate.connections.files.formats.csv import rows as csv_rows
from tidegate.connections.files.formats.layout.decision import read_table
from tidegate.connections.files.formats.layout.lines import Line
from tidegate.previews.samples import frame_of, read_upload
from tidegate.profiling.rows import TextRows
from tidegate.profiling.suggest import suggest
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Invalid
from tidegate.schema.types import TEXT
from tidegate.spec.dataset import Dataset, Properties
from tidegate.spec.pipeline import Input


def request_of(name, declared, properties):
    return Read(name, Properties.parse(properties), Schema(dict.fromkeys(declared, TEXT)), True)


class Reading:
    def __init__(self, content, declared=(), name="a.csv", **properties):
        source = formats.read(io.BytesIO(content.encode()), request_of(name, declared, properties))
        found = [row for batch in source.batches for row in batch.to_pylist()]
        self.names = [each for each in source.schema.names if each != FAULT]
        self.rows = [[row[each] for each in self.names] for row in found if not row[FAULT]]
        self.faults = [row[FAULT] for row in found if row[FAULT]]
        self.skipped = dict(+source.skipped)


@pytest.fixture(params=["Arrow", "small blocks", "Polars"])
def any_parser(request, monkeypatch):
    if request.param != "Arrow":
        monkeypatch.setattr(text, "CHUNK", 11)
    if request.param == "Polars":
        monkeypatch.setattr(csv_rows, "WORTH_POLARS", 1)


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("content", "names", "rows", "above"),
    [
        ("Tag;Betrag\n15.01.2024;-12,50\n16.01.2024;3,00\n", ["Tag", "Betrag"], 2, 0),
        ("X\tY\n120,5\t50,3\n121,5\t51,3\n", ["X", "Y"], 2, 0),
        ("id%title\n0%Cats, dogs\n1%Mice, men\n", ["id", "title"], 2, 0),
        ('id,$1,"a; b"\nx,y,"c; d"\n', ["id", "$1", "a; b"], 1, 0),
        ("growth %,name\n5%,a\n6%,b\n", ["growth %", "name"], 2, 0),
        ("country,2019,2020\nFrance,5,6\nSpain,7,8\n", ["country", "2019", "2020"], 2, 0),
        ("name,age\nAnn,unknown\nBo,3\nCy,4\n", ["name", "age"], 3, 0),
        ("Sales, by town\nPrinted: today\n\nid;town;n\n1;Rome;2\n", ["id", "town", "n"], 1, 2),
        ("# made today\n# by us, for you\nid,name\n1,Ann\n", ["id", "name"], 1, 2),
        ("List of our customers\nname,town\nAnn,Rome\n", ["name", "town"], 1, 1),
        ("Account:,12\nday,sum\n2024-01-02,5\n", ["day", "sum"], 1, 1),
        (
            "Item,,Sum\nIn,,5\nOut,,2\n\nday,text,sum,left\n2024-01-02,a,5,9\n",
            ["day", "text", "sum", "left"],
            1,
            3,
        ),
        ('"Order\nNo",Unit\xa0 Price\n1,2\n', ["Order No", "Unit Price"], 1, 0),
        ("id,item,ITEM,item_2\n1,a,b,c\n", ["id", "item", "ITEM_3", "item_2"], 1, 0),
    ],
)
def test_a_run_and_a_profile_find_the_same_table(content, names, rows, above, declared):
    found = Reading(content, names if declared else ())
    assert (found.names, len(found.rows), found.faults) == (names, rows, [])
    assert found.skipped.get("above the header", 0) == above


@pytest.mark.parametrize(
    "rows", ["12 High St\n3 Low Rd, Flat 2\n5 Mill Ln, Unit 1\n", "Lee, Ann\nWu, Bo\nNg, Cy\n"]
)
def test_commas_in_one_column_do_not_make_a_row_the_header(rows):
    found = Reading("text\n" + rows)
    assert (found.names, len(found.rows) + len(found.faults), found.skipped) == (["text"], 3, {})


@pytest.mark.parametrize(
    ("content", "declared", "message", "settled", "rows"),
    [
        (
            "id,sum\nsecret,1\nid,amt\nd,4\n",
            ["id", "amt"],
            'line 1, has no column "amt"',
            {"header_row": 3},
            1,
        ),
        ("id,sum\nsecret,1\n\nid,amt,x\nd,4,5\n", ["id", "amt"], "`header_row` to 4", {"header_row": 4}, 1),
        ("1,secret\nid,name\n2,b\n", ["id", "name"], "line 1 above it could be", {"header_row": 2}, 1),
        (
            "secret,Rome\nname,town\nZed,Oslo\n",
            ["name", "town"],
            "could be a header or a row",
            {"header_row": 2},
            1,
        ),
        ("2024-01-15,-1.50,secret\n2024-01-16,2.00,b\n", [], "`header_row` to 0", {"header_row": 0}, 2),
        ("secret,x\nb,y\n", ["id", "name"], "`header_row` to 0", {"header_row": 0}, 2),
        ("tags\nsecret,b\nc,d\n", [], "both line 1 and line 2", {"header_row": 2}, 1),
        (
            "id,Q1,\n,secret,sales\na,1,2\nb,3,4\n",
            ["id"],
            r"`header_row` to \[1, 2\]",
            {"header_row": [1, 2]},
            2,
        ),
        ("secret,1990,2020\nBo,1985,2019\n", [], "`header_row` to 0", {"header_row": 0}, 2),
        ("secret\n\nemail\na@b.org\n", [], "both line 1 and line 3", {"header_row": 3}, 1),
        ("a,b;secret\nc,d;e\n", [], "`separator`", {"separator": ";"}, 1),
        ('id\ttitle\n1\t"secret\n2\tLow\n3\t12"\n', ["id"], "line 2, .* `quote`", {"quote": "none"}, 3),
        ('id\ttitle\n1\t"secret\n2\tLow"\n', ["id"], "line 2, .* `quote`", {"quote": '"'}, 1),
        ("ID  NAME\n1   secret\n", ["ID", "NAME"], "`widths`", {"widths": [4, 6]}, 1),
    ],
)
def test_an_ambiguous_file_names_the_property_that_settles_it(content, declared, message, settled, rows):
    with pytest.raises(BadData, match=message) as error:
        Reading(content, declared)
    assert "secret" not in str(error.value)
    found = Reading(content, declared, **settled)
    assert (len(found.rows), found.faults) == (rows, [])


def test_a_stated_header():
    found = Reading('"Open\n\nid,Q1,,Q2,\n,n,sum,n,sum\na,1,2,3,4\n', header_row="3,4")
    assert found.names == ["id", "Q1 n", "Q1 sum", "Q2 n", "Q2 sum"]
    assert found.skipped == {"above the header": 1, "blank": 1}
    assert Reading("x\n" * 300 + "a,b\n1,2\n", header_row=301).rows == [["1", "2"]]
    with pytest.raises(BadData, match="no header on line 9"):
        Reading("a,b\n", header_row=9)


def test_no_header():
    found = Reading("\ufeff1,5;x;y\n2,5;z;\n", ["n", "t"], header_row=0)
    assert (found.names, found.rows) == (["n", "t", "column_3"], [["1,5", "x", "y"], ["2,5", "z", None]])
    with pytest.raises(BadData, match="3 columns are declared and its rows have 2"):
        Reading("1,2\n", "abc", header_row=0)


def test_a_declared_name_that_repeats_is_an_error_unless_the_repeat_is_declared_too():
    with pytest.raises(BadData, match=r'named "item".*"item_2"'):
        Reading("item,item\na,b\n", ["item"])
    assert Reading("item,item\na,b\n", ["item", "item_2"]).rows == [["a", "b"]]


TABLE = "id,name,sum\n1,Ann,10.50\n2,Bo,4.50\n"


@pytest.mark.usefixtures("any_parser")
@pytest.mark.parametrize(
    ("ending", "count"),
    [
        ("Total,,15.00\n", 1),
        ("\n,Grand total:,99\n\n", 1),
        ("Total of all,,15.00\n", 1),
        (",,15.00\n", 1),
        ("Summe,,15.00\nPage 1\n", 2),
        ("Source: our shop,,\n", 1),
        (",,15\n", 1),
        ("Total rows,,2\n", 1),
        ("Total for Bo,,4.50\n", 1),
        ("Gesamtergebnis,,15.00\n", 1),
        ("Total,,15.00\nAverage,,7.50\n", 2),
    ],
)
def test_what_closes_a_table_is_rejected_or_skipped_as_stated(ending, count):
    found = Reading(TABLE + ending)
    assert (len(found.rows), len(found.faults)) == (2, count)
    assert all(f"`footer_rows` to {count}" in fault for fault in found.faults)
    stated = Reading(TABLE + ending, footer_rows=count)
    assert (stated.rows, stated.faults, stated.skipped["footer"]) == (found.rows, [], count)
    assert len(Reading(TABLE + ending, footer_rows=0).rows) == 3 + ("Average" in ending)


@pytest.mark.parametrize("ending", [",,15.00\n", "Total sales,,15.00\n", "Source: our shop,,\n"])
def test_what_closes_a_table_that_starts_in_the_second_column_is_rejected(ending):
    found = Reading("".join(f",{line}" for line in (TABLE + ending).splitlines(keepends=True)))
    assert (found.names, len(found.rows), len(found.faults)) == (["id", "name", "sum"], 2, 1)


def test_a_table_with_no_rows_may_have_totals():
    assert "totals row" in Reading("name,sum\nTotal,0\n").faults[0]


@pytest.mark.parametrize("last", ["3,Total,1.00", "Total Wine,Cy,3.00", ",,7.00", "3,,", "Total,Cy,3.00"])
def test_a_last_row_that_only_resembles_totals_is_data(last):
    assert len(Reading(f"{TABLE}{last}\n").rows) == 3


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize(
    "last", ["Total Wine,,272", "Mei Sum,,27", ",,90.5", "Max,,4", "Maria de la Cruz,,", "Alien: Covenant,,"]
)
def test_a_last_row_with_gaps_is_data_unless_it_adds_up_or_reads_like_a_note(last, count):
    table = "name,town,sales\n" + "".join(f"Ann,Rome,{10 + each}.25\n" for each in range(count))
    assert len(Reading(f"{table}{last}\n").rows) == count + 1
    total = sum(10.25 + each for each in range(count))
    for closing in (f",,{total}", f"Total sales,,{total}", "Source: our shop,,"):
        found = Reading(f"{table}{closing}\n")
        assert (len(found.rows), len(found.faults)) == (count, 1)


@pytest.mark.usefixtures("any_parser")
def test_a_footer_of_one_column_is_not_its_blank_lines():
    found = Reading("a\nx\n\ny\nEnd\n\n", footer_rows=1)
    assert (found.rows, found.skipped) == ([["x"], [None], ["y"]], {"footer": 1, "blank": 1})


@pytest.mark.usefixtures("any_parser")
@pytest.mark.parametrize(
    "again", ["id,name,sum", '"id","name","sum"', "\ufeffid,name,sum", '\ufeff"id","name","sum"']
)
def test_a_repeated_header_is_skipped_and_counted(again):
    found = Reading(f"{TABLE}{again}\n3,name,sum\n", ["id"])
    assert ([row[0] for row in found.rows], found.skipped) == (["1", "2", "3"], {"repeated header": 1})


@pytest.mark.usefixtures("any_parser")
def test_in_one_column_a_repeated_header_may_be_a_row():
    assert "line 3 is the header again" in Reading("word\nsword\nword\n").faults[0]
    assert Reading("word\nsword\nword\n", header_row=1).rows == [["sword"], ["word"]]


@pytest.mark.usefixtures("any_parser")
def test_a_quote_that_swallows_rows_is_told_from_a_cell_of_several_lines():
    found = Reading('id,title\n1,"Heroes\n2,Low\n3,Single 12"\n4,"High St\nLeeds, UK"\n')
    assert found.rows == [["4", "High St\nLeeds, UK"]]
    assert len(found.faults) == 1 and "`quote`" in found.faults[0]


@pytest.mark.usefixtures("any_parser")
@pytest.mark.parametrize(
    ("rows", "properties", "cells"),
    [
        ("1,'a,''b'''\n2,\"c\"\n", {"quote": "'"}, ["a,'b'", '"c"']),
        ('1,"a\n2,b"\n3\n', {"quote": "none"}, ['"a', 'b"']),
        (
            '1,"a \\"b\\", c"\n2,\\N\n3,C:\\temp\\\\\n4,x\\,y\n',
            {"escape": "\\"},
            ['a "b", c', None, "C:\\temp\\", "x,y"],
        ),
    ],
)
def test_other_quotes_and_escapes(rows, properties, cells):
    assert [row[1] for row in Reading("id,text\n" + rows, **properties).rows] == cells


@pytest.mark.usefixtures("any_parser")
def test_fixed_widths():
    found = Reading('ID NAME   N\n01 Zoë, "A 7\n\n02\nID NAME   N\n03 Bo      8 x\n', widths="3,7,2")
    assert (found.names, found.rows) == (["ID", "NAME", "N"], [["01", 'Zoë, "A', "7"], ["02", None, None]])
    assert found.faults == ["line 6 is longer than the 12 characters of the property `widths`"]
    assert found.skipped == {"blank": 1, "repeated header": 1}


@pytest.mark.parametrize(
    "bad",
    [{"header_row": -1}, {"header_row": [1, 3]}, {"header_row": []}, {"footer_rows": -1}, {"quote": "ab"},
     {"escape": "n"}, {"widths": [0]}, {"widths": [1], "separator": ";"}, {"quote": ";", "separator": ";"}],
)  # fmt: skip
def test_properties_that_make_no_sense_are_refused(bad):
    with pytest.raises(Invalid):
        Properties.parse(bad)


def test_properties_that_are_not_set_are_not_stored_or_sent():
    stored = Dataset(connection="c", dataset="a.csv").model_dump()["properties"]
    assert list(stored) == ["description", "encoding", "separator", "decimal", "sheet", "null_values"]


ORDER = {"id": 1, "name": "Ann", "orders": [{"id": 5, "no": 7}, {"id": 6, "no": 8}]}


def test_the_fields_beside_a_list_of_records_are_kept_or_counted():
    found = Reading(json.dumps(ORDER), name="a.json")
    assert (found.names, found.rows) == (["id_2", "name", "id", "no"], [[1, "Ann", 5, 7], [1, "Ann", 6, 8]])
    assert len(Reading(json.dumps(ORDER), found.names, "a.json").rows) == 2
    inner = Reading(json.dumps(ORDER), ["no"], "a.json")
    assert (inner.names, inner.skipped) == (["id", "no"], {"field beside the list of records": 2})
    assert Reading(json.dumps(ORDER | {"orders": []}), name="a.json").rows == [[1, "Ann", "[]"]]


def test_suggest_states_the_layout_and_the_properties_that_its_pipeline_needs(tmp_path):
    files = Datasets(tmp_path)
    (files.root / "a.csv").write_text(f"Sales\n\n{TABLE}Total,,15.00\n".replace(",", ";"))
    advice = suggest(TextRows(files.connection, "a.csv", Properties(encoding="ascii")))
    comments = " ".join(line.lstrip("# ") for line in advice.pipeline.splitlines())
    assert 'separated by ";"; the header is on line 3. Skipped: above the header (1), blank (1).' in comments
    assert "these properties: {encoding: ascii, footer_rows: 1}" in comments
    assert "cannot be split" not in comments
    assert (advice.profile.rows, advice.properties) == (2, {"encoding": "ascii", "footer_rows": 1})


COLUMNS = {
    "id": lambda pick: str(pick.randrange(1000)),
    "Name": lambda pick: pick.choice(["Ann", "Lee, Bo", 'Cy "C" Wu', "Zoë", "Total Wine"]),
    "town": lambda pick: pick.choice(["Rome", "New York", "N/A", None]),
    "Net amount": lambda pick: pick.choice(["1,50", "-20,00", "1.234,50", None]),
    "price": lambda pick: f"{pick.random() * 100:.2f}",
    "day": lambda pick: pick.choice(["2024-01-15", "03.02.2024", "1/2/24"]),
    "note": lambda pick: pick.choice(["a; b", "x|y", "two\nlines", "5% off", None]),
}
TITLES = [
    ["Report"],
    ["Sales by town, 2024"],
    ["Printed:", "2024-03-01"],
    ["# an export"],
    ["Rows", "12"],
    [],
]


def random_file(pick):
    """A table, and its lines with titles, blank lines, repeated headers and totals among them."""
    names = pick.sample(sorted(COLUMNS), pick.randint(2, 6))
    rows = [[COLUMNS[name](pick) for name in names] for _ in range(pick.choice([1, 2, 3, 8, 30]))]
    rows = [row for row in rows if any(row)] or [["x"] * len(names)]
    lines = [*pick.choices(TITLES, k=pick.choice([0, 0, 1, 2, 3])), names]
    header_row = len(lines)
    for row in rows:
        lines += [row, *pick.choices([[], names], k=pick.random() < 0.1)]
    has_totals = len(rows) > 1 and pick.random() < 0.3
    lines += [["Total", *[None] * (len(names) - 2), "15.00"]] * has_totals
    if pick.random() < 0.3:
        lines = [line + [None] * (len(names) - len(line)) if line else line for line in lines]
    return names, rows, lines, header_row, has_totals


def as_csv(lines, pick):
    content = io.StringIO(newline="")
    quoting = pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = pick.choice(["\n", "\r\n"])
    csv.writer(content, delimiter=pick.choice(",;\t|"), quoting=quoting, lineterminator=ending).writerows(
        lines
    )
    return content.getvalue()


def test_random_tables_in_random_layouts_give_their_rows_or_a_refusal():
    def from_text(declared, **properties):
        found = Reading(content, declared, **properties)
        cells = [[cell or None for cell in row] for row in found.rows]
        return found.names, cells, len(found.faults), sum(found.skipped.values())

    def from_sheet(declared, **properties):
        grid = (Line(number, cells) for number, cells in enumerate(lines, 1))
        table = read_table(grid, request_of("a.xlsx", declared, properties))
        found = list(table.rows)
        cells = [row.cells for row in found if not row.fault]
        return list(table.layout.names.values()), cells, len(found) - len(cells), table.skipped.total()

    readings = refusals = 0
    for seed in range(250):
        pick = random.Random(seed)
        names, rows, lines, header_row, has_totals = random_file(pick)
        content = as_csv(lines, pick)
        expected = (names, rows, has_totals, len(lines) - 1 - len(rows) - has_totals)
        for read in (from_text, from_sheet):
            for declared in ((), names, names[-1:]):
                readings += 1
                try:
                    found = read(declared)
                except BadData as error:
                    refusals += 1
                    assert "`header_row`" in str(error), content
                    found = read(declared, header_row=header_row)
                assert found == expected, (seed, declared, content)
    assert refusals < readings / 10


def test_a_sample_with_no_header_takes_the_declared_names():
    upload = read_upload("a.csv", b"1,Ann,x\n", Properties(header_row=0), Input(columns={}))
    frame, _ = frame_of(upload, Schema({"id": TEXT, "name": TEXT}), None, None)
    assert frame.drop(FAULT).collect().to_dicts() == [{"id": "1", "name": "Ann", "column_3": "x"}]
