"""The `[audit]` table."""

import os

from msgspec import Struct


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
            if "\0" in path or not (os.path.isabs(path) or path.startswith("~/")):
                raise ValueError(f"{path!r} must be an absolute path")
