"""The content of a reference dataset, the one text that it travels as, and the datasets that are built in."""

import base64
import hashlib
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import msgspec

from tidegate.schema.columns import Schema
from tidegate.schema.errors import Invalid, TooLarge
from tidegate.schema.types import TEXT
from tidegate.steps.standardize_country import all_countries

MAX_ROWS = 100_000
MAX_COLUMNS = 100
MAX_BYTES = 8 << 20
"""Of the content as JSON."""

Cells = Sequence[str | None]


def require_small(rows: int, size: int) -> None:
    if rows > MAX_ROWS or size > MAX_BYTES:
        raise TooLarge(
            f"a reference dataset has at most {MAX_ROWS:,} rows and {MAX_BYTES >> 20} MiB of text; "
            "keep a larger one in a connection, and use join"
        )


@dataclass(frozen=True, eq=False)
class ReferenceData:
    """Every column is text."""

    columns: Sequence[str]
    rows: Sequence[Cells] = ()

    @property
    def schema(self) -> Schema:
        return Schema((name.strip(), TEXT) for name in self.columns)

    def check(self) -> None:
        require_small(len(self.rows), 0)
        if not 0 < len(self.schema) <= MAX_COLUMNS:
            raise Invalid(f"a reference dataset has from 1 to {MAX_COLUMNS} columns")
        if not self.rows:
            raise Invalid("a reference dataset needs at least one row")
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(self.columns):
                raise Invalid(f"row {number} has {len(row)} cells for {len(self.columns)} columns")
        try:
            require_small(0, len(self._json))
        except UnicodeError:
            raise Invalid("a name or a cell has half a character") from None

    @cached_property
    def _json(self) -> bytes:
        return msgspec.json.encode([self.columns, self.rows])

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._json).hexdigest()

    @cached_property
    def packed(self) -> str:
        """Small, and one value: a document that holds it stays quick to parse, copy and send."""
        return base64.b64encode(zlib.compress(self._json)).decode()


@lru_cache(4)
def unpack(packed: str) -> ReferenceData:
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_BYTES)
        return ReferenceData(*msgspec.json.decode(text, type=tuple[list[str], list[tuple[str | None, ...]]]))
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise Invalid("this is not reference data as the gateway sends it") from None


@cache
def _countries() -> ReferenceData:
    columns = ("alpha_2", "alpha_3", "numeric", "name", "official_name")
    return ReferenceData(columns, [tuple(map(each.get, columns)) for each in all_countries()])


@cache
def _subdivisions() -> ReferenceData:
    import pycountry

    rows = sorted(
        (each.code, *each.code.split("-"), each.name, each.type, each.parent_code)
        for each in pycountry.subdivisions
    )
    return ReferenceData(("code", "country", "local_code", "name", "type", "parent"), rows)


BUILT_IN: Mapping[str, Callable[[], ReferenceData]] = {"countries": _countries, "subdivisions": _subdivisions}
