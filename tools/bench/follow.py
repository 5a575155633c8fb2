"""Shops that keep their sales' lines through `follow`, beside the same shops with a `where` on a copied column."""

import math
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fleet import MOST_ORIGIN_BYTES, SINKS_A_RELAY, finish_and_number
from rig.nodes import Database, Postgres, Tree
from rig.workloads import await_finish_in_file, repeated
from scale import MIB, Figures, new_source

LEAST_RATIO = 0.5
PARENTS_A_TRANSACTION = 100
LINES_A_SALE = 3

CHECKSUMS = {
    "sale": "count(*), coalesce(sum(sale.id * sale.cents % 1009), 0), coalesce(sum(length(receipt)), 0)",
    "line": "count(*), coalesce(sum(line.id * line.cents % 1009), 0), coalesce(sum(sale_id + line.shop), 0)",
}


@dataclass
class Run:
    load_seconds: float
    drain_seconds: float
    origin_cpu_seconds: float
    origin_bytes: int


def tables(parents: int, shops: int) -> str:
    """Every tenth sale has lines. A line has its sale's shop too, which is what `follow` makes needless."""
    return f"""
        CREATE TABLE sale (id bigint, shop int, cents int, receipt text);
        CREATE TABLE line (id bigserial, sale_id bigint, shop int, cents int);
        INSERT INTO sale SELECT n, n / 10 % {shops}, n % 9973, 'receipt ' || n FROM generate_series(0, {parents - 1}) n;
        INSERT INTO line (sale_id, shop, cents) SELECT n, n / 10 % {shops}, n % 97
        FROM generate_series(0, {parents - 1}, 10) n, generate_series(1, {LINES_A_SALE});
        SET maintenance_work_mem = '512MB';
        ALTER TABLE sale ADD PRIMARY KEY (id), REPLICA IDENTITY FULL;
        ALTER TABLE line ADD PRIMARY KEY (id), ADD FOREIGN KEY (sale_id) REFERENCES sale, REPLICA IDENTITY FULL;
        CREATE INDEX ON line (sale_id);"""


def trade(parents: int, shops: int, first_id: int) -> str:
    """Each transaction makes a sale with its lines, and adds a line to any old sale. One in ten also changes an old
    sale's lines, and one in a hundred moves an old sale to another shop."""
    sale, shop = f"{first_id} + step", f"step % {shops}"
    return repeated(
        parents // PARENTS_A_TRANSACTION,
        f"""
        chosen := (step + {first_id}::bigint) * 1000003 % {parents};
        INSERT INTO sale VALUES ({sale}, {shop}, step % 9973, 'receipt ' || step);
        INSERT INTO line (sale_id, shop, cents) SELECT {sale}, {shop}, n FROM generate_series(1, {LINES_A_SALE}) n
        UNION ALL SELECT id, shop, 7 FROM sale WHERE id = chosen;
        chosen := chosen - chosen % 10;
        IF step % 10 = 0 THEN UPDATE line SET cents = cents + 1 WHERE sale_id = chosen; END IF;
        IF step % 100 = 1 THEN
          UPDATE sale SET shop = (shop + 1) % {shops} WHERE id = chosen;
          UPDATE line SET shop = (shop + 1) % {shops} WHERE sale_id = chosen;
        END IF;""",
    )


def shop_sections(shops: int, follows: bool) -> dict[str, str]:
    def section(shop: int) -> str:
        where = f'where = "shop = {shop}"'
        of_lines = 'follow = "public.sale"' if follows else where
        return f'target = "sqlite:shop{shop}.db"\ntable."public.sale".{where}\ntable."public.line".{of_lines}'

    return {f"shop{shop}": section(shop) for shop in range(shops)}


def require_joins(tree: Tree, source: Database) -> None:
    for table, rows in (("sale", "sale"), ("line", "line JOIN sale ON sale.id = sale_id")):
        lines = source.sql(f"SELECT sale.shop, {CHECKSUMS[table]} FROM {rows} GROUP BY 1").split("\n")
        wanted = dict(f"shop{line}".split("|", 1) for line in lines)
        for name in tree.sinks:
            with closing(sqlite3.connect(tree.folder / f"{name}.db")) as copy:
                found = "|".join(map(str, copy.execute(f"SELECT {CHECKSUMS[table]} FROM {table}").fetchone()))
            if found != wanted[name]:
                raise RuntimeError(f"{table} differs on {name}: its checksums are {found}, and not {wanted[name]}")


def await_all(tree: Tree, last: int) -> None:
    """`fanlog wait` would have the origin list every node's state many times a second."""
    for name in tree.sinks:
        await_finish_in_file(tree.folder / f"{name}.db", last)


def load_and_drain(tree: Tree, source: Database, work: str) -> Run:
    start = time.monotonic()
    tree.start()
    tree.run("wait", "--timeout", "1h")
    load_seconds = time.monotonic() - start
    peak = tree.nodes[tree.stream].peak_bytes()
    tree.stop(tree.stream)
    last = finish_and_number(source, work)

    start = time.monotonic()
    tree.launch(tree.stream)
    await_all(tree, last)
    drain_seconds = time.monotonic() - start
    origin = tree.nodes[tree.stream]
    cpu_seconds = origin.cpu_seconds()
    # The last row would also arrive if the lines were being loaded again, so that time counts too.
    if any(node["state"] == "loading" for node in tree.statuses()):
        tree.run("wait", "--timeout", "1h")
        drain_seconds = time.monotonic() - start
    require_joins(tree, source)
    return Run(load_seconds, drain_seconds, cpu_seconds, max(peak, origin.peak_bytes()))


def follow(folder: Path, server: Postgres, parents: int, shops: int) -> Figures:
    """Both runs share one tree, so that the sales are loaded only once."""
    source = new_source(server, "shops", tables(parents, shops))
    relays = [f"r{number}" for number in range(math.ceil(shops / SINKS_A_RELAY))]
    with Tree(folder, source.name, source, shop_sections(shops, follows=False), relays) as tree:
        # Sinks that are there when the origin starts ask for their tables together, and share one read.
        for name in [*tree.relays, *tree.sinks]:
            tree.launch(name)
        plain = load_and_drain(tree, source, trade(parents, shops, parents))
        tree.sinks = shop_sections(shops, follows=True)
        tree.save()
        tree.run("activate")
        following = load_and_drain(tree, source, trade(parents, shops, 2 * parents))

    transactions = parents // PARENTS_A_TRANSACTION
    ratio = plain.drain_seconds / following.drain_seconds
    rates = ", ".join(f"{transactions / run.drain_seconds:,.0f}" for run in (following, plain))
    yield f"loading {parents:,} sales and their lines into {shops} sinks with `where`", f"{plain.load_seconds:.1f} s"
    yield "changing the lines' rule to `follow`, with their load", f"{following.load_seconds:.1f} s"
    yield "transactions/s of a backlog with `follow`, against `where`", f"{rates}: {ratio:.2f} times"
    yield "the origin's CPU for it", f"{following.origin_cpu_seconds:.2f} s, {plain.origin_cpu_seconds:.2f} s"
    yield "the origin's memory", f"{following.origin_bytes / MIB:.0f}, {plain.origin_bytes / MIB:.0f} MiB"
    misses = []
    if ratio < LEAST_RATIO:
        misses.append(f"`follow` has less than {LEAST_RATIO} times the throughput of `where`")
    if following.origin_bytes >= MOST_ORIGIN_BYTES:
        misses.append(f"the origin is not under {MOST_ORIGIN_BYTES // MIB} MiB")
    if misses:
        raise RuntimeError("; ".join(misses))
