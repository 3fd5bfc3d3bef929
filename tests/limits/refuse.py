"""Gives one oversized input to its reader, and prints the refusal.

Each has a process of its own, which ends itself at a cap on memory and on CPU time.
"""

import base64
import gzip
import io
import json
import os
import resource
import sys
import threading
import time
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate.connections.base import FAULT, Read
from tidegate.connections.files import formats
from tidegate.plugins.loader import plan_of
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, TidegateError
from tidegate.services.bodies import RequestReader
from tidegate.spec import yaml_text
from tidegate.spec.dataset import Properties
from tidegate.spec.pipeline import Pipeline
from tidegate.tunnel.join_token import JoinToken

MIB = 1 << 20
CAP = 300 * MIB
LINKS = '<Relationships><Relationship Id="r" Type="/{}" Target="{}"/>{}</Relationships>'
MAIN = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
SHARED = b'<worksheet %b><sheetData><row><c t="s"><v>0</v></c></row></sheetData></worksheet>' % MAIN


def call(body):
    RequestReader(Schema(), True)(body)


def document(text):
    yaml_text.load(text, "big.yaml")


def expression(text, steps=1):
    derive = [{"derive": {"column": "a", "value": text}}] * steps
    inputs = {"rows": {"columns": {"a": "text"}}}
    plan_of(Pipeline.parse({"kind": "pipeline", "name": "p", "inputs": inputs, "steps": derive}), None)


def file(name, content):
    for batch in formats.read(io.BytesIO(content), Read(name, Properties(), Schema(), True)).batches:
        if FAULT in batch.schema.names and (faults := batch[FAULT].drop_null()):
            raise BadData(faults[0].as_py())


def gzipped(name, start, filling):
    """A gibibyte, in members."""
    file(name, gzip.compress(start) + gzip.compress(filling * (MIB // len(filling))) * 1024)


def workbook(part, start, filling, mebibytes, end=b"", sheet=SHARED):
    parts = {
        "_rels/.rels": LINKS.format("officeDocument", "book.xml", ""),
        "_rels/book.xml.rels": LINKS.format(
            "worksheet", "sheet.xml", '<Relationship Id="s" Type="/sharedStrings" Target="strings.xml"/>'
        ),
        "book.xml": '<workbook xmlns:r="r"><sheets><sheet name="a" r:id="r"/></sheets></workbook>',
        "sheet.xml": sheet,
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in parts.keys() - {part}:
            archive.writestr(name, parts[name])
        with archive.open(part, "w") as out:
            for piece in (start, *[filling * (MIB // len(filling))] * mebibytes, end):
                out.write(piece)
    file("big.xlsx", packed.getvalue())


def parquet(cells, **options):
    packed = io.BytesIO()
    pq.write_table(
        pa.table({"a": cells}),
        packed,
        compression="zstd",
        store_schema=False,
        write_statistics=False,
        **options,
    )
    file("big.parquet", packed.getvalue())


def repeated(size, rows=4000):
    """A short text first, so that no sample of the first rows shows the long one."""
    return pa.DictionaryArray.from_arrays([0] * 100 + [1] * rows, ["a", "a" * size])


def plain(size, rows):
    return pa.chunked_array([pa.array([""] * 100_000), *[pa.array(["a" * size] * 4)] * (rows // 4)])


def join_token():
    packer = zlib.compressobj(1)
    packed = b"".join(packer.compress(bytes(MIB)) for _ in range(320)) + packer.flush()
    JoinToken.parse("tgj_" + base64.urlsafe_b64encode(packed).decode())


def doubling(levels):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels))


CELL = b'<worksheet %b><sheetData><row><c t="inlineStr"><is><t>' % MAIN
ENTITIES = b'<!DOCTYPE a [<!ENTITY e0 "%b">%b]>' % (
    b"a" * 100,
    b"".join(b'<!ENTITY e%d "%b">' % (n + 1, b"&e%d;" % n * 10) for n in range(9)),
)
INPUTS = {
    "call of empty records": lambda: call(b'{"records":[' + b"{}," * (5 * MIB) + b"{}]}"),
    "call of empty lists": lambda: call(b'{"records":[{"a":[' + b"[]," * (5 * MIB) + b"[]]}]}"),
    "call nested": lambda: call(b'{"records":[{"a":' + b"[" * 500_000),
    "YAML aliases of lists": lambda: document(doubling(12)),
    "YAML aliases of text": lambda: document(f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 2000}]"),
    "YAML alias of itself": lambda: document("&a [*a]"),
    "YAML nested": lambda: document("[" * 100_000),
    "YAML long": lambda: document("#" * (33 * MIB)),
    "YAML lines": lambda: document("- a\n" * MIB),
    "expression long": lambda: expression("a || " * MIB + "a"),
    "expression nested": lambda: expression("(" * 4000 + "a" + ")" * 4000),
    "expression chained": lambda: expression("1" + "+1" * 4000),
    "expression negated": lambda: expression("not " * 2000 + "true"),
    "pattern repeated": lambda: expression("regexp_replace(a, '((a{1000}){1000}){1000}', '')"),
    "steps": lambda: expression("a", 1001),
    "gzip CSV header": lambda: gzipped("big.csv.gz", b"", b"a"),
    "gzip CSV row": lambda: gzipped("big.csv.gz", b"a,b\n1,2\n", b"a"),
    "gzip CSV quote": lambda: gzipped("big.csv.gz", b'a,b\n1,"', b"a\n"),
    "gzip CSV columns": lambda: gzipped("big.csv.gz", b"", b"a,"),
    "gzip JSON line": lambda: gzipped("big.jsonl.gz", b'{"a":"', b"a"),
    "gzip JSON": lambda: gzipped("big.json.gz", b"[", b"{},"),
    "JSON nested": lambda: file("big.json", b"[" * MIB),
    "xlsx part": lambda: workbook("book.xml", b"<a>", b" ", 33),
    "xlsx part of elements": lambda: workbook("book.xml", b"<a>", b"<a/>", 31, b"</a>"),
    "xlsx cell": lambda: workbook(
        "sheet.xml", CELL, b"a", 300, b"</t></is></c></row></sheetData></worksheet>"
    ),
    "xlsx nested": lambda: workbook("sheet.xml", b"", b"<a>", 60),
    "xlsx shared text": lambda: workbook("strings.xml", b"<a>", b" ", 257),
    "xlsx shared elements": lambda: workbook("strings.xml", b"<sst %b><si>" % MAIN, b"<r/>", 60),
    "xlsx entities": lambda: workbook("sheet.xml", ENTITIES + CELL + b"&e9;", b" ", 0),
    "xlsx shared by a row": lambda: workbook(
        "strings.xml",
        b"<sst %b><si><t>" % MAIN,
        b"a",
        1,
        b"</t></si></sst>",
        SHARED.replace(b"<row>", b"<row>" + b'<c t="s"><v>0</v></c>' * 4000),
    ),
    "Parquet long text": lambda: parquet(repeated(17 * MIB)),
    "Parquet repeated text": lambda: parquet(repeated(MIB // 4)),
    "Parquet repeated in lists": lambda: parquet(
        pa.ListArray.from_arrays([0] * 100 + [*range(4101)], repeated(MIB // 4))
    ),
    "Parquet compressed": lambda: parquet(plain(MIB // 4, 2000), use_dictionary=False),
    "Parquet prefixes": lambda: parquet(
        plain(MIB // 4, 2000), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "join token": join_token,
}


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def enforce(cap):
    while peak() < cap:
        time.sleep(0.005)
    os._exit(1)


def attempt(name):
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    before = peak()
    threading.Thread(target=enforce, args=[before + CAP], daemon=True).start()
    try:
        INPUTS[name]()
        said = ""
    except TidegateError as error:
        said = str(error)
    print(json.dumps({"input": name, "said": said}), flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or INPUTS:
        if not os.fork():
            attempt(each)
            os._exit(0)
        os.wait()
