"""Makes a batch document and its connections of the arguments of `run-local`."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import typer

from tidegate.connections.catalog import Entry
from tidegate.connections.files.formats import require_name
from tidegate.plan.batch import REJECTED, bind_batch
from tidegate.plugins.loader import plan_of
from tidegate.plugins.use import foreign_steps
from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import quoted, unknown
from tidegate.spec import yaml_text
from tidegate.spec.batch import Batch
from tidegate.spec.documents import Places, read_text
from tidegate.spec.pipeline import Pipeline
from tidegate_cli.dataset_arguments import in_folder, real_path, set_property
from tidegate_cli.lending import borrowed
from tidegate_cli.table_files import inline_tables


@dataclass(frozen=True)
class Arguments:
    inputs: list[str]
    outputs: list[str]
    rejected: str | None
    properties: list[str]
    mode: str | None
    max_rejected: str | None
    allow_empty: bool
    unmasked: bool
    if_missing: list[str]


class LocalBatch:
    def __init__(self, file: Path, name: str | None, arguments: Arguments, home: Path | None) -> None:
        data, places = _pipeline_in(file, name)
        with places.locating(), redirect_stdout(sys.stderr):
            self.pipeline = cast(Pipeline, inline_tables([(Pipeline.parse(data), places)])[0][0])
            self.plugins = borrowed(home) if foreign_steps(self.pipeline) else None
            plan = plan_of(self.pipeline, self.plugins)
        self._arguments = arguments
        self.connections: dict[str, Entry] = {}
        inputs = _paths("input", arguments.inputs, plan.inputs)
        self.targets = _paths("output", arguments.outputs, plan.outputs)
        """The files to write, by output."""
        if arguments.rejected:
            self.targets.setdefault(REJECTED, real_path(arguments.rejected))
        elif arguments.unmasked:
            raise typer.BadParameter("it goes with --rejected", param_hint="--unmasked")
        self._properties = _properties(arguments.properties, inputs, self.targets)
        if_missing = _if_missing(arguments.if_missing, inputs)
        document = {
            "kind": "batch",
            "name": "local",
            "pipeline": self.pipeline.name,
            "inputs": {
                name: self._dataset("input", name, path) | if_missing.get(name, {})
                for name, path in inputs.items()
            },
            "outputs": {name: self._target(name) for name in plan.outputs},
            "rejected": self._target(REJECTED) | {"unmasked": arguments.unmasked}
            if arguments.rejected
            else None,
            "max_rejected": arguments.max_rejected,
        }
        try:
            self.batch = Batch.parse(document)
            bind_batch(plan, self.batch)
        except Invalid as error:
            raise typer.BadParameter(
                "; ".join(dict.fromkeys(each.message for each in error.problems))
            ) from None
        for path in self.targets.values():
            if path.exists() and not arguments.mode:
                raise Invalid(f"{path} exists; say what becomes of it with --mode append, truncate or drop")

    def _target(self, name: str) -> dict[str, Any]:
        # Should a file appear meanwhile, an append loses none of it.
        writing = {"mode": self._arguments.mode or "append", "allow_empty": self._arguments.allow_empty}
        return self._dataset("output", name, self.targets[name]) | writing

    def _dataset(self, what: str, name: str, path: Path) -> dict[str, Any]:
        require_name(path.name)
        url, dataset = in_folder(path)
        entry = Entry(url=url, allow=["write"])
        known = (each for each, other in self.connections.items() if other == entry)
        connection = next(known, f"folder {len(self.connections) + 1}")
        self.connections[connection] = entry
        return {"connection": connection, "dataset": dataset, "properties": self._properties[what, name]}


def _pipeline_in(file: Path, name: str | None) -> tuple[object, Places]:
    """The file's other documents play no part, so their variables need no values."""
    loaded = yaml_text.load(read_text(file), str(file))
    found = [
        (data, Places(file, lines))
        for data, lines in loaded
        if not isinstance(data, dict) or data.get("kind") not in ("batch", "service")
    ]
    if not found:
        raise Invalid([Problem("holds no pipeline", place=str(file))])
    if len(found) == 1 and name is None:
        return found[0]
    named = {str(each[0].get("name")): each for each in found if isinstance(each[0], dict)}
    if name is None:
        raise typer.BadParameter(
            f"{file} has several pipelines; choose from {', '.join(named)} with --pipeline"
        )
    if name not in named:
        raise typer.BadParameter(unknown("pipeline", name, named))
    return named[name]


def _paths(what: str, given: list[str], names: Collection[str]) -> dict[str, Path]:
    """A path needs no name where only one is left for it."""
    option, paths, unnamed = f"-{what[0]}", dict[str, Path](), []
    for text in given:
        name, equals, rest = text.partition("=")
        if not equals or "/" in name or (name not in names and os.path.lexists(text)):
            unnamed.append(real_path(text))
        elif name not in names:
            raise typer.BadParameter(unknown(what, name, names), param_hint=option)
        elif name in paths:
            raise typer.BadParameter(f"the {what} {quoted(name)} is given twice", param_hint=option)
        else:
            paths[name] = real_path(rest)
    left = [name for name in names if name not in paths]
    if len(left) != len(unnamed) or len(left) > 1:
        wanted = " ".join(f"{option} {name}=PATH" for name in names)
        raise typer.BadParameter(f"the pipeline needs exactly {wanted}", param_hint=option)
    return paths | dict(zip(left, unnamed, strict=True))


def _if_missing(given: list[str], inputs: Collection[str]) -> dict[str, dict[str, str]]:
    found = {}
    for text in given:
        name, _, value = text.partition("=")
        if value not in ("empty", "fail"):
            raise typer.BadParameter("write NAME=empty, with the name of an input", param_hint="--if-missing")
        if name not in inputs:
            raise typer.BadParameter(unknown("input", name, inputs), param_hint="--if-missing")
        found[name] = {"if_missing": value}
    return found


def _properties(
    given: list[str], inputs: Collection[str], targets: Collection[str]
) -> dict[tuple[str, str], dict[str, Any]]:
    """By "input" or "output", and name. One with a name goes before one for every input."""
    found: dict[tuple[str, str], dict[str, Any]] = {("input", name): {} for name in inputs}
    found |= {("output", name): {} for name in targets}
    for text in sorted(given, key=lambda text: "." in text.partition("=")[0]):
        match = re.fullmatch(r"(?:([^=]+)\.)?(\w+)=(.*)", text, re.DOTALL)
        if match is None:
            raise typer.BadParameter("write K=V, such as encoding=windows-1252", param_hint="--property")
        owner, key, value = match.groups()
        chosen = [
            each for (what, name), each in found.items() if (name == owner if owner else what == "input")
        ]
        if not chosen:
            message = unknown("input or output", owner, [*inputs, *targets])
            raise typer.BadParameter(message, param_hint="--property")
        for properties in chosen:
            set_property(properties, key, value)
    return found
