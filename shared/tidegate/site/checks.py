"""A site's verdict on a run configuration."""

from tidegate.connections.catalog import Catalog
from tidegate.plan.batch import bind_batch
from tidegate.plan.resolve import resolve
from tidegate.plan.service import bind_service
from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import quoted
from tidegate.site.messages import Json, Proposal
from tidegate.spec.batch import Batch
from tidegate.spec.documents import Configuration, parse_configuration
from tidegate.spec.pipeline import Pipeline


def binding_problems(configuration: Configuration, pipeline: Json) -> list[Problem]:
    """Whether the configuration fits its pipeline."""
    try:
        plan = resolve(Pipeline.parse(pipeline))
    except Invalid as error:
        return [
            Problem(f"{quoted(configuration.pipeline)}, {each}", ("pipeline",)) for each in error.problems
        ]
    try:
        if isinstance(configuration, Batch):
            bind_batch(plan, configuration)
        else:
            bind_service(plan, configuration)
    except Invalid as error:
        return error.problems
    return []


def problems_of(proposal: Proposal, catalog: Catalog) -> list[Problem]:
    """Reads no dataset."""
    configuration = parse_configuration(proposal.configuration)
    problems = binding_problems(configuration, proposal.pipeline)
    for path, dataset, need in configuration.datasets():
        try:
            catalog.entry(dataset.connection, need)
        except Invalid as error:
            problems += [problem.under(*path, "connection") for problem in error.problems]
    return problems
