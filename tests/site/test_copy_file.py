"""A copy on disk finds what a dictionary of its rows would."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from tidegate.connections.caller import TooManyRows
from tidegate.schema.columns import Schema
from tidegate.schema.types import parse_type
from tidegate.services.lookups.copy_file import CopyFile, Layout, write_copy

NOON = datetime(2024, 2, 29, 12, tzinfo=UTC)


@pytest.fixture
def copy_of(tmp_path):
    def write(type_, rows, **limits):
        layout = Layout(Schema({"k": parse_type(type_), "n": parse_type("integer")}), (("k",), ("n", "k")))
        (path := tmp_path / "a ?#%.copy").touch()
        write_copy(path, layout, rows)
        return CopyFile(path, layout, **limits)

    return write


@pytest.mark.parametrize(
    ("type_", "stored", "asked", "other"),
    [
        ("text", "plumless", "plumless", "buckeroo"),  # These two have one CRC-32.
        ("text", "", "", "\0"),
        ("integer", -1, -1, -2),  # Python gives these one hash.
        ("float", 0.0, -0.0, 1e-300),
        ("decimal(38,2)", Decimal("1.50"), Decimal("1.5"), Decimal("1" * 36 + ".50")),
        ("boolean", False, False, True),
        ("date", date.min, date.min, date.max),
        (
            "timestamptz",
            NOON,
            NOON.astimezone(timezone(timedelta(hours=2))),
            NOON + timedelta(microseconds=1),
        ),
    ],
)
def test_a_key_finds_its_own_rows_in_order(copy_of, type_, stored, asked, other):
    rows = [(stored, 3), (other, 2), (None, 0), (stored, 1)]
    copy = copy_of(type_, rows)
    assert repr(copy.rows()) == repr(rows)
    for _ in range(2):
        assert copy.find(("k",), {(asked,)})[asked,] == [rows[0], rows[3]]
        assert copy.find(("k",), {(asked,), (other,)})[other,] == [rows[1]]
        assert copy.find(("n", "k"), {(1, asked)})[1, asked] == [rows[3]]


def test_keys_are_found_while_earlier_ones_are_forgotten(copy_of):
    copy = copy_of("integer", [(n, n) for n in range(30_000)])
    for start in range(0, 29_000, 500):
        found = copy.find(("k",), keys := [(n,) for n in range(start, start + 1000)])
        assert all(found[key] == [key * 2] for key in keys)
        assert len(found) < 10_000


@pytest.mark.parametrize("limit", [{"most_rows": 2}, {"most_bytes": 2500}])
def test_a_search_stops_at_its_limit(copy_of, limit):
    copy = copy_of("text", [(letter * 1000, n) for n, letter in enumerate("aabbb")], **limit)
    assert len(copy.find(("k",), {("a" * 1000,)})["a" * 1000,]) == 2
    with pytest.raises(TooManyRows):
        copy.find(("k",), {("b" * 1000,)})
