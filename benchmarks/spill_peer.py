"""DuckDB doing each job of `benchmarks.spill`, file to file, with the same rows in the same order."""

import sys
from pathlib import Path

import duckdb

_ROWS = "read_parquet('people.parquet', file_row_number = true)"
_PLACE = "file_row_number"


def _first(column: str) -> str:
    return f"arg_min({column}, {_PLACE}) AS {column}"


QUERIES = {
    "sort": f"SELECT * EXCLUDE ({_PLACE}) FROM {_ROWS} ORDER BY email, {_PLACE}",
    "distinct": f"""SELECT * EXCLUDE ({_PLACE}) FROM {_ROWS}
        WHERE {_PLACE} IN (SELECT min({_PLACE}) FROM {_ROWS} GROUP BY email) ORDER BY {_PLACE}""",
    "group": f"""SELECT email, count(*) AS orders, sum(amount)::BIGINT AS total, max(seen) AS latest
        FROM {_ROWS} GROUP BY email ORDER BY min({_PLACE})""",
    "join": f"""SELECT here.* EXCLUDE ({_PLACE}), there.plan FROM {_ROWS} here
        LEFT JOIN 'accounts.parquet' there USING (email) ORDER BY here.{_PLACE}""",
    # The newest row has the least sum here, and of those that tie, the first.
    "consolidate": f"""SELECT {_first("id")}, email, {_first("name")},
        arg_min(city, (DATE '2100-01-01' - seen) * 10000000000 + {_PLACE}) AS city,
        sum(amount)::BIGINT AS amount, max(seen) AS seen
        FROM {_ROWS} GROUP BY email ORDER BY min({_PLACE})""",
}


def main(step: str, folder: str, target: str, megabytes: str) -> None:
    settings = {"memory_limit": f"{megabytes}MB", "temp_directory": str(Path(folder, "spill"))}
    with duckdb.connect(config={**settings, "file_search_path": folder}) as database:
        copy = f"COPY ({QUERIES[step]}) TO ? (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"
        database.execute(copy, [target])


if __name__ == "__main__":
    main(*sys.argv[1:])
