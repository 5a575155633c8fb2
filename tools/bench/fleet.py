"""A fleet of shops, each a SQLite sink with a `where` of its own, beside a tree of three such shops."""

import math
import re
import signal
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from rig.nodes import Database, Postgres, Tree
from rig.processes import eventually, output_of
from rig.workloads import await_finish_in_file, finish, repeated
from scale import MIB, Figures, new_source

SINKS_A_RELAY = 50
LOADED_ROWS = 200
ROUNDS = 15
SECONDS_A_ROUND = 2
MOST_BYTES_RATIO = 2
MOST_ORIGIN_BYTES = 256 * MIB

SALES = """
CREATE TABLE sale (id bigserial PRIMARY KEY, shop int NOT NULL, cents int, receipt text);
ALTER TABLE sale REPLICA IDENTITY FULL;
"""


@dataclass
class Outcome:
    load_seconds: float
    # A shop's median bytes on the wire, in both directions, for each workload.
    wire_bytes: dict[str, float] = field(default_factory=dict)
    origin_bytes: int = 0
    relay_bytes: int = 0
    sink_bytes: int = 0


def sales(shops: str, rows: int = 1) -> str:
    """`shops` is a query for their numbers."""
    return f"""INSERT INTO sale (shop, cents, receipt)
        SELECT shop, 100 + line, md5(random()::text) FROM ({shops}) shops (shop), generate_series(1, {rows}) line;"""


def at_even_times(count: int, statements: str) -> str:
    """Spreads `count` transactions over the rounds. The clock sets the pace, so both trees take the same time."""
    due = f"statement_timestamp() + step * interval '{ROUNDS * SECONDS_A_ROUND / count:.6f} s'"
    return repeated(count, f"PERFORM pg_sleep_until({due}); {statements}")


def workloads(shops: int) -> dict[str, str]:
    """Each gives every shop one row a round."""
    return {
        "a transaction for each row": at_even_times(ROUNDS * shops, sales(f"SELECT step % {shops}")),
        "a row for every shop in each transaction": at_even_times(
            ROUNDS, sales(f"SELECT generate_series(0, {shops - 1})")
        ),
    }


def traffic_by_connection(tree: Tree) -> dict[tuple[str, str], int]:
    """The bytes that each sink's connection has carried, by the sink and its end of the connection."""
    names = {tree.nodes[name].pid: name for name in tree.sinks}
    traffic = {}
    for line in output_of(["ss", "--no-header", "--oneline", "--tcp", "--info", "--numeric", "--processes"]).split(
        "\n"
    ):
        owner = re.search(r"pid=(\d+)", line)
        if owner and (name := names.get(int(owner[1]))):
            traffic[name, line.split()[3]] = sum(map(int, re.findall(r"bytes_(?:acked|received):(\d+)", line)))
    return traffic


def finish_and_number(source: Database, work: str) -> int:
    finish(source, work)
    return int(source.sql("SELECT max(id) FROM finish"))


def wire_bytes_of(work: str, tree: Tree, source: Database) -> float:
    before = traffic_by_connection(tree)
    last = finish_and_number(source, work)
    for name in tree.sinks:
        await_finish_in_file(tree.folder / f"{name}.db", last)
    after = traffic_by_connection(tree)
    carried = [after[link] - before[link] for link in before.keys() & after.keys()]
    if len(carried) * 2 <= len(tree.sinks):
        raise RuntimeError(f"only {len(carried)} of {len(tree.sinks)} sinks kept their connection")
    return median(carried)


def sales_in(file: Path) -> list[str]:
    with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True, timeout=30)) as copy:
        return [
            "|".join(map(str, row)) for row in copy.execute("SELECT shop, id, cents, receipt FROM sale ORDER BY id")
        ]


def has_loaded(file: Path) -> bool:
    try:
        return len(sales_in(file)) == LOADED_ROWS
    except sqlite3.OperationalError:  # The file or the table is not there yet.
        return False


def signal_all(tree: Tree, names: list[str], number: signal.Signals) -> None:
    for name in names:
        tree.nodes[name].send(number)


def start_in_waves(tree: Tree, source: Database) -> None:
    """Real shops have a host each. Here they yield the CPU to the relays, and each wave has the machine to itself:
    first to load, and then to catch up on what the later waves have put into the stream. At the end all are running."""
    for name in [tree.stream, *tree.relays]:
        tree.launch(name)
    names = list(tree.sinks)
    waves = [names[first : first + SINKS_A_RELAY] for first in range(0, len(names), SINKS_A_RELAY)]
    for wave in waves:
        for name in wave:
            tree.launch(name, ["nice", "-n", "19"])
        for name in wave:
            eventually(partial(has_loaded, tree.folder / f"{name}.db"), f"{name} to load", 600)
        signal_all(tree, wave, signal.SIGSTOP)
    last = finish_and_number(source, "")
    for wave in waves:
        signal_all(tree, wave, signal.SIGCONT)
        for name in wave:
            await_finish_in_file(tree.folder / f"{name}.db", last)
        signal_all(tree, wave, signal.SIGSTOP)
    signal_all(tree, names, signal.SIGCONT)


def require_own_sales(tree: Tree, source: Database) -> None:
    wanted = defaultdict(list)
    for row in source.sql("SELECT shop, id, cents, receipt FROM sale ORDER BY id").split("\n"):
        wanted["shop" + row.partition("|")[0]].append(row)
    if differing := [name for name in tree.sinks if sales_in(tree.folder / f"{name}.db") != wanted[name]]:
        raise RuntimeError(f"{len(differing)} copies differ from the source, such as {differing[0]}")


def run_shops(folder: Path, server: Postgres, shops: int) -> Outcome:
    source = new_source(server, f"for{shops}", SALES + sales(f"SELECT generate_series(0, {shops - 1})", LOADED_ROWS))
    sinks = {
        f"shop{number}": f'target = "sqlite:shop{number}.db"\ntable."public.sale".where = "shop = {number}"'
        for number in range(shops)
    }
    relays = [f"r{number}" for number in range(math.ceil(shops / SINKS_A_RELAY))]
    with Tree(folder, source.name, source, sinks, relays) as tree:
        start = time.monotonic()
        start_in_waves(tree, source)
        outcome = Outcome(time.monotonic() - start)
        tree.wait()
        for what, work in workloads(shops).items():
            outcome.wire_bytes[what] = wire_bytes_of(work, tree, source)
        tree.wait()
        require_own_sales(tree, source)
        outcome.origin_bytes = tree.nodes[tree.stream].peak_bytes()
        outcome.relay_bytes = max(tree.nodes[name].peak_bytes() for name in relays)
        outcome.sink_bytes = max(tree.nodes[name].peak_bytes() for name in sinks)
    return outcome


def fleet(folder: Path, server: Postgres, shops: int) -> Figures:
    few = run_shops(folder, server, 3)
    many = run_shops(folder, server, shops)
    misses = []
    yield f"starting and loading {shops:,} sinks with a `where` each", f"{many.load_seconds:.0f} s"
    for what, carried in many.wire_bytes.items():
        ratio = carried / few.wire_bytes[what]
        figures = f"{carried:,.0f} B, {few.wire_bytes[what]:,.0f} B: {ratio:.2f} times"
        yield f"a sink's bytes on the wire among {shops:,}, against 3: {what}", figures
        if ratio > MOST_BYTES_RATIO:
            misses.append(f"with {what}, a sink has over {MOST_BYTES_RATIO} times its bytes among 3")
    peaks = (many.origin_bytes, many.relay_bytes, many.sink_bytes)
    yield "memory of origin, relay and sink in that fleet", ", ".join(f"{peak / MIB:.0f}" for peak in peaks) + " MiB"
    if many.origin_bytes >= MOST_ORIGIN_BYTES:
        misses.append(f"the origin is not under {MOST_ORIGIN_BYTES // MIB} MiB")
    if misses:
        raise RuntimeError("; ".join(misses))
