"""Reads launchd's property lists, XML or binary."""

import os
import plistlib
import shlex
from collections.abc import Iterator
from typing import Any

from killgate.audit import disk
from killgate.audit.model import SYSTEM, USER, JobSource, JobStep, Place, ScheduledJob
from killgate.core.errors import KillgateError
from killgate.lever.coverage import Schedule

_FOLDERS = {
    USER: ["~/Library/LaunchAgents"],
    SYSTEM: ["/Library/LaunchAgents", "/Library/LaunchDaemons"],
}
_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_TRIGGERS = (
    *("StartInterval", "StartCalendarInterval", "KeepAlive", "RunAtLoad"),
    *("WatchPaths", "QueueDirectories", "StartOnMount"),
)


def read(source: JobSource) -> Iterator[ScheduledJob]:
    """The jobs of one plist, of a folder of them, or of the usual folders."""
    if source.path not in _FOLDERS and not os.path.isdir(source.path):
        yield _job(source, source.path)
        return
    for folder in _FOLDERS.get(source.path, [source.path]):
        for path in disk.listing(os.path.expanduser(folder)):
            name = os.path.basename(path)
            if name.lower().endswith(".plist") and not name.startswith("."):
                try:
                    yield _job(source, path)
                except KillgateError as error:
                    yield ScheduledJob(
                        source=source,
                        name=name[: -len(".plist")],
                        place=Place(path),
                        unreadable=str(error),
                    )


def _job(source: JobSource, path: str) -> ScheduledJob:
    raw = disk.content(path)
    plist = _loaded(raw, path)
    program, arguments = plist.get("Program"), plist.get("ProgramArguments", [])
    variables = plist.get("EnvironmentVariables", {})
    if not isinstance(arguments, list) or not isinstance(variables, dict):
        raise KillgateError(f"{path}: ProgramArguments or EnvironmentVariables has the wrong type.")
    argv = (program, *arguments[1:]) if program else tuple(arguments)
    if not argv or not all(isinstance(word, str) for word in argv):
        raise KillgateError(f"{path} names no Program, and no ProgramArguments made of strings.")
    named = str(plist.get("UserName", "root" if "/LaunchDaemons/" in path else "")) or None
    place = Place(path, raw.count(b"\n", 0, max(0, raw.find(b"<key>Program"))) + 1)
    triggers = [key for key in _TRIGGERS if plist.get(key)]
    alive = plist.get("KeepAlive")
    on_exit = alive.get("SuccessfulExit") if isinstance(alive, dict) else None
    return ScheduledJob(
        source=source,
        name=str(plist.get("Label") or os.path.basename(path).removesuffix(".plist")),
        place=place,
        command=shlex.join(argv),
        schedule=", ".join(triggers) or "on demand",
        schedules=tuple(_schedules(plist)),
        steps=(JobStep(argv, place),),
        environment=disk.login(named, _PATH) | {str(k): str(v) for k, v in variables.items()},
        folder=str(plist.get("WorkingDirectory", "/")),
        user=named,
        is_daemon=bool(alive) or triggers == ["RunAtLoad"],
        restarts=alive is True or on_exit is True,
        restarts_on_failure=on_exit is False,
        settings=dict.fromkeys(map(str, plist), ""),
    )


def _schedules(plist: dict[str, Any]) -> Iterator[Schedule]:
    if plist.get("Disabled") is True:
        return
    if isinstance(plist.get("StartInterval"), int):
        yield Schedule("interval", str(plist["StartInterval"]))
    calendars = plist.get("StartCalendarInterval")
    for calendar in calendars if isinstance(calendars, list) else [calendars]:
        if isinstance(calendar, dict):
            keys = ("Minute", "Hour", "Day", "Month", "Weekday")
            yield Schedule("cron", " ".join(str(calendar.get(key, "*")) for key in keys))


def _loaded(raw: bytes, path: str) -> dict[str, Any]:
    try:
        plist = plistlib.loads(raw)
    except Exception as error:  # plistlib lets out many kinds, and their text may quote a value
        line = f" at line {error.lineno}" if hasattr(error, "lineno") else ""
        raise KillgateError(f"{path} is not a valid property list{line}.") from None
    if not isinstance(plist, dict):
        raise KillgateError(f"{path} holds no <dict>, so it describes no job.")
    return plist
