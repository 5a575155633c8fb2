import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from rig.nodes import Database, Postgres
from viewers import Browser, Monitor, WatchedTree

SHOP = """
CREATE TABLE orders (id int PRIMARY KEY, note text);
INSERT INTO orders SELECT g, 'note' FROM generate_series(1, 100) g;
"""
numbers = count()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--size", choices=["small", "full"], default="full", help="small shortens the alerts' waits")


@pytest.fixture(scope="session")
def folder():
    with tempfile.TemporaryDirectory(prefix="fanlog-browser-") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def postgres(folder):
    with Postgres(folder, ["max_slot_wal_keep_size=1GB"]) as server:
        yield server


@pytest.fixture
def grow(folder, postgres):
    """Starts a tree, with its `source` and `monitor`. A sink whose settings name no target gets a SQLite file.

    The origin logs in as a role of its own, which has the stream's name.
    """
    with ExitStack() as running:

        def start(sinks, relays=("eu",), script=""):
            stream = f"hq{next(numbers)}"
            source = postgres.create_database(stream)
            source.sql(f"CREATE ROLE {stream} LOGIN SUPERUSER; {SHOP} {script}")
            sinks = {
                name: keys if "target" in keys else f'target = "sqlite:{name}.db"\n{keys}'
                for name, keys in sinks.items()
            }
            login = Database(postgres.port, stream, role=stream)
            tree = running.enter_context(WatchedTree(folder, stream, login, sinks, relays))
            tree.source = source
            tree.start()
            tree.run("wait", "--timeout", "2m")
            tree.monitor = running.enter_context(Monitor(tree))
            return tree

        yield start


@pytest.fixture(scope="session")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.get("about:blank")
    chromium.get_log("browser")
    chromium.emulate()
    return chromium
