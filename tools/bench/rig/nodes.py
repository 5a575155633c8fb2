"""A private PostgreSQL cluster, and a tree of Fanlog's nodes on it."""

import json
import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, Self

from .mysql import Mysql
from .processes import ROOT, Process, Words, free_port, output_of

FANLOG = Path(os.environ.get("FANLOG", ROOT / "build/fanlog")).resolve()


def postgres_program(name: str) -> Path:
    if chosen := os.environ.get("PG_BIN"):
        return Path(chosen) / name
    return max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3])).with_name(name)


class Database:
    def __init__(self, port: int, name: str, role: str = "postgres") -> None:
        self.port = port
        self.name = name
        self.url = f"postgresql://{role}@127.0.0.1:{port}/{name}"

    def sql(self, script: str) -> str:
        words: Words = [postgres_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-f", "-", self.url]
        return output_of(words, script, {"PGCLIENTENCODING": "UTF8"})

    def await_that(self, condition: str) -> None:
        """Polls inside the server, which costs far less than a psql each time."""
        loop = f"LOOP EXIT WHEN {condition}; COMMIT; PERFORM pg_sleep(0.005); END LOOP"
        self.sql(f"SET statement_timeout = '10min'; DO $$ BEGIN {loop}; END $$")


class Postgres(Process):
    def __init__(self, folder: Path, more_settings: Sequence[str] = (), name: str = "postgres") -> None:
        self.port = free_port()
        data = folder / name
        data.mkdir()
        user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            account = pwd.getpwnam("postgres")
            folder.chmod(0o711)
            os.chown(data, account.pw_uid, account.pw_gid)
            user = [f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
        output_of(["setpriv", *user, postgres_program("initdb"), "-NU", "postgres", "--locale=C", "-EUTF8", data])
        settings = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            f"port={self.port}",
            "wal_level=logical",
            "fsync=off",
            "max_prepared_transactions=5",
            "max_replication_slots=100",
            "max_wal_size=8GB",
            *more_settings,
        ]
        words: Words = [postgres_program("postgres"), "-D", data, *(f"--{setting}" for setting in settings)]
        super().__init__(words, folder / f"{name}.log", last_signal="QUIT", user=user)
        probe: Words = [postgres_program("pg_isready"), "-qh", "127.0.0.1", "-p", str(self.port)]
        self.await_that(lambda: subprocess.run(probe, check=False).returncode == 0, "PostgreSQL to start")

    def create_database(self, name: str, encoding: str = "UTF8") -> Database:
        Database(self.port, "postgres").sql(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return Database(self.port, name)


class Tree:
    """The origin `stream` and its sinks, each given as the TOML of its section. They are dealt out to any `relays`."""

    def __init__(
        self, folder: Path, stream: str, source: Database | Mysql, sinks: Mapping[str, str], relays: Sequence[str] = ()
    ) -> None:
        self.folder = folder / stream
        self.folder.mkdir()
        self.file = self.folder / "fanlog.toml"
        self.stream = stream
        self.sinks = dict(sinks)
        self.relays = dict.fromkeys(relays, "")
        self.relay_host = "127.0.0.1"
        self.ports = {name: free_port() for name in relays}
        self.environment: dict[str, str] = {"no_proxy": "127.0.0.1"}
        self.nodes: dict[str, Process] = {}
        self.origin_keys = ""
        self._origin = f'[origin.{stream}]\naddress = "127.0.0.1:{free_port()}"\nsource = "{source.url}"\n'
        self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        for node in self.nodes.values():
            node.kill()
            if kind is not None:
                print(f"--- {node.log.name}\n{node.log.read_text()[-1500:]}")

    def save(self) -> None:
        sections = [
            f'[relay.{name}]\nfrom = "{self.stream}"\naddress = "{self.relay_host}:{self.ports[name]}"\n{keys}\n'
            for name, keys in self.relays.items()
        ]
        for (name, keys), parent in zip(self.sinks.items(), cycle(self.relays or [self.stream]), strict=False):
            sections.append(f'[sink.{name}]\nfrom = "{parent}"\n{keys}\n')
        self.file.write_text("\n".join([self._origin + self.origin_keys, *sections]))
        self.run("keys")

    def start(self) -> None:
        """Launches the nodes that are not running."""
        for name in [self.stream, *self.relays, *self.sinks]:
            if name not in self.nodes:
                self.launch(name)

    def launch(self, name: str, wrapper: Words = ()) -> None:
        words: Words = [*wrapper, FANLOG, "run", name, "-c", self.file]
        self.nodes[name] = Process(words, self.folder / f"{name}.log", self.environment)

    def kill(self, name: str) -> None:
        self.nodes[name].await_that(lambda: True, "")
        self.nodes.pop(name).kill()

    def stop(self, name: str) -> None:
        if status := self.nodes.pop(name).stop():
            raise RuntimeError(f"{name} exited with {status} on SIGTERM")

    def stop_all(self) -> None:
        for name in list(self.nodes):
            self.stop(name)

    def run(self, *words: str) -> str:
        return output_of([FANLOG, *words, "-c", self.file], environment=self.environment)

    def wait(self, *sinks: str) -> None:
        self.run("wait", *sinks, "--timeout", "5m")

    def statuses(self, *options: str) -> list[dict[str, Any]]:
        done = subprocess.run([FANLOG, "status", "--json", *options, "-c", self.file], capture_output=True, check=False)
        nodes: list[dict[str, Any]] = json.loads(done.stdout)["nodes"]
        return nodes

    def status_of(self, name: str, *options: str) -> dict[str, Any]:
        return next(node for node in self.statuses(*options) if node["name"] == name)
