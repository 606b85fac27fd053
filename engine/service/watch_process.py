"""The watch as a process: run it here, start it detached, or stop it."""

import os
import plistlib
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from killgate.audit import quoting
from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine import programs
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority
from killgate.lever.processes import Process
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import LedgerError
from killgate.store.writer import Writer

LOG = "watch.log"
_GLANCE = 0.5  # how often the flags are looked at
_BREATH = 0.25  # between passes, however busy the ledger is
_PATIENCE = 5.0  # with work in hand, when stopping
_START_OR_STOP = 30.0
_LONGEST_LOG = 5 << 20


class _WatchWorkspace(Workspace):
    """Work that is cut short by a stop must not record that as the fault of a seat or a probe."""

    sealed = False

    @contextmanager
    def write(self) -> Iterator[Writer]:
        if self.sealed:
            raise LedgerError("The watch has stopped.")
        with super().write() as tx:
            yield tx


def run(home: Home, say: Callable[[str], None]) -> None:
    """Until SIGTERM, SIGINT or SIGHUP."""
    with Lock(home.path / "watch.lock", 0) as held:
        if not held:
            other = running(home)
            raise KillgateError(
                f"A watch already runs for this home{f' (pid {other.pid})' if other else ''}."
            )
        caught: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda number, _: caught.append(number))
        while not caught:
            _keep_watch(home, say, caught)


def _keep_watch(home: Home, say: Callable[[str], None], caught: list[int]) -> None:
    """Until a signal is caught, or `hosts move` takes the ledger to a server."""
    from killgate.engine.watch.scheduler import WorkerPool
    from killgate.engine.watch.watch import Watch

    with ExitStack() as stack:
        workspace = _WatchWorkspace(home, patience=1.0)
        stack.callback(workspace.close)
        if shared := workspace.ledger.backend.shared:
            from killgate.engine.hosts.relay import Relay

            stack.enter_context(Relay(home))
        watch = Watch(workspace, WorkerPool(), say)
        try:
            listener, rung = stack.enter_context(CommitListener(home.bells)), False
            while not caught and (shared or not home.membership.exists()):
                home.require()  # with its home gone, there is nothing left to watch
                watch.tick(rung)
                if rung:
                    time.sleep(_BREATH)
                rung = listener.wait(_GLANCE)
        finally:
            watch.stop(_PATIENCE)
            workspace.sealed = True
            programs.end_under_way()
            say("the watch stopped")


def running(home: Home) -> Process | None:
    beat = status_file.read(home)
    return beat.process if beat and beat.is_alive() else None


def start(home: Home) -> int:
    """As its own process, unless one runs. Returns its pid once it has made a pass."""
    if other := running(home):
        return other.pid
    log = home.path / LOG
    how = os.O_TRUNC if log.exists() and log.stat().st_size > _LONGEST_LOG else 0
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | how, 0o600), "ab") as file:
        process = programs.start_detached_watch(home, output=file.fileno())
    deadline = time.monotonic() + _START_OR_STOP
    while not (started := running(home)):
        if process.returncode is not None or time.monotonic() > deadline:
            raise KillgateError(f"The watch did not start. See {log}.")
        time.sleep(0.02)
    return started.pid


def stop(home: Home) -> bool:
    """False if none ran."""
    authority.require_operator(home, "watch --stop")
    process = running(home)
    if process is None or not process.send(signal.SIGTERM):
        return False
    deadline = time.monotonic() + _START_OR_STOP
    while process.is_alive():
        if time.monotonic() > deadline:
            raise KillgateError(f"The watch (pid {process.pid}) was told to stop, and has not.")
        time.sleep(0.02)
    return True


Manager = Literal["systemd", "launchd"]
NATIVE: Manager = "launchd" if sys.platform == "darwin" else "systemd"
_SERVICE = """\
[Unit]
Description=killgate watch
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Environment={path}
Restart=always
RestartSec=10
# What a repair has started must outlive the watch.
KillMode=process

[Install]
WantedBy=default.target
"""


class Unit(NamedTuple):
    path: Path
    text: str
    enabling: list[str]  # the commands that start it, now and at every boot


def unit(home: Home, manager: Manager) -> Unit:
    """It keeps today's PATH, so that repairs and seats find the programs that they do here."""
    is_usual = home.path == Path.home() / ".killgate"
    suffix = "" if is_usual else f"-{sha256(bytes(home.path)).hexdigest()[:8]}"
    name, command = f"killgate-watch{suffix}", programs.watch_command(home)
    search_path = os.environ.get("PATH", os.defpath)
    if manager == "systemd":
        text = _SERVICE.format(
            command=quoting.systemd_command(command),
            path=quoting.systemd_value(f"PATH={search_path}"),
        )
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        enabling = [
            "systemctl --user daemon-reload",
            f"systemctl --user enable --now {name}",
            "loginctl enable-linger",
        ]
        return Unit(config / "systemd" / "user" / f"{name}.service", text, enabling)
    agent = {
        "Label": name,
        "ProgramArguments": command,
        "EnvironmentVariables": {"PATH": search_path},
        "RunAtLoad": True,
        "KeepAlive": True,
        "AbandonProcessGroup": True,
        "StandardOutPath": str(home.path / LOG),
        "StandardErrorPath": str(home.path / LOG),
    }
    path = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    enabling = [f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}"]
    return Unit(path, plistlib.dumps(agent).decode(), enabling)


def install(found: Unit) -> None:
    found.path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(found.path, found.text.encode(), mode=0o644)
