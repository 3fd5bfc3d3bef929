"""`run-local`: a run on files, with no gateway."""

import asyncio
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from tidegate.workers.run_workers import RunWorkers
from tidegate_cli.local_worker import first_worker
from tidegate_cli.options import LentHome
from tidegate_cli.output import Json, report, tell
from tidegate_cli.run_view import draw

app = typer.Typer()


class Mode(StrEnum):
    append = "append"
    truncate = "truncate"
    drop = "drop"


@app.command("run-local")
def run_local(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A YAML file with a pipeline.")],
    inputs: Annotated[
        list[str], typer.Option("-i", "--input", metavar="[NAME=]PATH", help="A file to read. Repeatable.")
    ],
    outputs: Annotated[
        list[str], typer.Option("-o", "--output", metavar="[NAME=]PATH", help="A file to write. Repeatable.")
    ],
    rejected: Annotated[str | None, typer.Option(metavar="PATH", help="The file for rejected rows.")] = None,
    unmasked: Annotated[
        bool, typer.Option("--unmasked", help="Keep what the pipeline masks in clear in the rejected rows.")
    ] = False,
    mode: Annotated[Mode | None, typer.Option(help="What becomes of the files to write that exist.")] = None,
    properties: Annotated[
        list[str] | None,
        typer.Option(
            "--property",
            metavar="[NAME.]K=V",
            help="Such as encoding=windows-1252. Without NAME, it is every input's. Repeatable.",
        ),
    ] = None,
    if_missing: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=empty", help="Let this input have no rows while its file does not exist."),
    ] = None,
    max_rejected: Annotated[
        str | None, typer.Option(metavar="LIMIT", help="A count or a share of each input, such as 50 or 10%.")
    ] = None,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Let an output with no rows replace rows.")
    ] = False,
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Which, if FILE has several.")] = None,
    home: LentHome = None,
    as_json: Json = False,
) -> None:
    """Run a pipeline on files, with no gateway. A file's name gives its format."""

    async def run() -> dict[str, Any]:
        workers = RunWorkers(first_worker())
        try:
            from tidegate.spec.model import skip_descriptions

            skip_descriptions()
            from tidegate_cli.local_batch import Arguments, LocalBatch
            from tidegate_cli.local_run import run_once

            arguments = Arguments(
                inputs,
                outputs,
                rejected,
                properties or [],
                mode and mode.value,
                max_rejected,
                allow_empty,
                unmasked,
                if_missing or [],
            )
            return await run_once(LocalBatch(file, pipeline, arguments, home), workers)
        finally:
            await workers.close()

    result = asyncio.run(run())
    report(result, draw(result, with_error=False), as_json)
    if result["status"] != "succeeded":
        tell(result["error"])
        raise typer.Exit(1)
