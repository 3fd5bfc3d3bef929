"""Profiles a CSV file in DuckDB's SQL, and prints JSON: `python -m benchmarks.profile_peer FILE`.

It reads the file once. It groups each column by value once, and computes the column's figures from the
groups. It is told which columns hold numbers and dates, which Tidegate has to find out.
"""

import argparse
import json

import duckdb

POSITIONS = {
    "id": "try_cast(value AS DOUBLE)",
    "total": "try_cast(value AS DOUBLE)",
    "joined": "try_cast(value AS DATE) - DATE '1970-01-01'",
}
"""Where a value lies in its column's range. The other columns are ordered as text."""

_COUNTS = """
SELECT coalesce(sum(n) FILTER (value IS NULL), 0) AS nulls,
       coalesce(sum(n) FILTER (is_blank), 0) AS blanks,
       count(value) AS distinct,
       min(length(value)) AS shortest, max(length(value)) AS longest, {ends}
FROM (SELECT *, value = '' OR (value < '!' AND trim(value) = '') AS is_blank FROM counted)
"""
_TEXT_ENDS = "min(value) FILTER (NOT is_blank) AS minimum, max(value) FILTER (NOT is_blank) AS maximum"
_PLACED_ENDS = "arg_min(value, x) AS minimum, arg_max(value, x) AS maximum, min(x) AS low, max(x) AS high"
_TOP = "SELECT value, n AS rows FROM {} WHERE value IS NOT NULL ORDER BY n DESC, value LIMIT 10"
_HISTOGRAM = """
SELECT least(floor((x - $low) / ($high - $low) * 20), 19)::INT AS part, sum(n) AS rows
FROM counted WHERE x IS NOT NULL GROUP BY part
"""
_NINES = "".join(f".replace('{digit}', '9')" for digit in range(9))
# The first replacements leave few different texts for the others. This order takes a third of the time that
# `translate` does, and less than a regular expression for the digits.
_PATTERNS = rf"""
CREATE OR REPLACE TABLE patterns AS
WITH rough AS (
    SELECT value.regexp_replace('\p{{Ll}}{{2,}}', 'a+', 'g'){_NINES} AS shape, sum(n) AS n
    FROM counted WHERE value IS NOT NULL GROUP BY shape
)
SELECT shape.regexp_replace('\p{{Ll}}', 'a', 'g').regexp_replace('\p{{Lu}}{{4,}}', 'A+', 'g')
            .regexp_replace('\p{{Lu}}', 'A', 'g') AS value, sum(n) AS n
FROM rough GROUP BY value
"""


def profile(path: str, with_patterns: bool) -> dict:
    database = duckdb.connect(config={"preserve_insertion_order": False})

    def records(query: str, **parameters: object) -> list[dict]:
        result = database.execute(query, parameters)
        names = [name for name, *_ in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def column(name: str) -> dict:
        position = POSITIONS.get(name)
        database.execute(
            f"CREATE OR REPLACE TABLE counted AS SELECT *{f', {position} AS x' if position else ''} "
            f"FROM (SELECT {name} AS value, count(*) AS n FROM data GROUP BY value)"
        )
        (found,) = records(_COUNTS.format(ends=_PLACED_ENDS if position else _TEXT_ENDS))
        found |= {"name": name, "top_values": records(_TOP.format("counted")), "histogram": []}
        if position:
            parts = records(_HISTOGRAM, low=found.pop("low"), high=found.pop("high"))
            found["histogram"] = [sum(p["rows"] for p in parts if p["part"] == at) for at in range(20)]
        if with_patterns:
            database.execute(_PATTERNS)
            found |= records("SELECT count(*) AS distinct_patterns FROM patterns")[0]
            found["patterns"] = records(_TOP.format("patterns"))
        return found

    database.read_csv(path, header=True, all_varchar=True).to_table("data")
    (whole,) = records(
        "SELECT count(*) AS rows, count(*) - (SELECT count(*) FROM (SELECT DISTINCT * FROM data)) "
        "AS repeated_rows FROM data"
    )
    return whole | {"columns": [column(name) for name in database.table("data").columns]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--no-patterns", action="store_true")
    options = parser.parse_args()
    print(json.dumps(profile(options.path, not options.no_patterns)))


if __name__ == "__main__":
    main()
