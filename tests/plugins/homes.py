"""Fills a site's home with plug-ins and settings files."""

import json
from pathlib import Path
from textwrap import dedent

EXAMPLE = Path(__file__).parents[2] / "examples" / "telemetry"
HEADER = "from tidegate import CellStep, RecordStep, Reject\n"


def write_plugin(home, path, source):
    file = home / "plugins" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(HEADER + dedent(source))


def step(type_name, depends_on="", **more):
    return {
        "AssemblyName": type_name.partition(".")[0],
        "TypeName": type_name,
        "DependsOn": depends_on,
        **more,
    }


def write_settings(home, name, pipelines, **sections):
    (home / "settings").mkdir(parents=True, exist_ok=True)
    content = {"RealTime": {**sections, "PipelineExtensions": pipelines}}
    (home / "settings" / name).write_text(json.dumps(content))
