import random

import pytest

from tidegate.schema.errors import Invalid
from tidegate.spec import yaml_text
from tidegate.spec.documents import read_documents

HEAD = "kind: pipeline\nname: p\n"
BODY = "inputs:\n  rows:\n    columns: {id: text}\nsteps: []\n"
ALIASES = "a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **variables):
        file = (tmp_path / "p.yaml").relative_to(tmp_path)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [document for document, _ in read_documents([file], variables)]

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + BODY + "timout: 1h", 'p.yaml:7: no key "timout"; did you mean "timeout"?'),
        (
            HEAD + BODY.replace("    col", "    extras: pass\n    col"),
            'p.yaml:5: no key "extras"; did you mean "extra"?',
        ),
        (HEAD + BODY.replace("text", "txt"), 'p.yaml:5: no type "txt"; did you mean "text"?'),
        (
            HEAD + BODY.replace("text", "decimal(18,2)"),
            "p.yaml:5: a decimal states its digits and places, in quotes",
        ),
        (HEAD + BODY.replace("text", "text, ID: text"), 'p.yaml:5: two columns are named "ID"'),
        (HEAD + BODY.replace("id:", "_row:"), 'p.yaml:5: the column name "_row" is kept'),
        (HEAD + BODY.replace("rows", "Main"), 'another input or node is named "main"'),
        (HEAD + BODY + "name: q", 'p.yaml:7: the key "name" is given twice'),
        (HEAD + BODY + "timeout: soon", 'p.yaml:7: "soon" is not a duration'),
        (HEAD + BODY + "---\nkind: servise", 'p.yaml:8: no kind "servise"; did you mean "service"?'),
        (HEAD, 'p.yaml:1: "inputs" is required'),
        ("kind: service\nname: s\npipeline: p\nengine: ${SITE}", "p.yaml:4: ${SITE} has no value"),
        ("a: [1\nb: 2", "p.yaml:2: not valid YAML"),
        ("# nothing", "p.yaml: holds no document"),
        ("é".encode("latin-1"), "p.yaml: is not UTF-8"),
        ("#" * (yaml_text.MAX_CHARACTERS + 1), "more than 33,554,432 characters"),
        ("[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("&a [*a]", "nested more than 32 deep"),
        (ALIASES, "more than 200,000 values"),
    ],
    ids=lambda text: text[-24:],
)
def test_refusal(read, text, message):
    with pytest.raises(Invalid) as caught:
        read(text)
    assert message in str(caught.value)


def test_scalars_keep_their_text():
    ((data, lines),) = yaml_text.load("on: [NO, 007, 0.10, 1e5, 2024-01-31]\nb: [12, true, null]", "")
    assert data == {"on": ["NO", "007", "0.10", "1e5", "2024-01-31"], "b": [12, True, None]}
    assert lines["b", 1] == 2


def test_variables_fill_run_configurations_only(read):
    text = (
        "\ufeff"
        + HEAD
        + BODY
        + "description: ${A}\n---\nkind: service\nname: s\npipeline: p\ndescription: ${A}"
    )
    assert [document.description for document in read(text, A="x: [y")] == ["${A}", "x: [y"]


def test_rerun_settings_are_outside_the_version(read):
    texts = (HEAD + BODY, HEAD + BODY + "timeout: 1h\nrerun_attempts: 2", HEAD + BODY.replace("text", "date"))
    plain, rerun, changed = (read(text)[0].digest() for text in texts)
    assert plain == rerun != changed


def test_any_text_is_read_back_as_it_was_written():
    dice = random.Random(1)
    pieces = [
        *"a \n\t\r'\"\\#-é😀\x85\u2028\xa0\x1f\ufeff~=",
        "  ",
        ": ",
        "007",
        "null",
        "<<",
        "true",
        "x" * 30,
    ]
    texts = ["".join(dice.choices(pieces, k=dice.choice([0, 1, 2, 40]))) for _ in range(400)]
    table = dict(zip(texts[::2], texts[1::2], strict=True))
    assert yaml_text.load(yaml_text.dump([{"table": table}]), "")[0][0] == {"table": table}


def test_reading_stops_at_too_many_values(monkeypatch):
    monkeypatch.setattr(yaml_text, "MAX_VALUES", 10)
    with pytest.raises(Invalid, match="more than 10 values"):
        yaml_text.load("[" + "1, " * 100 + "}", "")
