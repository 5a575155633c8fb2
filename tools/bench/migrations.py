"""What DDL costs the source and the nodes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from rig.nodes import Database, Postgres, Tree
from rig.processes import ROOT, output_of
from rig.workloads import PRODUCTION, fingerprint
from scale import Figures, catch_up

WAGTAIL = [ROOT / "build/application/bin/python", ROOT / "tests/application/wagtail_site.py"]
# The ways to capture DDL, each with the origin's role. The application always runs as `owner`.
CAPTURES = {"triggers": "postgres", "poll": "owner"}
OWN_CPU = "SELECT split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::float8 / 1e9;"


def owned_database(server: Postgres, name: str, setup: str = "") -> Database:
    database = server.create_database(name)
    if not database.sql("SELECT rolname FROM pg_roles WHERE rolname = 'owner'"):
        database.sql("CREATE ROLE owner LOGIN REPLICATION")
    database.sql(f"ALTER DATABASE {name} OWNER TO owner; SET ROLE owner; {setup}\nRESET ROLE; VACUUM ANALYZE")
    return database


@contextmanager
def replicated(folder: Path, source: Database, ddl: str, **more_sinks: str) -> Iterator[Tree]:
    """Into PostgreSQL on a server of its own, where the copy must end equal."""
    with Postgres(folder, PRODUCTION, f"targets_of_{source.name}") as targets:
        target = targets.create_database("target")
        sinks = {"pg": f'target = "{target.url}"', **more_sinks}
        with Tree(folder, source.name, Database(source.port, source.name, CAPTURES[ddl]), sinks) as tree:
            tree.origin_keys = f'ddl = "{ddl}"\n'
            tree.save()
            catch_up(tree)
            yield tree
            tree.wait()
            if fingerprint(source) != fingerprint(target):
                raise RuntimeError("the target differs from the source")


def against(seconds: float, plain: float) -> str:
    return f"{seconds:.2f} s, {plain:.2f} s: {seconds / plain:.1f} times"


def wagtail(folder: Path, server: Postgres) -> Figures:
    def migrate(database: Database, settle: Callable[[], None]) -> tuple[float, float]:
        before = server.cpu_seconds()
        url = Database(database.port, database.name, "owner").url
        own = float(output_of([*WAGTAIL, url, "forward", "back", "forward", "cpu"]))
        settle()
        return own, server.cpu_seconds() - before

    plain_own, plain_whole = migrate(owned_database(server, "plain"), lambda: None)
    for ddl in CAPTURES:
        source = owned_database(server, f"by_{ddl}")
        with replicated(folder, source, ddl) as tree:
            own, whole = migrate(source, tree.wait)
        yield f"`{ddl}`: CPU of the session that migrates Wagtail, against plain", against(own, plain_own)
        yield f"`{ddl}`: CPU of the whole source meanwhile, against plain", against(whole, plain_whole)


def partitions(folder: Path, server: Postgres) -> Figures:
    columns = ", ".join(f"c{number} int" for number in range(20))
    setup = rf"""
        CREATE TABLE event (day int PRIMARY KEY, {columns}) PARTITION BY LIST (day);
        SELECT format('CREATE TABLE event_%s PARTITION OF event FOR VALUES IN (%1$s)', day)
        FROM generate_series(1, 1000) day \gexec"""

    def add_columns(database: Database, settle: Callable[[], None]) -> float:
        """Each in a new session, as a migration has, and with its commit."""
        seconds = []
        for turn in range(5):
            before, after = database.sql(f"{OWN_CPU} ALTER TABLE event ADD extra{turn} int; {OWN_CPU}").split()
            seconds.append(float(after) - float(before))
            settle()
        return median(seconds)

    plain = add_columns(owned_database(server, "plain", setup), lambda: None)
    for ddl in CAPTURES:
        source = owned_database(server, f"by_{ddl}", setup)
        with replicated(folder, source, ddl) as tree:
            seconds = add_columns(source, tree.wait)
        yield f"`{ddl}`: CPU of `ADD COLUMN` over 1,000 partitions, against plain", against(seconds, plain)


def bystanders(folder: Path, server: Postgres) -> Figures:
    """The same statements on one table, beside few and many tables that they do not concern."""
    count = 400
    statements = "".join(
        f"ALTER TABLE t1 ALTER v SET DEFAULT {step}; INSERT INTO t1 (id) VALUES ({step});" for step in range(count)
    )
    costs: dict[str, list[float]] = {}
    for tables in (3000, 10):
        setup = rf"""
            SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, v int)', n)
            FROM generate_series(1, {tables}) n \gexec"""
        source = owned_database(server, f"beside{tables}", setup)
        with replicated(folder, source, "triggers", lite='target = "sqlite:lite.db"') as tree:
            nodes = {"the origin": tree.stream, "a PostgreSQL sink": "pg", "a SQLite sink": "lite"}
            before = {what: tree.nodes[name].cpu_seconds() for what, name in nodes.items()}
            source.sql(statements)
            tree.wait()
            for what, name in nodes.items():
                costs.setdefault(what, []).append((tree.nodes[name].cpu_seconds() - before[what]) * 1000 / count)
    for what, (many, few) in costs.items():
        yield f"CPU of {what} for a change of one table among 3,000, against 10", f"{many:.1f} ms, {few:.1f} ms"


MIGRATION_MEASURES: dict[str, Callable[[Path, Postgres], Figures]] = {
    "wagtail": wagtail,
    "partitions": partitions,
    "bystanders": bystanders,
}
