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

from support.waiting import wait_until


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
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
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
            user=self.user,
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


@contextmanager
def running_pooler(server, mode):
    """PgBouncer in front of `server`. Gives its port. Few sessions, so that clients share them."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        import pytest

        pytest.skip("PgBouncer is not installed")
    port = free_port()
    users, config = server.folder / f"users-{port}", server.folder / f"pooler-{port}.ini"
    users.write_text('"postgres" ""\n')
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {users}\npool_mode = {mode}\n"
        f"default_pool_size = {20 if mode == 'session' else 1}\n"
    )
    with subprocess.Popen([program, config], user=server.user, stderr=subprocess.DEVNULL) as pooler:
        try:
            wait_until(lambda: _accepts(port))
            yield port
        finally:
            pooler.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
