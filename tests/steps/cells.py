"""Runs one step on a column `s`."""

from tests.engines.running import plan_of, spelt


def results(run, keyword, options, cells):
    """For each cell, the spelling of its result, or its reason after `!`."""
    answer = run(plan_of({"s": "text"}, [{keyword: options}]), [{"s": cell} for cell in cells])
    found = [spelt(record["s"]) for record in answer["records"]]
    for rejection in answer["rejected"]:
        found.insert(rejection["index"], "!" + rejection["reason"].removeprefix("s: "))
    return found


def assert_gives(run, keyword, options, expected):
    """A reason is given by its first words."""
    found = results(run, keyword, options, expected)
    shortened = [
        wanted if wanted and wanted[0] == "!" and (each or "").startswith(wanted) else each
        for each, wanted in zip(found, expected.values(), strict=True)
    ]
    assert dict(zip(expected, shortened, strict=True)) == expected
