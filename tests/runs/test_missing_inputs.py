"""`if_missing: empty`, for a batch that reads what it wrote the night before."""

import pytest

from tests.runs.site import ROWS, batch, file, pipeline, table

ONLY_NEW = pipeline(
    inputs={"rows": ROWS, "seen": ROWS},
    steps=[{"join": {"with": "seen", "on": ["id"], "how": "anti"}}],
    rerun_attempts=0,
)


def nightly(seen, mode, **options):
    return batch(
        inputs={"rows": file("in.csv"), "seen": {**seen, **options}},
        outputs={"result": {**seen, "mode": mode}},
        rejected=file("bad.csv", "drop"),
    )


def two_nights(site, seen, mode):
    for rows in (["a,1"], ["a,1", "b,2", "c,3"]):
        site.put("in.csv", "id,n", *rows, "x,not a number")
        record = site.run(ONLY_NEW, nightly(seen, mode, if_missing="empty") | {"max_rejected": "1"})
        assert record.error is None
        yield record.nodes["seen"].rows_in, record.nodes["main"].rows_out


@pytest.mark.parametrize("mode", ["append", "truncate", "drop"])
def test_a_file_that_does_not_exist_yet_has_no_rows(site, mode):
    assert list(two_nights(site, file("seen.csv"), mode)) == [(0, 1), (1, 2)]


@pytest.mark.parametrize("mode", ["truncate", "drop"])
def test_a_table_that_does_not_exist_yet_has_no_rows(site, database_url, mode):
    site.connect("db", database_url)
    assert list(two_nights(site, table("seen"), mode)) == [(0, 1), (1, 2)]


def test_a_missing_dataset_is_an_error_by_default(site):
    site.put("in.csv", "id,n", "a,1")
    assert 'no dataset "seen.csv"' in site.run(ONLY_NEW, nightly(file("seen.csv"), "append")).error


def test_a_missing_folder_or_database_is_still_an_error(site, tmp_path, sqlite_url):
    site.put("in.csv", "id,n", "a,1")
    (tmp_path / "gone").mkdir()
    site.connect("gone", str(tmp_path / "gone"))
    (tmp_path / "gone").rmdir()
    site.connect("db", sqlite_url)
    (tmp_path / "test.db").unlink()
    for seen in (file("no/seen.csv"), file("seen.csv", connection="gone"), table("seen")):
        record = site.run(ONLY_NEW, nightly(seen, "append", if_missing="empty"))
        assert record.nodes["seen"].status == "failed", seen


def test_a_missing_schema_is_still_an_error(site, postgres_url):
    site.connect("db", postgres_url)
    record = site.run(ONLY_NEW, nightly(table("nowhere.seen"), "append", if_missing="empty"))
    assert 'no schema "nowhere"' in record.error


def test_a_delta_table_that_does_not_exist_yet_has_no_rows(site):
    pytest.importorskip("deltalake")
    site.connect("db", f"delta://{site.files}")
    assert list(two_nights(site, table("seen"), "truncate")) == [(0, 1), (1, 2)]
