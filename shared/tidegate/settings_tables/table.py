"""Makes an ordinary pipeline of one table in a settings file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, field_validator, model_validator
from pydantic.alias_generators import to_pascal

from tidegate.schema.columns import Schema
from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import fold, quoted, unknown
from tidegate.schema.problems import Problems, at
from tidegate.schema.types import parse_type
from tidegate.spec.durations import Duration
from tidegate.spec.model import Description, Model
from tidegate.spec.pipeline import Pipeline, TypeName
from tidegate.spec.service import Service, check_identifier

_LEGACY = "Legacy"


def find(members: Mapping[str, Any], key: str) -> Any:
    return next((value for name, value in members.items() if fold(name) == fold(key)), None)


class _Entry(Model):
    """Keys match in any letter case, and one that is null is left out."""

    model_config = ConfigDict(alias_generator=to_pascal)

    description: Description = ""

    @model_validator(mode="before")
    @classmethod
    def _respelt(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        spellings = {fold(to_pascal(name)): to_pascal(name) for name in cls.model_fields}
        return {spellings.get(fold(key), key): value for key, value in data.items() if value is not None}


class _Step(_Entry):
    name: str = ""
    assembly_name: str = ""
    type_name: str = ""
    depends_on: str = ""
    enabled: bool = True


class _Table(_Entry):
    identifier: str = ""
    timeout: Duration = "30s"
    columns: dict[str, TypeName] = {}
    cached_settings_sections: dict[str, str | list[str]] = {}
    use_legacy_execution: bool = False
    legacy: dict[str, Any] = {}
    steps: dict[str, Any] = {}

    @field_validator("steps", mode="before")
    @classmethod
    def _named(cls, steps: object) -> object:
        """In an array, an object either holds steps under their names, or is one step."""
        if not isinstance(steps, list):
            return steps
        named: dict[str, Any] = {}
        for item in steps:
            if not isinstance(item, dict):
                raise Invalid("each item must be an object")
            if isinstance(own := find(item, "Name"), str):
                item = {own: item}
            elif isinstance(own := find(item, "TypeName"), str):
                item = {own.rpartition(".")[2]: item}
            for name, step in item.items():
                if fold(name) in map(fold, named):
                    raise Invalid(f"two steps are named {quoted(name)}")
                named[name] = step
        return named


@dataclass(frozen=True)
class WrittenTable:
    file: str
    pipeline: str
    table: str
    entry: object

    @property
    def key(self) -> str:
        """The name by which the `table` option of a `plugin` step refers to it."""
        return f"{self.pipeline.strip()}/{self.table.strip()}"

    @property
    def place(self) -> str:
        return f"{self.file}: {self.pipeline}/{self.table}"

    def locate(self, problem: Problem) -> Problem:
        return Problem(str(problem), place=self.place)


@dataclass(frozen=True)
class SettingsTable:
    written: WrittenTable
    identifier: str
    pipeline: Pipeline
    service: Service
    settings: dict[str, Any]

    def locate(self, problem: Problem) -> Problem:
        """Gives a problem of the pipeline its place in the settings file."""
        match problem.path:
            case ("steps", int(index), *_) if self.pipeline.steps:
                name = self.pipeline.steps[index]["plugin"]["name"]
                problem = Problem(f"step {quoted(name)}: {problem.message}")
        return self.written.locate(problem)


def table_of(written: WrittenTable, merged: Mapping[str, Any]) -> SettingsTable:
    table, key = _Table.parse(written.entry), written.key
    if key.count("/") > 1 or not (written.pipeline.strip() and written.table.strip()):
        raise Invalid('the name of a pipeline or table can be neither empty nor hold a "/"')
    try:
        identifier = check_identifier(table.identifier or key.replace("/", "-"))
    except Invalid as error:
        raise Invalid(f'{error}; set "Identifier"') from None
    steps = _steps(table)
    with at("Columns"):
        Schema((name.strip(), parse_type(type_)) for name, type_ in table.columns.items())
    with at("CachedSettingsSections"):
        settings = _sections(table, merged) if any(step.enabled for step in steps.values()) else {}
    entries = [
        {
            "name": name.strip(),
            "description": step.description,
            "enabled": step.enabled,
            "module": step.assembly_name.strip(),
            "class": step.type_name.strip(),
            "table": key,
        }
        for name, step in steps.items()
    ]
    named = {"name": identifier, "description": table.description or f"The table {key}."}
    pipeline = {
        "kind": "pipeline",
        **named,
        "inputs": {"records": {"columns": table.columns, "extra": "pass"}},
        "steps": [{"plugin": entry} for entry in entries],
    }
    service = {
        "kind": "service",
        **named,
        "pipeline": identifier,
        "identifier": identifier,
        "timeout": table.timeout,
    }
    return SettingsTable(written, identifier, Pipeline.parse(pipeline), Service.parse(service), settings)


def _steps(table: _Table) -> dict[str, _Step]:
    """Returns the table's steps in the order in which they run."""
    problems, steps = Problems(), {}
    given = table.steps if not table.use_legacy_execution else {_LEGACY: table.legacy} if table.legacy else {}
    for name, entry in given.items():
        with problems.at(*([] if table.use_legacy_execution else ["Steps"]), name):
            step = steps[name] = _Step.parse(entry)
            if step.enabled and not (step.assembly_name and step.type_name):
                raise Invalid('"AssemblyName" and "TypeName" are required')
    problems.raise_any()
    return {name: steps[name] for name in _order({name: step.depends_on for name, step in steps.items()})}


def _listed(names: Iterable[str]) -> str:
    *others, last = map(quoted, names)
    return f"{', '.join(others)} and {last}"


def _order(depends_on: Mapping[str, str]) -> list[str]:
    problems, spellings = Problems(), {fold(name): name for name in depends_on}
    followers: dict[str | None, list[str]] = {}
    for name, before in depends_on.items():
        if fold(before) and fold(before) not in spellings:
            problems.add(f"{quoted(name)} depends on {unknown('step', before, depends_on)}")
        else:
            followers.setdefault(spellings[fold(before)] if fold(before) else None, []).append(name)
    for earlier, names in followers.items():
        if len(names) > 1 and earlier is None:
            problems.add(f'{_listed(names)} are each a first step; only one may have an empty "DependsOn"')
        elif len(names) > 1 and earlier:
            problems.add(f"a fork: {_listed(names)} each depend on {quoted(earlier)}; only one may")
    seen = set[str]()
    for start in depends_on:
        way, here = [], start
        while here and here not in seen:
            seen.add(here)
            way.append(here)
            here = spellings.get(fold(depends_on[here]), "")
        if here in way:
            problems.add(f"a cycle: {' depends on '.join(map(quoted, [*way[way.index(here) :], here]))}")
    problems.raise_any()
    order = followers.get(None, [])[:]
    while order and order[-1] in followers:
        order += followers[order[-1]]
    return order


def _sections(table: _Table, merged: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for silo, sections in table.cached_settings_sections.items():
        if not isinstance(members := find(merged, silo), dict):
            raise Invalid(f"the settings files have {unknown('silo', silo, merged)}")
        for section in [sections] if isinstance(sections, str) else sections:
            if fold(section) in map(fold, settings):
                raise Invalid(f"two sections are named {quoted(section)}")
            settings[section] = members if fold(section) == fold(silo) else find(members, section)
            if settings[section] is None:
                raise Invalid(f"{quoted(silo)} has {unknown('section', section, members)}")
    return settings
