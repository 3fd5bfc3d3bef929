"""`engines` and `datasets`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tidegate.schema.errors import Invalid, NotFound
from tidegate.schema.names import fold, quoted, unknown
from tidegate_cli.client import Client, path_of
from tidegate_cli.output import Json, print_json, print_table

app = typer.Typer()


@app.command()
def engines(as_json: Json = False) -> None:
    listed = Client.configured().send("GET", "engines")
    if as_json:
        return print_json(listed)
    rows = [
        [
            engine["name"],
            engine["online"],
            each.get("name"),
            each.get("kind"),
            ["read", *each["allow"]] if each else None,
        ]
        for engine in listed
        for each in engine["connections"] or [{}]
    ]
    return print_table(["engine", "online", "connection", "kind", "allows"], rows)


def site_with(client: Client, connection: str) -> str:
    known = [
        (engine["name"], each["name"])
        for engine in client.send("GET", "engines")
        for each in engine["connections"]
    ]
    sites: list[str] = [site for site, name in known if fold(name) == fold(connection)]
    if not sites:
        raise NotFound(unknown("connection", connection, [name for _, name in known]))
    if len(set(sites)) > 1:
        raise Invalid(f"{' and '.join(sites)} each have a connection {quoted(connection)}; pass --site")
    return sites[0]


def _from_home(home: Path, connection: str, dataset: str | None, properties: dict[str, Any]) -> Any:
    import msgspec

    from tidegate.site.datasets import describe
    from tidegate.site.messages import DatasetQuery

    found = msgspec.to_builtins(describe(home, DatasetQuery(connection, dataset, properties)))
    return found[0] if dataset else found


@app.command()
def datasets(
    connection: str,
    dataset: Annotated[str | None, typer.Argument(help="Show this one's columns.")] = None,
    site: Annotated[str | None, typer.Option(help="Needed if several have the connection.")] = None,
    home: Annotated[
        Path | None, typer.Option(metavar="D", help="Look from this site's home, with no gateway.")
    ] = None,
    properties: Annotated[
        list[str] | None, typer.Option("--property", metavar="K=V", help="Such as sheet=Orders. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    given = {key: value for key, _, value in (each.partition("=") for each in properties or [])}
    if home:
        found = _from_home(home, connection, dataset, given)
    else:
        client = Client.configured()
        site = site or site_with(client, connection)
        if dataset:
            body = {"connection": connection, "dataset": dataset, "properties": given}
            found = client.send("POST", path_of("sites", site, "schemas"), body)
        else:
            found = client.send("GET", path_of("sites", site, "connections", connection, "datasets"))
    if as_json:
        print_json(found)
    elif dataset:
        print_table(["column", "type"], found["columns"].items())
    else:
        print_table(["dataset"], [[each["name"]] for each in found])
