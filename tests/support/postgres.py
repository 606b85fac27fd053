"""A real PostgreSQL server in a scratch folder, on a loopback port."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def programs_folder():
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).parent if found[-1] else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self._numbers = itertools.count(1)
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=300"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As a crash would: with no checkpoint, and no goodbye to its clients."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_url(self):
        """Of a database that is yet to be created."""
        return f"postgresql://postgres@127.0.0.1:{self.port}/ledger{next(self._numbers)}"

    def _run(self, program, *words):
        subprocess.run(
            [programs_folder() / program, *words],
            cwd=self.folder,
            user=self._user,
            stdout=subprocess.DEVNULL,
            check=True,
        )


@contextmanager
def running_server():
    if programs_folder() is None:
        import pytest

        missing = "PostgreSQL is not installed: there is no initdb"
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(missing)
    with tempfile.TemporaryDirectory(prefix="killgate-pg-") as folder:
        server = Server(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
