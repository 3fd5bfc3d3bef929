"""The records of a JSON or JSON Lines file. Numbers keep their literal digits."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from tidegate.connections.files import text
from tidegate.connections.files.request import LONGEST_ROW, MIB, NoTable, Read
from tidegate.schema.cells import Number
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted

LARGEST_DOCUMENT = 64 * MIB


class Members(list[tuple[str, object]]):
    """A JSON object. Unlike a dict, it shows a repeated key."""


@dataclass(frozen=True)
class Broken:
    fault: str
    text: str


_DECODER = json.JSONDecoder(
    object_pairs_hook=Members, parse_float=Number, parse_int=Number, parse_constant=Number
)


def is_document(dataset: str) -> bool:
    return dataset.lower().removesuffix(".gz").endswith(".json")


def as_json(value: object) -> str:
    if isinstance(value, Members):
        return "{" + ",".join(f"{as_json(key)}:{as_json(each)}" for key, each in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def document_text(file: BinaryIO, request: Read) -> str:
    file.seek(0)
    data = bytearray()
    for chunk in text.chunks(file, request.dataset, request.properties.encoding):
        data += chunk
        if len(data) > LARGEST_DOCUMENT:
            raise too_large(request.dataset)
    if b"\0" in data[:8]:
        raise text.wrong_encoding(request.dataset, request.properties.encoding)
    return text.decode(bytes(data), request.dataset, request.properties.encoding)


def too_large(dataset: str) -> BadData:
    return BadData(
        f"{quoted(dataset)} is past the {LARGEST_DOCUMENT // MIB} MiB that one JSON document may have; "
        "JSON Lines (.jsonl) has no such limit"
    )


def document(file: BinaryIO, request: Read) -> list[object]:
    """A list of records; an object that holds one such list; or one record."""
    name, content = quoted(request.dataset), document_text(file, request).removeprefix("\ufeff")
    if not content or content.isspace():
        raise NoTable(f"{name} is empty")
    try:
        value = _DECODER.decode(content)
    except json.JSONDecodeError as error:
        advice = "; a file with one record a line is named .jsonl" if error.msg == "Extra data" else ""
        raise BadData(
            f"{name}, line {error.lineno}, column {error.colno}, is not JSON: "
            f"{error.msg.removesuffix(' at')}{advice}"
        ) from None
    except RecursionError:
        raise BadData(f"{name} is nested too deeply") from None
    if type(value) is list:
        return value
    if not isinstance(value, Members):
        raise BadData(f"{name} holds neither a list of records nor a record")
    lists = [each for _, each in value if type(each) is list and all(isinstance(r, Members) for r in each)]
    is_record = request.declared and set(map(fold, request.declared)) <= {fold(key) for key, _ in value}
    lists = [each for each in lists if each] or lists
    if len(lists) > 1 and not is_record:
        raise BadData(f"{name} holds {len(lists)} lists of records, and a dataset is one")
    return lists[0] if lists and not is_record else [value]


def lines(file: BinaryIO, request: Read) -> Iterator[tuple[int, object]]:
    """Each line that is not blank, by number."""
    dataset, encoding = request.dataset, request.properties.encoding
    file.seek(0)
    for number, line in enumerate(_lines(file, request), 1):
        if number == 1 and b"\0" in line[:8]:
            raise text.wrong_encoding(dataset, encoding)
        content = text.decode(line, dataset, encoding, number).removeprefix("\ufeff").strip()
        if content:
            try:
                yield number, _DECODER.decode(content)
            except (ValueError, RecursionError):
                yield number, Broken("is not JSON", content)


def _lines(file: BinaryIO, request: Read) -> Iterator[bytes]:
    rest, count = b"", 0
    for chunk in text.chunks(file, request.dataset, request.properties.encoding):
        *whole, rest = (rest + chunk).splitlines(keepends=True)
        yield from whole
        count += len(whole)
        if len(rest) > LONGEST_ROW:
            raise BadData(
                f"{quoted(request.dataset)}, line {count + 1}, is longer than {LONGEST_ROW // MIB} MiB"
            )
    yield rest
