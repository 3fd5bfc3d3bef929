"""A run counts the cells that `on_error` clears or keeps."""

from tests.runs.site import POSITIVE, batch, file, pipeline


def test_cells_are_counted_by_step_once_and_only_in_rows_that_reach_the_step(site):
    site.put("in.csv", "n,m,a,b,mail", "1,x,1,2,a@b.org", "1,x,x,y,none", "x,x,x,x,none", "2,3,,z,none")
    site.put("more.csv", "n", "1", "1", "1")
    columns = {"n": "integer", "m": "integer", "a": "text", "b": "text", "mail": "text"}
    steps = [
        POSITIVE,
        {"parse_email": {"name": "parts", "column": "mail", "on_error": "clear"}},
        {"parse_email": {"name": "again", "column": "mail", "prefix": "again_", "on_error": "keep"}},
        {"convert": {"name": "a", "column": "a", "to": "integer", "on_error": "clear"}},
        {"convert": {"name": "b", "column": "b", "to": "integer", "on_error": "clear"}},
        {"join": {"with": "more", "on": "n", "many": True}},
        {"sort": {"by": "n"}},
        {"derive": {"name": "ratio", "column": "n", "value": "n % (n - 2)", "on_error": "keep"}},
        {"derive": {"name": "fine", "column": "n", "value": "n + 1", "on_error": "clear"}},
        {"filter": {"where": "1 % (n - n) = 0", "on_error": "clear"}},
    ]
    inputs = {"rows": {"columns": columns, "on_error": "clear"}, "more": {"columns": {"n": "integer"}}}
    bound = batch(
        inputs={"rows": file("in.csv"), "more": file("more.csv")}, rejected=file("no.csv", "append")
    )
    run = site.run(pipeline(inputs=inputs, steps=steps), bound)
    assert run.status == "succeeded", run.error
    assert run.nodes["main"].cells_cleared == {"read": 4, "parts": 2, "a": 1, "b": 2}
    assert run.nodes["main"].cells_kept == {"again": 2, "ratio": 1}
    assert run.nodes["more"].cells_cleared == {}
