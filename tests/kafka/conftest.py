import tempfile
from pathlib import Path
from types import SimpleNamespace

import avro.compatibility
import avro.schema
import pytest

from rig.broker import QUICK_JVM, Broker
from rig.nodes import Postgres
from rig.processes import free_port, output_of
from rig.registry import Registry


@pytest.fixture(scope="session")
def folder():
    with tempfile.TemporaryDirectory(prefix="fanlog-kafka-") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def postgres(folder):
    with Postgres(folder) as server:
        yield server


@pytest.fixture(scope="session")
def secure(folder):
    """The broker's second listener, which wants TLS and a password."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    output_of(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=127.0.0.1",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            key,
            "-out",
            certificate,
        ]
    )
    (folder / "broker.pem").write_text(key.read_text() + certificate.read_text())
    return SimpleNamespace(port=free_port(), certificate=certificate, password="open-sesame")


@pytest.fixture(scope="session")
def broker(folder, secure):
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_fanlog="{secure.password}";'
    settings = {
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
    }
    with Broker(folder, QUICK_JVM, settings, secure.port) as server:
        yield server


def reads_old_messages(old, new):
    """A registry's default rule, as Apache's library decides it."""
    checker = avro.compatibility.ReaderWriterCompatibilityChecker()
    result = checker.get_compatibility(avro.schema.parse(new), avro.schema.parse(old))
    return result.compatibility is avro.compatibility.SchemaCompatibilityType.compatible


@pytest.fixture
def registry():
    with Registry() as server:
        server.is_compatible = reads_old_messages
        yield server
