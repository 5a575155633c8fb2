"""A sink behind a thin, long and lossy link that keeps being cut, beside plain TCP over another such link."""

import os
import socket
import sqlite3
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from typing import Self

from rig.nodes import Database, Postgres, Tree
from rig.processes import eventually
from rig.shaped_link import Shape, ShapedLink
from scale import Figures

SHAPE = Shape(bits_per_second=64_000, round_trip=1.5, loss=0.02, queue=2, cut_every=120, cut_for=5)
ROW_BYTES = 999
LOADED_ROWS = 2000
STREAMED_ROWS = 1400
PROBES = 20
PATIENCE = 1800


class PlainTransfer:
    """Fetches an endless stream, and connects again at once after each cut. No byte counts twice or is lost."""

    def __init__(self, link: ShapedLink) -> None:
        self.received = 0
        self._link = link
        self._stop = threading.Event()
        with link.near.entered():
            self._listener = socket.create_server((link.near.address, 0))
        self._fetcher = threading.Thread(target=self._fetch)

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        self._fetcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._fetcher.join()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        def serve(client: socket.socket) -> None:
            with client, suppress(OSError):
                while True:
                    client.sendall(bytes(65536))

        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _fetch(self) -> None:
        with self._link.far.entered():
            while not self._stop.is_set():
                with suppress(OSError), socket.create_connection(self._listener.getsockname(), timeout=30) as server:
                    while not self._stop.is_set() and (data := server.recv(65536)):
                        self.received += len(data)


def insert_noise(source: Database, first: int, rows: int) -> None:
    """The values are random bytes in Base64. Only those bytes count, so compression gives Fanlog no lead."""
    values = ",".join(f"({first + row}, '{b64encode(os.urandom(ROW_BYTES)).decode()}')" for row in range(rows))
    source.sql(f"INSERT INTO noise VALUES {values}")


def rows_in(file: Path, query: str) -> list[tuple[object, ...]]:
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as target:
        return target.execute(query).fetchall()
    return []


def await_row(file: Path, table: str, row: int) -> None:
    eventually(lambda: rows_in(file, f"SELECT 1 FROM {table} WHERE id = {row}"), f"row {row} of {table}", PATIENCE)


def race(plain: PlainTransfer, rows: int, work: Callable[[], None]) -> str:
    start, before = time.monotonic(), plain.received
    work()
    seconds = time.monotonic() - start
    ours, theirs = rows * ROW_BYTES / seconds, (plain.received - before) / seconds
    return f"{ours:,.0f} B/s, {theirs:,.0f} B/s: {ours / theirs:.0%}"


def lag_of_probes(source: Database, file: Path, first: int) -> str:
    lags = []
    for row in range(first, first + PROBES):
        source.sql(f"INSERT INTO probe VALUES ({row})")
        start = time.monotonic()
        await_row(file, "probe", row)
        lags.append(time.monotonic() - start)
    return f"{median(lags):.1f} s, {max(lags):.1f} s"


def thin_link(folder: Path, _: Postgres) -> Figures:
    """It has a server of its own, as the namespaces cannot reach the host."""
    with (
        ShapedLink(SHAPE) as link,
        ShapedLink(SHAPE) as twin,
        link.near.entered(),
        Postgres(folder, name="near") as server,
    ):
        source = server.create_database("source")
        source.sql("CREATE TABLE noise (id int PRIMARY KEY, value text); CREATE TABLE probe (id int PRIMARY KEY)")
        insert_noise(source, 0, LOADED_ROWS)
        with Tree(folder, "hq", source, {"till": 'target = "sqlite:till.db"'}, ["hub"]) as tree:
            tree.relay_host = link.near.address
            tree.save()
            file = tree.folder / "till.db"
            with link.far.entered():
                tree.launch("till")
            tree.start()

            def stream() -> None:
                for first in range(LOADED_ROWS, LOADED_ROWS + STREAMED_ROWS, 10):
                    insert_noise(source, first, 10)
                await_row(file, "noise", LOADED_ROWS + STREAMED_ROWS - 1)

            with PlainTransfer(twin) as plain:
                loaded = race(plain, LOADED_ROWS, lambda: await_row(file, "noise", LOADED_ROWS - 1))
                yield "a first load of 2 MB, against plain TCP", loaded
                yield "140 transactions of 10 kB, against plain TCP", race(plain, STREAMED_ROWS, stream)

            copy = "\n".join(f"{row}|{value}" for row, value in rows_in(file, "SELECT id, value FROM noise"))
            if copy != source.sql("SELECT id, value FROM noise ORDER BY id"):
                raise RuntimeError("the target differs from the source")
            yield "median and worst lag of a row on the idle link", lag_of_probes(source, file, 0)
            # A table that is rewritten is loaded again.
            source.sql("ALTER TABLE noise ALTER value TYPE text USING reverse(value)")
            eventually(lambda: tree.status_of("till")["state"] == "loading", "the load to begin")
            time.sleep(10)
            yield "median and worst lag of a row while another table loads", lag_of_probes(source, file, PROBES)
            if tree.status_of("till")["state"] != "loading":
                raise RuntimeError("the load has ended before the probes")
            yield "cuts in all", str(link.cuts)


THIN_LINK_MEASURES = {"thin": thin_link}
