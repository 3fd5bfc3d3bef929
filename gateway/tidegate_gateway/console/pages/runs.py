"""The history of runs, and one run."""

from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from tidegate.runs.record import RunStatus
from tidegate_gateway.api import runs
from tidegate_gateway.api.access import PathName, QueryName, TheGateway
from tidegate_gateway.console import charts
from tidegate_gateway.console.rendering import page

router = APIRouter()

_PAGE = 25
_CHARTED = 60


@router.get("/runs")
async def run_list(
    request: Request,
    gateway: TheGateway,
    configuration: QueryName = None,
    status: RunStatus | Literal[""] = "",
    before: QueryName = None,
) -> Response:
    found = await runs.list_runs(gateway, configuration, status or None, before, _PAGE + 1)
    recent = await runs.list_runs(gateway, configuration, limit=_CHARTED) if configuration else []
    return page(
        request,
        "runs",
        runs=found[:_PAGE],
        more=len(found) > _PAGE,
        configuration=configuration or "",
        status=status,
        before=before,
        statuses=get_args(RunStatus),
        recent=recent,
        charts=charts,
    )


@router.get("/runs/{run}")
async def one_run(request: Request, gateway: TheGateway, run: PathName) -> Response:
    found = await runs.get_run(gateway, run)
    earlier = await runs.list_runs(gateway, found["configuration"], before=run, limit=_CHARTED - 1)
    return page(request, "run", run=found, recent=[found, *earlier], charts=charts)
