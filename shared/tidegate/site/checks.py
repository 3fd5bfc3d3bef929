"""A site's verdict on a run configuration."""

from collections.abc import Callable

from tidegate.connections.catalog import Catalog
from tidegate.plan.batch import bind_batch
from tidegate.plan.model import Plan
from tidegate.plan.service import bind_service
from tidegate.plugins.loader import plan_of
from tidegate.plugins.snapshot import Snapshot
from tidegate.plugins.use import foreign_steps, outline
from tidegate.schema.errors import Invalid, Problem
from tidegate.schema.names import quoted
from tidegate.site.messages import Json, Proposal
from tidegate.spec.batch import Batch
from tidegate.spec.documents import Configuration, parse_configuration
from tidegate.spec.pipeline import Pipeline


def binding_problems(
    configuration: Configuration, pipeline: Json, plugins: Snapshot | None = None
) -> list[Problem]:
    """Whether the configuration fits its pipeline, here. With plug-ins, this is for a worker."""
    return _problems(configuration, pipeline, lambda parsed: plan_of(parsed, plugins))


def outline_problems(configuration: Configuration, pipeline: Json) -> list[Problem]:
    """Those that it would have at any site."""
    return _problems(configuration, pipeline, lambda parsed: outline(parsed, foreign_steps(parsed)))


def _problems(
    configuration: Configuration, pipeline: Json, resolve: Callable[[Pipeline], Plan]
) -> list[Problem]:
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


def connection_problems(proposal: Proposal, catalog: Catalog) -> list[Problem]:
    """Reads no dataset."""
    configuration = parse_configuration(proposal.configuration)
    problems = []
    for path, dataset, need in configuration.datasets():
        try:
            catalog.entry(dataset.connection, need)
        except Invalid as error:
            problems += [problem.under(*path, "connection") for problem in error.problems]
    return problems
