"""The `--var NAME=VALUE` option."""

import re
from typing import Annotated

import typer

Variables = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="NAME=VALUE", help="Fills ${NAME} in run configurations. May be repeated."),
]


def parse_variables(given: list[str] | None) -> dict[str, str]:
    variables = {}
    for each in given or ():
        name, equals, value = each.partition("=")
        if not equals or not re.fullmatch(r"\w+", name):
            raise typer.BadParameter("write NAME=VALUE, such as SITE=plant-1", param_hint="--var")
        variables[name] = value
    return variables
