"""A 7-column cleanse on a local Spark, beside the same in hand-written SQL: `python -m benchmarks.spark`.

Both make a table of the good rows and one of the rejected rows. Each is a fresh process, timed from its start
to its exit, after a first round that warms the server. Its memory is that of its processes, not the server's.
"""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.results import Figure, keep
from tidegate.connections.sql.spark.connection import Spark

_REASON = """
    CASE WHEN trim(joined) <> '' AND try_cast(joined AS DATE) IS NULL THEN 'not a date'
        WHEN NOT coalesce(email LIKE '%@%', false) THEN 'no email' END"""
BY_HAND = [
    f"""CREATE TABLE by_hand USING parquet AS
    SELECT id, trim(name) AS name, lower(trim(email)) AS email, regexp_replace(phone, '[^0-9]+', '') AS phone,
        upper(trim(country)) AS country, try_cast(joined AS DATE) AS joined, total
    FROM customers WHERE {_REASON} IS NULL""",
    f"""CREATE TABLE by_hand_rejected USING parquet AS
    SELECT {_REASON} AS reason, * FROM customers WHERE {_REASON} IS NOT NULL""",
]
TABLES = {"Spark SQL": ("by_hand", "by_hand_rejected"), "Tidegate": ("cleansed", "rejected")}


def compare(folder: Path, url: str, rows: int, rounds: int) -> list[Figure]:
    from benchmarks.batch import cost_of, on_site, race, require_agreement
    from benchmarks.batch_data import PIPELINE, write_customers

    (folder / "cleanse.yaml").write_text(PIPELINE)
    write_customers(folder / "customers.csv", rows)
    *on_its_site, batch = on_site(folder, url, "customers", *TABLES["Tidegate"])
    commands = {
        "Spark SQL": ("benchmarks.spark", "--by-hand", url),
        "Tidegate": (*on_its_site, json.dumps(json.loads(str(batch)) | {"engine": "cloud/data"})),
    }
    with closing(Spark(url).connect()) as session:
        texts = ", ".join(f"{name} STRING" for name in ("name", "email", "phone", "country", "joined"))
        options = f"header true, path {session.syntax.literal(str(folder / 'customers.csv'))}"
        session.run(
            f"CREATE TEMP VIEW file (id BIGINT, {texts}, total DECIMAL(12, 2)) USING csv OPTIONS ({options})"
        )
        session.create("customers", "SELECT * FROM file")

        def clear(name: str) -> None:
            for table in TABLES[name]:
                session.drop(table)

        for name, command in commands.items():
            clear(name)
            cost_of(command)
        work = f"Spark, table to table, {rows:,} rows"
        theirs, ours = race(work, commands, rounds, clear).values()
        answer = "SELECT count(*), sum(hash(*)) FROM {}"
        answers = {name: session.run(answer.format(tables[0]))[0] for name, tables in TABLES.items()}
        require_agreement(answers, rows, session.run(answer.format("rejected"))[0][0])
    return [
        Figure(work, ours.seconds, "Spark SQL", theirs.seconds, "s", at_most=1.25),
        Figure(f"{work}: memory", ours.megabytes, "limit", 300, "MB", at_most=1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--by-hand", metavar="URL", help="run only the hand-written SQL, on that server")
    options = parser.parse_args()
    if options.by_hand:
        with closing(Spark(options.by_hand).connect()) as session:
            for statement in BY_HAND:
                session.run(statement)
        sys.exit()

    from tests.warehouses.spark_server import spark_server

    with (
        tempfile.TemporaryDirectory(prefix="tidegate-benchmark-") as name,
        spark_server(Path(name), {"spark.driver.memory": "4g"}) as url,
    ):
        keep("spark", compare(Path(name), url, options.rows, options.rounds))


if __name__ == "__main__":
    main()
