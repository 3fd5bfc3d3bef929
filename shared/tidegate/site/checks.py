"""A site's verdict on a run configuration."""

from tidegate.connections.catalog import Catalog
from tidegate.engines.service import compile_service
from tidegate.plan.resolve import resolve
from tidegate.plan.service import bind_service
from tidegate.schema.errors import Invalid, KeyPath, Problem
from tidegate.schema.names import quoted
from tidegate.site.messages import Proposal
from tidegate.spec.dataset import Dataset
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.run_configuration import Permission
from tidegate.spec.service import Service


def problems_of(proposal: Proposal, catalog: Catalog) -> list[Problem]:
    """Reads no dataset."""
    service = Service.parse(proposal.configuration)
    try:
        plan = resolve(Pipeline.parse(proposal.pipeline))
    except Invalid as error:
        return [Problem(f"{quoted(service.pipeline)}, {each}", ("pipeline",)) for each in error.problems]
    problems: list[Problem] = []
    try:
        binding = bind_service(plan, service)
        compile_service(plan, binding.request, binding.output)
    except Invalid as error:
        problems += error.problems
    for name, bound in service.inputs.items():
        problems += _connection_problems(catalog, bound, "serve", ("inputs", name))
    return problems


def _connection_problems(
    catalog: Catalog, dataset: Dataset, need: Permission | None, path: KeyPath
) -> list[Problem]:
    try:
        catalog.entry(dataset.connection, need)
    except Invalid as error:
        return [problem.under(*path, "connection") for problem in error.problems]
    return []
