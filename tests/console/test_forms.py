"""Forms give back what they were given, with only the edit changed."""

from playwright.sync_api import expect

from tests.console.editor import ORDERS, choose, draft_of, saved
from tests.console.visits import press
from tidegate.steps.catalog import built_in_steps


def test_a_plug_ins_settings_keep_their_types_and_nesting(cluster, page):
    settings = {"Scaling": {"Gain": 2}, "code": "7", "none": {}, "tags": [True, None]}
    steps = [{"plugin": {"module": "scaling", "class": "Scale", "settings": settings}}]
    inputs = {name: {"columns": {"id": "text"}} for name in ("rows", "other")}
    document = {"kind": "pipeline", "name": "nested", "inputs": inputs, "steps": steps}
    cluster.api("PUT", "pipelines/nested/draft", {"document": document})
    page.visit("/pipelines/nested")
    choose(page, "plugin")
    expect(page.get_by_label("Settings 2: value", exact=True)).to_have_value('"7"')
    page.get_by_label("Settings 1: value 1: value", exact=True).fill("2.5")
    page.get_by_label("Settings 2: value", exact=True).fill('"8"')
    choose(page, "Input rows")
    press(page.locator("#inspector"), "Remove")
    expect(page.locator("#graph")).to_contain_text('"rows"')
    saved(page)
    settings |= {"Scaling": {"Gain": 2.5}, "code": "8"}
    assert draft_of(cluster, "nested")["nodes"] == {"main": {"from": "rows", "steps": steps}}


def test_a_control_follows_unions_inside_unions(page):
    options = {name: step.model_json_schema()["properties"] for name, step in built_in_steps().items()}
    cases = [
        [options["enrich"]["columns"], '{"a": "b"}', "0.8"],
        [options["match"]["compare"], '{"a": 1}', "0.8"],
        [options["match"]["compare"], '{"a": 1}', "exact"],
        [options["table_lookup"]["table"], '{"a": 1}', "1.50"],
    ]
    read = page.evaluate(
        """async (cases) => {
          const { control } = await import("/static/editor/controls.js");
          const { parse } = await import("/static/ordered.js");
          return cases.map(([schema, value, typed]) => {
            const made = control(schema, parse(value), { key: "x", label: "X", columns: [] });
            made.element.querySelector("[aria-label='X 1: value']").value = typed;
            return made.read().get("a");
          });
        }""",
        cases,
    )
    assert read == ["0.8", 0.8, "exact", "1.50"]


def test_a_named_step_gets_its_whole_form_once_its_site_has_answered(cluster, page):
    inputs = {"rows": {"columns": {"id": "text"}}}
    document = {"kind": "pipeline", "name": "late", "inputs": inputs, "steps": [{"hot": {"file": "a"}}]}
    cluster.api("PUT", "pipelines/late/draft", {"document": document})
    properties = {key: {"type": "string"} for key in ("file", "name", "description")}
    held = []
    with page.expect_request("**/sites/cloud/steps"):
        page.route("**/sites/cloud/steps", lambda route: held.append(route), times=1)
        page.visit("/pipelines/late")
    page.locator("#graph").get_by_role("button", name="hot").click()
    held[0].fulfill(json=[{"name": "hot", "summary": "", "options": {"properties": properties}}])
    expect(page.get_by_label("File", exact=True)).to_have_value("a")


def test_the_timeout_dialog_saves_only_what_was_changed_in_it(cluster, page):
    cluster.apply(ORDERS.format(name="timed"))
    page.visit("/?search=timed")
    press(page, "Actions for timed")
    press(page, "Pipeline Run Timeout")
    page.get_by_label("Hours").fill("3")
    cluster.api("PATCH", "pipelines/timed/settings", {"rerun_attempts": 4})
    press(page, "Save")
    expect(page.locator("#notice")).to_have_text("Saved")
    document = cluster.api("GET", "pipelines/timed")["document"]
    assert (document["timeout"], document["rerun_attempts"]) == ("3h0m", 4)


def test_a_text_option_with_a_default_can_be_made_empty(cluster, page):
    options = {"columns": ["id"], "into": "line"}
    inputs = {"rows": {"columns": {"id": "text"}}}
    document = {"kind": "pipeline", "name": "glued", "inputs": inputs, "steps": [{"concat": options}]}
    cluster.api("PUT", "pipelines/glued/draft", {"document": document})
    for is_empty, more in ((True, {"separator": ""}), (False, {})):
        page.visit("/pipelines/glued")
        choose(page, "concat")
        with page.expect_response("**/glued/draft"):
            page.get_by_label("Separator: empty text").set_checked(is_empty)
        assert draft_of(cluster, "glued")["steps"] == [{"concat": options | more}]
