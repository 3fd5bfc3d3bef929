"""Edits the small parts of a workbook in place, so that all else in it stays byte for byte."""

import io
import posixpath
import re
import zipfile
from itertools import count
from xml.sax.saxutils import quoteattr

from tidegate.connections.files.formats.excel.xlsx_book import Book, links_of
from tidegate.schema.errors import BadData, Invalid
from tidegate.schema.names import quoted

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_TYPES = "[Content_Types].xml"
_STYLES = (
    f'<styleSheet xmlns="{MAIN}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
_NO_SHEETS = {
    _TYPES: f'<Types xmlns="{_PACKAGE}/content-types">'
    '<Default Extension="xml" ContentType="application/xml"/>'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="rId1" Type="{_LINK}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
    "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{_LINK}"><sheets></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_PACKAGE}/relationships"></Relationships>',
}


def new_book(dataset: str) -> Book:
    """Makes a workbook that has no sheet yet."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for part, content in _NO_SHEETS.items():
            archive.writestr(part, DECLARATION + content)
    return Book(file, dataset)


def uneditable(dataset: str, reason: str) -> BadData:
    return BadData(f"{quoted(dataset)} cannot be edited without harm: {reason}; write to another file")


class Package:
    def __init__(self, book: Book) -> None:
        self._book = book
        self.changed: dict[str, str] = {}
        self.removed: set[str] = set()
        if f'xmlns="{MAIN}"' not in self._text(book.part):
            raise uneditable(book.dataset, "its XML is not in the form that Excel saves by default")
        self._styles = book.parts.get("styles")
        if self._styles is None:
            self._styles, _ = self._add("styles", "styles")
            self.changed[self._styles] = DECLARATION + _STYLES
        # The order of calculation names cells that may be gone, and results on other sheets may be stale.
        if chain := book.parts.get("calcChain"):
            self.removed.add(chain)
            for part in (_TYPES, links_of(book.part)):
                self.changed[part] = re.sub(r"<[^<>]*calcChain[^<>]*/>", "", self._text(part))
        recalculated = r'<calcPr fullCalcOnLoad="1"'
        self.changed[book.part] = re.sub(
            r"<calcPr\b(?![^>]*fullCalcOnLoad)", recalculated, self._text(book.part)
        )

    def add_sheet(self, name: str) -> str:
        if not re.fullmatch(r"(?!')[^\x00-\x1f\[\]:*?/\\]{1,31}(?<!')", name):
            raise Invalid(
                f"{quoted(name)} cannot name a sheet: use up to 31 characters, and none of []:*?/\\"
            )
        if name.lower() in map(str.lower, self._book.names):
            raise uneditable(self._book.dataset, f"{quoted(name)} is a chart")
        part, link = self._add("worksheet", "worksheets/sheet")
        number = 1 + max(map(int, re.findall(r'sheetId="(\d+)"', self._text(self._book.part))), default=0)
        sheet = f'<sheet xmlns:r="{_LINK}" name={quoteattr(name)} sheetId="{number}" r:id="{link}"/>'
        self._insert(self._book.part, "</sheets>", sheet)
        return part

    def style(self, code: str) -> int:
        """Returns the number of a plain style with that number format."""
        part = str(self._styles)
        if known := re.search(f'<numFmt numFmtId="(\\d+)" formatCode="{re.escape(code)}"', self._text(part)):
            number = int(known[1])
        else:
            number = 1 + max(163, *map(int, re.findall(r'numFmtId="(\d+)"', self._text(part))), 0)
            text = re.sub(r"<numFmts\b[^>]*/>", "", self._text(part))
            if "<numFmts" not in text:
                text = re.sub(r"(<styleSheet\b[^>]*>)", r"\1<numFmts></numFmts>", text, count=1)
            self.changed[part] = text
            self._extend(part, "numFmts", "numFmt", f'<numFmt numFmtId="{number}" formatCode="{code}"/>')
        style = f'<xf numFmtId="{number}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
        return self._extend(part, "cellXfs", "xf", style)

    def _extend(self, part: str, group: str, tag: str, item: str) -> int:
        """Returns the item's index in the group, after adding it if it is missing."""
        text = self._text(part)
        found = re.search(f"<{group}\\b[^>]*>(.*?)</{group}>", text, re.DOTALL)
        if found is None:
            raise uneditable(self._book.dataset, "its styles are not in the form that Excel saves")
        items = found[1] if item in found[1] else found[1] + item
        total, before = (len(re.findall(f"<{tag}\\b", each)) for each in (items, items.partition(item)[0]))
        self.changed[part] = (
            f'{text[: found.start()]}<{group} count="{total}">{items}</{group}>{text[found.end() :]}'
        )
        return before

    def _add(self, kind: str, stem: str) -> tuple[str, str]:
        """Adds a part. Returns its name, and the id of the workbook's link to it."""
        folder, links = posixpath.dirname(self._book.part), links_of(self._book.part)
        taken = {name.lower() for name in self._book.archive.namelist()}
        names = (f"{stem}{'' if kind == 'styles' and n == 1 else n}.xml" for n in count(1))
        name = next(each for each in names if posixpath.join(folder, each).lower() not in taken)
        link = next(f"rId{n}" for n in count(1) if f'"rId{n}"' not in self._text(links))
        part = posixpath.join(folder, name)
        self._insert(
            links, "</Relationships>", f'<Relationship Id="{link}" Type="{_LINK}/{kind}" Target="{name}"/>'
        )
        self._insert(_TYPES, "</Types>", f'<Override PartName="/{part}" ContentType="{_TYPE}.{kind}+xml"/>')
        return part, link

    def _insert(self, part: str, closing: str, item: str) -> None:
        if closing not in self._text(part):
            raise uneditable(self._book.dataset, "its XML is not in the form that Excel saves by default")
        self.changed[part] = self._text(part).replace(closing, item + closing, 1)

    def _text(self, part: str) -> str:
        return self.changed.get(part) or self._book.read(part).decode()
