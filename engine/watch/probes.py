"""The signals that have to be measured: the memory service, processes, and the user's own."""

import os
import re
import shutil
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core import threads
from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.shell import interpreters, launchers
from killgate.engine import programs
from killgate.engine.council import seat_status
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Seat
from killgate.engine.policy.sre_settings import Hindsight, ProbeConfig
from killgate.engine.records.health import CHROME, MEMORY, Reading
from killgate.engine.watch import signals
from killgate.engine.watch.reports import against
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import processes
from killgate.lever.processes import Process

_RECALL = {"query": "health check", "budget": "low", "max_tokens": 64}


class Probe(NamedTuple):
    every: float
    measure: Callable[[], Reading]


def configured(workspace: Workspace, applied: Applied) -> dict[str, Probe]:
    sre, folder = applied.policy.sre, workspace.home.path
    local, remote = seconds(sre.local_every), seconds(sre.remote_every)
    found = {}
    if service := signals.memory_service(applied.policy):
        found[MEMORY] = Probe(
            remote, partial(_recall, workspace, service, seconds(sre.hindsight_ping))
        )
    if sre.chrome:
        found[CHROME] = Probe(local, ProcessFinder(folder, sre.chrome.pid_file, sre.chrome.process))
    for name, probe in sre.probes.items():
        if probe.pid_file or probe.process:
            gauge = Probe(local, ProcessFinder(folder, probe.pid_file, probe.process))
        else:
            gauge = Probe(remote, partial(_command if probe.command else _page, workspace, probe))
        found[name] = gauge._replace(every=seconds(probe.every)) if probe.every else gauge
    return {
        name: Probe(gauge.every, partial(_finished, workspace, applied, gauge.measure))
        for name, gauge in found.items()
    }


def _finished(workspace: Workspace, applied: Applied, measure: Callable[[], Reading]) -> Reading:
    """Dated, and masked, as it may be shown before it is recorded."""
    began, reading = workspace.clock(), measure()
    detail = reading.detail and workspace.secrets.masker(applied.secret_names)(reading.detail)
    return replace(reading, at=began, detail=detail[:300].encode(errors="replace").decode())


def _recall(workspace: Workspace, service: Hindsight, limit: float) -> Reading:
    from killgate.engine import web

    url = web.hindsight_url(service.url, service.bank, "memories/recall")
    return _timed(workspace, url, service.api_key_env, limit, timeout=2 * limit, body=_RECALL)


def _page(workspace: Workspace, probe: ProbeConfig) -> Reading:
    url, limit = probe.url or workspace.secrets.get(str(probe.url_env)), seconds(probe.timeout)
    if not url:
        return _no_secret(probe.url_env)
    return _timed(workspace, url, probe.api_key_env, limit, timeout=limit)


def _timed(
    workspace: Workspace,
    url: str,
    key_env: str | None,
    limit: float,
    *,
    timeout: float,
    body: object = None,
) -> Reading:
    from killgate.engine import web

    key = workspace.secrets.get(key_env) if key_env else None
    if key_env and not key:
        return _no_secret(key_env)
    method, limit_ms = "POST" if body else "GET", round(1000 * limit)
    try:
        web.trust()  # not to be timed
        began = time.monotonic()
        web.fetch(method, url, timeout=timeout, key=key, body=body, status_only=not body)
    except KillgateError as error:
        return Reading("breach", None, limit_ms, str(error))
    return against(round(1000 * (time.monotonic() - began)), limit_ms)


def _command(workspace: Workspace, probe: ProbeConfig) -> Reading:
    ran = programs.run(workspace.home, probe.command or (), timeout=seconds(probe.timeout))
    if not ran.started:  # that says nothing of the thing that it was to look at
        return Reading("unknown", detail=ran.problem)
    said = ran.stdout.strip().partition("\n")[0]
    detail = ": ".join(filter(None, (ran.problem, said)))
    return Reading("breach" if ran.problem else "ok", not ran.problem, detail=detail)


def _no_secret(name: str | None) -> Reading:
    return Reading("unknown", detail=f"{name} is not in the environment or secrets.env")


_SLACK = 5.0  # a process's start is known only roughly on the wall clock


class ProcessFinder:
    """Remembers what it found, as looking through every process is the costly part."""

    def __init__(self, folder: Path, pid_file: str | None, name: str | None) -> None:
        self._pid_file = folder / os.path.expanduser(pid_file) if pid_file else None
        self._name = name or ""
        self._known: Process | None = None

    def __call__(self) -> Reading:
        found = self._by_file(self._pid_file) if self._pid_file else self._by_name(self._known)
        if isinstance(found, Reading):
            return found
        self._known = found
        return Reading("ok", found.pid)

    def _by_file(self, path: Path) -> Process | Reading:
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                content, written = file.read(4096) or b"", os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            return _gone(f"there is no {path}")
        except OSError as error:
            return Reading("unknown", detail=f"cannot read {path}: {error.strerror}")
        first = content.decode("utf-8-sig", errors="replace").split()[:1]
        if not (first and re.fullmatch(r"[1-9][0-9]{0,8}", first[0])):
            return _gone(f"{path} holds no process id")
        process = processes.identify(int(first[0]))
        if process is None:
            return _gone(f"process {first[0]} has ended")
        if _started(process) > written + _SLACK:
            return _gone(f"process {first[0]} has ended, and another has its id")
        return process

    def _by_name(self, known: Process | None) -> Process | Reading:
        if known and known.is_alive():
            return known
        import psutil

        found = (
            processes.identify(one.pid)
            for one in psutil.process_iter(["name", "cmdline"])
            if self._name in (one.info["name"], *_program_names(one.info["cmdline"] or []))
        )
        oldest = min(filter(None, found), key=lambda process: process.born, default=None)
        return oldest or _gone(f"no process is named {self._name}")


def _program_names(words: list[str]) -> list[str]:
    """The program, and the script or module that it runs. An editor's argument is neither."""
    names = words[:1]
    while (launch := launchers.launch_of(words)) and launch.launcher.direct:
        words = launch.argv
        names += words[:1]
    if invocation := interpreters.invocation_of(words):
        names.append(invocation.script)
        if invocation.module:
            names += [invocation.module, invocation.module.replace(".", "/") + ".py"]
    return [*names, *map(os.path.basename, names)]


@lru_cache(maxsize=256)
def _started(process: Process) -> float:
    """Asked only once, because the answer moves when the clock is set."""
    import psutil

    try:
        return psutil.Process(process.pid).create_time()
    except psutil.Error:
        return 0.0


def _gone(why: str) -> Reading:
    return Reading("breach", detail=why)


_TIMEOUT = 10.0
_FAILURES = {401, 402, 500, *range(502, 600)}


def probe_seats(workspace: Workspace, *, after_repair: bool = False) -> bool:
    """Record how the seats stand, and tell whether all were reached.

    A probe proves less than a call. So it ends an incident only if a probe saw that incident too,
    or else a seat that fails every call would be announced anew after every probe.
    """
    council = workspace.policy(workspace.read()).council
    asked = [seat for seat in council.seats if seat.provider != "external"]
    problems = threads.side_by_side(asked, lambda seat: _problem_of(workspace, seat))
    unreached = f"unreached:{workspace.node}"
    with workspace.write() as tx:
        news = {
            name: "" for name in seat_status.down(tx, workspace.node) if name not in council.roster
        }
        for seat, problem in zip(asked, problems, strict=True):
            if problem or after_repair or seat.name in tx.members(unreached):
                news[seat.name] = problem
            elif not seat.command:
                tx.exclude(f"down:{workspace.node}", seat.name, GLOBAL)
            (tx.include if problem else tx.exclude)(unreached, seat.name, GLOBAL)
        if news:
            seat_status.note_reach(tx, workspace.node, council, news)
    return not any(problems)


def can_start(home: Home, program: str) -> bool:
    return bool(shutil.which(home.path / program if os.sep in program else program))


def _problem_of(workspace: Workspace, seat: Seat) -> str:
    """Empty if the seat's program is there, or its server lists its models."""
    if seat.command:
        return (
            "" if can_start(workspace.home, seat.command[0]) else f"cannot start {seat.command[0]}"
        )
    from killgate.engine import web
    from killgate.engine.council.providers.registry import ADAPTERS, models_url

    key = workspace.secrets.get(seat.key_name) if seat.key_name else None
    if seat.key_name and not key:
        return f"no key: {seat.key_name} is not in the environment or secrets.env"
    headers, url = ADAPTERS[seat.provider].headers(key), models_url(seat)
    try:
        web.fetch("GET", url, timeout=_TIMEOUT, headers=headers, status_only=True)
    except web.StatusError as error:
        # A server that has no such list, or a key that may not read it, has still answered.
        return str(error) if error.status in _FAILURES else ""
    except KillgateError as error:
        return str(error)
    return ""
