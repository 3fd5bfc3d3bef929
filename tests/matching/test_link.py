"""The step `link`, in batches and on the engines of a call."""

import polars as pl
import pytest

from tests.engines.running import as_batch, exactly, further_inputs, on_frames, plan_of
from tidegate.engines.frame.master_index import MasterIndex
from tidegate.engines.frame.nodes import run_node
from tidegate.engines.frame.outcome import execute
from tidegate.engines.frame.sources import streamed
from tidegate.engines.pipeline_tests import differences
from tidegate.engines.registry import connection_engines
from tidegate.engines.row.program import RowProgram
from tidegate.engines.service import compile_service
from tidegate.plan.masters import without_masters
from tidegate.plan.secrets import hiding_secrets
from tidegate.schema.errors import Invalid
from tidegate.services.lookups.copy_file import Layout, write_copy
from tidegate.services.lookups.index_file import write_index
from tidegate.spec.pipeline import PipelineTest

PERSON = {"name": "text", "email": "text"}
MASTER = {"id": "integer", **PERSON}
ADA, GRACE, MARY = (
    {"name": "Ada Lovelace", "email": "ada@example.org"},
    {"name": "Grace Hopper", "email": "grace@navy.example"},
    {"name": "Mary Somerville", "email": "ms@science.example"},
)
SLIP = {**ADA, "name": "ADA LOVELCAE"}
KNOWN = [{"id": 1, **ADA}, {"id": 2, **GRACE}]
LINK = {"with": "master", "on": ["name", "email"]}


@pytest.fixture(params=["batch", "frames", "indexed"])
def run(request, tmp_path_factory):
    def indexed(plan, records, **tables):
        """As a service does: from copies to an index in a file, which generated Python asks."""
        folder = tmp_path_factory.mktemp("index")
        for name, rows in further_inputs(plan, tables).items():
            (folder / name).touch()
            write_copy(folder / name, Layout(plan.schema_of(name), ()), rows.rows())
        served, masters = without_masters(plan, "rows", plan.outputs["result"], folder.joinpath)
        for name, master in masters.items():
            write_index(master, {each: folder / each for each in master.inputs}, folder / name)
        program = compile_service(served, "rows", "result")
        assert isinstance(program, RowProgram)
        assert not program.reads
        return program(records, {})

    return {"batch": as_batch, "frames": on_frames, "indexed": indexed}[request.param]


def ids(run, rows, master=KNOWN, here=PERSON, there=MASTER, **options):
    plan = plan_of(here, [{"link": {**LINK, **options}}], {"master": there})
    return [row["id"] for row in run(plan, rows, master=master)["records"]]


@pytest.mark.parametrize(
    ("how", "names", "filtered", "added"),
    [
        ("left", [MARY, SLIP, GRACE], [], ["id", "link_score"]),
        ("inner", [SLIP, GRACE], [0], ["id", "link_score"]),
        ("anti", [MARY], [2, 3], []),
    ],
)
def test_every_row_is_accounted_for(run, how, names, filtered, added):
    steps = [{"check": {"rule": "name is not null"}}, {"link": {**LINK, "how": how}}]
    rows = [MARY, {"email": ADA["email"]}, SLIP, GRACE]
    answer = run(plan_of(PERSON, steps, {"master": MASTER}), rows, master=KNOWN)
    assert [{name: row[name] for name in PERSON} for row in answer["records"]] == names
    assert list(answer["records"][0]) == [*PERSON, *added]
    assert ([each["index"] for each in answer["rejected"]], answer["filtered"]) == ([1], filtered)


def test_blanks_and_an_empty_master_link_nothing(run):
    blanks = [{}, {"name": " ", "email": ""}]
    assert ids(run, [*blanks, ADA], [*KNOWN, {"id": 3}, {"id": 4, **blanks[1]}]) == [None, None, 1]
    assert ids(run, blanks) == [None, None]
    assert ids(run, [ADA, {}], []) == ids(run, [ADA, {}], [{"id": 1}]) == [None, None]
    assert ids(run, []) == []


def test_one_to_one_gives_a_row_to_the_likest_that_is_still_there(run):
    assert ids(run, [SLIP, ADA]) == [1, 1]
    assert ids(run, [SLIP, ADA], one_to_one=True) == [None, 1]
    steps = [{"filter": {"where": "name <> 'Ada Lovelace'"}}, {"link": {**LINK, "one_to_one": True}}]
    answer = run(plan_of(PERSON, steps, {"master": MASTER}), [ADA, SLIP], master=KNOWN)
    assert [row["id"] for row in answer["records"]] == [1]


def test_options_say_how_rows_are_compared(run):
    assert ids(run, [SLIP, ADA], compare={"name": "exact"}, must_agree="name") == [None, 1]
    assert ids(run, [{"name": ADA["name"]}, ADA], must_agree="email") == [None, 1]
    assert ids(run, [SLIP, ADA], keys=["name"]) == [None, 1]
    here, there = {**PERSON, "shop": "text"}, {**MASTER, "shop": "integer"}
    master = [{"id": 1, "shop": 7, **ADA}, {"id": 2, "shop": 8, **ADA}]
    rows = [{**ADA, "shop": shop} for shop in ("8", "7", "9")]
    assert ids(run, rows, master, here, there, keys=["shop"]) == [2, 1, None]


def test_may_differ_and_threshold(run):
    def score(**options):
        plan = plan_of(PERSON, [{"link": {**LINK, **options}}], {"master": MASTER})
        return run(plan, [{**ADA, "email": "countess@post.example"}], master=KNOWN)["records"][0][
            "link_score"
        ]

    lenient = score(may_differ="email", threshold=1e-9)
    assert (score(threshold=1e-9) or 0) < lenient < 1
    assert score(may_differ="email", threshold=(1 + lenient) / 2) is None


@pytest.mark.parametrize(
    ("here", "there", "how", "near", "far", "stored"),
    [
        ("text", "date", "fuzzy", "10 Dec 1815", "3 Mar 1960", "1815-12-10"),
        ("date", "text", "fuzzy", "1815-12-10", "1960-03-03", "12/10/1815"),
        ("text", "date", 2, "1815-12-11", "unknown", "1815-12-10"),
        ("timestamp", "date", "exact", "1815-12-10T00:00:00", "1815-12-11T00:00:00", "1815-12-10"),
        ("integer", "text", "fuzzy", 90210, 11375, "90210"),
        ("integer", "decimal(5,2)", "exact", 12, 13, "12.00"),
        ("float", "integer", 1, 12.5, 13.5, 12),
        ("decimal(5,2)", "text", "exact", "1.50", "1.55", "1.5"),
    ],
)
def test_the_sides_may_have_different_types(run, here, there, how, near, far, stored):
    rows, master = [{**ADA, "ours": near}, {**ADA, "ours": far}], [{**KNOWN[0], "theirs": stored}, KNOWN[1]]
    options = {"on": {"name": "name", "email": "email", "ours": "theirs"}, "compare": {"ours": how}}
    types = {**PERSON, "ours": here}, {**MASTER, "theirs": there}
    assert ids(run, rows, master, *types, **options, must_agree="ours") == [1, None]


def test_added_cells_are_exact_whatever_their_names_and_types(run):
    cells = {
        "^a.*$": ("text", " x "),
        "price": ("decimal(6,2)", "1.50"),
        "seen": ("timestamptz", "2024-05-06T07:08:09.5Z"),
        "born": ("date", "1815-12-10"),
        "vip": ("boolean", True),
        "weight": ("float", -0.0),
    }
    there = {"*": "text", "email": "text", **{name: type_ for name, (type_, _) in cells.items()}}
    master = [{"*": ADA["name"], "email": ADA["email"], **{name: cell for name, (_, cell) in cells.items()}}]
    on, rows = {"with": "master", "on": {"name": "*", "email": "email"}}, [ADA, MARY]
    linked = run(
        plan_of(PERSON, [{"link": on}, {"drop_columns": {"columns": ["link_score"]}}], {"master": there}),
        rows,
        master=master,
    )
    joined = as_batch(plan_of(PERSON, [{"join": on}], {"master": there}), rows, master=master)
    assert exactly(linked["records"]) == exactly(joined["records"])


def test_the_master_may_come_from_any_steps(run):
    nodes = {
        "newest": {
            "from": "master",
            "steps": [{"sort": {"by": ["id"], "descending": True}}, {"distinct": {"columns": ["email"]}}],
        },
        "main": {"from": "rows", "steps": [{"link": {**LINK, "with": "newest"}}]},
    }
    plan = plan_of(PERSON, others={"master": MASTER}, nodes=nodes, outputs={"result": "main"})
    assert run(plan, [SLIP], master=[*KNOWN, {"id": 9, **ADA}])["records"][0]["id"] == 9


@pytest.mark.parametrize(
    ("options", "here", "message"),
    [
        ({"on": ["nmae"]}, {}, 'on.nmae: no column "nmae"'),
        ({"on": {"seen": "id"}}, {"seen": "date"}, '"seen" is date, but "id" of "master" is integer'),
        ({"on": ["name"]}, {}, 'columns.email: two columns would be named "email"'),
        ({"must_agree": ["age"]}, {"age": "integer"}, '"age" is not one of "on"'),
        ({"keys": ["age"]}, {"age": "integer"}, 'keys.*no column "age"'),
        ({"compare": {"name": 2}}, {}, "compare.name"),
        ({"how": "anti", "columns": ["id"]}, {}, "adds no columns"),
        ({}, {"link_score": "float"}, 'there is a column "link_score" already'),
        ({"columns": {"Link_Score": "id"}}, {}, 'there is a column "link_score" already'),
    ],
)
def test_wrong_options_are_refused_with_their_place(options, here, message):
    with pytest.raises(Invalid, match=message):
        plan_of({**PERSON, **here}, [{"link": {**LINK, **options}}], {"master": MASTER})


def test_a_pipelines_own_tests_can_link():
    plan = plan_of(PERSON, [{"link": LINK}], {"master": MASTER})
    for expected, count in ((1, 0), (2, 1)):
        test = {
            "name": "t",
            "given": {"rows": [SLIP], "master": KNOWN},
            "expect": {"result": [{"id": expected}]},
        }
        assert len(differences(plan, PipelineTest.parse(test))) == count


def test_warehouses_say_that_they_cannot():
    plan = plan_of(PERSON, [{"link": LINK}], {"master": MASTER})
    for engine in connection_engines().values():
        assert engine.refusals(plan, ["main"]) == [
            f'step "link#1" of "main": {engine.title} cannot link rows by likeness'
        ]


def test_a_masked_value_is_secret_on_both_sides():
    steps = [
        {"link": {**LINK, "on": ["email"], "columns": {"known_as": "name"}}},
        {"mask": {"columns": ["email"]}},
    ]
    plan = hiding_secrets(plan_of(PERSON, steps, {"master": MASTER}), {"rows": 1, "master": 2})
    assert (plan.inputs["rows"].hidden.secret, plan.inputs["master"].hidden.secret) == ({"email"}, {"email"})
    steps[1] = {"mask": {"columns": ["known_as"]}}
    plan = hiding_secrets(plan_of(PERSON, steps, {"master": MASTER}), {"rows": 1, "master": 2})
    assert (plan.inputs["rows"].hidden.secret, plan.inputs["master"].hidden.secret) == (set(), {"name"})


@pytest.mark.parametrize("one_to_one", [False, True])
def test_rows_stream_unless_they_compete(monkeypatch, one_to_one):
    sizes, find = [], MasterIndex.find
    monkeypatch.setattr(MasterIndex, "find", lambda *given: sizes.append(len(given[2][0])) or find(*given))
    plan = plan_of(PERSON, [{"link": {**LINK, "one_to_one": one_to_one}}], {"master": MASTER})
    parts = [
        pl.DataFrame([ADA, MARY] * 10).with_columns(_row=pl.int_range(20) + 20 * at + 1) for at in range(5)
    ]
    frames = {
        "rows": streamed(iter(parts), parts[0].schema),
        "master": pl.LazyFrame(KNOWN).with_columns(_row=1),
    }
    outcome = run_node(plan, "main", frames)
    (counts,) = execute([outcome], [])
    assert sum(sizes) == 100
    assert (max(sizes) == 100) == one_to_one
    linked = 1 if one_to_one else 50
    assert counts.matches == {"link#1": {"rows_linked": linked, "rows_not_linked": 100 - linked}}
