"""The options of `match` that read other inputs: `row_id`, `ids` and `decisions`; and what a run reports."""

import json
import subprocess

import pytest

from tests.cluster import TIDEGATE
from tests.engines.running import as_batch, on_frames, plan_of
from tidegate.schema.errors import BadData, Invalid

engines = pytest.mark.parametrize("run", [on_frames, as_batch])

PEOPLE = {"id": "text", "name": "text", "email": "text"}
KNOWN = {"id": "text", "customer": "text"}
REVIEWED = {"left_id": "text", "right_id": "text", "same": "boolean"}
ADA, GRACE, MARY = (
    {"name": "Ada Lovelace", "email": "ada@example.org"},
    {"name": "Grace Hopper", "email": "grace@navy.example"},
    {"name": "Mary Somerville", "email": "ms@science.example"},
)
ROWS = [{"id": key, **person} for key, person in zip("abcde", (ADA, ADA, GRACE, MARY, {}), strict=True)]
MATCH = {"columns": ["name", "email"], "row_id": "id"}
IDS = {"from": "known", "column": "customer"}


def decided(run, *decisions):
    plan = plan_of(PEOPLE, [{"match": {**MATCH, "decisions": "reviewed"}}], {"reviewed": REVIEWED})
    groups = {}
    for row in run(plan, ROWS, reviewed=[dict(zip(REVIEWED, each, strict=True)) for each in decisions])[
        "records"
    ]:
        groups[row["match_group"]] = groups.get(row["match_group"], "") + row["id"]
    return list(groups.values())


@engines
def test_decisions_win(run):
    assert decided(run) == ["ab", "c", "d", "e"]
    assert decided(run, ("b", "a", False), ("c", "e", True)) == ["a", "b", "ce", "d"]
    assert decided(run, ("a", "gone", True), (None, "c", True), ("c", "d", None)) == ["ab", "c", "d", "e"]


@engines
def test_contradictory_decisions_are_named_by_their_rows(run):
    decisions = [("gone", "a", True), ("a", "c", True), ("a", "e", True), ("a", "d", False), ("d", "c", True)]
    with pytest.raises(
        BadData, match='in "reviewed", row 4 says that two rows differ, but by rows 2 and 5 they'
    ):
        decided(run, *decisions)
    with pytest.raises(BadData, match="row 1 says that a row differs from itself"):
        decided(run, ("a", "a", False))


@engines
@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["skip", "secret", None, " "], r'row_id \("id"\) is null or blank in rows 3 and 4;'),
        (["skip", "secret", "b", "secret"], r'rows 2 and 4 have the same row_id \("id"\);'),
    ],
)
def test_a_row_id_must_name_one_row(run, ids, message):
    steps = [{"filter": {"where": "id is distinct from 'skip'"}}, {"match": MATCH}]
    with pytest.raises(BadData, match=f'^step "match#2" of "main": {message}') as caught:
        run(plan_of(PEOPLE, steps), [{"id": each, **ADA} for each in ids])
    assert "secret" not in str(caught.value)


@engines
def test_a_row_id_may_have_several_columns_of_any_type(run):
    key = {"source": "text", "number": "integer"}
    step = {"match": {**MATCH, "row_id": list(key), "ids": IDS}}
    plan = plan_of(PEOPLE | key, [step], {"known": {**key, "Customer": "text"}})
    rows = [{"source": "a1", "number": 1, **ADA}, {"source": "a", "number": 11, **GRACE}]
    new, old = run(plan, rows, known=[{"source": "a", "number": 11, "Customer": "C7"}])["records"]
    assert (old["customer"], new["customer"][0]) == ("C7", "m")


@pytest.mark.parametrize(
    ("options", "other", "message"),
    [
        ({"ids": IDS, "row_id": None}, KNOWN, 'ids: this needs "row_id"'),
        ({"ids": IDS}, {"customer": "text"}, '"known" needs the text column "id"'),
        (
            {"ids": IDS},
            {**KNOWN, "customer": "integer"},
            '"customer" of "known" is integer, but must be text',
        ),
        ({"ids": {**IDS, "column": "name"}}, PEOPLE, 'there is a column "name" already'),
        ({"ids": {**IDS, "column": "match_score"}}, KNOWN, "of its own"),
        ({"ids": {"from": "known"}}, KNOWN, "column"),
        ({"decisions": "known"}, {"left_id": "text"}, '"known" needs the text column "right_id"'),
    ],
)
def test_wrong_options_give_one_problem(options, other, message):
    with pytest.raises(Invalid, match=message) as caught:
        plan_of(PEOPLE, [{"match": {**MATCH, **options}}], {"known": other})
    assert len(caught.value.problems) == 1


def test_a_masked_row_id_is_a_secret_of_the_other_inputs_too():
    steps = [{"match": {**MATCH, "decisions": "reviewed"}}, {"mask": {"columns": "id", "method": "redact"}}]
    assert plan_of(PEOPLE, steps, {"reviewed": REVIEWED}).inputs["reviewed"].has_secrets


def test_three_nights_on_the_command_line(tmp_path):
    inputs = {"rows": PEOPLE, "known": KNOWN, "reviewed": REVIEWED}
    document = {
        "kind": "pipeline",
        "name": "p",
        "inputs": {name: {"columns": columns} for name, columns in inputs.items()},
        "steps": [{"match": {**MATCH, "ids": IDS, "decisions": "reviewed", "explain": True}}],
        "tests": [
            {
                "name": "keeps an id",
                "given": {"rows": ROWS[:2], "known": [{"id": "b", "customer": "C1"}], "reviewed": []},
                "expect": {"result": [{"id": "a", "customer": "C1"}, {"id": "b", "customer": "C1"}]},
            }
        ],
    }
    (tmp_path / "p.yaml").write_text(json.dumps(document))
    (tmp_path / "reviewed.csv").write_text("left_id,right_id,same\na,gone,true\n")

    def tidegate(line):
        done = subprocess.run([*TIDEGATE, *line.split()], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def night(rows, more=""):
        lines = ["id,name,email", *(",".join(row.values()) for row in rows)]
        (tmp_path / "in.csv").write_text("\n".join(lines) + "\n")
        shown = tidegate(
            "run-local p.yaml -i rows=in.csv -i known=out.csv -i reviewed=reviewed.csv -o out.csv "
            f"--mode truncate --if-missing known=empty {more}"
        )
        header, *written = (tmp_path / "out.csv").read_text().splitlines()
        assert header.endswith("match_group,match_score,match_reason,customer")
        return shown, {line[0]: line.rpartition(",")[2] for line in written}

    shown, first = night([ROWS[0], ROWS[2]])
    assert "match#1: groups 2, rows matched 0, largest group 1, doubtful pairs 0," in shown
    assert 'Note: step "match#1" of "main" matched no rows' in shown
    shown, second = night(ROWS[:4], "--json")
    record = json.loads(shown)
    counts = {"groups": 3, "rows_matched": 2, "largest_group": 2, "doubtful_pairs": 0}
    assert record["nodes"]["main"]["matches"] == {"match#1": {**counts, "decisions_ignored": 1, "new_ids": 1}}
    assert record["notes"] == []
    assert (second["a"], second["b"], second["c"]) == (first["a"], first["a"], first["c"])
    assert night([ROWS[3], ROWS[1]])[1] == {"b": first["a"], "d": second["d"]}
    tidegate("test p.yaml")
