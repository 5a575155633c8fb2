"""Courses on which Fanlog and its peers do the same work, one after the other. Each gives a cost."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from contenders import Contender, Fanlog, FanlogWritingBack
from rig.nodes import Postgres, postgres_program
from rig.processes import Words
from rig.workloads import (
    BANK,
    PRODUCTION,
    TABLES,
    await_finish,
    fingerprint,
    finish,
    readings,
    repeated,
    transfers,
)

# A course has one cost, or several that come from the same run.
Measure = Callable[[Contender, Postgres], float | list[float]]


class Course(NamedTuple):
    cost: str
    setup: str
    measure: Measure
    targets: int = 1
    further_costs: tuple[str, ...] = ()
    fanlog: type[Fanlog] = Fanlog


def seconds_to_finish(contender: Contender, start: float) -> float:
    for target in contender.targets:
        await_finish(target)
    return time.monotonic() - start


def backlog_of(work: str) -> Measure:
    def measure(contender: Contender, _: Postgres) -> float:
        contender.load()
        contender.halt()
        finish(contender.source, work)
        contender.go_on()
        return seconds_to_finish(contender, time.monotonic())

    return measure


def local_backlog_of(work: str) -> Measure:
    """Its second cost is the writer's own, as triggers slow a commit and a slot does not."""

    def measure(contender: Contender, _: Postgres) -> list[float]:
        contender.load()
        for database in [contender.source, *contender.targets]:
            database.sql("VACUUM ANALYZE")
        contender.halt()
        start = time.monotonic()
        finish(contender.source, work)
        writing = time.monotonic() - start
        contender.go_on()
        return [seconds_to_finish(contender, time.monotonic()), writing]

    return measure


def keeping_up(contender: Contender, _: Postgres) -> float:
    contender.load()
    start = time.monotonic()
    finish(contender.source, transfers(200_000))
    return seconds_to_finish(contender, start)


def first_load(contender: Contender, _: Postgres) -> float:
    start = time.monotonic()
    contender.load()
    return time.monotonic() - start


def after_slow_transaction(contender: Contender, _: Postgres) -> float:
    contender.load()
    parts = "".join(readings(first, 50_000) + "SELECT pg_sleep(0.4);" for first in range(0, 2_000_000, 50_000))
    contender.source.sql(f"BEGIN; {parts} INSERT INTO finish VALUES (1); COMMIT")
    return seconds_to_finish(contender, time.monotonic())


def lag_percentiles(contender: Contender, _: Postgres) -> list[float]:
    contender.load()
    script = contender.folder / "tick.sql"
    script.write_text("INSERT INTO reading (id, taken_at) VALUES (nextval('tick'), clock_timestamp())")
    pgbench: Words = [postgres_program("pgbench"), "-n", "-R1000", "-t10000", "-f", script, contender.source.url]
    with subprocess.Popen(pgbench, stdout=subprocess.DEVNULL):
        # The first second warms up.
        percentiles = contender.targets[0].sql("""
                SET enable_seqscan = off; SET statement_timeout = '2min';
                CREATE TEMP TABLE sighting (id bigint, lag interval);
                DO $$ DECLARE newest bigint := 0; row record; BEGIN
                  WHILE newest < 10000 LOOP
                    FOR row IN SELECT id, taken_at FROM reading WHERE id > newest ORDER BY id LOOP
                      INSERT INTO sighting VALUES (row.id, clock_timestamp() - row.taken_at);
                      newest := row.id;
                    END LOOP;
                    PERFORM pg_sleep(0.001);
                  END LOOP;
                END $$;
                SELECT 1000 * extract(epoch FROM unnest(percentile_cont(ARRAY[0.99, 0.5]) WITHIN GROUP (ORDER BY lag)))
                FROM sighting WHERE id > 1000""")
    return [float(line) for line in percentiles.splitlines()]


def cpu_beside_the_source(contender: Contender, sources: Postgres) -> float:
    contender.load()
    contender.halt()
    finish(contender.source, repeated(100_000, readings("step", 1)))
    before = sources.cpu_seconds()
    contender.go_on()
    seconds_to_finish(contender, 0)
    return sources.cpu_seconds() - before + contender.capture_cpu_seconds()


def write_back(transactions: int) -> Course:
    """No amount is 0, as a peer would apply an update that changes nothing and Fanlog would not."""
    return Course(
        f"s for {transactions:,} transactions of four changes on a writable copy to reach the source",
        BANK,
        local_backlog_of(transfers(transactions, "1 + step % 7")),
        further_costs=("s to commit them on the copy",),
        fanlog=FanlogWritingBack,
    )


ONE_ACCOUNT = "UPDATE account SET balance = balance + 1 WHERE id = chosen;"
COURSES = {
    "oltp": Course("s to drain 200,000 transactions of four changes", BANK, backlog_of(transfers(200_000))),
    "scattered": Course("s to drain 400,000 one-row updates", BANK, backlog_of(repeated(400_000, ONE_ACCOUNT))),
    "bulk-insert": Course("s to drain one insert of 1,000,000 rows", "", backlog_of(readings(0, 1_000_000))),
    "bulk-update": Course(
        "s to drain one update of 1,000,000 rows",
        readings(0, 1_000_000),
        backlog_of("UPDATE reading SET level = level + 1;"),
    ),
    "live": Course("s to run and replicate 200,000 transactions", BANK, keeping_up),
    "load": Course("s to load 4,000,000 rows", BANK + readings(0, 3_000_000), first_load),
    "long": Course("s after the commit of a slow insert of 2,000,000 rows", "", after_slow_transaction),
    "lag": Course(
        "ms of lag, 99th percentile at 1,000 commits/s",
        "CREATE SEQUENCE tick;",
        lag_percentiles,
        further_costs=("ms of lag, median of the same commits",),
    ),
    "fan-out": Course("s of CPU on the source's host for 8 targets", "", cpu_beside_the_source, targets=8),
    "write-back": write_back(200_000),
}


def run_course(course: Course, kind: type[Contender], folder: Path) -> list[float]:
    """On servers of its own. It counts only if every target ends equal to the source."""
    settings = [*PRODUCTION, *kind.settings()]
    with Postgres(folder, settings, "sources") as sources, Postgres(folder, settings, "targets") as servers:
        source = sources.create_database("source")
        source.sql(f"{TABLES}{course.setup} VACUUM ANALYZE")
        targets = [servers.create_database(f"target{number}") for number in range(course.targets)]
        with (course.fanlog if kind is Fanlog else kind)(folder, source, targets) as contender:
            cost = course.measure(contender, sources)
        expected = fingerprint(source)
        if any(fingerprint(target) != expected for target in targets):
            raise RuntimeError(f"{kind.name} left a target that differs from the source")
        return cost if isinstance(cost, list) else [cost]
