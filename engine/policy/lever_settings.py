"""The settings that are copied for the lever."""

import os
import re

from msgspec import Struct

from killgate.engine.policy.values import Argv, Words, require_scope
from killgate.lever.applied import OnPause


class Routine(Struct, frozen=True):
    command: Argv | None = None
    scope: str | None = None
    exempt: Words | None = None
    dry_run: Argv | None = None
    on_pause: OnPause = "freeze"

    def __post_init__(self) -> None:
        if self.scope is not None:
            require_scope(self.scope)
        if self.exempt and not self.command:
            raise ValueError("an exemption holds for one command, so `command` is needed")


class Hook(Struct, frozen=True):
    ask: tuple[str, ...] = ()  # tool calls that match one of these go to the council

    def __post_init__(self) -> None:
        for pattern in self.ask:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class Audit(Struct, frozen=True):
    discover: bool = True  # this user's jobs
    system: bool = False  # the machine's jobs
    crontab: tuple[str, ...] = ()
    cron_d: tuple[str, ...] = ()
    systemd: tuple[str, ...] = ()
    launchd: tuple[str, ...] = ()
    pm2: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for path in (*self.crontab, *self.cron_d, *self.systemd, *self.launchd, *self.pm2):
            _require_absolute(path)


def check_mirrors(mirrors: dict[str, tuple[str, ...]]) -> None:
    for scope, paths in mirrors.items():
        require_scope(scope)
        for path in paths:
            _require_absolute(path, f"mirrors.{scope}: ")


def _require_absolute(path: str, where: str = "") -> None:
    if "\0" in path or not (os.path.isabs(path) or path.startswith("~/")):
        raise ValueError(f"{where}{path!r} must be an absolute path")
