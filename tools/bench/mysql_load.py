"""Has Fanlog and pgloader copy the same MariaDB database into PostgreSQL, one after the other."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from rig.mysql import Mysql
from rig.nodes import Database, Postgres, Tree
from rig.processes import output_of
from rig.workloads import PRODUCTION

# The tables of the course `load`: a quarter of the rows are accounts, and the rest readings.
SOURCE = """
CREATE TABLE account (id int PRIMARY KEY, balance bigint, branch int, holder varchar(84));
CREATE TABLE reading (id bigint PRIMARY KEY, sensor int, level decimal(12, 2), taken_at datetime(6), tag varchar(32));
INSERT INTO account SELECT seq, seq % 1000, seq % 10, rpad(md5(seq), 84, '.') FROM seq_1_to_{accounts};
INSERT INTO reading SELECT seq, seq % 9973, seq * 0.01, '2030-01-01' + INTERVAL seq * 1001 MICROSECOND, md5(seq)
FROM seq_1_to_{readings};
ANALYZE TABLE account, reading;
"""
# It reads alike in both dialects.
TOTALS = """
SELECT count(*), sum(id), sum(balance), sum(branch), sum(ascii(holder)), sum(length(holder)) FROM account;
SELECT count(*), sum(id), sum(sensor), sum(level), count(DISTINCT taken_at), sum(ascii(tag)) FROM reading;
"""


def load_with_fanlog(folder: Path, source: Mysql, target: Database) -> float:
    with Tree(folder, target.name, source, {"copy": f'target = "{target.url}"'}) as tree:
        start = time.monotonic()
        tree.start()
        tree.wait()
        return time.monotonic() - start


def load_with_pgloader(folder: Path, source: Mysql, target: Database) -> float:
    start = time.monotonic()
    output_of(["pgloader", "--root-dir", folder / target.name, source.url, target.url])
    return time.monotonic() - start


LOADERS: dict[str, Callable[[Path, Mysql, Database], float]] = {
    "fanlog": load_with_fanlog,
    "pgloader": load_with_pgloader,
}


def run(folder: Path, rows: int, rounds: int) -> dict[str, float]:
    """The median seconds of each. A load counts only if its target has the source's totals and both primary keys."""
    with Mysql(folder) as source, Postgres(folder, PRODUCTION) as server:
        source.sql(SOURCE.format(accounts=rows // 4, readings=rows - rows // 4))
        expected = source.sql(TOTALS).replace("\t", "|") + "\n2"
        keys = "SELECT count(*) FROM pg_index WHERE indisprimary AND indrelid::regclass::text IN ('account', 'reading')"
        seconds: dict[str, list[float]] = {name: [] for name in LOADERS}
        for number in range(rounds):
            for name, load in LOADERS.items():
                target = server.create_database(f"{name}{number}")
                target.sql("CHECKPOINT")
                seconds[name].append(load(folder, source, target))
                if target.sql(f"SET search_path = shop, public; {TOTALS} {keys}") != expected:
                    raise RuntimeError(f"{name} left a target that differs from the source")
                Database(server.port, "postgres").sql(f"DROP DATABASE {target.name} WITH (FORCE)")
        return {name: median(runs) for name, runs in seconds.items()}


def print_result(rows: int, seconds: dict[str, float]) -> None:
    ours, theirs = seconds["fanlog"], seconds["pgloader"]
    print(
        f"Fanlog loads {rows:,} rows from MariaDB into PostgreSQL in {ours:.1f} s, and pgloader in {theirs:.1f} s. "
        f"Fanlog is {theirs / ours:.1f} times as fast."
    )
