"""The systemd user unit or launchd agent that keeps the watch running."""

import os
import plistlib
import shlex
import sys
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from killgate.audit import quoting
from killgate.core import files
from killgate.core.home import Home
from killgate.engine import programs
from killgate.engine.service.watch_process import LOG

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
    """A service file, where it goes, and the commands that enable it."""

    path: Path
    text: str
    enabling: list[str]  # the commands that start it, now and at every boot


def unit(home: Home, manager: Manager) -> Unit:
    """The service file that runs this home's watch under systemd or launchd."""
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
    """Write a service file."""
    found.path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(found.path, found.text.encode(), mode=0o644)
