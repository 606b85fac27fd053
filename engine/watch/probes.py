"""The signals that must be measured: the seats, the memory service, processes, the user's own."""

import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core import threads
from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.text import clipped
from killgate.engine import programs
from killgate.engine.council import seat_status
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy, Seat
from killgate.engine.policy.sre_settings import Hindsight, ProbeConfig
from killgate.engine.records.health import CHROME, MEMORY, SESSION, Reading
from killgate.engine.watch import signals
from killgate.engine.watch.process_finder import ProcessFinder
from killgate.engine.watch.reports import against
from killgate.engine.workspace.workspace import Workspace
from killgate.lever.secrets import NOT_SET

_MEMORY_QUERY = {"query": "health check", "budget": "low", "max_tokens": 64}
_MAX_DETAIL = 300  # characters
_SEAT_TIMEOUT = 10.0
# Any other status still shows that a seat's server is up. It may just have no list of models, or
# the key may not be allowed to read it.
_SEAT_DOWN_STATUSES = {401, 402, 500, *range(502, 600)}


class Probes:
    """The probes that one policy calls for, and the newest reading of each.

    `on_change` is called when a probe gives its first reading, or one in a new state.
    """

    def __init__(
        self,
        workspace: Workspace,
        applied: Applied,
        *,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._workspace = workspace
        self._applied = applied
        self._on_change = on_change
        self._probes = _configured(workspace, applied.policy)
        self._readings: dict[str, Reading] = {}
        # For each signal that can be probed, the seconds that the watch leaves between probes.
        self.intervals = {SESSION: seconds(applied.policy.sre.remote_every)}
        self.intervals |= {name: probe.every for name, probe in self._probes.items()}

    def readings(self) -> dict[str, Reading]:
        """Return a copy of the newest readings. How the seats stand is on the ledger instead."""
        return self._readings.copy()

    def measure(self, name: str, *, after_repair: bool = False) -> bool:
        """Probe a signal now. Return False if that finds a breach, and True if it has no probe."""
        if name == SESSION:
            return _probe_seats(self._workspace, after_repair=after_repair)
        if name not in self._probes:
            return True
        reading = self._take_reading(self._probes[name])
        before = self._readings.get(name)
        # A slow probe from before a repair must not overwrite the one that followed it.
        if before is None or (before.at or 0) <= (reading.at or 0):
            self._readings[name] = reading
        if before is None or before.state != reading.state:
            self._on_change()
        return reading.state != "breach"

    def _take_reading(self, probe: "_Probe") -> Reading:
        began = self._workspace.clock()
        reading = probe.measure()
        detail = reading.detail
        if detail:  # masked here, since it may be shown before the ledger has masked it
            detail = self._workspace.secrets.masker(self._applied.secret_names)(detail)
        detail = clipped(detail, _MAX_DETAIL).encode(errors="replace").decode()
        return replace(reading, at=began, detail=detail)


def can_start(home: Home, program: str) -> bool:
    """Tell whether a program is on the PATH or, if it is given as a path, there from the home."""
    return bool(shutil.which(home.path / program if os.sep in program else program))


class _Probe(NamedTuple):
    every: float
    measure: Callable[[], Reading]


def _configured(workspace: Workspace, policy: Policy) -> dict[str, _Probe]:
    sre, folder = policy.sre, workspace.home.path
    local, remote = seconds(sre.local_every), seconds(sre.remote_every)
    probes = {}
    if service := signals.memory_service(policy):
        limit = seconds(sre.hindsight_ping)
        probes[MEMORY] = _Probe(remote, partial(_probe_memory, workspace, service, limit))
    if sre.chrome:
        finder = ProcessFinder(folder, sre.chrome.pid_file, sre.chrome.process)
        probes[CHROME] = _Probe(local, finder.reading)
    for name, config in sre.probes.items():
        if config.pid_file or config.process:
            probe = _Probe(local, ProcessFinder(folder, config.pid_file, config.process).reading)
        elif config.command:
            probe = _Probe(remote, partial(_probe_command, workspace, config))
        else:
            probe = _Probe(remote, partial(_probe_url, workspace, config))
        probes[name] = probe._replace(every=seconds(config.every)) if config.every else probe
    return probes


def _probe_memory(workspace: Workspace, service: Hindsight, limit: float) -> Reading:
    from killgate.engine import web

    return _time_request(
        workspace,
        web.hindsight_url(service.url, service.bank, "memories/recall"),
        key_env=service.api_key_env,
        limit=limit,
        timeout=2 * limit,
        body=_MEMORY_QUERY,
    )


def _probe_url(workspace: Workspace, config: ProbeConfig) -> Reading:
    url = config.url or workspace.secrets.get(str(config.url_env))
    if not url:
        return _missing_secret(config.url_env)
    limit = seconds(config.timeout)
    return _time_request(workspace, url, key_env=config.api_key_env, limit=limit, timeout=limit)


def _time_request(
    workspace: Workspace,
    url: str,
    *,
    key_env: str | None,
    limit: float,
    timeout: float,
    body: object = None,
) -> Reading:
    """Make a request. It is a breach if it fails, or takes more than `limit` seconds."""
    from killgate.engine import web

    key = workspace.secrets.get(key_env) if key_env else None
    if key_env and not key:
        return _missing_secret(key_env)
    method = "POST" if body else "GET"
    limit_ms = round(1000 * limit)
    try:
        web.tls_context()  # loading the certificates is slow, and is not the service's fault
        began = time.monotonic()
        web.fetch(method, url, timeout=timeout, key=key, body=body, status_only=not body)
    except KillgateError as error:
        return Reading("breach", limit=limit_ms, detail=str(error))
    return against(round(1000 * (time.monotonic() - began)), limit_ms)


def _probe_command(workspace: Workspace, config: ProbeConfig) -> Reading:
    result = programs.run(workspace.home, config.command or (), timeout=seconds(config.timeout))
    if not result.started:  # a broken probe says nothing about the thing that it probes
        return Reading("unknown", detail=result.problem)
    first_line = result.stdout.strip().partition("\n")[0]
    detail = ": ".join(filter(None, (result.problem, first_line)))
    return Reading("breach" if result.problem else "ok", value=not result.problem, detail=detail)


def _missing_secret(name: str | None) -> Reading:
    return Reading("unknown", detail=f"{name} {NOT_SET}")


def _probe_seats(workspace: Workspace, *, after_repair: bool) -> bool:
    """Record which seats can be reached, and return whether all can.

    Reaching a seat proves less than getting its vote. So a probe ends a seat's incident only after
    a repair, or if a probe saw that incident too. Otherwise a seat that can be reached but fails
    every vote would be announced anew after each probe.
    """
    council, node = workspace.policy(workspace.read()).council, workspace.node
    seats = council.askable
    problems = threads.side_by_side(seats, lambda seat: _seat_problem(workspace, seat))
    unreached = f"unreached:{node}"  # the set of the seats that a probe has failed to reach
    with workspace.write() as tx:
        # By seat, its problem. An empty one ends its incident, as does leaving the roster.
        changes = {name: "" for name in seat_status.down(tx, node) if name not in council.roster}
        for seat, problem in zip(seats, problems, strict=True):
            if problem or after_repair or seat.name in tx.members(unreached):
                changes[seat.name] = problem
            elif not seat.command:  # its server answers, so it is not down, but any alarm stays
                seat_status.mark_up(tx, node, seat.name)
            if problem:
                tx.include(unreached, seat.name, GLOBAL)
            else:
                tx.exclude(unreached, seat.name, GLOBAL)
        if changes:
            seat_status.note_reachability(tx, node, council, changes)
    return not any(problems)


def _seat_problem(workspace: Workspace, seat: Seat) -> str:
    """Say why a seat cannot be reached, or return "" if its program or server is there."""
    if seat.command:
        program = seat.command[0]
        return "" if can_start(workspace.home, program) else f"cannot start {program}"
    from killgate.engine import web
    from killgate.engine.council.providers import registry

    key = workspace.secrets.get(seat.key_name) if seat.key_name else None
    if seat.key_name and not key:
        return f"no key: {seat.key_name} {NOT_SET}"
    headers, url = registry.headers(seat, key), registry.models_url(seat)
    try:
        web.fetch("GET", url, timeout=_SEAT_TIMEOUT, headers=headers, status_only=True)
    except web.StatusError as error:
        return str(error) if error.status in _SEAT_DOWN_STATUSES else ""
    except KillgateError as error:
        return str(error)
    return ""
