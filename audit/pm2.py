"""Read pm2's apps, from a saved dump or an ecosystem file."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from killgate.audit import disk, pm2_file
from killgate.audit.model import UNKNOWN, USER, Job, Place, Source, Step

_INTERPRETERS = {".py": "python3", ".sh": "bash", ".rb": "ruby", ".php": "php", ".pl": "perl"}
_INTERPRETERS |= {".js": "node", ".cjs": "node", ".mjs": "node", ".ts": "bun"}


def read(source: Source) -> Iterator[Job]:
    path = source.path
    if path == USER:
        path = os.path.abspath(os.environ.get("PM2_HOME") or os.path.expanduser("~/.pm2"))
    if source.path == USER or os.path.isdir(path):
        path = os.path.join(path, "dump.pm2")
    if source.path == USER and not os.path.lexists(path):
        return
    seen = set()
    for app in pm2_file.apps(path):
        job = _job(source, app.fields, Place(path, app.line))
        if job.unreadable or (job.name, job.command) not in seen:  # a dump repeats each instance
            seen.add((job.name, job.command))
            yield job


def _job(source: Source, app: Any, place: Place) -> Job:
    fields = app if isinstance(app, dict) else {}

    def word(*keys: str) -> str:
        return next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")

    script = word("pm_exec_path", "script")
    name = word("name") or os.path.splitext(os.path.basename(script))[0]
    name = name.replace(UNKNOWN, "") or f"line-{place.line}"
    if not script or UNKNOWN in script or UNKNOWN in fields:
        why = "Its `script` is missing or computed. Run `pm2 save`, and audit dump.pm2."
        return Job(source, name, place, unreadable=why)
    folder = os.path.join(os.path.dirname(place.file), word("pm_cwd", "cwd")).rstrip("/") or "/"
    if " " in script and "pm_exec_path" not in fields:
        argv = ["bash", "-c", script]
    else:
        local = os.path.normpath(os.path.join(folder, script))
        argv = [local if "/" in script or "." in script or os.path.exists(local) else script]
        by_suffix = _INTERPRETERS.get(os.path.splitext(script)[1], "none")
        if (interpreter := word("exec_interpreter", "interpreter") or by_suffix) != "none":
            options = _words(fields.get("node_args") or fields.get("interpreter_args"))
            argv = [interpreter, *options, *argv]
    argv += _words(fields.get("args"))
    variables = fields.get("env") or {}
    variables = variables if isinstance(variables, dict) else {"KILLGATE_HOME": UNKNOWN}
    cron = "" if word("cron_restart", "cron") == "0" else word("cron_restart", "cron")
    stays_down = word("autorestart").lower() == "false"
    stays_down |= "0" in _words(fields.get("stop_exit_codes"))
    inferred = "cluster" if word("instances") not in ("", "1") and argv[0] == "node" else "fork"
    return Job(
        source,
        name,
        place,
        command=shlex.join(argv),
        schedule=cron or "service",
        steps=(Step(tuple(argv), place),),
        environment=disk.login(None, os.environ.get("PATH", os.defpath))
        | {key: value for key, value in variables.items() if isinstance(value, str)},
        folder=folder,
        restarts=not stays_down,
        settings={
            "mode": word("exec_mode") or inferred,
            "restart_delay": word("restart_delay"),
            "saved": word("pm_exec_path"),
        },
    )


def _words(value: object) -> list[str]:
    if isinstance(value, list):
        return [item if isinstance(item, str) else UNKNOWN for item in value]
    try:
        return shlex.split(value) if isinstance(value, str) else []
    except ValueError:
        return [UNKNOWN]
