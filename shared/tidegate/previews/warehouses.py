"""Shows the SQL that a warehouse would run, and tries steps in it. These functions run in workers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from tidegate.connections.catalog import Catalog
from tidegate.connections.sql.warehouse.connection import warehouse_of
from tidegate.connections.sql.warehouse.dialect import Dialect
from tidegate.connections.sql.warehouse.session import WarehouseSession
from tidegate.engines.sql.kind import dialect_of
from tidegate.plan.service import bind_service
from tidegate.plugins.loader import plan_of
from tidegate.plugins.snapshot import Snapshot
from tidegate.protocol.messages import EngineTrial, ExampleResult, Proposal, Query
from tidegate.schema.errors import Invalid, TidegateError
from tidegate.schema.names import unknown
from tidegate.spec.documents import parse_configuration
from tidegate.spec.pipeline import Pipeline
from tidegate.spec.service import Service
from tidegate.steps.catalog import built_in_steps


@contextmanager
def _opened(home: Path, connection: str) -> Iterator[tuple[WarehouseSession, type[Dialect]]]:
    entry = Catalog(home).entry(connection)
    with closing(warehouse_of(entry.open())) as warehouse, closing(warehouse.connect()) as session:
        yield session, dialect_of(entry)


def explain(home: Path, proposal: Proposal, plugins: Snapshot | None) -> list[Query]:
    """Returns the SQL of a valid run configuration. It reads its tables' columns and sizes."""
    from tidegate.engines.sql.explaining import annotated, stages_of

    configuration = parse_configuration(proposal.configuration)
    replan = partial(plan_of, Pipeline.parse(proposal.pipeline), plugins)
    plan = replan()
    outputs = (
        [bind_service(plan, configuration).output] if isinstance(configuration, Service) else plan.outputs
    )
    wanted = [plan.outputs[each] for each in outputs]
    with _opened(home, configuration.warehouse or "") as (session, dialect):
        stages = stages_of(plan, wanted, session, dialect, configuration.inputs, replan if plugins else None)
    return [Query(name, annotated(stage, dialect)) for name, stage in stages.items()]


def try_examples(home: Path, trial: EngineTrial) -> list[ExampleResult]:
    from tidegate.engines.sql.examples import differences

    if trial.step not in built_in_steps():
        raise Invalid(unknown("step", trial.step, built_in_steps()))
    results = []
    with _opened(home, trial.connection) as (session, dialect):
        for example in built_in_steps()[trial.step].examples:
            result = partial(ExampleResult, trial.step, example.title)
            try:
                found = list(differences(session, dialect, trial.step, example))
                results.append(result("differs" if found else "same", found))
            except TidegateError as error:
                results.append(result("refused" if isinstance(error, Invalid) else "failed", [str(error)]))
    return results
