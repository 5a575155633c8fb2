"""The benchmark's tables, and what is written to them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from .nodes import Database
from .processes import eventually

# Durable, and with no checkpoint or vacuum in the middle of a measurement.
PRODUCTION = [
    "fsync=on",
    "shared_buffers=2GB",
    "max_wal_size=32GB",
    "checkpoint_timeout=1h",
    "autovacuum=off",
    "max_wal_senders=40",
    "max_worker_processes=40",
    "max_logical_replication_workers=30",
    "max_locks_per_transaction=1024",
    "wal_retrieve_retry_interval=50ms",
]
TABLES = """
CREATE TABLE finish (id int PRIMARY KEY);
CREATE TABLE reading (id bigint PRIMARY KEY, sensor int, level numeric(12, 2), taken_at timestamptz, tag text);
"""
BANK = """
CREATE TABLE branch (id int PRIMARY KEY, balance bigint);
CREATE TABLE teller (LIKE branch INCLUDING ALL);
CREATE TABLE account (LIKE branch INCLUDING ALL, branch int, holder char(84));
INSERT INTO branch SELECT generate_series(0, 9), 0;
INSERT INTO teller SELECT generate_series(0, 99), 0;
INSERT INTO account SELECT id, 0, id % 10, '' FROM generate_series(0, 999999) id;
"""


def readings(first: int | str, count: int) -> str:
    return (
        "INSERT INTO reading SELECT n, n % 9973, n * 0.01, now(), md5(n::text) "
        f"FROM generate_series({first}, {first} + {count - 1}) n;"
    )


def repeated(count: int, statements: str) -> str:
    """A transaction for each `step`, with a `chosen` account. In the server, so that no client takes a core."""
    return f"""
        SET synchronous_commit = off;
        DO $$ DECLARE chosen int; BEGIN
          PERFORM setseed(0);
          FOR step IN 1..{count} LOOP chosen := trunc(random() * 1e6); {statements} COMMIT; END LOOP;
        END $$;
        RESET synchronous_commit;"""


def transfers(count: int, amount: str = "step % 7") -> str:
    updates = "".join(
        f"UPDATE {table} SET balance = balance + {amount} WHERE id = chosen % {rows};"
        for table, rows in (("account", 1_000_000), ("teller", 100), ("branch", 10))
    )
    return repeated(count, updates + "INSERT INTO reading VALUES (step, chosen, step % 7, now(), NULL);")


def finish(source: Database, work: str) -> None:
    source.sql(f"{work} INSERT INTO finish SELECT count(*) + 1 FROM finish")


def await_finish(target: Database) -> None:
    target.await_that("EXISTS (TABLE finish)")


def await_finish_in_file(file: Path, number: int) -> None:
    query = f"SELECT 1 FROM finish WHERE id = {number}"
    with closing(sqlite3.connect(file)) as copy:
        eventually(lambda: copy.execute(query).fetchall(), f"the last row in {file.name}", 600)


def fingerprint(database: Database) -> str:
    return database.sql(r"""
        SET timezone = UTC;
        SELECT format('SELECT %L, count(*), sum(hashtextextended(t::text, 0)) FROM %1$I t', tablename)
        FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename \gexec""")


def require_same_readings(source: Database, files: list[Path]) -> None:
    query = "SELECT count(*), coalesce(sum(id * sensor % 1009), 0), coalesce(sum(length(tag)), 0) FROM reading"
    expected = source.sql(query)
    for file in files:
        with closing(sqlite3.connect(file)) as copy:
            if "|".join(map(str, copy.execute(query).fetchone())) != expected:
                raise RuntimeError(f"{file.name} differs from the source")
