"""Registers the tables of an agent's settings files. An agent changes only what it has registered itself."""

import uuid
from collections.abc import Mapping
from contextlib import suppress

from tidegate.plugins.use import outline
from tidegate.protocol.messages import Deployment, Signature, TableOffer
from tidegate.schema.errors import Conflict, Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import parse_type
from tidegate.settings_tables.files import MAX_TABLES
from tidegate.spec.durations import seconds
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.service import Service
from tidegate_gateway.store import agents, configurations, deployments, pipelines
from tidegate_gateway.store.database import Db


def register(db: Db, agent: str, instance: str, offers: Mapping[str, TableOffer]) -> dict[str, str]:
    """Takes all that the instance has, by identifier, and says why any is refused. An agent has the tables of
    all its instances, and where they differ, those of the last to speak."""
    held = agents.hold_tables(db, agent, instance, list(offers)[:MAX_TABLES])
    refused = {}
    for index, (identifier, offer) in enumerate(offers.items()):
        try:
            if index >= MAX_TABLES:
                raise Invalid(f"an agent has at most {MAX_TABLES:,} tables")
            if offer.signature:
                with db.begin_nested():
                    _register(db, agent, offer, offer.signature)
        except (Conflict, Invalid) as error:
            refused[identifier] = str(error)
    for saved in configurations.every(db, site=agent):
        if saved.owner == agent and (saved.name not in held or saved.name in refused):
            deployments.remove(db, saved.id)
            configurations.delete(db, saved.name)
    for pipeline in pipelines.owned_by(db, agent):
        with suppress(Conflict):  # It stays for as long as a run configuration uses it.
            pipelines.delete(db, pipeline)
    return refused


def _register(db: Db, agent: str, offer: TableOffer, signature: Signature) -> None:
    identifier = offer.identifier
    pipeline, service = Pipeline.parse(offer.pipeline), Service.parse(offer.service | {"engine": agent})
    if {pipeline.name, service.name, service.pipeline, service.identifier} != {identifier} or service.inputs:
        raise Invalid("a table's pipeline and service are named by its identifier, and bind no dataset")
    outline(pipeline, ())
    for type_ in (*signature.request.values(), *signature.answer.values()):
        parse_type(type_)
    _require_free(db, agent, identifier)

    version = pipelines.publish(db, pipeline, owner=agent)[1]
    configurations.save(db, service, owner=agent)
    saved = configurations.get(db, identifier)
    configurations.record_validation(db, saved, agent, [])
    content = (version, pipeline.digest(), service.as_written(), seconds(service.timeout), signature, True)
    before = saved.deployment
    if before is None or before != Deployment(before.id, identifier, agent, *content):
        deployments.record(db, saved.id, [], Deployment(uuid.uuid4().hex, identifier, agent, *content))


def _require_free(db: Db, agent: str, identifier: str) -> None:
    name = quoted(identifier)
    saved, published = configurations.find(db, identifier), pipelines.find(db, identifier)
    holder = deployments.holder_of(db, identifier, saved.id if saved else "")
    if holder:
        taken = f"the identifier {name} is held by {holder}"
    elif other := next((each for each in (saved, published) if each and each.owner != agent), None):
        what = saved.kind if saved and other is saved else "pipeline"
        whose = f"a table of the agent {quoted(other.owner)}" if other.owner else f"a {what} that was applied"
        taken = f"{name} is the name of {whose}"
    else:
        return
    raise Conflict(f'a duplicate: {taken}; give the table another "Identifier"')
