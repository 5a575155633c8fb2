"""Shops that have sold while they were cut off, and whose sales then drain into the source."""

import math
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from fleet import SINKS_A_RELAY
from rig.nodes import Database, Postgres, Tree
from rig.processes import eventually
from scale import MIB, Figures, new_source

SALES_A_SHOP = 1000
CHANGES_A_SALE = 3
PRODUCTS = 100
FULL_SIZE = 100
LEAST_RATE = 10_000
MOST_BYTES = 256 * MIB

TABLES = f"""
CREATE TABLE stock (product int PRIMARY KEY, quantity bigint NOT NULL);
CREATE TABLE sale (id bigserial PRIMARY KEY, shop int NOT NULL, cents int NOT NULL, receipt text);
CREATE TABLE sale_line (sale bigint REFERENCES sale, line int, shop int NOT NULL, product int REFERENCES stock,
                        PRIMARY KEY (sale, line));
INSERT INTO stock SELECT generate_series(0, {PRODUCTS - 1}), 0;
"""


def shop_keys(number: int) -> str:
    return f"""target = "sqlite:shop{number}.db"
writes = ["public.sale", "public.sale_line", "public.stock"]
table."public.sale".where = "shop = {number}"
table."public.sale_line".where = "shop = {number}"
table."public.stock".counters = ["quantity"]"""


def sell(file: Path, shop: int) -> None:
    with closing(sqlite3.connect(file, isolation_level=None, timeout=60)) as till:
        till.execute("PRAGMA synchronous = OFF")  # The tills are not what is measured.
        for step in range(SALES_A_SHOP):
            product = (shop + step) % PRODUCTS
            till.execute("BEGIN IMMEDIATE")
            [(key,)] = till.execute("UPDATE _fanlog_keys SET key = next WHERE name = 'sale' RETURNING key").fetchall()
            till.execute("INSERT INTO sale VALUES (?, ?, ?, hex(randomblob(16)))", (key, shop, 100 + step))
            till.execute("INSERT INTO sale_line VALUES (?, 1, ?, ?)", (key, shop, product))
            till.execute("UPDATE stock SET quantity = quantity - 1 WHERE product = ?", (product,))
            till.execute("INSERT INTO _fanlog_boundary DEFAULT VALUES")
            till.execute("COMMIT")


def has_all_pending(tree: Tree, shop: str) -> bool:
    """Only the shop itself can tell, as it is cut off."""
    status = tree.status_of(shop, "--node", shop)
    return bool(status["writes"]["pending"] == SALES_A_SHOP)


def cpu_seconds(tree: Tree, server: Postgres) -> list[float]:
    """That of the source, the origin, the relays that run and the shops."""
    groups = ([tree.stream], tree.relays, tree.sinks)
    of_nodes = [sum(tree.nodes[name].cpu_seconds() for name in names if name in tree.nodes) for names in groups]
    return [server.cpu_seconds(), *of_nodes]


def require_exact_books(tree: Tree, source: Database) -> None:
    sales = len(tree.sinks) * SALES_A_SHOP
    totals = "SELECT (SELECT count(*) FROM sale), (SELECT count(*) FROM sale_line), -sum(quantity) FROM stock"
    if (found := source.sql(totals)) != f"{sales}|{sales}|{sales}":
        raise RuntimeError(f"after {sales} sales, the source has these sales, lines and sold items: {found}")
    if refused := [node["name"] for node in tree.statuses() if node["writes"] and node["writes"]["refused"]]:
        raise RuntimeError(f"the source has refused sales of {refused[0]}")
    tree.run("compare")


def shops(folder: Path, server: Postgres, count: int) -> Figures:
    source = new_source(server, "shops", TABLES)
    sinks = {f"shop{number}": shop_keys(number) for number in range(count)}
    relays = [f"r{number}" for number in range(math.ceil(count / SINKS_A_RELAY))]
    sales = count * SALES_A_SHOP
    with Tree(folder, source.name, source, sinks, relays) as tree:
        tree.start()
        tree.wait()
        for relay in relays:
            tree.stop(relay)
        for number, shop in enumerate(sinks):
            sell(tree.folder / f"{shop}.db", number)
        for shop in sinks:
            eventually(partial(has_all_pending, tree, shop), f"{shop} to queue its sales")

        cpu_before = cpu_seconds(tree, server)
        start = time.monotonic()
        tree.start()
        source.await_that(f"(SELECT -sum(quantity) FROM stock) >= {sales}")
        drained = time.monotonic() - start
        tree.wait()
        settled = time.monotonic() - start
        cpu = [after - before for before, after in zip(cpu_before, cpu_seconds(tree, server), strict=True)]
        peaks = [max(tree.nodes[name].peak_bytes() for name in names) for names in ([tree.stream], relays, list(sinks))]
        require_exact_books(tree, source)

    changes = sales * CHANGES_A_SALE
    rate = changes / drained
    yield f"{count} shops' {sales:,} offline sales reach the source", f"{drained:.1f} s: {rate:,.0f} changes/s"
    yield "every shop has all outcomes", f"{settled:.1f} s"
    costs = ", ".join(f"{seconds / changes * 1e6:.1f}" for seconds in cpu)
    yield "CPU of source, origin, relays and shops for a change", f"{costs} µs"
    yield "memory of origin, relay and sink through that", ", ".join(f"{peak / MIB:.0f}" for peak in peaks) + " MiB"
    if count >= FULL_SIZE and rate < LEAST_RATE:
        raise RuntimeError(f"the sales drain at under {LEAST_RATE:,} changes a second")
    if max(peaks) >= MOST_BYTES:
        raise RuntimeError(f"a node is not under {MOST_BYTES // MIB} MiB")
