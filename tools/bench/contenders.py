"""Fanlog and its peers, driven alike."""

import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from rig.nodes import Database, Tree, postgres_program
from rig.processes import eventually, output_of


class Contender(ABC):
    name: str

    def __init__(self, folder: Path, source: Database, targets: list[Database]) -> None:
        self.folder = folder
        self.source = source
        self.targets = targets

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        return None

    @staticmethod
    def settings() -> list[str]:
        return []

    @staticmethod
    def runs(course: str) -> bool:
        return True

    @abstractmethod
    def load(self) -> None:
        """Returns when the empty targets have become copies that follow the source."""

    @abstractmethod
    def halt(self) -> None:
        """Lets a backlog grow in the source's log."""

    @abstractmethod
    def go_on(self) -> None:
        """A peer's clock starts when it reads its slot, and Fanlog's before its nodes have started."""

    def capture_cpu_seconds(self) -> float:
        """Of what runs beside the source's server."""
        return 0


class Fanlog(Contender):
    """Through a relay, with default settings."""

    name = "Fanlog"

    def __init__(self, folder: Path, source: Database, targets: list[Database]) -> None:
        super().__init__(folder, source, targets)
        sinks = {target.name: f'target = "{target.url}"' for target in targets}
        self.tree = Tree(folder, "hq", source, sinks, relays=["hub"])

    def __exit__(self, *failure: object) -> None:
        self.tree.__exit__(*failure)

    def load(self) -> None:
        self.tree.start()
        self.tree.wait()

    def halt(self) -> None:
        self.tree.stop_all()

    def go_on(self) -> None:
        self.tree.start()

    def capture_cpu_seconds(self) -> float:
        return self.tree.nodes["hq"].cpu_seconds()


class FanlogWritingBack(Fanlog):
    """The database that is written is a writable copy, and the one that must get its changes is the stream's source."""

    def __init__(self, folder: Path, source: Database, targets: list[Database]) -> None:
        Contender.__init__(self, folder, source, targets)
        keys = f'target = "{source.url}"\nwrites = ["public.*"]\n' + "".join(
            f'[sink.copy.table."public.{table}"]\ncounters = ["balance"]\n' for table in ("account", "teller", "branch")
        )
        self.tree = Tree(folder, "hq", targets[0], {"copy": keys}, relays=["hub"])

    def load(self) -> None:
        self.targets[0].sql(output_of([postgres_program("pg_dump"), self.source.url]))
        self.source.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        super().load()


class Peer(Contender):
    """Each target reads a slot of its own."""

    def on_targets(self, statement: str) -> None:
        for target in self.targets:
            target.sql(statement.replace("NAME", target.name))

    def copy_tables(self) -> None:
        self.on_targets(output_of([postgres_program("pg_dump"), "--schema-only", self.source.url]))

    def await_readers(self, condition: str) -> None:
        query = f"SELECT count(*) {condition} FROM pg_replication_slots WHERE active"
        eventually(lambda: self.source.sql(query) == "t", f"the number of {self.name}'s readers to be {condition}")


class BuiltIn(Peer):
    name = "built-in"

    def streaming(self) -> str:
        return "off"

    def load(self) -> None:
        self.copy_tables()
        self.source.sql("CREATE PUBLICATION whole FOR ALL TABLES")
        self.on_targets(
            f"CREATE SUBSCRIPTION NAME CONNECTION '{self.source.url}' PUBLICATION whole "
            f"WITH (binary = on, streaming = {self.streaming()})"
        )
        for target in self.targets:
            target.await_that("(SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel)")

    def halt(self) -> None:
        self.on_targets("ALTER SUBSCRIPTION NAME DISABLE")
        self.await_readers("= 0")

    def go_on(self) -> None:
        self.on_targets("ALTER SUBSCRIPTION NAME ENABLE")
        self.await_readers("> 0")


class Streaming(BuiltIn):
    name = "built-in, streaming"

    def streaming(self) -> str:
        return "on" if int(self.source.sql("SHOW server_version_num")) < 160000 else "parallel"


class Pglogical(Peer):
    name = "pglogical"

    @staticmethod
    def is_installed() -> bool:
        return (postgres_program("postgres").parents[1] / "lib/pglogical.so").exists()

    @staticmethod
    def settings() -> list[str]:
        settings = ["shared_preload_libraries=pglogical"]
        if "output_plugin_libraries" in output_of([postgres_program("postgres"), "--describe-config"]):
            settings.append("output_plugin_libraries=pglogical_output")
        return settings

    def load(self) -> None:
        self.copy_tables()
        for database in [self.source, *self.targets]:
            database.sql("CREATE EXTENSION pglogical")
            database.sql(f"SELECT pglogical.create_node('{database.name}', '{database.url}')")
        self.source.sql("SELECT pglogical.replication_set_add_all_tables('default', ARRAY['public'])")
        self.on_targets(f"SELECT pglogical.create_subscription('NAME', '{self.source.url}')")
        self.on_targets("SELECT pglogical.wait_for_subscription_sync_complete('NAME')")
        self.await_readers(f"= {len(self.targets)}")

    def halt(self) -> None:
        self.on_targets("SELECT pglogical.alter_subscription_disable('NAME', immediate => true)")
        self.await_readers("= 0")

    def go_on(self) -> None:
        self.on_targets("SELECT pglogical.alter_subscription_enable('NAME', immediate => true)")
        self.await_readers("> 0")


class Pgcopydb(Contender):
    """It only copies, so it is spared the slot that the others make. It is given jobs for every core, and splits large
    tables among them."""

    name = "pgcopydb"

    @staticmethod
    def is_installed() -> bool:
        """Debian's release supports servers up to version 15, which is Debian's too."""
        return shutil.which("pgcopydb") is not None and "PG_BIN" not in os.environ

    @staticmethod
    def runs(course: str) -> bool:
        return course == "load"

    def load(self) -> None:
        jobs = max(4, os.cpu_count() or 1)
        options = [f"--table-jobs={jobs}", f"--index-jobs={jobs}", "--split-tables-larger-than=100MB"]
        path = f"{postgres_program('pg_dump').parent}{os.pathsep}{os.environ['PATH']}"
        for target in self.targets:
            places = [f"--source={self.source.url}", f"--target={target.url}", f"--dir={self.folder / target.name}"]
            output_of(["pgcopydb", "clone", *places, *options], environment={"PATH": path})

    def halt(self) -> None:
        raise NotImplementedError("pgcopydb runs only the course `load`")

    def go_on(self) -> None:
        raise NotImplementedError("pgcopydb runs only the course `load`")


def all_contenders() -> list[type[Contender]]:
    return [Fanlog, BuiltIn, Streaming, *(peer for peer in (Pglogical, Pgcopydb) if peer.is_installed())]
