"""Publishes pipelines and saves run configurations, all in one transaction."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from tidegate.plan.model import Plan
from tidegate.plugins.step import Plugin
from tidegate.plugins.use import foreign_steps, outline
from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import fold, quoted
from tidegate.spec.documents import Document, parse_document
from tidegate.spec.pipeline import Pipeline
from tidegate_gateway.registry.validation import Validator
from tidegate_gateway.store import configurations, drafts, pipelines, reference
from tidegate_gateway.store.database import Database, Db

Validity = Literal["valid", "invalid", "unchecked"]


def validity(problems: list[Problem] | None) -> Validity:
    return "unchecked" if problems is None else "invalid" if problems else "valid"


@dataclass
class Applied:
    kind: str
    name: str
    change: pipelines.Change
    version: int | None = None
    engine: str | None = None
    status: Validity = "valid"
    problems: list[Problem] = field(default_factory=list)


def require_json(data: object) -> None:
    """Python's parser lets in NaN and half characters, which nothing could store or send on."""
    try:
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise Invalid("the document is not plain JSON") from None


def _named_steps(given: list[object]) -> set[str]:
    names = set[str]()
    for data in given:
        with suppress(Invalid):
            require_json(data)
            if isinstance(document := parse_document(data), Pipeline):
                names |= foreign_steps(document)
    return names - {Plugin.keyword}


def outlined(db: Db, pipeline: Pipeline, named_steps: Collection[str]) -> Plan:
    """Its outline, with the gateway's reference data. Raises `Invalid` with every problem."""
    written = pipeline.as_written()
    for path, options in reference.enrich_steps(written):
        if "data" in options:
            raise Invalid('no key "data"; `tidegate reference add` gives the gateway its data', *path, "data")
    filled, unknown = reference.with_known_columns(db, written)
    try:
        plan = outline(Pipeline.parse(filled), named_steps)
    except Invalid as error:
        told = {each.path for each in unknown}
        raise Invalid([*unknown, *(each for each in error.problems if each.path not in told)]) from None
    if unknown:
        raise Invalid(unknown)  # After a plug-in, which is as far as an outline goes.
    return plan


def _publish(db: Db, pipeline: Pipeline) -> tuple[pipelines.Change, int]:
    before = drafts.find(db, pipeline.name)
    published = pipelines.publish(db, pipeline)
    drafts.settle_samples(db, pipeline.name, before)
    return published


def _checked(db: Db, given: list[object], named_steps: set[str]) -> list[Document]:
    """The paths of problems begin with the document's index in the list."""
    documents: list[Document] = []
    problems: list[Problem] = []
    seen: set[tuple[bool, str]] = set()
    for index, data in enumerate(given):
        try:
            require_json(data)
            document = parse_document(data)
            if isinstance(document, Pipeline):
                outlined(db, document, named_steps)
            if (name := (isinstance(document, Pipeline), fold(document.name))) in seen:
                raise Invalid(f"{quoted(document.name)} is given twice", "name")
            seen.add(name)
            documents.append(document)
        except Invalid as error:
            problems += [problem.under(index) for problem in error.problems]
    if problems:
        raise Invalid(problems)
    return documents


def _save(db: Db, documents: list[Document], dry_run: bool) -> list[Applied]:
    with db.begin_nested() as savepoint:
        results = [
            Applied(each.kind, each.name, *_publish(db, each))
            if isinstance(each, Pipeline)
            else Applied(each.kind, each.name, configurations.save(db, each))
            for each in documents
        ]
        if dry_run:
            savepoint.rollback()
    return results


async def apply(
    database: Database, validator: Validator, given: list[object], dry_run: bool
) -> list[Applied]:
    """A document that is wrong in itself stops the whole. A configuration that cannot run is saved anyway."""
    wanted = await asyncio.to_thread(_named_steps, given)
    documents = await database.read(
        _checked, given, await validator.named_steps(wanted) if wanted else wanted
    )
    results = await database.write(_save, documents, dry_run)
    fresh = {
        (fold(document.name), version): document.versioned()
        for document, result in zip(documents, results, strict=True)
        if isinstance(document, Pipeline)
        for version in (None, result.version)
    }
    for document, result in zip(documents, results, strict=True):
        if isinstance(document, Pipeline):
            if result.change != "unchanged" and not dry_run:
                await validator.revalidate_all(pipeline=document.name)
            continue
        if dry_run:
            validation = await validator.validate(
                document, fresh.get((fold(document.pipeline), document.version))
            )
        else:
            validation = await validator.revalidate(await database.read(configurations.get, document.name))
        result.engine, result.status = validation.engine, validity(validation.problems)
        result.problems = validation.problems or []
    return results
