"""Read launchd's property lists, XML or binary."""

import os
import plistlib
import shlex
from collections.abc import Iterator
from typing import Any

from killgate.audit import disk
from killgate.audit.model import SYSTEM, USER, Job, Place, Source, Step
from killgate.core.errors import KillgateError

_FOLDERS = {
    USER: ["~/Library/LaunchAgents"],
    SYSTEM: ["/Library/LaunchAgents", "/Library/LaunchDaemons"],
}
_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_TRIGGERS = (
    *("StartInterval", "StartCalendarInterval", "KeepAlive", "RunAtLoad"),
    *("WatchPaths", "QueueDirectories", "StartOnMount"),
)


def read(source: Source) -> Iterator[Job]:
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
                    yield Job(source, name[: -len(".plist")], Place(path), unreadable=str(error))


def _job(source: Source, path: str) -> Job:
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
    alive = plist.get("KeepAlive")
    return Job(
        source,
        str(plist.get("Label") or os.path.basename(path).removesuffix(".plist")),
        place,
        command=shlex.join(argv),
        schedule=", ".join(key for key in _TRIGGERS if plist.get(key)) or "on demand",
        steps=(Step(argv, place),),
        environment=disk.login(named, _PATH) | {str(k): str(v) for k, v in variables.items()},
        folder=str(plist.get("WorkingDirectory", "/")),
        user=named,
        restarts=alive is True or (isinstance(alive, dict) and alive.get("SuccessfulExit") is True),
        settings=dict.fromkeys(map(str, plist), ""),
    )


def _loaded(raw: bytes, path: str) -> dict[str, Any]:
    try:
        plist = plistlib.loads(raw)
    except Exception as error:  # plistlib lets out many kinds, and their text may quote a value
        line = f" at line {error.lineno}" if hasattr(error, "lineno") else ""
        raise KillgateError(f"{path} is not a valid property list{line}.") from None
    if not isinstance(plist, dict):
        raise KillgateError(f"{path} holds no <dict>, so it describes no job.")
    return plist
