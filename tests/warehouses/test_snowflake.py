"""Snowflake's real connector against the emulator `fakesnow`. It proves nothing of Snowflake's functions."""

from contextlib import closing

import pytest

from tests.engines import random_pipelines, test_agreement
from tests.warehouses.suite import *  # noqa: F403
from tests.warehouses.suite import IN_EACH_MODE, Refused, Warehouse, mangled_cells, seeded
from tidegate.engines.sql.abilities import refusals
from tidegate.schema.errors import Failed, Invalid

REFUSED = [
    *("match", "parse_address", "parse_date", "parse_email", "parse_name", "parse_number"),
    *("standardize_country", "standardize_phone", "standardize_postal_code"),
    *("change_case: Title case", "extract: Two groups", "replace: Between two markers"),
    *("round(f, 2)", "f::text", "try_cast(f as decimal(10,2))"),
]
# DuckDB maps each letter to one letter, whatever its neighbours.
NOT_EMULATED = ["upper(s)", "lower(s)", "change_case: Upper case"]


@pytest.fixture(scope="module")
def warehouse(snowflake_urls):
    gaps = dict.fromkeys(REFUSED, Refused) | dict.fromkeys(NOT_EMULATED, AssertionError)
    # The emulator puts a table's name into its own SQL unescaped.
    gaps["test_a_name_cannot_leave_the_connection"] = Failed
    warehouse = Warehouse(snowflake_urls.format, gaps, ["append", "truncate", "drop"])
    with closing(warehouse.connection):
        yield warehouse


@seeded
def test_random_pipelines(warehouse, seed):
    """The first three that are not refused, without the letters whose case the emulator gets wrong."""
    plain = str.maketrans("", "", "ßİΣɤ")
    found = random_pipelines.pipelines(seed, 100)
    accepted = (each for each in found if not refusals(warehouse.dialect, each[1], ["main"]))
    for _ in range(3):
        steps, plan, records = next(accepted)
        print(steps)
        cells = [
            {key: each.translate(plain) if isinstance(each, str) else each for key, each in row.items()}
            for row in records[:20]
        ]
        warehouse.agrees(plan, cells)


@seeded
def test_joins(warehouse, seed, monkeypatch):
    monkeypatch.setattr(test_agreement, "assert_agree", warehouse.agrees)
    test_agreement.test_joins(seed)


@seeded
def test_random_cells_are_read_alike(warehouse, seed):
    plan, records = mangled_cells(seed)
    warehouse.agrees(plan, records[:60])


@pytest.mark.parametrize("test", IN_EACH_MODE)
def test_each_mode(target, test):
    test(target, ["append", "truncate", "drop"][IN_EACH_MODE.index(test) % 3])


@pytest.mark.parametrize("test", IN_EACH_MODE[3:5])
def test_an_append_happens_once_or_not_at_all(target, test):
    test(target, "append")


def test_a_new_table_s_text_has_no_length(target, monkeypatch):
    """The emulator infers no lengths, so only the statement shows it."""
    from tidegate.connections.warehouse.snowflake_session import SnowflakeSession

    sent, run = [], SnowflakeSession.run
    monkeypatch.setattr(SnowflakeSession, "run", lambda self, *all_: sent.append(all_[0]) or run(self, *all_))
    target.write({"name": ["Ada"], "id": [1]}, "drop")
    assert any('SELECT CAST(c0 AS VARCHAR) AS "name", c1 AS "id"' in each for each in sent)


def test_a_table_has_one_place_however_it_is_spelt(warehouse):
    from tidegate.connections.kinds import kind_of

    url, place = warehouse.url.replace(":unchecked", ":another"), warehouse.connection.place
    with closing(kind_of(url)(url)) as other:
        assert place("people") == other.place('"PEOPLE"') != place('"people"')


def test_the_connector_is_quiet(warehouse):
    with closing(warehouse.connection.connect()) as session:
        connector = session._connection
        assert (connector.platform_detection_timeout_seconds, connector.telemetry_enabled) == (0, False)
        assert (connector.disable_ocsp_checks, connector.cert_revocation_check_mode) == (True, "DISABLED")


def test_signing_in_with_a_key(warehouse, tmp_path):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    from tidegate.connections.kinds import kind_of

    key, locked = rsa.generate_private_key(65537, 2048), form.BestAvailableEncryption(b"unchecked")
    (tmp_path / "key.p8").write_bytes(key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, locked))
    url = f"{warehouse.url}&private_key_file={tmp_path}/key.p8"
    with closing(kind_of(url)(url)) as connection:
        connection.check()
    with pytest.raises(Invalid, match="private key cannot be read"):
        kind_of(url)(url.replace(":unchecked", ":wrong")).check()
