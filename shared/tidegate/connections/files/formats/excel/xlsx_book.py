"""Opens an `.xlsx` or `.xlsm` workbook, a zip archive of XML parts, within the limits on their size."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, BinaryIO
from xml.etree import ElementTree
from xml.parsers import expat

from openpyxl.utils import range_boundaries

from tidegate.connections.files.formats.base import MIB
from tidegate.connections.files.formats.excel import values
from tidegate.connections.files.formats.excel.sheet import Merge, NotAWorkbook, Row, Workbook
from tidegate.connections.files.formats.excel.xlsx_rows import MOST_TAGS, RowParser, shared_texts
from tidegate.schema.errors import BadData, TidegateError
from tidegate.schema.names import quoted

LARGEST_SHEET, LARGEST_STRINGS, LARGEST_PART = 1024 * MIB, 256 * MIB, 32 * MIB
MOST_MERGES = 1_000_000
_MERGE = re.compile(rb"""mergeCell(?<=[<:]mergeCell)\s+ref\s*=\s*["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)["']""")


@contextmanager
def as_workbook(dataset: str) -> Iterator[None]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, expat.ExpatError)
    try:
        yield
    except TidegateError:
        raise
    except (*damage, ElementTree.ParseError, LookupError, ValueError):
        raise NotAWorkbook(
            f"{quoted(dataset)} is damaged, has a password, or is not an xlsx workbook; save it as one"
        ) from None


def links_of(part: str) -> str:
    folder, name = posixpath.split(part.replace("\\", "/"))
    return posixpath.join(folder, "_rels", f"{name}.rels")


class Book(Workbook):
    """Use it inside `as_workbook`."""

    def __init__(self, file: BinaryIO, dataset: str) -> None:
        self.dataset, self.archive = dataset, zipfile.ZipFile(file)
        self._members = {name.replace("\\", "/").lower(): name for name in self.archive.namelist()}
        self.part = dict(self._links("").values())["officeDocument"]
        links, root = self._links(self.part), self._tree(self.part)
        self.parts = dict(links.values())
        """By kind of link."""
        self.sheets, self.shown = {}, []
        self.names: list[str] = []
        """Of chart sheets too."""
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            name = sheet.attrib["name"]
            kind, part = links[[value for key, value in sheet.items() if key.endswith("}id")][0]]  # noqa: RUF015
            self.names.append(name)
            if kind == "worksheet":
                self.sheets[name] = part
                self.shown += [name] if sheet.get("state", "visible") == "visible" else []
        late = any(each.get("date1904") in ("1", "true") for each in root.iterfind("{*}workbookPr"))
        self.epoch = values.EPOCH_1904 if late else values.EPOCH_1900

    def stored_rows(self, sheet: str) -> Iterator[Row]:
        with self.open(sheet) as file:
            yield from RowParser(file, self._texts, self._shapes, self.epoch).rows(self.dataset)

    def merges(self, sheet: str) -> Iterator[Merge]:
        """Finds the merged cells. A sheet lists them after its rows, so its bytes are searched first, which
        is quick."""
        count, rest = 0, b""
        with self.open(sheet) as file:
            while chunk := file.read(MIB):
                chunk = rest + chunk
                found = list(_MERGE.finditer(chunk))
                rest = chunk[max(len(chunk) - 256, found[-1].end() if found else 0) :]
                count += len(found)
                if count > MOST_MERGES:
                    raise BadData(f"a sheet of {quoted(self.dataset)} has over {MOST_MERGES:,} merged cells")
                for each in found:
                    left, top, _, bottom = (edge or 0 for edge in range_boundaries(each[1].decode()))
                    yield Merge(top, bottom, left - 1)

    def offsets(self, sheet: str, last: int) -> tuple[int, int]:
        """Finds where in the sheet's XML the rows after row `last` begin, and where all rows end."""
        parser, number = expat.ParserCreate(), 0
        cut: int | None = None
        end: int | None = None

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal number, cut
            if tag == "row":
                number = int(attributes.get("r", number + 1))
                cut = (cut or parser.CurrentByteIndex) if number > last else None

        def close(tag: str) -> None:
            nonlocal end
            if tag == "sheetData":
                end = parser.CurrentByteIndex

        parser.StartElementHandler, parser.EndElementHandler = start, close
        with self.open(sheet) as file:
            while end is None and (chunk := file.read(MIB)):
                parser.Parse(chunk)
        return cut or end or 0, end or 0

    def open(self, sheet: str) -> IO[bytes]:
        self.require_size(self.sheets[sheet], LARGEST_SHEET)
        return self.archive.open(self.sheets[sheet])

    def read(self, part: str) -> bytes:
        self.require_size(part, LARGEST_PART)
        return self.archive.read(part)

    def require_size(self, part: str, limit: int) -> None:
        if self.archive.getinfo(part).file_size > limit:
            raise BadData(
                f"{quoted(self.dataset)} is too large: {quoted(part)} unpacks to more than "
                f"{limit // MIB} MiB; save the sheet as CSV"
            )

    def longest_text(self) -> int:
        with as_workbook(self.dataset):
            return max(map(len, self._texts), default=0)

    @cached_property
    def _texts(self) -> list[str]:
        """Reads the texts that cells share."""
        if (part := self.parts.get("sharedStrings", "")) not in self.archive.namelist():
            return []
        self.require_size(part, LARGEST_STRINGS)
        with self.archive.open(part) as file:
            return shared_texts(file, self.dataset)

    @cached_property
    def _shapes(self) -> dict[int, values.Shape]:
        """Returns what each style makes of a number. Only the number formats are read, so a font that is
        amiss stops nothing."""
        if "styles" not in self.parts:
            return {}
        root = self._tree(self.parts["styles"])
        codes = {
            int(each.attrib["numFmtId"]): each.get("formatCode") for each in root.iterfind("{*}numFmts/*")
        }
        numbers = [int(each.get("numFmtId", 0)) for each in root.iterfind("{*}cellXfs/*")]
        return {style: values.shape_of(each, codes.get(each)) for style, each in enumerate(numbers)}

    def _member(self, part: str) -> str:
        """Finds a part in the archive, where some programs spell it in another case or with backslashes."""
        return self._members.get(part.lower(), part)

    def _tree(self, part: str) -> ElementTree.Element:
        if (xml := self.read(part)).count(b"<") > MOST_TAGS:
            raise BadData(f"{quoted(self.dataset)} is too large: {quoted(part)} has over {MOST_TAGS:,} tags")
        return ElementTree.fromstring(xml)

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """Returns the kind and the part of each link, by id."""
        folder = posixpath.join("/", posixpath.dirname(part.replace("\\", "/")))
        return {
            link.attrib["Id"]: (
                link.attrib["Type"].rpartition("/")[2],
                self._member(posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")),
            )
            for link in self._tree(self._member(links_of(part)))
        }
