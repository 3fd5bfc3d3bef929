import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tidegate_cli.main import COMMANDS, main

PIPELINE = """\
kind: pipeline
name: orders
inputs:
  orders: {columns: {email: text, total: "decimal(6,2)"}}
steps:
  - trim:
      columns:
        - email
  - check: {name: positive, rule: total > 0}
tests:
  - name: trims
    given: {orders: [{email: " a ", total: 1.5, note: x}, {total: 0}]}
    expect:
      result:
        - {Email: a, total: 1.50, note: x}
      rejected: [{_step: positive, _row: 2}]
"""
SERVICE = "kind: service\nname: s\npipeline: orders\nengine: ${SITE}\n"


@pytest.fixture
def tidegate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, text in files.items():
            Path(f"{name}.yaml").write_text(text)
        monkeypatch.setattr(sys, "argv", ["tidegate", *command.split(), *(f"{name}.yaml" for name in files)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, *capsys.readouterr()

    return run


def test_validate(tidegate):
    code, out, _ = tidegate("validate --var SITE=plant", orders=PIPELINE, s=SERVICE)
    assert (code, out) == (0, 'orders.yaml: pipeline "orders" is valid\ns.yaml: service "s" is valid\n')
    assert "without its pipeline" in tidegate("validate --var SITE=plant", s=SERVICE)[1]
    assert tidegate("validate --var SITE", s=SERVICE)[0] == 2


def test_validate_checks_a_batch_against_its_pipeline(tidegate):
    batch = """\
kind: batch
name: nightly
pipeline: orders
inputs: {orders: {connection: files, dataset: in.csv}}
outputs: {result: {connection: files, dataset: out.csv, mode: drop}}
"""
    assert tidegate("validate", orders=PIPELINE, b=batch)[::2] == (0, "")
    code, _, err = tidegate("validate", orders=PIPELINE, b=batch.replace("{orders", "{order"))
    assert code == 1
    assert 'b.yaml:4: no input "order"; did you mean "orders"?' in err


def test_the_help_cuts_no_command_s_summary_short(tidegate, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lists = [tidegate(f"{name} --help")[1].partition("\nCommands:")[2] for name in ("", *COMMANDS)]
    assert COMMANDS["demo"][1] in " ".join(lists[0].split())
    assert re.findall(r".*\.\.\.", "".join(lists)) == []


def test_validate_matches_names_in_any_letter_case_as_apply_does(tidegate):
    service = SERVICE.replace("orders", "Orders") + "output: none\n"
    assert 'no output "none"' in tidegate("validate --var SITE=plant", orders=PIPELINE, s=service)[2]
    again = PIPELINE.replace("name: orders", "name: Orders")
    assert "another pipeline is named" in tidegate("validate", orders=PIPELINE, again=again)[2]


def test_validate_gives_the_line_of_the_very_option(tidegate):
    code, out, err = tidegate("validate", orders=PIPELINE.replace("- email", "- emial"))
    assert (code, out, err) == (1, "", 'orders.yaml:8: no column "emial"; did you mean "email"?\n')


def test_validate_reports_on_every_file(tidegate):
    files = {"broken": "a: [", "orders": PIPELINE, "again": PIPELINE, "s": SERVICE + "output: x"}
    code, out, _ = tidegate("validate --json --var SITE=plant", **files)
    assert (code, json.loads(out)["valid"]) == (1, False)
    assert [each["place"] for each in json.loads(out)["problems"]] == [
        "broken.yaml:1",
        "again.yaml:2",
        "s.yaml:5",
    ]


def test_one_documents_wrong_key_or_file_hides_nothing_of_the_next(tidegate):
    no_table = PIPELINE.replace(
        "check: {name: positive, rule: total > 0}", "table_lookup: {column: email, file: x.csv}"
    )
    documents = [PIPELINE + "timeot: 1h\n", no_table, PIPELINE.replace("- email", "- emial")]
    code, _, err = tidegate("validate", orders="---\n".join(documents))
    assert code == 1
    assert [line.split(":")[1] for line in err.splitlines()] == ["17", "27", "43"]


def test_tests_pass(tidegate):
    assert tidegate("test", orders=PIPELINE)[:2] == (0, "ok   orders: trims\n1 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("Email: a", "Email: b", 'orders.yaml:15: row 1, "Email": expected "b", got "a"'),
        ("total: 1.50", "total: null", 'orders.yaml:15: row 1, "total": expected null, got 1.50'),
        (
            "total: 1.50",
            "total: x",
            'orders.yaml:15: row 1, "total": "x" is not a valid decimal(6,2); got 1.50',
        ),
        ("Email: a", "mail: a", 'orders.yaml:15: no column "mail"; did you mean "email"?'),
        ("_row: 2", "_row: 1", 'orders.yaml:16: row 1, "_row": expected 1, got 2'),
        (
            "total > 0",
            "total > 5",
            "orders.yaml:14: expected 1 row, got 0; positive rejected row 1 (total > 5: false)",
        ),
        ("total > 0", "1 / total > 0, on_error: fail", 'orders.yaml:11: step "positive" of "main", row 2'),
    ],
)
def test_a_difference_has_its_line(tidegate, old, new, difference):
    code, out, _ = tidegate("test", orders=PIPELINE.replace(old, new))
    assert code == 1
    assert difference in out


def test_tests_as_json(tidegate):
    code, out, _ = tidegate("test --json", orders=PIPELINE.replace("Email: a", "Email: b"))
    assert (code, json.loads(out)["failed"]) == (1, 1)
    assert json.loads(out)["tests"][0]["differences"][0]["place"] == "orders.yaml:15"


def test_no_tests_is_no_success(tidegate):
    assert tidegate("test", orders=PIPELINE.partition("tests:")[0])[0] == 1


def test_steps(tidegate):
    assert re.search(r"^trim +Removes white space", tidegate("steps")[1], re.MULTILINE)
    assert "`region_column`" in tidegate("steps standardize_phone")[1]
    assert json.loads(tidegate("steps join --json")[1])["options"]["required"] == ["with", "on"]
    assert tidegate("steps jion")[::2] == (1, 'no step "jion"; did you mean "join"?\n')


def test_the_schema_leads_to_each_steps_options(tidegate):
    text = tidegate("schema")[1]
    definitions = json.loads(text)["$defs"]

    def follow(reference):
        return definitions[reference["$ref"].removeprefix("#/$defs/")]

    for owner in ("Pipeline", "Node"):
        entry = follow(definitions[owner]["properties"]["steps"]["items"])
        assert follow(entry["properties"]["change_case"])["properties"]["to"]["enum"] == [
            "upper",
            "lower",
            "title",
            "name",
        ]
    assert set(re.findall(r'"#/\$defs/(\w+)"', text)) <= set(definitions)


@pytest.mark.parametrize("name", ["ग्राहक सूची", "ลูกค้า", "Cafe\u0301"])
def test_a_name_in_any_script_is_valid_and_printed_in_any_locale(name, tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text(PIPELINE.replace("name: orders", f"name: {name}"), encoding="utf-8")
    command = [Path(sys.executable).with_name("tidegate"), "validate", file]
    done = subprocess.run(command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert f'pipeline "{name}" is valid' in done.stdout.decode()
