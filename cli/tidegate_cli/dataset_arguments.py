"""A file and its properties, as the command line gives them."""

import re
from typing import Annotated, Any

import typer

from tidegate.connections.base import Connection
from tidegate.connections.kinds import FOLDER
from tidegate.local.paths import in_folder, real_path
from tidegate.schema.errors import Invalid
from tidegate.spec import yaml_text
from tidegate.spec.dataset import Properties

PropertyOptions = Annotated[
    list[str] | None,
    typer.Option("--property", metavar="K=V", help="Such as encoding=windows-1252. Repeatable."),
]


def open_file(text: str) -> tuple[Connection, str]:
    url, dataset = in_folder(real_path(text))
    return FOLDER.open(url), dataset


def set_property(properties: dict[str, Any], key: str, text: str) -> None:
    """`null_values` adds up, and is `NA,-` or a list as a document has it."""
    if key != "null_values":
        properties[key] = text
        return
    listed = yaml_text.load(text, "--property")[0][0] if text.startswith("[") else None
    properties[key] = [*properties.get(key, ()), *(listed if isinstance(listed, list) else text.split(","))]


def parse_properties(given: list[str] | None) -> Properties:
    properties: dict[str, Any] = {}
    for text in given or ():
        match = re.fullmatch(r"(\w+)=(.*)", text, re.DOTALL)
        if match is None:
            raise typer.BadParameter("write K=V, such as encoding=windows-1252", param_hint="--property")
        set_property(properties, *match.groups())
    try:
        return Properties.parse(properties)
    except Invalid as error:
        message = "; ".join(each.message for each in error.problems)
        raise typer.BadParameter(message, param_hint="--property") from None
