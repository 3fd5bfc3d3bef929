"""A site runs these functions in workers for previews, so that it need not import Polars itself."""

from pathlib import Path

from tidegate.protocol.messages import Json
from tidegate.protocol.previews import Preview, PreviewQuery, Upload
from tidegate.spec.dataset import Properties
from tidegate.spec.pipeline import Input
from tidegate.spec.run_configuration import Permission


def preview(home: Path, query: PreviewQuery, need: Permission | None) -> Preview:
    from tidegate.previews import step_preview

    return step_preview.preview(home, query, need)


def read_upload(file: str, content: bytes, properties: Json, input_: Json) -> Upload:
    from tidegate.previews import samples

    return samples.read_upload(file, content, Properties.parse(properties), Input.parse(input_))
