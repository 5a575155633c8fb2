import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from hosts import Host
from rig.processes import ROOT, output_of


@pytest.fixture(scope="session")
def package():
    """Built from the last commit. The clone is gone before anything is installed."""
    if chosen := os.environ.get("FANLOG_PACKAGE"):
        yield Path(chosen)
        return
    with tempfile.TemporaryDirectory(prefix="fanlog-package-") as name:
        clone = Path(name) / "clone"
        output_of(["git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone])
        subprocess.run([clone / "tools/dev", "package"], check=True)
        [built] = (clone / "build").glob("fanlog_*.deb")
        kept = Path(shutil.move(built, name))
        shutil.rmtree(clone)
        yield kept


@pytest.fixture
def boot(package):
    """Boots hosts of the given names. The first has the package's file in root's home."""
    with tempfile.TemporaryDirectory(prefix="fanlog-hosts-") as folder, ExitStack() as stack:

        def boot(*names):
            hosts = [stack.enter_context(Host(name, Path(folder))) for name in names]
            for host in hosts:
                host.await_boot()
            shutil.copy(package, hosts[0].path("/root"))
            return hosts

        yield boot
