"""The benchmark's cleanse written by hand: `python -m benchmarks.batch_peers PEER SOURCE TARGET`.

Each only drops the bad rows. Tidegate also counts them, keeps them with reasons, and writes all or nothing.
The files are compressed with zstd: by Polars at Tidegate's level, 1, and by DuckDB at its default.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def cleansed_by_polars(rows: "pl.LazyFrame") -> "pl.LazyFrame":
    import polars as pl

    return rows.with_columns(
        pl.col("id").cast(pl.Int64),
        pl.col("name").str.strip_chars(),
        pl.col("email").str.strip_chars().str.to_lowercase(),
        pl.col("phone").str.replace_all("[^0-9]+", ""),
        pl.col("country").str.strip_chars().str.to_uppercase(),
        pl.col("joined").str.to_date("%Y-%m-%d", strict=False),
        pl.col("total").cast(pl.Decimal(12, 2)),
    ).filter(pl.col("joined").is_not_null(), pl.col("email").str.contains("@", literal=True))


def with_polars(source: str, target: str) -> None:
    import polars as pl

    cleansed = cleansed_by_polars(pl.scan_csv(source, infer_schema=False))
    cleansed.sink_parquet(target, compression_level=1, engine="streaming")


def with_duckdb(source: str, target: str) -> None:
    import duckdb

    cleansed = """
        SELECT id::BIGINT AS id, trim(name) AS name, lower(trim(email)) AS email,
            regexp_replace(phone, '[^0-9]+', '', 'g') AS phone, upper(trim(country)) AS country,
            try_cast(joined AS DATE) AS joined, total::DECIMAL(12, 2) AS total
        FROM customers"""
    duckdb.read_csv(source, header=True, all_varchar=True).query("customers", cleansed).filter(
        "joined IS NOT NULL AND email LIKE '%@%'"
    ).write_parquet(target, compression="zstd")


def with_sql(url: str, target: str) -> None:
    """Inside PostgreSQL, where no row leaves the server."""
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(f"""
            CREATE TABLE {target} AS
            SELECT id, btrim(name) AS name, lower(btrim(email)) AS email,
                regexp_replace(phone, '[^0-9]+', '', 'g') AS phone, upper(btrim(country)) AS country,
                joined::date AS joined, total
            FROM customers WHERE joined NOT LIKE '%-02-30' AND email LIKE '%@%'""")


if __name__ == "__main__":
    peers = {"Polars": with_polars, "DuckDB": with_duckdb, "SQL": with_sql}
    peers[sys.argv[1]](*sys.argv[2:])
