"""Fanlog by itself: many nodes, much data, long links and no work at all."""

import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from contenders import BuiltIn, Contender, Fanlog
from rig.delay import DelayingProxy
from rig.nodes import Database, Postgres, Tree, postgres_program
from rig.processes import free_port, output_of, scratch_folder
from rig.workloads import (
    BANK,
    PRODUCTION,
    TABLES,
    await_finish_in_file,
    finish,
    readings,
    repeated,
    require_same_readings,
    transfers,
)

Figures = Iterator[tuple[str, str]]
MIB = 1 << 20


def new_source(server: Postgres, name: str = "source", setup: str = "") -> Database:
    source = server.create_database(name)
    source.sql(f"{TABLES}{setup} VACUUM ANALYZE")
    return source


def sqlite_tree(folder: Path, source: Database, sinks: int, relays: int = 1) -> Tree:
    targets = {f"s{number}": f'target = "sqlite:s{number}.db"' for number in range(sinks)}
    return Tree(folder, source.name, source, targets, [f"r{number}" for number in range(relays)])


def seconds_of(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def catch_up(tree: Tree, *sinks: str) -> None:
    tree.start()
    tree.wait(*sinks)


def require_equal(tree: Tree, source: Database) -> None:
    require_same_readings(source, [tree.folder / f"{name}.db" for name in tree.sinks])


def queue_in_relay(tree: Tree, source: Database, work: str) -> None:
    """Leaves the sinks stopped, with `work` waiting for them in the relay."""
    for name in tree.sinks:
        tree.stop(name)
    finish(source, work)
    tree.wait("r0")


def origin_cpu_until_finish(tree: Tree, source: Database, before: float) -> float:
    last = int(source.sql("SELECT max(id) FROM finish"))
    # `fanlog wait` would have the origin list every node's state many times a second.
    for name in tree.sinks:
        await_finish_in_file(tree.folder / f"{name}.db", last)
    return tree.nodes[tree.stream].cpu_seconds() - before


def hundred_sinks(folder: Path, server: Postgres) -> Figures:
    """The steady writes are slow enough for 100 sinks on two cores, so both trees take the same time."""
    steady, backlog = {}, {}
    for sinks in (10, 100):
        source = new_source(server, f"for{sinks}", readings(-10_000, 10_000))
        with sqlite_tree(folder, source, sinks, relays=10) as tree:
            catch_up(tree)
            before = tree.nodes[tree.stream].cpu_seconds()
            finish(source, repeated(600, readings("1000000 + step * 100", 100) + "PERFORM pg_sleep(0.05);"))
            steady[sinks] = origin_cpu_until_finish(tree, source, before)
            tree.stop(tree.stream)
            finish(source, repeated(20_000, readings("step * 10", 10)))
            tree.start()
            backlog[sinks] = origin_cpu_until_finish(tree, source, 0)
            require_equal(tree, source)
            slots = source.sql("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()")
    yield "slots for 100 equal SQLite sinks beneath 10 relays", slots
    for work, cpu in (("30 s of steady writes", steady), ("a backlog of 200,000 rows", backlog)):
        yield f"the origin's CPU for {work} with 100 sinks, against 10", f"{cpu[100]:.2f} s, {cpu[10]:.2f} s"


def widest_relay(folder: Path, server: Postgres) -> Figures:
    source = new_source(server)
    with sqlite_tree(folder, source, 255) as tree:
        catch_up(tree)
        finish(source, readings(0, 20_000))
        tree.wait()
        require_equal(tree, source)
        yield "memory of a relay with 255 equal children", f"{tree.nodes['r0'].peak_bytes() / MIB:.0f} MiB"


def frozen_sink(folder: Path, server: Postgres) -> Figures:
    """The sibling's time is compared with that beside a stopped sink, which takes no CPU either."""
    source = new_source(server)
    seconds: dict[bool, list[float]] = {False: [], True: []}
    with sqlite_tree(folder, source, 2) as tree:
        for turn, frozen in enumerate([False, True, True, False, False, True]):
            catch_up(tree)
            tree.stop(tree.stream)
            finish(source, repeated(1000, readings(f"{turn}000000 + step * 1000 - 1000", 1000)))
            sibling = tree.nodes["s1"]
            sibling.send(signal.SIGSTOP) if frozen else tree.stop("s1")
            tree.launch(tree.stream)
            seconds[frozen].append(seconds_of(lambda: tree.wait("s0")))
            if frozen:
                sibling.send(signal.SIGCONT)
    frozen_time, stopped_time = median(seconds[True]), median(seconds[False])
    yield "1,000,000 rows beside a frozen sink, against a stopped one", f"{frozen_time:.2f} s, {stopped_time:.2f} s"


def rates(folder: Path, server: Postgres) -> Figures:
    source = new_source(server, setup=BANK)
    changes = 800_000
    with sqlite_tree(folder, source, 1) as tree:
        catch_up(tree)
        tree.stop_all()
        finish(source, transfers(changes // 4))
        for name in (tree.stream, "r0"):
            tree.launch(name)
        tree.wait("r0")
        seconds = seconds_of(lambda: catch_up(tree))
        require_equal(tree, source)
        yield "changes that a relay forwards in a CPU second", f"{changes / tree.nodes['r0'].cpu_seconds():,.0f}"
        yield "changes that a SQLite sink applies in a second", f"{changes / seconds:,.0f}"


def peaks(tree: Tree) -> str:
    return ", ".join(f"{tree.nodes[name].peak_bytes() / MIB:.0f}" for name in (tree.stream, "r0", "s0")) + " MiB"


def huge_transaction(folder: Path, server: Postgres) -> Figures:
    source = new_source(server)
    with sqlite_tree(folder, source, 1) as tree:
        catch_up(tree)
        finish(source, readings(0, 10_000_000))
        tree.wait()
        require_equal(tree, source)
        yield "memory of origin, relay and sink through one insert of 10,000,000 rows", peaks(tree)


def deep_backlog(folder: Path, server: Postgres) -> Figures:
    """Each step writes a megabyte that does not compress over the same 500 rows, so the backlog is in queues alone."""
    source = new_source(server, setup=readings(0, 500))
    noise = "SELECT string_agg(md5(step || '.' || id || '.' || part), '') FROM generate_series(1, 63) part"
    step = f"UPDATE reading SET tag = ({noise});"
    seconds = []
    with sqlite_tree(folder, source, 1) as tree:
        for megabytes in (500, 5000):
            catch_up(tree)
            queue_in_relay(tree, source, (repeated(250, step) + "VACUUM reading;") * (megabytes // 250))
            seconds.append(seconds_of(lambda: catch_up(tree)))
        require_equal(tree, source)
        yield "a backlog of 5 GB, against 0.5 GB", f"{seconds[1]:.1f} s, {seconds[0]:.1f} s"
        yield "memory of origin, relay and sink through it", peaks(tree)


def many_tables(folder: Path, server: Postgres) -> Figures:
    def for_each_table(statement: str) -> str:
        return f"SELECT format('{statement}', n) FROM generate_series(1, 5000) n \\gexec\n"

    fill = for_each_table("INSERT INTO t%s (v) VALUES (1)")
    source = new_source(server, setup=for_each_table("CREATE TABLE t%s (id serial PRIMARY KEY, v int)") + fill)
    target = server.create_database("target")
    with Fanlog(folder, source, [target]) as fanlog:
        load = seconds_of(fanlog.load)
        source.sql(f"BEGIN; {fill} COMMIT")
        change = seconds_of(fanlog.tree.wait)
        counts = for_each_table("SELECT count(*) FROM t%s")
        if source.sql(counts) != target.sql(counts):
            raise RuntimeError("the target differs from the source")
    yield "5,000 tables: the load, and then a change of each", f"{load:.1f} s, {change:.1f} s"


def long_link(folder: Path, server: Postgres) -> Figures:
    source = new_source(server)
    seconds = []
    with sqlite_tree(folder, source, 1) as tree, DelayingProxy(tree.ports["r0"], back := free_port()) as proxy:
        tree.relays["r0"] = f'listen = "127.0.0.1:{back}"'
        tree.save()
        for turn, round_trip in enumerate((0, 0.1)):
            catch_up(tree)
            queue_in_relay(tree, source, repeated(5000, readings(f"{turn}0000000 + step * 1000", 1000)))
            proxy.round_trip = round_trip
            seconds.append(seconds_of(lambda: catch_up(tree)))
        require_equal(tree, source)
    yield "5,000,000 rows over 100 ms of round trip, against 0 ms", f"{seconds[1]:.1f} s, {seconds[0]:.1f} s"


def idle(folder: Path, server: Postgres) -> Figures:
    seconds = 30
    with sqlite_tree(folder, new_source(server), 1) as tree:
        catch_up(tree)
        cpu = {name: node.cpu_seconds() for name, node in tree.nodes.items()}
        queued = tree.status_of("r0")["queue_bytes"]
        time.sleep(seconds)
        busiest = max(node.cpu_seconds() - cpu[name] for name, node in tree.nodes.items())
        yield "CPU of the busiest node of an idle tree", f"{busiest / seconds:.2%}"
        yield f"growth of its relay's queue in {seconds} s", f"{tree.status_of('r0')['queue_bytes'] - queued} B"


class OriginAlone(Fanlog):
    """As when the relay and the sink have hosts of their own."""

    def load(self) -> None:
        super().load()
        for name in (*self.tree.sinks, *self.tree.relays):
            self.tree.stop(name)


def commits_a_second(kind: type[Contender] | None, folder: Path) -> float:
    with Postgres(folder, PRODUCTION, "sources") as sources, Postgres(folder, PRODUCTION, "targets") as targets:
        source = sources.create_database("source")
        output_of([postgres_program("pgbench"), "-iqs5", source.url])
        with ExitStack() as stack:
            if kind is not None:
                stack.enter_context(kind(folder, source, [targets.create_database("target")])).load()
            said = output_of([postgres_program("pgbench"), "-nN", "-c2", "-T10", "-Mprepared", source.url])
    return float(re.findall(r"tps = ([\d.]+)", said)[0])


def burden(_folder: Path, _server: Postgres) -> Figures:
    """On one machine, a contender's apply takes CPU from pgbench too."""
    kinds: dict[str, type[Contender] | None] = {
        "by itself": None,
        "beside an origin": OriginAlone,
        "beside an origin, a relay and a sink with its target": Fanlog,
        "beside a subscription with its target": BuiltIn,
    }
    rates: dict[str, list[float]] = {what: [] for what in kinds}
    for what, kind in [*kinds.items()] * 3:
        with scratch_folder() as folder:
            rates[what].append(commits_a_second(kind, folder))
    for what, its_rates in rates.items():
        yield f"pgbench's commits/s {what}", f"{median(its_rates):,.0f}"


SCALE_MEASURES: dict[str, Callable[[Path, Postgres], Figures]] = {
    "hundred": hundred_sinks,
    "wide": widest_relay,
    "frozen": frozen_sink,
    "rates": rates,
    "huge": huge_transaction,
    "deep": deep_backlog,
    "tables": many_tables,
    "far": long_link,
    "idle": idle,
    "burden": burden,
}
