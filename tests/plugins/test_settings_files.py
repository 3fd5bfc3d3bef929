import json

import pytest

from tests.plugins.homes import step, write_settings
from tidegate.settings_tables.files import read_settings


def order(table):
    return [each["plugin"]["name"] for each in table.pipeline.steps if each["plugin"]["enabled"]]


CHAIN = {"C": step("m.C", "b"), "A": step("m.A"), "B": {"DependsOn": "A", "Enabled": False}}


@pytest.mark.parametrize(
    "steps",
    [
        CHAIN,
        [{name: each} for name, each in CHAIN.items()],
        [{"Name": n, **each} for n, each in CHAIN.items()],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_steps_are_ordered_however_the_file_is_saved(tmp_path, steps, encoding):
    text = json.dumps({"realtime": {"PipeLineExtensions": {"Krunch": {"Analog": {"STEPS": steps}}}}})
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings" / "a.JSON").write_text(text.replace("TypeName", "typename"), encoding)
    found = read_settings(tmp_path)
    assert not found.problems
    assert order(found.tables["krunch-analog"]) == ["A", "C"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            {"Steps": {"A": step("m.A", "B"), "B": step("m.B", "A")}},
            'a cycle: "A" depends on "B" depends on "A"',
        ),
        ({"Steps": {"A": step("m.A"), "B": step("m.B", "B")}}, 'a cycle: "B" depends on "B"'),
        (
            {"Steps": {"A": step("m.A"), "B": step("m.B", "A"), "C": step("m.C", "A")}},
            'a fork: "B" and "C" each depend on "A"',
        ),
        ({"Steps": {"A": step("m.A"), "B": step("m.B")}}, '"A" and "B" are each a first step'),
        (
            {"Steps": {"Scale": step("m.A"), "B": step("m.B", "Scal")}},
            '"B" depends on no step "Scal"; did you',
        ),
        ({"Steps": {"A": step("m.A", Enabeld=False)}}, 'Steps.A.Enabeld: no key "Enabeld"; did you mean'),
        ({"Steps": {"A": {}}}, 'Steps.A: "AssemblyName" and "TypeName" are required'),
        ({"Steps": [{"A": step("m.A")}, {"a": step("m.A")}]}, 'Steps: two steps are named "a"'),
        ({"Steps": [{"Name": 5, "TypeName": "A"}, {"Name": [1], "TypeName": "A"}]}, "Steps"),
        (
            {"Steps": {"A": step("m.A")}, "CachedSettingsSections": {"RealTime": "Gains"}},
            'CachedSettingsSections: "RealTime" has no section "Gains"',
        ),
        ({"Identifier": "a b"}, '"a b" is not an identifier'),
        ([], "this should be a mapping"),
    ],
)
def test_a_fault_names_its_file_and_steps_and_costs_only_its_table(tmp_path, table, message):
    write_settings(tmp_path, "a.json", {"p": {"good": {}, "bad": table}})
    found = read_settings(tmp_path)
    assert list(found.tables) == ["p-good"]
    assert str(found.problems[0]).startswith(f"settings/a.json: p/bad: {message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"a": 1 2}', "settings/b.json:2: not valid JSON"),
        (b'/* a\nb */ {"a": 1\n2}', "settings/b.json:3: not valid JSON"),
        (b"{} /* open", "settings/b.json:1: not valid JSON"),
        (b"\r\n", "settings/b.json: the file is empty"),
        (b"[]", "settings/b.json: the file must be a JSON object"),
        (b'{"a": 1, "A": 2}', 'settings/b.json: the key "A" is given twice'),
        (b'{"a": NaN}', "settings/b.json: a number is NaN"),
        (b'{"a": "\xe9"}', "settings/b.json: is not UTF-8"),
        (b"[" * 100_000, "settings/b.json: the file is nested more than"),
    ],
    ids=range(9),
)
def test_a_broken_file_costs_no_table_without_sections(tmp_path, content, message):
    write_settings(tmp_path, "a.json", {"p": {"t": {}}})
    (tmp_path / "settings" / "b.json").write_bytes(content)
    found = read_settings(tmp_path)
    assert list(found.tables) == ["p-t"]
    assert [str(each)[: len(message)] for each in found.problems] == [message]


@pytest.mark.parametrize("broken", ["0.json", "b.json"])
def test_no_table_runs_on_sections_that_a_broken_file_might_change(tmp_path, broken):
    plain = {"Steps": {"A": step("m.A")}}
    tables = {"plain": plain, "scaled": plain | {"CachedSettingsSections": {"RealTime": "Scaling"}}}
    write_settings(tmp_path, "a.json", {"p": tables}, Scaling={"Gain": 1})
    (tmp_path / "settings" / broken).write_text('{"RealTime": {"Scaling": {"Gain": 2, "Offset": 3}}')
    found = read_settings(tmp_path)
    assert list(found.tables) == ["p-plain"]
    assert list(found.sections()) == ["p/plain"]
    assert str(found.problems[1]) == (
        f"settings/a.json: p/scaled: its sections may have values in settings/{broken}, which is broken"
    )


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ({"T": {"Steps": {"A": {"Enabled": False}}}}, "the same table is in settings/b.json: p/T"),
        ({"t": {"Steps": {"A": {"TypeName": "m.B"}}}}, "the same table is in settings/b.json: p/t"),
        ({"u": {"Identifier": "P-T"}}, 'the identifier "p-t" is also that of settings/b.json: p/u'),
    ],
)
def test_neither_of_two_tables_with_one_name_serves(tmp_path, later, message):
    write_settings(tmp_path, "a.json", {"p": {"good": {}, "t": {"Steps": {"A": step("m.A")}}}})
    write_settings(tmp_path, "b.json", {"p": later})
    found = read_settings(tmp_path)
    assert list(found.tables) == ["p-good"]
    assert f"settings/a.json: p/t: a duplicate: {message}" in map(str, found.problems)


def test_comments_trailing_commas_and_stray_spaces_are_no_content(tmp_path):
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings" / "a.json").write_text(r"""// The "plant
    {"S": {"Url": "http://a/*b*/", "Odd": ["\\", ",]\"//",], /* "Url": 1, */
      "PipelineExtensions": {"p": {"t": {"CachedSettingsSections": {"S": ["Url", "Odd"]}, "Steps": {
        "A": {"AssemblyName": "m ", "TypeName": " m.A"}, // "B": {}
      }}}}}}""")
    table = read_settings(tmp_path).tables["p-t"]
    assert table.settings == {"Url": "http://a/*b*/", "Odd": ["\\", ',]"//']}
    assert [(each["plugin"]["module"], each["plugin"]["class"]) for each in table.pipeline.steps] == [
        ("m", "m.A")
    ]


def test_sections_come_from_the_merged_files_and_stay_out_of_the_documents(tmp_path):
    tables = {
        name: {"Steps": {"A": step("m.A")}, "CachedSettingsSections": {"RealTime": section}}
        for name, section in (("one", "Scaling"), ("all", "RealTime"))
    }
    write_settings(tmp_path, "a.json", {"p": tables}, Scaling={"Gain": 1, "Password": "hunter2"})
    write_settings(tmp_path, "b.json", {}, scaling={"gain": 2})
    one, every = read_settings(tmp_path).tables.values()
    assert one.settings == {"Scaling": {"Gain": 2, "Password": "hunter2"}}
    assert every.settings["RealTime"]["Scaling"] == one.settings["Scaling"]
    assert "hunter2" not in one.pipeline.model_dump_json() + one.service.model_dump_json()


def test_legacy_execution_turns_the_steps_off(tmp_path):
    off = {"UseLegacyExecution": True, "Steps": {"A": step("m.A", "nothing")}}
    write_settings(tmp_path, "a.json", {"p": {"bare": off, "handled": off | {"Legacy": step("old.Handler")}}})
    assert [order(table) for table in read_settings(tmp_path).tables.values()] == [[], ["Legacy"]]
