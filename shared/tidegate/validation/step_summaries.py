"""Steps as they are described to someone who does not have their code."""

from collections.abc import Mapping

from tidegate.protocol.messages import StepSummary
from tidegate.steps import manual
from tidegate.steps.catalog import StepCatalog


def summaries(steps: StepCatalog, problems: Mapping[str, str]) -> list[StepSummary]:
    return [
        *(
            StepSummary(keyword, manual.summary(step), step.model_json_schema(), manual.section(step))
            for keyword, step in steps.items()
        ),
        *(StepSummary(keyword, problem=problem) for keyword, problem in problems.items()),
    ]
